"""Small meshes for the overview."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import vtk
from numpy.typing import ArrayLike
from vtk.util.numpy_support import numpy_to_vtk

from saakscope.endoscopy.route import BLOCKED, CROSSED, UNCERTAIN, Route
from saakscope.volume import Array

COLOURS = "Colours"
SCOPE_COLOUR = (90, 255, 140)

_STRETCH_COLOURS = {UNCERTAIN: (255, 230, 0), CROSSED: (230, 70, 230), BLOCKED: (255, 30, 30)}
_SHAFT_MM = 25.0
_SHAFT_RADIUS_MM = 0.9
_CONE_SIDE_MM = 7.0


class Ball(NamedTuple):
    centre: Any
    radius: float
    colour: tuple[int, int, int]


def stretch_balls(route: Route | None) -> list[Ball]:
    """A mark for each part of a route that is not sure air, about as wide as that part is long."""
    return [
        Ball(each.position, min(max(each.length / 2, 2.0), 6.0), _STRETCH_COLOURS[each.kind])
        for each in (route.stretches if route else ())
    ]


def set_colours(mesh: Any, colours: ArrayLike) -> Any:
    """Colour a mesh's points with RGB bytes: one for all, or one each."""
    each = np.broadcast_to(np.asarray(colours, np.uint8), (mesh.GetNumberOfPoints(), 3))
    array = numpy_to_vtk(np.array(each, order="C"), deep=True)
    array.SetName(COLOURS)
    mesh.GetPointData().SetScalars(array)
    return mesh


def tube(points: Array, colours: ArrayLike, radius: float) -> Any:
    line = vtk.vtkPolyData()
    line.SetPoints(vtk.vtkPoints())
    line.GetPoints().SetData(numpy_to_vtk(np.array(points, float), deep=True))
    line.SetLines(vtk.vtkCellArray())
    line.GetLines().InsertNextCell(len(points), list(range(len(points))))
    set_colours(line, colours)
    thickened = vtk.vtkTubeFilter()
    thickened.SetInputData(line)
    thickened.SetRadius(radius)
    thickened.SetNumberOfSides(10)
    thickened.CappingOn()
    return _output(thickened)


def balls(described: Sequence[Ball]) -> Any:
    parts = []
    for centre, radius, colour in described:
        ball = vtk.vtkSphereSource()
        ball.SetCenter(centre)
        ball.SetRadius(radius)
        ball.SetThetaResolution(16)
        ball.SetPhiResolution(16)
        parts.append(set_colours(_output(ball), colour))
    return _joined(parts)


def scope(looking: Array, half_field: float) -> Any:
    """A shaft that ends at the origin, coming from +Z, and the cone that its lens sees."""
    cone = vtk.vtkConeSource()
    height = _CONE_SIDE_MM * math.cos(half_field)
    cone.SetHeight(height)
    cone.SetRadius(_CONE_SIDE_MM * math.sin(half_field))
    cone.SetDirection((-looking).tolist())
    cone.SetCenter((looking * height / 2).tolist())
    cone.SetResolution(24)
    cone.CappingOff()
    shaft = tube(np.array([[0, 0, 0], [0, 0, _SHAFT_MM]]), 0, _SHAFT_RADIUS_MM)
    return set_colours(_joined([shaft, _output(cone)]), SCOPE_COLOUR)


def _joined(parts: Sequence[Any]) -> Any:
    joined = vtk.vtkAppendPolyData()
    for part in parts:
        joined.AddInputData(part)
    return _output(joined)


def _output(algorithm: Any) -> Any:
    algorithm.Update()
    return algorithm.GetOutput()
