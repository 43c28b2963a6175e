"""The screen that floats before the wearer: the CT at the tip, and the endoscope's picture."""

from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

from saakscope.volume import Array, Volume

_PLANES = (
    ("R", (-1, 0, 0), (0, 1, 0)),
    ("R", (-1, 0, 0), (0, 0, 1)),
    ("A", (0, -1, 0), (0, 0, 1)),
)
"""Axial, coronal and sagittal, as Slicer shows them: what lies to the left, then right and up."""
_CT_PIXELS, _CT_PIXEL_MM = 128, 0.5
_CT_WINDOW = (-1000, 1000)
_YELLOW = (1.0, 0.85, 0.2)


class Monitor:
    """Three CT slices in a row one unit high, a caption below, and the picture above."""

    def __init__(self, ct: Volume) -> None:
        self._to_index = np.linalg.inv(ct.affine)[[2, 1, 0, 3]]
        self._to_world = vtk.vtkMatrix4x4()
        self.actors: list[Any] = []
        self._voxels = np.ascontiguousarray(ct.voxels)
        image = vtk.vtkImageData()
        image.SetDimensions(ct.shape[::-1])
        image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(self._voxels.ravel()))
        self._slices = [
            (self._add_slice(image, column - 1.5, side), np.c_[right, up, np.cross(right, up)])
            for column, (side, right, up) in enumerate(_PLANES)
        ]
        self._caption = self._add_text("", (-1.45, -0.16), 0.1)
        board = self._add(_square(), (-1.5, -0.53), 1, layer=2)
        board.SetScale(3, 1.53, 1)
        board.GetProperty().SetColor(0, 0, 0)
        self._picture = vtk.vtkImageData()
        self._picture_actor = self._add_screen(vtk.vtkTexture(), (0, 0), 1)
        self._picture_actor.GetTexture().SetInputData(self._picture)
        self._picture_actor.VisibilityOff()

    def place(self, to_world: Array) -> None:
        self._to_world.DeepCopy(to_world.ravel().tolist())

    def show_tip(self, tip: Array) -> None:
        """Centre the slices on a RAS point."""
        plane = np.eye(4)
        plane[:3, 3] = tip
        for reslice, axes in self._slices:
            plane[:3, :3] = axes
            reslice.GetResliceAxes().DeepCopy((self._to_index @ plane).ravel().tolist())
            reslice.Update()

    def say(self, text: str) -> None:
        self._caption.SetText(text)

    def show_picture(self, window: Any) -> None:
        """Copy what a render window has just drawn."""
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(window)
        grab.ShouldRerenderOff()
        grab.Update()
        self._picture.ShallowCopy(grab.GetOutput())
        width, height, _ = self._picture.GetDimensions()
        scale = min(3 / width, 2.4 / height)
        self._picture_actor.SetScale(width * scale, height * scale, 1)
        self._picture_actor.SetPosition(-width * scale / 2, 1.04, 0)
        self._picture_actor.VisibilityOn()

    def _add_slice(self, image: Any, left: float, side: str) -> Any:
        reslice = vtk.vtkImageReslice()
        reslice.SetInputData(image)
        reslice.SetResliceAxes(vtk.vtkMatrix4x4())
        reslice.SetInterpolationModeToLinear()
        reslice.SetOutputExtent(0, _CT_PIXELS - 1, 0, _CT_PIXELS - 1, 0, 0)
        reslice.SetOutputSpacing(_CT_PIXEL_MM, _CT_PIXEL_MM, 1)
        corner = -(_CT_PIXELS - 1) / 2 * _CT_PIXEL_MM
        reslice.SetOutputOrigin(corner, corner, 0)
        low, high = _CT_WINDOW
        reslice.SetOutputScalarType(vtk.VTK_UNSIGNED_CHAR)
        reslice.SetScalarShift(-low)
        reslice.SetScalarScale(255 / (high - low))
        reslice.SetNumberOfThreads(1)
        reslice.SetEnableSMP(False)
        texture = vtk.vtkTexture()
        texture.SetInputConnection(reslice.GetOutputPort())
        self._add_screen(texture, (left + 0.01, 0.01), 0.98)
        self._add_text(side, (left + 0.03, 0.45), 0.1)
        ring = vtk.vtkDiskSource()
        ring.SetInnerRadius(0.025)
        ring.SetOuterRadius(0.04)
        ring.SetCircumferentialResolution(24)
        self._add(ring, (left + 0.5, 0.5), 1, layer=0).GetProperty().SetColor(_YELLOW)
        return reslice

    def _add_screen(self, texture: Any, corner: tuple[float, float], size: float) -> Any:
        actor = self._add(_square(), corner, size, layer=1)
        texture.InterpolateOn()
        actor.SetTexture(texture)
        return actor

    def _add_text(self, text: str, corner: tuple[float, float], size: float) -> Any:
        letters = vtk.vtkVectorText()
        letters.SetText(text)
        self._add(letters, corner, size, layer=0).GetProperty().SetColor(_YELLOW)
        return letters

    def _add(self, source: Any, corner: tuple[float, float], size: float, layer: int) -> Any:
        mapper = vtk.vtkPolyDataMapper()
        mapper.SetInputConnection(source.GetOutputPort())
        actor = vtk.vtkActor()
        actor.SetMapper(mapper)
        actor.SetPosition(*corner, 0)
        actor.SetScale(size)
        actor.SetUserMatrix(self._to_world)
        actor.GetProperty().LightingOff()
        # At a distance where eyes can read it, the screen lies beyond a passage's wall.
        actor.GetShaderProperty().AddFragmentShaderReplacement(
            "//VTK::Depth::Impl", True, f"gl_FragDepth = {layer * 0.001:.3f};", False
        )
        self.actors.append(actor)
        return actor


def _square() -> Any:
    square = vtk.vtkPlaneSource()
    square.SetCenter(0.5, 0.5, 0)
    return square
