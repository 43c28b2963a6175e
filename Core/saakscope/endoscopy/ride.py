"""Where a headset's room lies in the patient, for the ride and for the scope in hand.

The room is in metres, with +Y up. A device's pose is its 4 x 4 matrix to the room, and it points
along its -Z. A placement is the 4 x 4 matrix from the room to RAS millimetres. The room's up is
always the patient's superior, so the horizon never rolls or tilts.
"""

from __future__ import annotations

import math

import numpy as np

from saakscope.endoscopy.scope import POSTERIOR, Pose
from saakscope.volume import Array

RIDE_MAGNIFICATION = 100.0
"""SlicerVR's largest: a 2 mm passage is 20 cm wide, and the eyes are 0.6 mm apart."""
HAND_MAGNIFICATION = 4.0
FASTEST_TURN_DEGREES_PER_S = 25.0

_NEAR_M = 0.005
_FAR_MM = 600.0
_TURN_EASING_S = 0.8
_HEAD_RADIUS_MM = 0.5
"""Half the distance between the eyes, and the corners of their near planes."""
_FURTHEST_LEAN_MM = 3.0
_NOSTRIL_FROM_EYES_M = np.array([0.0, -0.4, -0.45])


def clipping_range(magnification: float) -> tuple[float, float]:
    """Near and far plane in millimetres. SlicerVR's own near plane is forty times as far."""
    return _NEAR_M * 1000 / magnification, _FAR_MM


def heading_of(direction: Array) -> float:
    """Radians from anterior towards the patient's left."""
    return math.atan2(-direction[0], direction[1])


def level_head(head: Array) -> Array:
    """The head's pose without its nod and tilt."""
    yaw = math.atan2(head[0, 2], head[2, 2])
    if abs(head[1, 2]) > 0.95:  # Looking straight down, the line through the ears tells more.
        yaw = math.atan2(-head[2, 0], head[0, 0])
    cos, sin = math.cos(yaw), math.sin(yaw)
    level = np.eye(4)
    level[:3] = np.column_stack([(cos, 0, -sin), (0, 1, 0), (sin, 0, cos), head[:3, 3]])
    return level


def place(seat: Array, position: Array, heading: float, magnification: float) -> Array:
    """The placement that puts a level pose in the room at a RAS position and heading."""
    cos, sin = math.cos(heading), math.sin(heading)
    placement = np.array([[cos, 0, sin, 0], [sin, 0, -cos, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
    placement[:3, :3] = placement[:3, :3] @ seat[:3, :3].T * (1000 / magnification)
    placement[:3, 3] = position - placement[:3, :3] @ seat[:3, 3]
    return placement


class Ride:
    """Carries a seat along a route. The wearer's head turns and leans freely in that seat."""

    def __init__(self, head: Array, heading: float) -> None:
        self.seat = level_head(head)
        self.heading = heading
        self._turning = 0.0

    def steer(self, course: Array, seconds: float) -> None:
        """Turn gently towards a unit direction. The steeper it is, the less it pulls."""
        level_part = math.hypot(course[0], course[1])
        behind = math.remainder(heading_of(course) - self.heading, math.tau) * level_part**2
        limit = math.radians(FASTEST_TURN_DEGREES_PER_S)
        wanted = min(max(behind / _TURN_EASING_S, -limit), limit)
        # A quarter of the easing time damps the turn critically, so that it never swings back.
        self._turning += (wanted - self._turning) * -math.expm1(-4 * seconds / _TURN_EASING_S)
        self.heading += self._turning * seconds

    def placement(self, head: Array, position: Array, clearance: float) -> Array:
        """Put the seat at `position`. A head that would lean into the wall takes the seat along."""
        room_mm = min(max(clearance - _HEAD_RADIUS_MM, 0), _FURTHEST_LEAN_MM)
        room_m = room_mm * RIDE_MAGNIFICATION / 1000
        lean = head[:3, 3] - self.seat[:3, 3]
        if (distance := math.hypot(*lean)) > room_m:
            self.seat[:3, 3] = head[:3, 3] - lean * room_m / distance
        return place(self.seat, position, self.heading, RIDE_MAGNIFICATION)


def face_the_patient(head: Array, nostril: Array) -> Array:
    """The placement that puts the nostril within the wearer's reach, below eye level."""
    spot = level_head(head)
    spot[:3, 3] += spot[:3, :3] @ _NOSTRIL_FROM_EYES_M
    return place(spot, nostril, heading_of(POSTERIOR), HAND_MAGNIFICATION)


class Grip:
    """Ties the scope to a controller, as both are now. Taking a new grip is the clutch.

    The tip copies the hand's moves and the shaft its turns, so tremor gets no lever.
    """

    def __init__(self, placement: Array, hand: Array, scope: Pose) -> None:
        self._to_world = placement[:3, :3]
        self._offset = scope.position - self._to_world @ hand[:3, 3]
        axes = np.column_stack([scope.forward, scope.up])
        self._axes_in_hand = np.linalg.solve(self._to_world @ hand[:3, :3], axes)

    def follow(self, hand: Array) -> Pose:
        """Where the hand wants the scope, walls aside."""
        forward, up = (self._to_world @ hand[:3, :3] @ self._axes_in_hand).T
        return Pose(self._offset + self._to_world @ hand[:3, 3], forward, up)
