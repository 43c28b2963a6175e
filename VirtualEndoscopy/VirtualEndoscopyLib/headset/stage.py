"""What the headset shows. These are plain actors: no node is touched, and none can be grabbed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import vtk
from scipy.spatial.transform import Rotation

from saakscope.endoscopy import ride
from saakscope.endoscopy.look import BONE, MUCOSA, Material, TipLight, wall_actor
from saakscope.endoscopy.scope import Pose
from saakscope.volume import Array
from VirtualEndoscopyLib.headset.monitor import Monitor

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_SHAFT = Material((0.35, 1.0, 0.55), ambient=0.5, diffuse=0.5, specular=0, power=1)
_SEEN_FROM_OUTSIDE = 0.45


def _screen(position: tuple[float, float, float], tilt: float, size: float) -> Array:
    """A monitor's pose before the seat: metres, and degrees by which it lies back."""
    pose = np.eye(4)
    pose[:3, :3] = size * Rotation.from_euler("x", -tilt, degrees=True).as_matrix()
    pose[:3, 3] = position
    return pose


_DASHBOARD = _screen((0, -0.47, -0.55), tilt=35, size=0.15)
_WALL_SCREEN = _screen((0, -0.13, -1.0), tilt=0, size=0.27)


class Stage:
    """The walls from `inside`, by a lamp on the head, or from outside with the scope in them."""

    def __init__(self, logic: VirtualEndoscopyLogic, renderer: Any, inside: bool) -> None:
        assert logic.anatomy
        self._logic, self._renderer = logic, renderer
        metre = 1000 / (ride.RIDE_MAGNIFICATION if inside else ride.HAND_MAGNIFICATION)
        self._light = TipLight(renderer, metre) if inside else None
        self._screen = _DASHBOARD if inside else _WALL_SCREEN
        self.monitor = Monitor(logic.anatomy.ct)
        self._models = {
            name: wall_actor(vtk.vtkPolyData(), material, metre)
            for name, material in (("soft_tissue", MUCOSA), ("bone", BONE), ("scope", _SHAFT))
        }
        for wall in ("soft_tissue", "bone"):
            self._models[wall].GetProperty().SetOpacity(1 if inside else _SEEN_FROM_OUTSIDE)
        self._shaft_to_world = vtk.vtkMatrix4x4()
        self._models["scope"].SetUserMatrix(self._shaft_to_world)
        self._models["scope"].SetVisibility(not inside)
        self._actors = [*self._models.values(), *self.monitor.actors]
        for actor in self._actors:
            actor.PickableOff()
            renderer.AddActor(actor)
        self.apply_state()

    def apply_state(self) -> None:
        state = self._logic.state
        self._models["soft_tissue"].SetVisibility(state.scope_soft_tissue)
        self._models["bone"].SetVisibility(state.scope_bone)

    def show(self, seat_to_world: Array, gaze: Pose | None, shaft: Pose) -> None:
        """Set up the next frame."""
        for name, actor in self._models.items():
            node, mapper = getattr(self._logic.models, name), actor.GetMapper()
            if node and (mesh := node.GetPolyData()) is not mapper.GetInput():
                mapper.SetInputData(mesh)
        self.monitor.place(seat_to_world @ self._screen)
        if self._light and gaze:
            self._light.place(gaze, self._logic.optics.brightness)
        else:
            self._shaft_to_world.DeepCopy(shaft.matrix.ravel().tolist())

    def remove(self) -> None:
        if self._light:
            self._light.remove()
        for actor in self._actors:
            self._renderer.RemoveActor(actor)
