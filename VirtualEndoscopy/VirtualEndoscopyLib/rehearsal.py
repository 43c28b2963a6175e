"""Rehearsing with the shaver. The strokes are kept in the state, and so with the scene."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from saakscope.endoscopy.route import Route
from saakscope.endoscopy.shaver import Shaver
from saakscope.errors import InputError
from saakscope.files.meshes import Mesh
from saakscope.volume import Box
from SaakScopeLib.events import Event
from SaakScopeLib.nodes import segment_ids, segmentation_from_node, segmentation_to_node
from VirtualEndoscopyLib.clocks import timer
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_BITE_MS = 120


class Rehearsal(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.bitten = Event()
        self._timer = timer(_BITE_MS, self._tick)
        self._forget()
        logic.controls.bind_key("x", lambda: self.switch(True), lambda: self.switch(False))
        logic.rebuilt.connect(self._carry_over)
        logic.forgetting.connect(self._forget)
        logic.leaving_scan.connect(self._drop_strokes)

    def _forget(self) -> None:
        self._timer.stop()
        self.shaver: Shaver | None = None
        self.cutting = False
        self.stopped_at: tuple[str, ...] = ()
        """What the last bite was stopped by."""
        self._route_as_scanned: Route | None = None

    @property
    def shaved(self) -> bool:
        return bool(self.shaver and self.shaver.can_undo)

    def missing(self) -> str:
        """What the user must still do before shaving."""
        return "" if self.logic.anatomy else _("Plan a route or build the walls first.")

    def switch(self, on: bool) -> None:
        """Run the shaver at the tip, or stop it."""
        self.cutting = False
        if on and not self._timer.isActive():
            self.bite()
            self._timer.start()
        self.cutting = on

    def bite(self) -> None:
        """Take one bite where the endoscope looks. `lift` ends the stroke."""
        shaver, view = self._own_shaver(), self.logic.scope.view
        assert view
        bite = shaver.bite(view.position, view.forward, self.state.shaver_diameter)
        self.stopped_at = bite.stopped_at
        self._patch(bite.box)
        self.bitten.emit()

    def lift(self) -> None:
        self._timer.stop()
        self.cutting = False
        if self.shaver:
            self.shaver.lift()
            self.state.shaving = {"strokes": self.shaver.strokes, "attempts": self.shaver.attempts}
            self.logic.scope.follow()
            self.logic.changed.emit()

    def undo(self) -> None:
        """Put back the last stroke."""
        if self.shaver:
            self._put_back([self.shaver.undo()])

    def start_again(self) -> None:
        """Put back all tissue, and forget the attempts."""
        if self.shaver:
            self.shaver.attempts.clear()
            self._put_back(list(iter(self.shaver.undo, None)))

    def keep_segmentation(self) -> Any:
        """A new segmentation node: the chosen one, less what was shaved, and that as a segment."""
        from saakscope.endoscopy.shaved import shaved_copy

        if not (self.shaver and self.shaved):
            raise InputError(_("Nothing has been shaved yet."))
        source = self.state.segmentation
        original = segmentation_from_node(source) if source and segment_ids(source) else None
        copy = shaved_copy(original, self.shaver.removed())
        return segmentation_to_node(copy, _("After rehearsal"), self.state.image)

    def _put_back(self, restored: list[Box | None]) -> None:
        """Show tissue that is back. A route that was planned through it is no longer open."""
        assert self.shaver
        field, route, boxes = self.shaver.anatomy.field, self.logic.route, [*filter(None, restored)]
        self.stopped_at = ()
        self.lift()
        way = route.points if route and route is not self._route_as_scanned else np.empty((0, 3))
        if any(field.crop(box).contains(way).any() for box in boxes):
            self.logic.replace_route()
        else:
            for box in boxes:
                self._patch(box)

    def _tick(self) -> None:
        self.bite() if self.cutting else self.lift()

    def _own_shaver(self) -> Shaver:
        anatomy = self.logic.anatomy
        if anatomy is None:
            raise InputError(self.missing())
        if self.shaver and self.shaver.anatomy.field is anatomy.field:
            self.shaver.anatomy = anatomy  # The segments at risk may be others by now.
        else:
            self.shaver, self._route_as_scanned = Shaver(anatomy), self.logic.route
            self.logic.anatomy = self.shaver.anatomy  # Announced when the stroke ends.
        return self.shaver

    def _carry_over(self) -> None:
        """Cut the same strokes again when the scan has been prepared anew."""
        anatomy, saved = self.logic.anatomy, self.state.shaving
        if not (anatomy and saved) or (self.shaver and self.shaver.anatomy.field is anatomy.field):
            return
        shaver = self._own_shaver()
        changed = shaver.repeat(saved["strokes"])
        shaver.attempts.clear()
        shaver.attempts.update(saved["attempts"])
        self._patch(changed)

    def _drop_strokes(self) -> None:
        self.state.shaving = {}

    def _patch(self, changed: Box | None) -> None:
        from saakscope.endoscopy.shaved import patch_wall

        node = self.logic.models.soft_tissue
        if changed and node and self.shaver:
            triangles = vtk_to_numpy(node.GetPolyData().GetPolys().GetConnectivityArray())
            wall = Mesh(
                slicer.util.arrayFromModelPoints(node),
                np.reshape(triangles, (-1, 3)),
                vtk_to_numpy(node.GetPolyData().GetPointData().GetNormals()),
            )
            patched = patch_wall(wall, self.shaver.anatomy.field, changed)
            self.logic.models.show_wall("soft_tissue", patched.to_polydata())
