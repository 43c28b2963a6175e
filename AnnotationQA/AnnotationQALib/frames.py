"""Where a scan's file coordinates lie in the world, whatever transforms the user has applied.

The study stores each side's points, and the mask, as the scan's file has them. The views show the
world, in which scan, mask and points may each have a parent of their own.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from AnnotationQALib.state import AnnotationState
from saakscope.errors import InputError
from saakscope.volume import Array, Volume
from SaakScopeLib import grids, nodes

_COMPANIONS = {
    "ultrasound": ("mask", "registered_mr", "ultrasound_points", "pins", "raters_pins"),
    "mr": ("mr_points",),
}


class Frame:
    """That of one side of the open case: "ultrasound" or "mr"."""

    def __init__(self, state: AnnotationState, side: str) -> None:
        self._state, self._side = state, side
        self._followed = self.transform

    @property
    def scan(self) -> Any:
        return getattr(self._state, self._side)

    @property
    def transform(self) -> Any:
        """The scan's parent; without a scan, that of its points."""
        node = self.scan or getattr(self._state, f"{self._side}_points")
        return node.GetParentTransformNode() if node else None

    @property
    def volume(self) -> Volume:
        """The scan as in its file: loading a scene may have flipped the node's slices."""
        as_stored, shown = self._volumes()
        return as_stored.with_voxels(shown.voxels)

    @property
    def grid_in_world(self) -> Volume:
        return nodes.grid_from_node(self.scan)

    @property
    def problem(self) -> str:
        """Why places in the scene no longer tell places in the file; "" while they do."""
        if not self.scan or Volume.same_grid(*self._volumes()):
            return ""
        return _(
            'The geometry of "{name}" is no longer that of its file, as after hardening a '
            "transform. Click Reload"
        ).format(name=self.scan.GetName())

    def refuse_if_changed(self) -> None:
        if problem := self.problem:
            raise InputError(problem)

    def to_world(self, points: ArrayLike) -> Array:
        return _moved(points, self.transform, None)

    def from_world(self, points: ArrayLike) -> Array:
        return _moved(points, None, self.transform)

    def take_companions_along(self) -> None:
        """Give the scan's new parent to whatever shared its old one."""
        before, self._followed = self._followed, self.transform
        if self.scan and before is not self._followed:
            for node in filter(None, (getattr(self._state, f) for f in _COMPANIONS[self._side])):
                if node.GetParentTransformNode() is before:
                    node.SetAndObserveTransformNodeID(self.scan.GetTransformNodeID())

    def _volumes(self) -> tuple[Volume, Volume]:
        shown = nodes.volume_from_node(self.scan, self.transform)
        as_stored = Volume(shown.voxels, np.array(self._state.affines[self._side]))
        return as_stored, shown.oriented_like(as_stored)


def _moved(points: ArrayLike, source: Any, target: Any) -> Array:
    return grids.moved_points(np.reshape(points, (-1, 3)), source, target).reshape(np.shape(points))
