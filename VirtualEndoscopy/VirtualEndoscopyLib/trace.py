"""The line of where the tip has been: one model, however long it grows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from saakscope.endoscopy.proximity import distance_colours, distances
from saakscope.volume import Array
from VirtualEndoscopyLib import meshes
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_STEP_MM = 0.4
_JUMP_MM = 8.0
_LINE_PIXELS = 7


class Trace(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._last: list[float] | None = None
        logic.readings.updated.connect(self._extend)
        logic.measured.connect(self._recolour)
        logic.changed.connect(self._apply_state)
        logic.forgetting.connect(self._forget)
        logic.leaving_scan.connect(self.clear)

    @property
    def node(self) -> Any:
        return self.state.trace_model

    def clear(self) -> None:
        self.remove_nodes("trace_model")

    def _forget(self) -> None:
        self._last = None

    def _extend(self) -> None:
        pose, near = self.logic.scope.pose, self.logic.readings.proximity
        if pose is None or near is None:
            return
        tip = pose.position.tolist()
        step = math.dist(tip, self._last) if self._last else math.inf
        if step < _STEP_MM:
            return
        mesh = (self.node or self._new_node()).GetPolyData()
        index = mesh.GetPoints().InsertNextPoint(tip)
        colour = distance_colours(near.nearest[1] if near.nearest else near.bone, near.margin)
        mesh.GetPointData().GetArray(meshes.COLOURS).InsertNextTuple3(*colour.tolist())
        if index and step < _JUMP_MM:
            mesh.GetLines().InsertNextCell(2, [index - 1, index])
        self._last = tip
        for changed in (mesh.GetPoints(), mesh.GetLines(), mesh):
            changed.Modified()

    def _new_node(self) -> Any:
        mesh = vtk.vtkPolyData()
        mesh.SetPoints(vtk.vtkPoints())
        mesh.SetLines(vtk.vtkCellArray())
        node = self.logic.models.overlay("trace_model", _("Trace"), meshes.set_colours(mesh, 0))
        node.GetDisplayNode().SetLineWidth(_LINE_PIXELS)
        node.GetDisplayNode().SetLighting(False)
        self._apply_state()
        return node

    def _recolour(self) -> None:
        if not (self.node and self.logic.anatomy):
            return
        mesh = self.node.GetPolyData()
        if mesh is None or not mesh.GetNumberOfPoints():  # Its file was not saved with the scene.
            self.clear()
            return
        if not mesh.GetNumberOfLines():  # Read back without lines, it shares VTK's empty list.
            mesh.SetLines(vtk.vtkCellArray())
        points: Array = np.array(slicer.util.arrayFromModelPoints(self.node), float)
        bone, risk = distances(self.logic.anatomy, points)
        meshes.set_colours(
            mesh, distance_colours(bone if risk is None else risk, self.state.margin)
        )
        mesh.Modified()

    def _apply_state(self) -> None:
        if display := self.node and self.node.GetDisplayNode():
            display.SetVisibility(self.state.show_trace)
