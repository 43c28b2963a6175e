"""Solids as signed distances on a grid, from which phantoms are modelled.

Distances are millimetres, negative inside, and true only within `REACH` of a surface: each shape
is evaluated in its own box, which is what keeps a phantom of many parts quick.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from saakscope.volume import Array, Box

REACH = 8.0


@dataclass(frozen=True)
class Shape:
    """A distance function of broadcastable R, A and S coordinates, and a box around the solid."""

    distance: Callable[[Array, Array, Array], Array]
    low: ArrayLike
    high: ArrayLike


def ellipsoid(centre: ArrayLike, radii: ArrayLike) -> Shape:
    """An ellipsoid along the axes; one radius gives a ball."""
    middle, half = np.asarray(centre, np.float32), np.full(3, radii, np.float32)

    def distance(*axes: Array) -> Array:
        unit = [(axis - c) / h for axis, c, h in zip(axes, middle, half, strict=True)]
        level = np.sqrt(unit[0] ** 2 + unit[1] ** 2 + unit[2] ** 2) + np.float32(1e-6)
        slope = np.sqrt(sum((u / h) ** 2 for u, h in zip(unit, half, strict=True)))
        return np.asarray(level * (level - 1) / (slope + np.float32(1e-6) / half.min()))

    return Shape(distance, middle - half, middle + half)


def cone(start: ArrayLike, end: ArrayLike, radius: float, end_radius: float | None = None) -> Shape:
    """A tube with round ends, whose radius may change along it."""
    a, b = np.asarray(start, np.float32), np.asarray(end, np.float32)
    growth = 0.0 if end_radius is None else end_radius - radius
    run = b - a

    def distance(*axes: Array) -> Array:
        offsets = [axis - origin for axis, origin in zip(axes, a, strict=True)]
        along = np.clip(sum(o * r for o, r in zip(offsets, run / (run @ run), strict=True)), 0, 1)
        across = np.sqrt(sum((o - along * r) ** 2 for o, r in zip(offsets, run, strict=True)))
        return np.asarray(across - (float(radius) + float(growth) * along))

    widest = radius + max(growth, 0)
    return Shape(distance, np.minimum(a, b) - widest, np.maximum(a, b) + widest)


def smooth_union(first: Array, second: Array, blend: float) -> Array:
    """The union of two distances, with the crease filled over `blend` millimetres."""
    sharp = np.minimum(first, second)
    if not blend:
        return np.asarray(sharp)
    return np.asarray(sharp - np.maximum(blend - np.abs(first - second), 0) ** 2 / (4 * blend))


def smooth_intersection(first: Array, second: Array, blend: float) -> Array:
    """What two solids share, with the edge rounded over `blend` millimetres."""
    return -smooth_union(-first, -second, blend)


def coverage(distance: Array, width: float) -> Array:
    """The share of each voxel that a solid fills, as a scanner of resolution `width` sees it."""
    return np.asarray(np.clip(0.5 - distance / float(width), 0, 1))


class Field:
    """A solid under construction. `distance` is indexed ``[S, A, R]``."""

    def __init__(self, axes: Sequence[Array], *shapes: Shape, blend: float = 0) -> None:
        """`axes` are the rising R, A and S coordinates of the voxel centres."""
        self.axes = [np.asarray(axis, np.float32) for axis in axes]
        self.distance: Array = np.full([len(axis) for axis in axes[::-1]], REACH, np.float32)
        self.add(*shapes, blend=blend)

    def add(self, *shapes: Shape, blend: float = 0) -> None:
        for shape in shapes:
            box, distance = self._evaluate(shape)
            self.distance[box] = smooth_union(self.distance[box], distance, blend)

    def cut(self, *shapes: Shape, blend: float = 0, margin: float = 0) -> None:
        """Take the shapes away, and `margin` millimetres around them."""
        for shape in shapes:
            box, distance = self._evaluate(shape)
            self.distance[box] = smooth_intersection(self.distance[box], margin - distance, blend)

    def _evaluate(self, shape: Shape) -> tuple[Box, Array]:
        limits = np.stack([np.subtract(shape.low, REACH), np.add(shape.high, REACH)], axis=1)
        r, a, s = (
            slice(*np.searchsorted(axis, ends))
            for axis, ends in zip(self.axes, limits, strict=True)
        )
        x, y, z = self.axes[0][r], self.axes[1][a, None], self.axes[2][s, None, None]
        return (s, a, r), shape.distance(x, y, z)
