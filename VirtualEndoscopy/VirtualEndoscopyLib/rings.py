"""Rings in a slice view, where it cuts the tip and the route's doubtful stretches.

They are worked out as the view renders. Models with slice intersections would look the same, but
Slicer cuts those again on every move, which alone takes longer than a frame may.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import vtk

from VirtualEndoscopyLib.meshes import Ball

_LINE_PIXELS = 2


class Rings:
    def __init__(self, slice_widget: Any, balls: Callable[[], Sequence[Ball]]) -> None:
        self._node = slice_widget.mrmlSliceNode()
        view = slice_widget.sliceView()
        self.redraw = view.scheduleRender
        self._renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
        self._balls = balls
        self._rings: list[tuple[Any, Any]] = []
        self._to_pixels = vtk.vtkMatrix4x4()
        self._observer = self._renderer.AddObserver("StartEvent", self._place)

    def remove(self) -> None:
        self._renderer.RemoveObserver(self._observer)
        for _, actor in self._rings:
            self._renderer.RemoveViewProp(actor)

    def _place(self, *event: Any) -> None:
        to_world = self._node.GetXYToRAS()
        vtk.vtkMatrix4x4.Invert(to_world, self._to_pixels)
        pixel = math.hypot(*(to_world.GetElement(row, 0) for row in range(3)))
        cuts = []
        for ball in self._balls():
            x, y, _, _ = self._to_pixels.MultiplyPoint((*ball.centre, 1))
            away = math.dist(to_world.MultiplyPoint((x, y, 0, 1))[:3], ball.centre)
            if away < ball.radius:
                cuts.append((x, y, math.sqrt(ball.radius**2 - away**2) / pixel, ball.colour))
        while len(self._rings) < len(cuts):
            self._add_ring()
        for (circle, actor), (x, y, radius, colour) in zip(self._rings, cuts, strict=False):
            circle.SetRadius(radius)
            actor.SetPosition(x, y)
            actor.GetProperty().SetColor([channel / 255 for channel in colour])
        for index, (_, actor) in enumerate(self._rings):
            actor.SetVisibility(index < len(cuts))

    def _add_ring(self) -> None:
        circle = vtk.vtkRegularPolygonSource()
        circle.SetNumberOfSides(32)
        circle.GeneratePolygonOff()
        mapper = vtk.vtkPolyDataMapper2D()
        mapper.SetInputConnection(circle.GetOutputPort())
        actor = vtk.vtkActor2D()
        actor.SetMapper(mapper)
        actor.PickableOff()
        actor.GetProperty().SetLineWidth(_LINE_PIXELS)
        self._renderer.AddViewProp(actor)
        self._rings.append((circle, actor))
