"""The look of the point lists that AnnotationQA draws."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from saakscope.segmentation import Colour
from SaakScopeLib.nodes import points_to_node

LANDMARK, PROPOSAL, PIN = (0.2, 0.9, 1.0), (1.0, 0.85, 0.1), (1.0, 0.3, 0.3)
_EXCLUDED = (0.55, 0.55, 0.55)


def show_marks(
    node: Any,
    name: str,
    points: ArrayLike,
    labels: Sequence[str],
    colour: Colour,
    locked: bool = False,
) -> Any:
    """Put labelled points into `node`, or into a new one. Deselected points are grey."""
    node = points_to_node(points, name, labels, node)
    node.SetLocked(locked)
    display = node.GetDisplayNode()
    display.SetSelectedColor(*colour)
    display.SetColor(*_EXCLUDED)
    display.SetGlyphScale(2.5)
    display.SetTextScale(3.5)
    return node
