"""The endoscope's picture in a VTK renderer: wet walls, a light at the tip, the round image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import vtkmodules.vtkRenderingFreeType
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401 (these two register the classes that draw)
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersSources import vtkDiskSource
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkActor2D,
    vtkCamera,
    vtkLight,
    vtkPolyDataMapper,
    vtkPolyDataMapper2D,
    vtkProperty,
    vtkRenderer,
    vtkTextActor,
)

from saakscope.endoscopy.glints import update_glints
from saakscope.endoscopy.optics import Optics, side_marks
from saakscope.endoscopy.scope import Pose
from saakscope.segmentation import Colour

CLIPPING_RANGE = (0.05, 300.0)
"""Millimetres. The near plane must fit between the tip and a wall that it almost touches."""


@dataclass(frozen=True)
class Material:
    colour: Colour
    ambient: float
    diffuse: float
    specular: float
    power: float

    def apply(self, surface: vtkProperty) -> None:
        surface.SetColor(self.colour)
        surface.SetSpecularColor(1, 1, 1)
        surface.SetAmbient(self.ambient)
        surface.SetDiffuse(self.diffuse)
        surface.SetSpecular(self.specular)
        surface.SetSpecularPower(self.power)
        surface.SetInterpolationToPhong()
        surface.BackfaceCullingOff()


MUCOSA = Material((0.93, 0.5, 0.45), ambient=0.14, diffuse=0.9, specular=0.6, power=110)
BONE = Material((0.93, 0.87, 0.72), ambient=0.14, diffuse=0.8, specular=0.12, power=20)


def wall_actor(
    mesh: vtkPolyData, material: Material = MUCOSA, view_unit_mm: float = 1.0
) -> vtkActor:
    """An actor for a wall with point normals, visible from both sides. See `TipLight` too."""
    mapper = vtkPolyDataMapper()
    mapper.SetInputData(mesh)
    mapper.ScalarVisibilityOff()
    actor = vtkActor()
    actor.SetMapper(mapper)
    material.apply(actor.GetProperty())
    update_glints(actor, view_unit_mm)
    return actor


class _Lamp(NamedTuple):
    offset: tuple[float, float, float]
    """Millimetres from the tip: right, up, forward."""
    glow: float
    glint: float
    halving_mm: float


# One lamp at the eye leaves black every wall seen at a grazing angle, which in a nose is most of
# them. The other four stand in for what the opposite wall reflects.
_LAMPS = (
    _Lamp((0, 0, -0.5), 0.76, 0.9, 28),
    _Lamp((9, 2, 3), 0.27, 0.3, 18),
    _Lamp((-9, 2, 3), 0.27, 0.3, 18),
    _Lamp((0, 9, 2), 0.2, 0.3, 18),
    _Lamp((0, -9, 2), 0.14, 0.2, 18),
)
_OFFSETS = np.array([lamp.offset for lamp in _LAMPS])


class TipLight:
    """Takes over a renderer's lighting until `remove` is called.

    VTK shades in the camera's own units. A headset's are metres of the room, each of which is
    `view_unit_mm` of the patient.
    """

    def __init__(self, renderer: vtkRenderer, view_unit_mm: float = 1.0) -> None:
        self._renderer = renderer
        self._replaced = list(renderer.GetLights())
        renderer.RemoveAllLights()
        self._lights = [vtkLight() for _ in _LAMPS]
        for light, lamp in zip(self._lights, _LAMPS, strict=True):
            light.PositionalOn()
            light.SetConeAngle(180)
            light.SetAttenuationValues(1, 0, (view_unit_mm / lamp.halving_mm) ** 2)
            light.SetDiffuseColor([lamp.glow] * 3)
            light.SetSpecularColor([lamp.glint] * 3)
            renderer.AddLight(light)

    def place(self, view: Pose, brightness: float = 1.0) -> None:
        places = view.position + _OFFSETS @ np.array([view.right, view.up, view.forward])
        for light, place in zip(self._lights, places.tolist(), strict=False):
            light.SetPosition(place)
            light.SetIntensity(brightness)

    def remove(self) -> None:
        for light in self._lights:
            self._renderer.RemoveLight(light)
        for light in self._replaced:
            self._renderer.AddLight(light)
        self._lights, self._replaced = [], []


class Eyepiece:
    """Makes a renderer show what the endoscope sees, until `remove` is called."""

    def __init__(self, renderer: vtkRenderer) -> None:
        self._renderer = renderer
        self._light = TipLight(renderer)
        self._optics = Optics()
        self._view: Pose | None = None
        self._fitted: object = None
        self._aimed: object = None
        self._ring = vtkDiskSource()
        self._ring.SetCircumferentialResolution(128)
        mapper = vtkPolyDataMapper2D()
        mapper.SetInputConnection(self._ring.GetOutputPort())
        self._mask = vtkActor2D()
        self._mask.SetMapper(mapper)
        self._mask.GetProperty().SetColor(0, 0, 0)
        self._marks = [_label(), _label()]
        self._caption = _label()
        self._caption.SetPosition(6, 6)
        self._caption.GetTextProperty().SetJustificationToLeft()
        self._caption.GetTextProperty().SetVerticalJustificationToBottom()
        self._caption.GetTextProperty().SetFontSize(14)
        self._props = (self._mask, *self._marks, self._caption)
        for prop in self._props:
            prop.PickableOff()
            renderer.AddViewProp(prop)
        # The window may be resized, and Slicer resets the clipping range, between two poses.
        self._observer = renderer.AddObserver("StartEvent", self._before_render)

    def show(self, shaft: Pose, optics: Optics) -> None:
        """Set up the next picture. The caller renders it."""
        view = self._view = optics.view(shaft)
        self._optics = optics
        self._aim(view)
        self._light.place(view, optics.brightness)
        self._fit()

    def caption(self, text: str, warning: bool = False) -> None:
        """Write in the lower left corner; a warning stands on red."""
        # VTK would take text between dollar signs, or with a bar, for a formula or a table.
        self._caption.SetInput(text.replace("$", "").replace("|", "/"))
        style = self._caption.GetTextProperty()
        style.SetBackgroundColor((0.75, 0.05, 0.05) if warning else (0, 0, 0))
        style.SetBackgroundOpacity(1 if warning else 0.5)

    def remove(self) -> None:
        self._renderer.RemoveObserver(self._observer)
        self._light.remove()
        for prop in self._props:
            self._renderer.RemoveViewProp(prop)

    def _aim(self, view: Pose) -> None:
        camera = self._renderer.GetActiveCamera()
        camera.SetPosition(view.position.tolist())
        camera.SetFocalPoint((view.position + 10 * view.forward).tolist())
        camera.SetViewUp(view.up.tolist())
        self._aimed = _placement(camera)

    def _before_render(self, *_: Any) -> None:
        radius = self._fit()
        if self._view is None or not radius:
            return
        camera = self._renderer.GetActiveCamera()
        # A view's own buttons can move the camera, which would make the side marks lie.
        if _placement(camera) != self._aimed:
            self._aim(self._view)
        camera.SetClippingRange(CLIPPING_RANGE)
        x, y = self._mask.GetPosition()
        for label, mark in zip(self._marks, side_marks(self._view), strict=True):
            label.SetInput(mark.text)
            label.SetPosition(x + radius * mark.x, y + radius * mark.y)

    def _fit(self) -> float:
        """Span the field of view over the viewport's shorter side, and return its half."""
        width, height = self._renderer.GetSize()
        radius, camera = min(width, height) / 2, self._renderer.GetActiveCamera()
        if radius and self._fitted != (width, height, self._optics, camera.GetViewAngle()):
            half_field = math.tan(math.radians(self._optics.field_of_view / 2))
            camera.SetViewAngle(2 * math.degrees(math.atan(half_field * height / 2 / radius)))
            self._ring.SetInnerRadius(radius)
            self._ring.SetOuterRadius(width + height)
            self._mask.SetPosition(width / 2, height / 2)
            self._mask.SetVisibility(self._optics.round_image)
            for label in self._marks:
                label.GetTextProperty().SetFontSize(max(round(radius / 11), 11))
            self._fitted = (width, height, self._optics, camera.GetViewAngle())
        return float(radius)


def _placement(camera: vtkCamera) -> object:
    return camera.GetPosition(), camera.GetFocalPoint(), camera.GetViewUp()


def _label() -> vtkTextActor:
    label = vtkTextActor()
    style = label.GetTextProperty()
    style.SetJustificationToCentered()
    style.SetVerticalJustificationToCentered()
    style.BoldOn()
    style.ShadowOn()
    return label
