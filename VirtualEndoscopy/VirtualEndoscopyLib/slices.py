"""The axial, coronal and sagittal slices through the tip, and the cross-section at it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import slicer
import vtk

from saakscope.volume import Array
from SaakScopeLib.events import Observers
from VirtualEndoscopyLib import layout, meshes
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.rings import Rings

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_FIELD_MM = 95.0
_SECTION_FIELD_MM = 50.0
_EDGE = 0.46
_WINDOW, _LEVEL = 2000, 0
_TIP_MM = 1.5
_TO_SLICE = vtk.vtkMatrix4x4()
_SLACK_MM = 0.4
"""While the scope moves, a slice this near the tip stays: it shows much the same voxels."""
_TURN_SLACK_MM = 1.0
"""Moving a slice is dear, so they take turns unless they are further behind than this."""


def slice_node(name: str) -> Any:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


class Slices(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._observers = Observers()
        self._rings: list[Rings] = []
        self._lagging = False
        logic.scope.followed.connect(self._follow)
        logic.scope.settled.connect(self._settle)
        logic.forgetting.connect(self._detach)

    def attach(self) -> None:
        manager, scene = slicer.app.layoutManager(), slicer.mrmlScene
        self._rings = [Rings(manager.sliceWidget(name), self._balls) for name in layout.ALL_SLICES]
        section = slice_node(layout.CROSS_SECTION)
        # It faces the way the scope does, so the patient's right may be on either side.
        section.SetOrientationMarkerType(section.OrientationMarkerTypeAxes)
        section.SetOrientationMarkerSize(section.OrientationMarkerSizeLarge)
        # Slicer logs an error on opening a scene that was saved with an oblique slice.
        self._observers.add(
            scene, scene.StartSaveEvent, lambda *_: section.SetOrientation("Coronal")
        )
        self._observers.add(scene, scene.EndSaveEvent, lambda *_: self._follow())

    def show_scan(self) -> None:
        """Put the CT into the slices that don't show it yet."""
        image = self.state.image
        for name in layout.ALL_SLICES if image else ():
            widget = slicer.app.layoutManager().sliceWidget(name)
            layers = widget.mrmlSliceCompositeNode()
            if layers.GetBackgroundVolumeID() != image.GetID():
                layers.SetBackgroundVolumeID(image.GetID())
                widget.sliceLogic().FitSliceToAll()

    def frame(self, centre: Array) -> None:
        """Zoom in on the nose, in a window that shows air, mucosa and thin bone."""
        for name, orientation in layout.SLICES.items():
            node = slice_node(name)
            node.SetOrientation(orientation)
            _zoom(node, _FIELD_MM)
            node.JumpSliceByCentering(*centre.tolist())
        _zoom(slice_node(layout.CROSS_SECTION), _SECTION_FIELD_MM)
        self._follow()
        image = self.state.image
        display = image and image.GetDisplayNode()
        in_hounsfield = image and image.GetImageData().GetScalarRange()[0] < -900
        if display and in_hounsfield and display.GetAutoWindowLevel():
            display.SetAutoWindowLevel(False)
            display.SetWindowLevel(_WINDOW, _LEVEL)

    def _balls(self) -> list[meshes.Ball]:
        pose, balls = self.logic.scope.pose, meshes.stretch_balls(self.logic.route)
        return [*balls, meshes.Ball(pose.position, _TIP_MM, meshes.SCOPE_COLOUR)] if pose else balls

    def _settle(self) -> None:
        if self._lagging:
            self._follow()

    def _follow(self) -> None:
        scope = self.logic.scope
        if scope.pose is None or not self._rings:
            return
        tip = scope.pose.position.tolist()
        self._lagging = scope.under_way
        offsets = {node: _from_middle(node, tip) for node in map(slice_node, layout.SLICES)}
        section = slice_node(layout.CROSS_SECTION)
        behind = {node: abs(away) for node, (_, _, away) in offsets.items()}
        behind[section] = max(map(abs, _from_middle(section, tip))) / 2
        furthest = max(behind.values())
        allowed = max(min(furthest, _TURN_SLACK_MM), _SLACK_MM) if scope.under_way else 0.0
        for node, (right, up, _) in offsets.items():
            width, height, _ = node.GetFieldOfView()
            # Panning with every move would make the anatomy swim; pan only to keep the tip in view.
            if abs(right) > _EDGE * width or abs(up) > _EDGE * height:
                node.JumpSliceByCentering(*tip)
            elif behind[node] >= allowed:
                node.JumpSliceByOffsetting(*tip)
        if behind[section] >= allowed:
            section.GetSliceToRAS().DeepCopy(scope.section_pose.matrix.ravel().tolist())
            section.UpdateMatrices()
        for rings in self._rings:
            rings.redraw()

    def _detach(self) -> None:
        self._observers.clear()
        while self._rings:
            self._rings.pop().remove()


def _from_middle(node: Any, point: list[float]) -> list[float]:
    """Millimetres right, up and out of the plane, from the middle of a slice view."""
    vtk.vtkMatrix4x4.Invert(node.GetSliceToRAS(), _TO_SLICE)
    right, up, away, _ = _TO_SLICE.MultiplyDoublePoint((*point, 1))
    panned_right, panned_up, _ = node.GetXYZOrigin()
    return [right - panned_right, up - panned_up, away]


def _zoom(node: Any, millimetres: float) -> None:
    width, height, depth = node.GetFieldOfView()
    scale = millimetres / min(width, height)
    node.SetFieldOfView(width * scale, height * scale, depth)
    node.SetXYZOrigin(0, 0, 0)
