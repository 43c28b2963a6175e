"""Where the endoscope is and which way it points: along a route, and in free flight."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from saakscope.endoscopy.route import arc_lengths, points_at
from saakscope.errors import InputError
from saakscope.geometry import unit
from saakscope.volume import Array

SUPERIOR = np.array([0.0, 0.0, 1.0])
POSTERIOR = np.array([0.0, -1.0, 0.0])

Depth = Callable[[Array], Array]
"""A smooth field over RAS points, shape (n, 3), that is above 0 wherever the tip may be."""

_TRACK_STEP_MM = 0.25
_ROLL_LENGTH_MM = 2.5
_STEEP, _STEEPEST = np.radians([60, 85])
_SLIDE_STEP_MM = 0.1
_PROBES = 0.05 * np.vstack([np.eye(3), -np.eye(3)])


def _across(vector: Array, direction: Array) -> Array:
    """The part of `vector` at right angles to a unit `direction`."""
    return np.asarray(vector - direction * (vector @ direction))


@dataclass(frozen=True, eq=False)
class Pose:
    """A RAS position, with unit `forward` and `up` directions at right angles."""

    position: Array
    forward: Array
    up: Array

    @classmethod
    def upright(cls, position: ArrayLike, forward: ArrayLike = POSTERIOR) -> Pose:
        """Look along `forward` with the top of the head up."""
        ahead = unit(forward) if np.abs(forward).max() > 1e-9 else POSTERIOR
        up = _across(SUPERIOR, ahead)
        if up @ up < 1e-9:  # As if a scope in the nose had been tilted until vertical.
            up = _across(-POSTERIOR * ahead[2], ahead)
        return cls(np.array(position, float), ahead, unit(up))

    @classmethod
    def from_matrix(cls, matrix: Array) -> Pose:
        """The inverse of `matrix`. Scale and shear, which trackers may add, are dropped."""
        forward = unit(-matrix[:3, 2])
        return cls(matrix[:3, 3].copy(), forward, unit(_across(matrix[:3, 1], forward)))

    @property
    def right(self) -> Array:
        """The direction of the picture's right-hand side."""
        (a, b, c), (d, e, f) = (
            self.forward.tolist(),
            self.up.tolist(),
        )  # np.cross is slow for one pair.
        return np.array([b * f - c * e, c * d - a * f, a * e - b * d])

    @property
    def matrix(self) -> Array:
        """Tip to RAS. The scope looks along -Z with +Y up, as cameras and headsets do."""
        matrix = np.eye(4)
        matrix[:3] = np.array([self.right, self.up, -self.forward, self.position]).T
        return matrix

    def at(self, position: ArrayLike) -> Pose:
        return Pose(np.array(position, float), self.forward, self.up)

    def facing(self, forward: ArrayLike) -> Pose:
        """Look another way, with as little roll as that allows."""
        ahead = unit(forward)
        up = _across(self.up, ahead)
        if up @ up < 1e-9 or ahead @ ahead < 0.5:
            return Pose.upright(self.position, ahead)
        return Pose(self.position, ahead, unit(up))

    def turned(self, right: float, up: float) -> Pose:
        """Turn by degrees and stay upright. The tilt stops short of vertical, or it would flip."""
        if self.up[2] < 0.05 or abs(self.right[2]) > 0.1:
            # Left leaning by a steep route or a tracker: setting it upright now would be a jump.
            yaw, pitch = np.radians([right, up])
            level = self.forward * np.cos(yaw) + self.right * np.sin(yaw)
            forward = level * np.cos(pitch) + self.up * np.sin(pitch)
            return Pose(self.position, forward, self.up * np.cos(pitch) - level * np.sin(pitch))
        tilt = np.arcsin(np.clip(self.forward[2], -1, 1))
        level = self.forward * np.cos(tilt) - self.up * np.sin(tilt)
        heading = np.arctan2(level[1], level[0]) - np.radians(right)
        tilt = np.clip(tilt + np.radians(up), -_STEEPEST, _STEEPEST)
        flat = np.cos(tilt)
        return Pose.upright(
            self.position, [flat * np.cos(heading), flat * np.sin(heading), np.sin(tilt)]
        )


class Track:
    """Poses along a route: on its points, looking ahead, upright, and turning gently."""

    def __init__(self, points: ArrayLike, look_ahead: float = 6.0) -> None:
        """`look_ahead` is the length of route, in mm, whose direction the scope takes."""
        from scipy import ndimage

        corners = np.asarray(points, float).reshape(-1, 3)
        if not len(corners):
            raise InputError("the route has no points")
        self._axes = corners.T.copy()
        self._along = arc_lengths(corners)
        self.length = float(self._along[-1])
        count = max(int(np.ceil(self.length / _TRACK_STEP_MM)) + 1, 2)
        self._stations = np.linspace(0, self.length, count)
        self._points = self._positions(self._stations)

        behind = np.minimum(self._stations, max(self.length - look_ahead / 2, 0))
        chords = unit(self._positions(behind + look_ahead) - self._positions(behind))
        sigma = look_ahead / 3 / _TRACK_STEP_MM
        self._forward = _steadied(ndimage.gaussian_filter1d(chords, sigma, axis=0, mode="nearest"))
        self._up = _upright_along(self._forward)

    def pose_at(self, distance: float) -> Pose:
        """The pose `distance` millimetres from the start; the ends hold beyond the route."""
        last = len(self._stations) - 1
        place = min(max(distance / self.length, 0), 1) * last if self.length else 0
        index = min(int(place), last - 1)
        weights = np.array([index + 1 - place, place - index])
        forward = unit(weights @ self._forward[index : index + 2])
        up = unit(_across(weights @ self._up[index : index + 2], forward))
        return Pose(self._position(distance), forward, up)

    def direction_at(self, distance: float) -> Array:
        """The way the route itself runs there, without looking ahead."""
        return unit(self._position(distance + 1) - self._position(distance - 1))

    def nearest(self, point: ArrayLike) -> float:
        """How far along the route it comes closest to a point."""
        return float(self._stations[((self._points - point) ** 2).sum(1).argmin()])

    def _position(self, distance: float) -> Array:
        return np.array([np.interp(distance, self._along, axis) for axis in self._axes])

    def _positions(self, distances: Array) -> Array:
        return points_at(self._axes.T, self._along, distances)


def _steadied(directions: Array) -> Array:
    """Unit directions that turn at a bounded rate, also where a route doubles back on itself."""
    most = np.radians(8)
    steady = unit(directions)
    steady[0] = Pose.upright(np.zeros(3), steady[0]).forward
    for index in range(1, len(steady)):
        before = steady[index - 1]
        if before @ steady[index] < np.cos(most):
            aside = _across(steady[index], before)
            if aside @ aside < 1e-9:
                aside = Pose.upright(np.zeros(3), before).right
            steady[index] = before * np.cos(most) + unit(aside) * np.sin(most)
    return steady


def _upright_along(forward: Array) -> Array:
    """Up directions that are superior wherever that means something, and never jump.

    A frame is carried along without twist, then rolled towards upright by least squares. Steep
    stretches have no say: leaning over backwards into a frontal sinus rolls nothing, and a route
    that goes right over the top spreads its half turn over them.
    """
    from scipy.linalg import solveh_banded

    carried = np.empty_like(forward)
    up = Pose.upright(np.zeros(3), forward[0]).up
    for index, direction in enumerate(forward):
        up = carried[index] = unit(_across(up, direction))
    aside = np.cross(forward, carried)
    wanted = np.unwrap(np.arctan2(aside[:, 2], carried[:, 2]))
    say = np.maximum(1 - (forward[:, 2] / np.sin(_STEEP)) ** 2, 0) ** 2 + 1e-7

    stiffness = (_ROLL_LENGTH_MM / _TRACK_STEP_MM) ** 2
    bands = np.array([np.full(len(say), -stiffness), say + 2 * stiffness])
    bands[1, [0, -1]] -= stiffness
    roll = solveh_banded(bands, say * wanted)[:, None]
    return np.asarray(carried * np.cos(roll) + aside * np.sin(roll))


def slide(depth: Depth, position: ArrayLike, step: ArrayLike) -> tuple[Array, bool]:
    """Move the tip by `step`, sliding along any wall it meets. Also tell whether it met one.

    The way is tested every 0.1 mm, so no step is long enough to jump a wall. A tip that starts in
    tissue may only move towards air.
    """
    here, left = np.array(position, float), np.array(step, float)
    touched = False
    for _ in range(4):
        count = int(np.ceil(np.sqrt(left @ left) / _SLIDE_STEP_MM - 1e-9))
        if count < 1:
            break
        way = here + left * (np.arange(count + 1) / count)[:, None]
        depths = depth(way)
        walled = depths[1:] <= min(depths[0], 0)
        if not walled.any():
            return way[-1], touched
        touched, free = True, int(walled.argmax())
        around = depth(way[free + 1] + _PROBES)
        outward = unit(around[:3] - around[3:])
        here = way[free]
        along = _across(left * (1 - free / count), outward) * outward.any()
        # Leaning away from the wall lets the tip follow a hollow one.
        left = along + 0.1 * np.sqrt(along @ along) * outward
    return here, touched
