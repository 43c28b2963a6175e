"""Whether a straight, rigid scope can reach a point from the nostril."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import crossings
from saakscope.endoscopy.levels import WALL
from saakscope.endoscopy.measures import across
from saakscope.geometry import unit
from saakscope.volume import Array

SCOPE_DIAMETERS = (2.7, 4.0)

_NOSTRIL_MM = 8.0
"""How far from the given entry the shaft may pass."""

_WIDEST_RADIUS_MM = 5.0
_TIP_MM = 1.5
_STEP_MM = 0.3
_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 11)] * 2), axis=-1).reshape(-1, 2)
_DISC = _GRID[np.linalg.norm(_GRID, axis=1) <= 1]


@dataclass(frozen=True, eq=False)
class Reach:
    """The widest straight shaft that touches no wall. Real mucosa gives way; this does not."""

    diameter: float
    direction: Array
    """From the nostril to the tip."""

    def admits(self, diameter: float) -> bool:
        return self.diameter >= diameter


def straight_reach(anatomy: Anatomy, tip: ArrayLike, entry: ArrayLike) -> Reach:
    """Try the lines to the tip that pass near `entry`, a point in the nostril, for the best."""
    tip, entry = np.asarray(tip, float), np.asarray(entry, float)
    length = float(np.linalg.norm(tip - entry))
    axes = across(tip - entry)
    field = anatomy.field.crop(
        anatomy.field.box_around([tip, entry], _NOSTRIL_MM + _WIDEST_RADIUS_MM)
    )
    wall = cKDTree(crossings(field, WALL), balanced_tree=False)
    # The shaft has a flat end, so a wall just ahead of the tip doesn't count.
    fractions = np.linspace(min(_TIP_MM / max(length, 1e-9), 1), 1, int(length / _STEP_MM) + 2)

    best, radius = entry, 0.0
    spread = min(_NOSTRIL_MM, length / 2)
    for _ in range(3):
        starts = best + spread * _DISC @ axes
        starts = starts[np.linalg.norm(starts - entry, axis=1) <= _NOSTRIL_MM + 1e-6]
        lines = tip + fractions[:, None] * (starts - tip)[:, None]
        peaks = field.sample(lines).max(axis=1)
        # While no line is free, home in on the one that meets the least tissue.
        chosen, radius = int(peaks.argmin()), 0.0
        if (free := np.flatnonzero(peaks < WALL)).size:
            roomiest, radius = _roomiest(lines[free], wall)
            chosen = free[roomiest]
        best = starts[chosen]
        spread /= 4
    return Reach(2 * radius, unit(tip - best))


def _roomiest(lines: Array, wall: cKDTree) -> tuple[int, float]:
    """Which row of points keeps furthest from the wall, and how far."""

    def room(points: Array, most: float) -> Array:
        return np.asarray(wall.query(points, distance_upper_bound=most)[0].clip(max=most))

    # The lines are close together, so where one is tightest, one point rules out most others.
    caps = np.full(len(lines), _WIDEST_RADIUS_MM)
    best, radius = 0, -1.0
    while caps.max() > radius:
        line = int(caps.argmax())
        along = room(lines[line], caps[line])
        if along.min() > radius:
            best, radius = line, float(along.min())
        caps = np.minimum(caps, room(lines[:, along.argmin()], caps[line]))
    return best, radius
