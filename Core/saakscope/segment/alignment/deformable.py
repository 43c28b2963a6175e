"""Smooth deformations between arrays on one grid: elastic optical flow on a lattice of knots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg

from saakscope.segment.alignment.sampling import blurred
from saakscope.volume import Array, Volume

_KNOT_VOXELS = 3
_LEVELS = ((2.0, 2, 8.0), (1.0, 2, 2.0), (0.5, 1, 1.0))
"""From coarse to fine: blur and stride in voxels, and relative stiffness."""
_STEPS = 4
_STIFFNESS = 0.03


@dataclass(frozen=True)
class Channel:
    """Two arrays to be made alike, and how much each voxel of `fixed` counts."""

    fixed: Array
    moving: Array
    weight: Array


@dataclass(frozen=True)
class Flow:
    """Displacements in voxels, shape (3, ...), at every third voxel of a grid of `shape`."""

    knots: Array
    shape: tuple[int, ...]

    @classmethod
    def still(cls, shape: tuple[int, ...]) -> Flow:
        counts = [-(-(size - 1) // _KNOT_VOXELS) + 1 for size in shape]
        return cls(np.zeros((3, *counts), np.float32), shape)

    def pull(self, values: Array) -> Array:
        """The value at the place that each voxel moves to; NaN beyond the grid."""
        return _at(values, self.places(1))

    def places(self, stride: int) -> Array:
        """The index, shape (3, ...), that every `stride`-th voxel moves to."""
        moves = _along_axes(self.knots, self.tents(stride))
        return np.asarray(moves + stride * np.indices(moves.shape[1:], np.float32))

    def inverse(self) -> Flow:
        """The flow that undoes this one."""
        lattice, back = np.indices(self.knots.shape[1:]), -self.knots
        for _ in range(12):
            there = lattice + back / _KNOT_VOXELS
            forth = [ndimage.map_coordinates(k, there, order=1, mode="nearest") for k in self.knots]
            back = (back - np.stack(forth)) / 2
        return Flow(back, self.shape)

    def tents(self, stride: int) -> list[Array]:
        """For each axis, the matrix that interpolates from knots to every `stride`-th voxel."""
        return [
            np.maximum(
                1 - np.abs(np.arange(0, size, stride)[:, None] / _KNOT_VOXELS - np.arange(count)), 0
            ).astype(np.float32)
            for size, count in zip(self.shape, self.knots.shape[1:], strict=True)
        ]


def find_flow(channels: Sequence[Channel]) -> Flow:
    """The smooth flow that pulls each channel's `moving` onto its `fixed`."""
    flow = Flow.still(channels[0].fixed.shape)
    for sigma, stride, stiffness in _LEVELS:
        thinned = (slice(None, None, stride),) * 3
        level = [
            Channel(_blur(c.fixed, sigma)[thinned], _blur(c.moving, sigma), c.weight[thinned])
            for c in channels
        ]
        for _ in range(_STEPS):
            flow = _improved(flow, level, stride, stiffness * _STIFFNESS)
    return flow


def _at(values: Array, places: Array) -> Array:
    return np.asarray(ndimage.map_coordinates(values, places, order=1, cval=np.nan))


def _blur(values: Array, sigma: float) -> Array:
    # Just under two voxels, from which `blurred` would also shrink the grid.
    return blurred(Volume.from_spacing(values), min(sigma, 1.9)).voxels


def _along_axes(values: Array, matrices: Sequence[Array]) -> Array:
    for matrix in matrices:
        values = np.tensordot(values, matrix, (1, 1))
    return values


def _improved(flow: Flow, channels: Sequence[Channel], stride: int, stiffness: float) -> Flow:
    """One Gauss-Newton step, with the data gathered at the knots."""
    terms = np.zeros((3, 4, *channels[0].fixed.shape), np.float32)
    places = flow.places(stride)
    for channel in channels:
        moved = _at(channel.moving, places)
        slopes = np.stack(np.gradient((moved + channel.fixed) / 2, stride))
        both = np.concatenate([slopes, [channel.fixed - moved]])
        both[:, ~np.isfinite(both.sum(axis=0))] = 0
        terms += (both[:3] * (channel.weight / (1 + both[3] ** 2)))[:, None] * both
    gather = [tent.T * np.float32(stride / _KNOT_VOXELS) for tent in flow.tents(stride)]
    shape = flow.knots.shape
    terms = _along_axes(terms.reshape(12, *terms.shape[2:]), gather).reshape(3, 4, *shape[1:])

    def resistance(knots: Array) -> Array:
        force = np.zeros_like(knots)
        for axis in (1, 2, 3):
            stretch = np.diff(knots, axis=axis).swapaxes(0, axis)
            force.swapaxes(0, axis)[1:] += stretch
            force.swapaxes(0, axis)[:-1] -= stretch
        return np.asarray(stiffness / _KNOT_VOXELS**2 * (force + 0.01 * knots))

    def system(flat: Array) -> Array:
        step = flat.reshape(shape)
        return np.asarray(((terms[:, :3] * step).sum(axis=1) + resistance(step)).ravel())

    operator = LinearOperator((flow.knots.size,) * 2, system, dtype=np.float32)
    step, _ = cg(operator, (terms[:, 3] - resistance(flow.knots)).ravel(), rtol=0.03, maxiter=25)
    return Flow(flow.knots + np.clip(step.reshape(shape), -stride, stride), flow.shape)
