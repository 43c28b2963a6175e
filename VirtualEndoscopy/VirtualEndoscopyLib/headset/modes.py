"""The two ways of being in the headset. Each turns a frame's poses into the room's placement."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from saakscope.endoscopy import ride
from saakscope.endoscopy.scope import Pose
from saakscope.volume import Array

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_JUMP_MM = 8.0
_TRACKING_JUMP_M = 0.15
_LONGEST_PUSH_MM = 1.5


class Riding:
    """The wearer sits at the scope's tip, wherever the route or the desktop takes it."""

    magnification = ride.RIDE_MAGNIFICATION

    def __init__(self, logic: VirtualEndoscopyLogic, head: Array, pose: Pose) -> None:
        self._logic = logic
        self._ride = ride.Ride(head, ride.heading_of(pose.forward))
        self._last = pose.position
        self.seat = self._ride.seat

    def frame(self, head: Array, hand: Array | None, seconds: float) -> Array:
        scope = self._logic.scope
        scope.advance()
        assert scope.pose
        if math.dist(self._last, scope.pose.position) > _JUMP_MM:
            self._ride.heading = ride.heading_of(scope.pose.forward)
        self._last = scope.pose.position
        self._ride.steer(scope.pose.forward, seconds)
        readings = self._logic.readings
        if (clearance := readings.clearance_on_route()) is None:
            clearance = readings.clearance or 0.0
        return self._ride.placement(head, self._last, clearance)


class Holding:
    """The wearer stands before the patient, and a controller moves the scope."""

    magnification = ride.HAND_MAGNIFICATION

    def __init__(self, logic: VirtualEndoscopyLogic, head: Array, nostril: Pose) -> None:
        self._scope = logic.scope
        self._placement = ride.face_the_patient(head, nostril.position)
        self._grip: ride.Grip | None = None
        self._hand, self._held = np.zeros(3), nostril
        self.seat = ride.level_head(head)

    def frame(self, head: Array, hand: Array | None, seconds: float) -> Array:
        """Without a `hand`, as while the clutch is held, the scope stays where it is."""
        pose = self._scope.pose
        if hand is None or pose is None:
            self._grip = None
            return self._placement
        moved_elsewhere = pose is not self._held
        if (
            not self._grip
            or moved_elsewhere
            or math.dist(hand[:3, 3], self._hand) > _TRACKING_JUMP_M
        ):
            self._grip = ride.Grip(self._placement, hand, pose)
        wanted = self._grip.follow(hand)
        # A hand far beyond a wall would make every frame try the whole way again.
        push = wanted.position - pose.position
        push *= _LONGEST_PUSH_MM / max(math.hypot(*push), _LONGEST_PUSH_MM)
        self._scope.steer(wanted.at(pose.position + push))
        self._hand, self._held = hand[:3, 3], self._scope.pose or pose
        return self._placement
