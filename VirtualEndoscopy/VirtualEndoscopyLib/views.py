"""The endoscope's view, the overview, and the slices that follow the tip."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from saakscope.endoscopy.glints import update_glints
from saakscope.endoscopy.look import Eyepiece
from saakscope.geometry import unit
from SaakScopeLib.events import Event, Observers
from SaakScopeLib.views import use_layout
from VirtualEndoscopyLib import layout
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.slices import Slices

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_OVERVIEW_DISTANCE_MM = 190.0


def _three_d_view(tag: str) -> Any:
    manager = slicer.app.layoutManager()
    widgets = (manager.threeDWidget(index) for index in range(manager.threeDViewCount))
    return next((w.threeDView() for w in widgets if w.mrmlViewNode().GetLayoutName() == tag), None)


class Views(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.attached = Event()
        self.slices = Slices(logic)
        self.endoscope: Any = None
        """The qMRMLThreeDView, while it is set up as an endoscope."""
        self._eyepiece: Eyepiece | None = None
        self._observers = Observers()
        self._kept_out: list[Any] = []
        logic.scope.moved.connect(self.aim)
        logic.readings.updated.connect(self._caption)
        logic.changed.connect(self._keep_inputs_out)
        logic.forgetting.connect(self._detach)

    @property
    def endoscope_node(self) -> Any:
        return slicer.mrmlScene.GetSingletonNode(layout.ENDOSCOPE, "vtkMRMLViewNode")

    @property
    def overview_node(self) -> Any:
        return slicer.mrmlScene.GetSingletonNode(layout.OVERVIEW, "vtkMRMLViewNode")

    def show(self, frame: bool = False) -> None:
        """Switch to the layout, with the scan in its slices. `frame` zooms in on the nose."""
        use_layout(layout.LAYOUT_ID, layout.DESCRIPTION)
        self.attach()
        self.slices.show_scan()
        if frame and self.logic.anatomy:
            route = self.logic.route
            points = route.points if route else self.logic.anatomy.field.corners()
            centre = (points.min(axis=0) + points.max(axis=0)) / 2
            self.slices.frame(centre)
            self._frame_overview(centre)

    def attach(self) -> None:
        """Make an endoscope of the layout's view, if that is there."""
        if self._eyepiece or not (view := _three_d_view(layout.ENDOSCOPE)):
            return
        self.endoscope = view
        # Looked up once, as they are needed in every frame.
        self._render = view.scheduleRender
        self._wall_actors = view.displayableManagerByClassName("vtkMRMLModelDisplayableManager")
        self._lens = self._camera(self.endoscope_node)
        for node, shade in ((self.endoscope_node, 0.0), (self.overview_node, 0.13)):
            with slicer.util.NodeModify(node):
                node.SetBoxVisible(False)
                node.SetAxisLabelsVisible(False)
                node.SetLinkedControl(False)
                node.SetRenderMode(node.Perspective)
                node.SetBackgroundColor(shade, shade, 1.3 * shade)
                node.SetBackgroundColor2(shade, shade, 1.3 * shade)
        self.overview_node.SetOrientationMarkerType(self.overview_node.OrientationMarkerTypeCube)
        self.overview_node.SetOrientationMarkerSize(self.overview_node.OrientationMarkerSizeSmall)
        renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
        self._eyepiece = Eyepiece(renderer)
        self._observers.add(renderer, "StartEvent", self._wet_the_wall)
        self.slices.attach()
        self._keep_inputs_out()
        self.aim()
        self.attached.emit()

    def aim(self) -> None:
        """Show what the scope sees."""
        pose = self.logic.scope.pose
        if self._eyepiece and pose:
            if self._lens.GetScene() is None:
                self._lens = self._camera(self.endoscope_node)
            with slicer.util.NodeModify(self._lens):
                self._eyepiece.show(pose, self.logic.optics)
            self._render()

    def _camera(self, view_node: Any) -> Any:
        return slicer.modules.cameras.logic().GetViewActiveCameraNode(view_node)

    def _wet_the_wall(self, *event: Any) -> None:
        """Slicer makes a model's actor anew when it sees fit, so look before each render."""
        wall = self.logic.models.soft_tissue
        display_id = wall and wall.GetDisplayNodeID()
        if actor := display_id and self._wall_actors.GetActorByID(display_id):
            update_glints(actor)

    def _caption(self) -> None:
        if self._eyepiece:
            self._eyepiece.caption(self.logic.readings.caption, self.logic.readings.within_margin)
            self._render()

    def _frame_overview(self, centre: Any) -> None:
        """Look from the patient's right, and a little from the front."""
        towards_eye = unit([1, 0.45, 0.25])
        camera = self._camera(self.overview_node)
        with slicer.util.NodeModify(camera):
            camera.SetFocalPoint(centre.tolist())
            camera.SetPosition(np.add(centre, _OVERVIEW_DISTANCE_MM * towards_eye).tolist())
            camera.SetViewUp([0, 0, 1])
        camera.GetCamera().SetClippingRange(1, 4 * _OVERVIEW_DISTANCE_MM)

    def _keep_inputs_out(self) -> None:
        """A segment's own surface, or a route's point, would stand in front of the lens."""
        if not self._eyepiece:
            return
        endoscope, overview = self.endoscope_node.GetID(), self.overview_node.GetID()
        barred = [(node, {endoscope}) for node in self.logic.points.nodes]
        barred += [(self.state.risk_segmentation, {endoscope})]
        barred += [(self.state.segmentation, {endoscope, overview})]
        for node, views in barred:
            display = node and node.GetDisplayNode()
            if display and not display.GetNumberOfViewNodeIDs():
                self._kept_out.append(display)
                with slicer.util.NodeModify(display):
                    for view in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode"):
                        if view.GetID() not in views:
                            display.AddViewNodeID(view.GetID())

    def _detach(self) -> None:
        self._observers.clear()
        if self._eyepiece:
            self._eyepiece.remove()
        self._eyepiece = self.endoscope = None
        while self._kept_out:
            self._kept_out.pop().RemoveAllViewNodeIDs()
