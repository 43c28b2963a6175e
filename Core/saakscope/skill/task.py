"""A practice task: targets to visit, in any order."""

from collections.abc import Callable, Sequence

import numpy as np

from saakscope.volume import Array

SEEING_DISTANCE_MM = 10.0
SEEING_TIME_S = 0.5


class Task:
    """Tells which targets were seen: near, in the picture and unhidden, for half a second.

    `targets` are RAS points, shape (n, 3). `in_sight(a, b)` tells whether no wall lies between.
    """

    def __init__(self, targets: Array, in_sight: Callable[[Array, Array], bool]) -> None:
        self.targets = targets
        self.seen = np.zeros(len(targets), bool)
        self._in_sight = in_sight
        self._in_view_since = np.full(len(targets), np.inf)

    def look(self, time: float, tip: Array, direction: Array, field_of_view: float) -> None:
        """Take one sample of the scope: a unit direction, and the picture's angle in degrees."""
        offsets = self.targets - tip
        distances = np.linalg.norm(offsets, axis=1)
        in_picture = offsets @ direction >= distances * np.cos(np.radians(field_of_view / 2))
        # A tip that has arrived on its target can't also have it in front.
        in_view = (in_picture | (distances < 2)) & (distances <= SEEING_DISTANCE_MM) & ~self.seen
        for target in np.flatnonzero(in_view):
            in_view[target] = self._in_sight(tip, self.targets[target])
        self._in_view_since = np.where(in_view, np.minimum(self._in_view_since, time), np.inf)
        self.seen |= time - self._in_view_since >= SEEING_TIME_S


def planned_lengths(legs: Sequence[Array]) -> Array:
    """For k = 0 .. n, the millimetres of planned route up to where the k-th target can be seen.

    Each leg is the route's points, shape (m, 3), from one target (or the start) to the next.
    """
    return np.maximum(np.cumsum([0.0, *map(length_of, legs)]) - SEEING_DISTANCE_MM, 0)


def length_of(route: Array) -> float:
    """Millimetres along points of shape (m, 3)."""
    return float(np.linalg.norm(np.diff(route, axis=0), axis=1).sum())
