"""The model nodes that show the walls, the route and the scope."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import vtk
from slicer.i18n import tr as _

from saakscope.endoscopy.look import BONE, MUCOSA
from saakscope.endoscopy.proximity import distance_colours
from saakscope.endoscopy.scope import Pose
from SaakScopeLib.nodes import new_node
from VirtualEndoscopyLib import meshes
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from saakscope.endoscopy.walls import Walls
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_MATERIALS = {"soft_tissue": MUCOSA, "bone": BONE}
_FIELDS = tuple(f"{name}_model" for name in (*_MATERIALS, "route", "stretch", "scope"))
_OVERVIEW_OPACITY = {"soft_tissue": 0.15, "bone": 0.35}


class Models(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._bone_outdated = False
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

    def show_walls(self, walls: Walls | None) -> None:
        """Show these walls, or else build them for the logic's anatomy and route."""
        from saakscope.endoscopy.walls import soft_tissue_wall

        anatomy, route = self.logic.anatomy, self.logic.route
        assert anatomy
        soft_tissue = walls.soft_tissue if walls else soft_tissue_wall(anatomy, route)
        # Bone takes longer and is seldom shown, so it waits until it is.
        self._bone_outdated = walls is None
        if walls:
            self.show_wall("bone", walls.bone.to_polydata())
        self.show_wall("soft_tissue", soft_tissue.to_polydata())

    def show_wall(self, wall: str, mesh: Any) -> None:
        """Replace "soft_tissue" or "bone". Display node 0 is the endoscope's, 1 the overview's."""
        name = _("Soft tissue wall") if wall == "soft_tissue" else _("Bone wall")
        node = self.own_node(f"{wall}_model", "vtkMRMLModelNode", name)
        node.SetAndObservePolyData(mesh)
        if not node.GetNumberOfDisplayNodes():
            material, views = _MATERIALS[wall], self.logic.views
            inside = _add_display(node, views.endoscope_node)
            inside.SetColor(material.colour)
            inside.SetAmbient(material.ambient)
            inside.SetDiffuse(material.diffuse)
            inside.SetSpecular(material.specular)
            inside.SetPower(material.power)
            inside.SetInterpolation(inside.PhongInterpolation)
            outside = _add_display(node, views.overview_node)
            outside.SetColor(material.colour)
            outside.SetAmbient(0.25)
            outside.SetOpacity(_OVERVIEW_OPACITY[wall])
        self._apply_state()

    def show_scope(self) -> None:
        """Draw the shaft and its cone of view, under the pose's transform."""
        if not self.logic.anatomy:
            return
        optics = self.logic.optics
        view = optics.view(Pose.from_matrix(np.eye(4)))
        shaft = meshes.scope(view.forward, math.radians(optics.field_of_view / 2))
        node = self.overlay("scope_model", _("Scope"), shaft)
        node.SetAndObserveTransformNodeID(self.logic.pose_node.node.GetID())

    def overlay(self, field: str, name: str, mesh: Any) -> Any:
        """A model for the overview, in the colours of its points."""
        node = self.own_node(field, "vtkMRMLModelNode", name)
        node.SetAndObservePolyData(mesh)
        if not node.GetNumberOfDisplayNodes():
            node.SetSelectable(False)
            display = _add_display(node, self.logic.views.overview_node)
            display.SetAmbient(0.55)
            display.SetDiffuse(0.55)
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
        if marks := meshes.stretch_balls(route):
            node = self.overlay("stretch_model", _("Doubtful stretches"), meshes.balls(marks))
            node.GetDisplayNode().SetOpacity(0.6)
        else:
            self.remove_nodes("stretch_model")

    def _apply_state(self) -> None:
        anatomy, state = self.logic.anatomy, self.state
        if self._bone_outdated and anatomy and (state.scope_bone or state.overview_bone):
            from saakscope.endoscopy.walls import bone_wall

            self._bone_outdated = False
            self.show_wall("bone", bone_wall(anatomy, self.logic.route).to_polydata())
        for wall in _MATERIALS:
            node = getattr(self.state, f"{wall}_model")
            for index, view in enumerate(("scope", "overview")):
                if display := node and node.GetNthDisplayNode(index):
                    display.SetVisibility(getattr(self.state, f"{view}_{wall}"))


def _add_display(node: Any, view: Any) -> Any:
    display = new_node("vtkMRMLModelDisplayNode", "ModelDisplay")
    display.SetBackfaceCulling(False)
    # Slicer tints the far side of a surface, and which side of a wall is seen depends on the view.
    display.SetBackfaceColorHSVOffset(0, 0, 0)
    display.AddViewNodeID(view.GetID())
    node.AddAndObserveDisplayNodeID(display.GetID())
    return display
