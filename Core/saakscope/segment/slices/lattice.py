"""A coarser grid whose nodes are voxels of the scan, and smoothing on it.

Filters are small dense matrices applied axis by axis: on grids of this size BLAS does that
several times faster than a convolution, and wide filters cost no more than narrow ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from saakscope.volume import Array, Box


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every `steps`-th voxel of an array, from its first."""

    fine_shape: tuple[int, ...]
    fine_spacing: Array
    steps: Array

    @classmethod
    def within(cls, budget: int, shape: tuple[int, ...], spacing: Array) -> Lattice:
        """The finest lattice of at most `budget` nodes, as near isotropic as can be."""
        steps = np.ones(3, int)
        while np.prod(np.ceil(np.array(shape) / steps)) > budget:
            # Rounded, so that the last digits of a header can't break a tie.
            lengths = np.round((steps + 0.5) * spacing / spacing.min(), 3)
            steps[np.argmin(np.where(steps < shape, lengths, np.inf))] += 1
        return cls(shape, spacing, steps)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((-(-np.array(self.fine_shape) // self.steps)).tolist())

    @property
    def unit(self) -> float:
        """The mean distance between nodes, in which all lengths are measured."""
        return float(np.cbrt(np.prod(self.fine_spacing * self.steps)))

    @property
    def spacing(self) -> Array:
        """The distance between nodes along each axis, in units."""
        return np.asarray(np.round(self.fine_spacing * self.steps / self.unit, 4))

    def fine_box(self, box: Box) -> Box:
        """The voxels from the first node of `box` up to the node after its last."""
        return tuple(
            slice(part.start * step, min(part.stop * step, size))
            for part, step, size in zip(box, self.steps, self.fine_shape, strict=True)
        )

    def shrink(self, fine: Array, axes: Sequence[int] = (0, 1, 2)) -> Array:
        """Average around each node. `fine` starts at a node, and has the given `axes`."""
        tents = [_tent(n, step) for n, step in zip(fine.shape, self.steps[list(axes)], strict=True)]
        return _apply(
            [None if t is None else t / t.sum(axis=1, keepdims=True) for t in tents], fine
        )

    def enlarge(self, coarse: Array, shape: tuple[int, ...]) -> Array:
        """Interpolate linearly between nodes."""
        tents = [_tent(size, step) for size, step in zip(shape, self.steps, strict=True)]
        return _apply([None if t is None else (t / t.sum(axis=0)).T for t in tents], coarse)

    def at(self, maps: Array, indices: Array) -> Array:
        """Interpolate `maps`, shape (m, *lattice), at voxels `indices`, shape (n, 3): (m, n)."""
        corners = [(np.zeros(1, int), np.ones(1, np.float32))]
        for column, step, size in zip(indices.T, self.steps, self.shape, strict=True):
            node, share = column // step, (column % step / step).astype(np.float32)
            ends = [(node, 1 - share), (np.minimum(node + 1, size - 1), share)][:step]
            corners = [(flat * size + n, weight * w) for flat, weight in corners for n, w in ends]
        rows = maps.reshape(len(maps), -1)
        return np.asarray(sum(weight * rows.take(flat, axis=1) for flat, weight in corners))


def smooth(values: Array, sigmas: Array) -> Array:
    """Gaussian filter, with `sigmas` in nodes."""
    return _apply(
        [_gaussian(n, float(s)) for n, s in zip(values.shape, sigmas, strict=True)], values
    )


def slope(values: Array, axis: int, step: float) -> Array:
    """The derivative along an axis whose nodes are `step` apart."""
    size = values.shape[axis]
    differences = np.gradient(np.eye(size), step, axis=0) if size > 1 else np.zeros((1, 1))
    return _apply([*[None] * axis, np.asarray(differences, np.float32)], values)


def _tent(size: int, step: int) -> Array | None:
    if step == 1:
        return None
    apart = np.abs(np.arange(size) - np.arange(0, size, step)[:, None])
    return np.maximum(1 - apart / step, 0).astype(np.float32)


@lru_cache(maxsize=256)
def _gaussian(size: int, sigma: float) -> Array | None:
    if sigma < 0.2:
        return None
    apart = np.abs(np.arange(size) - np.arange(size)[:, None]) / sigma
    weights = np.where(apart < 4, np.exp(-(np.minimum(apart, 4) ** 2) / 2), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _apply(matrices: Sequence[Array | None], values: Array) -> Array:
    values = np.ascontiguousarray(values, np.float32)
    for axis, matrix in enumerate(matrices):
        if matrix is None:
            continue
        before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
        if after:
            values = matrix @ values.reshape(*before, size, -1)
        else:
            values = values.reshape(-1, size) @ matrix.T
        values = values.reshape(*before, len(matrix), *after)
    return values
