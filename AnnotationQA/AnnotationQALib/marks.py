"""The point lists that AnnotationQA draws, in the coordinates of a scan's file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from AnnotationQALib.frames import Frame
from saakscope.segmentation import Colour
from saakscope.volume import Array
from SaakScopeLib.nodes import new_node, points_from_node, points_to_node

LANDMARK, PROPOSAL, PIN = (0.2, 0.9, 1.0), (1.0, 0.85, 0.1), (1.0, 0.3, 0.3)
_EXCLUDED = (0.55, 0.55, 0.55)
SAME_PLACE_MM = 0.01
"""Slicer inverts a non-linear transform to about a tenth of this."""


def show_marks(
    node: Any,
    name: str,
    frame: Frame,
    points: ArrayLike,
    labels: Sequence[str],
    colour: Colour,
    locked: bool = False,
) -> Any:
    """Put labelled points into `node`, or into a new one. Deselected points are grey."""
    if node is None:
        node = new_node("vtkMRMLMarkupsFiducialNode", name)
        node.SetAndObserveTransformNodeID(frame.transform.GetID() if frame.transform else None)
    if not _shows(node, frame, points, labels):  # Redrawing a point would end its drag.
        points_to_node(frame.to_world(points), name, labels, node)
    node.CreateDefaultDisplayNodes()
    node.SetLocked(locked)
    display = node.GetDisplayNode()
    display.SetSelectedColor(*colour)
    display.SetColor(*_EXCLUDED)
    display.SetGlyphScale(2.5)
    display.SetTextScale(3.5)
    return node


def places_of(node: Any, frame: Frame) -> Array:
    return frame.from_world(points_from_node(node))


def labels_of(node: Any) -> list[str]:
    return [node.GetNthControlPointLabel(i) for i in range(node.GetNumberOfControlPoints())]


def _shows(node: Any, frame: Frame, points: ArrayLike, labels: Sequence[str]) -> bool:
    shown, wanted = places_of(node, frame), np.reshape(points, (-1, 3))
    same_points = labels_of(node) == list(labels) and shown.shape == wanted.shape
    return same_points and np.allclose(shown, wanted, 0, SAME_PLACE_MM)
