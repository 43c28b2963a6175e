"""The axial, coronal and sagittal slices through the tip, and the cross-section at it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from saakscope.volume import Array
from SaakScopeLib.events import Observers
from VirtualEndoscopyLib import layout
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_FIELD_MM = 110.0
_SECTION_FIELD_MM = 50.0
_EDGE = 0.46
_WINDOW, _LEVEL = 2000, 0


def slice_node(name: str) -> Any:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


class Slices(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._observers = Observers()
        logic.scope.followed.connect(self._follow)
        logic.forgetting.connect(self._observers.clear)

    def show_scan(self) -> None:
        """Put the CT into the slices that don't show it yet."""
        image = self.state.image
        for name in (*layout.SLICES, layout.CROSS_SECTION) if image else ():
            widget = slicer.app.layoutManager().sliceWidget(name)
            layers = widget.mrmlSliceCompositeNode()
            if layers.GetBackgroundVolumeID() != image.GetID():
                layers.SetBackgroundVolumeID(image.GetID())
                widget.sliceLogic().FitSliceToAll()

    def frame(self, centre: Array) -> None:
        """Zoom in on the nose, in a window that shows air, mucosa and thin bone."""
        # Slicer logs an error on opening a scene that was saved with an oblique slice.
        scene, section = slicer.mrmlScene, slice_node(layout.CROSS_SECTION)
        self._observers.clear()
        self._observers.add(
            scene, scene.StartSaveEvent, lambda *_: section.SetOrientation("Coronal")
        )
        self._observers.add(scene, scene.EndSaveEvent, lambda *_: self._follow())
        for name, orientation in layout.SLICES.items():
            node = slice_node(name)
            node.SetOrientation(orientation)
            _zoom(node, _FIELD_MM)
            node.JumpSliceByCentering(*centre.tolist())
        _zoom(section, _SECTION_FIELD_MM)
        image = self.state.image
        display = image and image.GetDisplayNode()
        in_hounsfield = image and image.GetImageData().GetScalarRange()[0] < -900
        if display and in_hounsfield and display.GetAutoWindowLevel():
            display.SetAutoWindowLevel(False)
            display.SetWindowLevel(_WINDOW, _LEVEL)

    def _follow(self) -> None:
        pose, section = self.logic.readings.section_pose, slice_node(layout.CROSS_SECTION)
        if pose is None or section is None:
            return
        tip = pose.position.tolist()
        for node in map(slice_node, layout.SLICES):
            # Panning with every move would make the anatomy swim; pan only to keep the tip in view.
            across = np.abs(_in_plane(node, pose.position))
            if (across > _EDGE * np.array(node.GetFieldOfView()[:2])).any():
                node.JumpSliceByCentering(*tip)
            else:
                node.JumpSliceByOffsetting(*tip)
        section.GetSliceToRAS().DeepCopy(pose.matrix.ravel().tolist())
        section.UpdateMatrices()


def _in_plane(node: Any, point: Array) -> Array:
    """Millimetres right and up from the middle of a slice view."""
    matrix = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())
    return np.asarray((point - matrix[:3, 3]) @ matrix[:3, :2] - node.GetXYZOrigin()[:2])


def _zoom(node: Any, millimetres: float) -> None:
    width, height, depth = node.GetFieldOfView()
    scale = millimetres / min(width, height)
    node.SetFieldOfView(width * scale, height * scale, depth)
    node.SetXYZOrigin(0, 0, 0)
