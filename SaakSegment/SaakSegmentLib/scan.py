"""A volume node as the engine gets it, and what else must be in the same coordinates."""

import itertools
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.files.images import write_image
from saakscope.segment.planes import Plane
from saakscope.segmentation import Segmentation
from saakscope.volume import Array, Volume
from SaakScopeLib import grids, nodes


def attribute(key: str) -> str:
    return f"SaakScope.{key}"


class Scan:
    """Work is done in world space, unless a drawing is warped along with its image.

    Its slices are then flat only under that transform, so `frame` is the transform's node.
    """

    def __init__(self, image: Any, drawing: Any = None) -> None:
        self.image = image
        parent = image.GetParentTransformNode()
        shared = parent and drawing and parent is drawing.GetParentTransformNode()
        self.frame = parent if shared and not parent.IsTransformToWorldLinear() else None

    @cached_property
    def grid(self) -> Volume:
        return nodes.grid_from_node(self.image, self.frame)

    def volume(self) -> Volume:
        return nodes.volume_from_node(self.image, self.frame)

    def write(self, folder: Path) -> Path:
        write_image(path := folder / "image.nrrd", self.volume())
        return path

    def labels(self, node: Any, on_grid: bool = False) -> Segmentation:
        return nodes.segmentation_from_node(node, self.grid if on_grid else None, self.frame)

    def to_node(self, segmentation: Segmentation, name: str, node: Any = None) -> Any:
        """A segmentation node that lies on the scan."""
        image = self.image if self.image.GetScene() else None
        return nodes.segmentation_to_node(segmentation, name, image, node, self.frame)

    def corners_of(self, roi: Any) -> Array:
        """The corners of the upright box around an ROI node."""
        bounds = [0.0] * 6
        roi.GetRASBounds(bounds)
        corners = list(itertools.product(*np.reshape(bounds, (3, 2))))
        return grids.moved_points(corners, None, self.frame)

    def middle_of(self, plane: Plane) -> Array:
        """In world space."""
        middle = self.grid.crop(plane.box).corners().mean(axis=0)
        return grids.moved_points([middle], self.frame, None)[0]

    def noted_planes(self, node: Any, key: str) -> list[Plane]:
        """Planes kept with a node, so that they follow it. Those of another grid are ignored."""
        note = json.loads(node.GetAttribute(attribute(key)) or "{}")
        if note.get("shape") != list(self.grid.shape):
            return []
        return [Plane(*plane) for plane in note["planes"]]

    def note_planes(self, node: Any, key: str, planes: Iterable[Plane]) -> None:
        note = {"shape": self.grid.shape, "planes": sorted(set(planes))}
        node.SetAttribute(attribute(key), json.dumps(note))
