"""The model nodes that show the walls, the route and the scope."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import vtk
from slicer.i18n import tr as _

from saakscope.endoscopy.look import BONE, MUCOSA
from saakscope.endoscopy.proximity import distance_colours
from saakscope.endoscopy.route import BLOCKED, CROSSED, UNCERTAIN
from saakscope.endoscopy.scope import Pose
from SaakScopeLib.nodes import new_node
from VirtualEndoscopyLib import layout, meshes
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.slices import slice_node

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

STRETCH_COLOURS = {UNCERTAIN: (255, 230, 0), CROSSED: (230, 70, 230), BLOCKED: (255, 30, 30)}
_MATERIALS = {"soft_tissue": MUCOSA, "bone": BONE}
_FIELDS = tuple(f"{name}_model" for name in (*_MATERIALS, "route", "stretch", "scope", "tip"))
_OVERVIEW_OPACITY = {"soft_tissue": 0.15, "bone": 0.35}
_SCOPE_COLOUR = (0.35, 1.0, 0.55)


class Models(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        logic.measured.connect(self._show_route)
        logic.rebuilt.connect(self.show_scope)
        logic.changed.connect(self._apply_state)
        logic.leaving_scan.connect(lambda: self.remove_nodes(*_FIELDS))

    @property
    def soft_tissue(self) -> Any:
        return self.state.soft_tissue_model

    @property
    def bone(self) -> Any:
        return self.state.bone_model

    @property
    def route(self) -> Any:
        return self.state.route_model

    @property
    def scope(self) -> Any:
        return self.state.scope_model

    def show_wall(self, wall: str, mesh: Any) -> None:
        """Replace "soft_tissue" or "bone". Display node 0 is the endoscope's, 1 the overview's."""
        name = _("Soft tissue wall") if wall == "soft_tissue" else _("Bone wall")
        node = self.own_node(f"{wall}_model", "vtkMRMLModelNode", name)
        node.SetAndObservePolyData(mesh)
        if not node.GetNumberOfDisplayNodes():
            material, views = _MATERIALS[wall], self.logic.views
            inside = _add_display(node, [views.endoscope_node])
            inside.SetColor(material.colour)
            inside.SetAmbient(material.ambient)
            inside.SetDiffuse(material.diffuse)
            inside.SetSpecular(material.specular)
            inside.SetPower(material.power)
            inside.SetInterpolation(inside.PhongInterpolation)
            outside = _add_display(node, [views.overview_node])
            outside.SetColor(material.colour)
            outside.SetAmbient(0.25)
            outside.SetOpacity(_OVERVIEW_OPACITY[wall])
        self._apply_state()

    def show_scope(self) -> None:
        """Draw the shaft, its cone of view and its tip, all under the pose's transform."""
        if not self.logic.anatomy:
            return
        optics = self.logic.optics
        view = optics.view(Pose.from_matrix(np.eye(4)))
        shaft = meshes.scope(view.forward, math.radians(optics.field_of_view / 2))
        tip = meshes.balls([((0, 0, 0), 1.2, (0, 0, 0))])
        for node in (
            self.overlay("scope_model", _("Scope"), shaft, colour=_SCOPE_COLOUR),
            self.overlay("tip_model", _("Scope tip"), tip, colour=_SCOPE_COLOUR, in_slices=True),
        ):
            node.SetAndObserveTransformNodeID(self.logic.pose_node.node.GetID())

    def overlay(
        self, field: str, name: str, mesh: Any, colour: Any = None, in_slices: bool = False
    ) -> Any:
        """A model for the overview, in one `colour` or else in those of its points."""
        node = self.own_node(field, "vtkMRMLModelNode", name)
        node.SetAndObservePolyData(mesh)
        if not node.GetNumberOfDisplayNodes():
            node.SetSelectable(False)
            slices = [slice_node(each) for each in (*layout.SLICES, layout.CROSS_SECTION)]
            display = _add_display(node, [self.logic.views.overview_node, *slices])
            display.SetVisibility2D(in_slices)
            display.SetSliceIntersectionThickness(2)
            display.SetAmbient(0.45)
            display.SetDiffuse(0.6)
            if colour:
                display.SetColor(colour)
            else:
                display.SetActiveScalar(meshes.COLOURS, vtk.vtkAssignAttribute.POINT_DATA)
                display.SetScalarRangeFlag(display.UseDirectMapping)
                display.SetScalarVisibility(True)
        return node

    def _show_route(self) -> None:
        route, profile = self.logic.route, self.logic.profile
        if not self.logic.anatomy:
            return
        if not (route and profile):
            self.remove_nodes("route_model", "stretch_model")
            return
        nearest = profile.bone if profile.risk is None else profile.risk
        tube = meshes.tube(route.points, distance_colours(nearest, self.state.margin), 0.6)
        self.overlay("route_model", _("Route"), tube)
        marks = meshes.balls(
            [
                (each.position, min(max(each.length / 2, 2.0), 6.0), STRETCH_COLOURS[each.kind])
                for each in route.stretches
            ]
        )
        node = self.overlay("stretch_model", _("Doubtful stretches"), marks, in_slices=True)
        node.GetDisplayNode().SetOpacity(0.6)

    def _apply_state(self) -> None:
        for wall in _MATERIALS:
            node = getattr(self.state, f"{wall}_model")
            for index, view in enumerate(("scope", "overview")):
                if display := node and node.GetNthDisplayNode(index):
                    display.SetVisibility(getattr(self.state, f"{view}_{wall}"))


def _add_display(node: Any, views: Sequence[Any]) -> Any:
    display = new_node("vtkMRMLModelDisplayNode", "ModelDisplay")
    display.SetBackfaceCulling(False)
    # Slicer tints the far side of a surface, and which side of a wall is seen depends on the view.
    display.SetBackfaceColorHSVOffset(0, 0, 0)
    for view in views:
        display.AddViewNodeID(view.GetID())
    node.AddAndObserveDisplayNodeID(display.GetID())
    return display
