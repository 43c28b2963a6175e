"""Array work that the endoscopy engine shares: finer grids, depths and level crossings."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from saakscope.volume import Array, Box, Volume

DIRECTIONS = [step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
"""The steps to one half of a voxel's 26 neighbours."""

_FINE_SPACING = 0.5
_COARSEST_KEPT_SPACING = 0.65
_COMFORTABLE_VOXELS = 10e6
_ANTIALIASING_ROUNDS = 5
_DEPTH_STEPS = 127  # Two of them fit in a byte.


def neighbours(axis: int, step: int = 1) -> tuple[Box, Box]:
    """Two boxes that pair each voxel with the one `step` further along an axis."""
    lead = (slice(None),) * axis
    return (*lead, slice(None, -step)), (*lead, slice(step, None))


def refined(volume: Volume, order: int = 3) -> Volume:
    """Resample to about half a millimetre, one axis at a time.

    An axis that is near that already keeps its samples, since interpolating would blur thin
    walls. So does a finer one, as long as the volume stays small.
    """
    extent = volume.voxel_volume * volume.voxels.size
    finest = min(_FINE_SPACING, (extent / _COMFORTABLE_VOXELS) ** (1 / 3))
    voxels, affine = volume.voxels.astype(np.float32, order="C"), volume.affine.copy()
    for axis, spacing in enumerate(volume.spacing):
        if 0.9 * finest <= spacing <= _COARSEST_KEPT_SPACING:
            continue
        step = (finest if spacing < finest else _FINE_SPACING) / spacing
        weights = _resampling_weights(volume.shape[axis], step, order)
        voxels = np.moveaxis(np.tensordot(weights, voxels, (1, axis)), 0, axis)
        affine[:3, axis] *= step
    return Volume(np.ascontiguousarray(voxels), affine)


def _resampling_weights(count: int, step: float, order: int) -> Array:
    impulses = np.eye(count)
    if step > 1:
        impulses = ndimage.gaussian_filter1d(
            impulses, 0.35 * np.sqrt(step**2 - 1), 0, mode="nearest"
        )
    size = int((count - 1) / step + 1e-6) + 1
    weights = ndimage.affine_transform(
        impulses, np.diag([step, 1.0]), output_shape=(size, count), order=order, mode="nearest"
    )
    # Denormal numbers in the spline's tails would slow the product tenfold.
    return np.where(np.abs(weights) < 1e-6, 0, weights).astype(np.float32)


def depth(mask: Array, spacing: Array, cap: float) -> Array:
    """Millimetres from each voxel to the nearest one outside the mask, up to `cap`."""
    return np.sqrt(_squared_depth(mask, spacing, cap) * np.float32(cap**2 / _DEPTH_STEPS))


def within(mask: Array, spacing: Array, reach: float) -> Array:
    """The voxels nearer than `reach` millimetres to one of the mask's."""
    return _squared_depth(~mask, spacing, reach) < _DEPTH_STEPS


def _squared_depth(mask: Array, spacing: Array, cap: float) -> Array:
    """A distance transform in bytes that stops at `cap`, many times quicker than a full one."""
    squared = mask * np.uint8(_DEPTH_STEPS)
    for axis in range(3):
        before = squared.copy()
        for step in range(1, min(int(cap / spacing[axis]) + 1, mask.shape[axis])):
            further = before + np.uint8(
                max(round((step * spacing[axis] / cap) ** 2 * _DEPTH_STEPS), 1)
            )
            for here, there in _both_ways(axis, step):
                np.minimum(squared[here], further[there], out=squared[here])
    return squared


def local_maximum(values: Array, steps: int = 1, corners: bool = True) -> Array:
    """The greatest value within `steps` voxels; this dilates a mask. `corners` counts diagonals."""
    result = values.copy()
    for _ in range(steps):
        before = result.copy()
        for axis in range(3):
            if corners and axis:
                before = result.copy()
            for here, there in _both_ways(axis, 1):
                np.maximum(result[here], before[there], out=result[here])
    return result


def _both_ways(axis: int, step: int) -> Iterator[tuple[Box, Box]]:
    lower, upper = neighbours(axis, step)
    yield lower, upper
    yield upper, lower


def indices_of(mask: Array) -> Array:
    """The indices, shape (n, 3), of a mask's true voxels; much quicker than `argwhere`."""
    return np.stack(np.unravel_index(np.flatnonzero(mask), mask.shape), axis=-1)


def crossings(volume: Volume, level: float) -> Array:
    """The RAS points between neighbouring voxels at which the values pass through `level`."""
    values, shape = volume.voxels.ravel(), volume.shape
    above = values >= level
    found = [np.empty((3, 0))]
    for axis, stride in enumerate((shape[1] * shape[2], shape[2], 1) if values.size else ()):
        changes = np.zeros(shape, bool)
        np.not_equal(above[:-stride], above[stride:], out=changes.ravel()[:-stride])
        changes.swapaxes(0, axis)[-1] = False  # There the flat array wraps round.
        at = np.flatnonzero(changes)
        between = np.array(np.unravel_index(at, shape), float)
        first = values[at]
        between[axis] += (level - first) / (values[at + stride] - first)
        found.append(between)
    return volume.to_world(np.hstack(found).T)


def antialiased(mask: Array) -> Array:
    """A smooth field from -1 to 1 that is positive in just the mask's voxels.

    Blurring alone would close slits and erase thin walls, so every voxel is held on its own
    side, and firmly where the structure is too thin to survive the blur.
    """
    sign = np.where(mask, np.float32(1), np.float32(-1))
    blurred = partial(ndimage.gaussian_filter, sigma=0.8, mode="nearest", truncate=2.5)
    smooth = blurred(sign)
    solid = smooth * sign > 0.4
    thin = ~np.where(mask, local_maximum(solid & mask), local_maximum(solid & ~mask))
    # A thin part must stay firm right up to the solid one that it joins.
    thin = np.where(mask, local_maximum(thin & mask), local_maximum(thin & ~mask))
    least = np.where(thin, np.float32(0.45), np.float32(0.02))
    smooth = blurred(smooth)
    for _ in range(_ANTIALIASING_ROUNDS):
        # Pushing voxels back with a blurred force leaves no pimples, as clamping them would.
        smooth += 1.8 * blurred(np.maximum(least - smooth * sign, 0) * sign)
    return np.asarray(np.clip(1.5 * np.maximum(smooth * sign, least), 0, 1) * sign)


def mask_at(mask: Volume, points: Array) -> Array:
    """Look up a mask's nearest voxels; false beyond its grid."""
    index = np.floor(mask.to_index(points) + 0.5).astype(int)
    on_grid = np.minimum(np.maximum(index, 0), np.subtract(mask.shape, 1))
    found = mask.voxels[on_grid[..., 0], on_grid[..., 1], on_grid[..., 2]]
    return np.asarray(found & (index == on_grid).all(axis=-1))


def runs(flags: Array) -> list[tuple[int, int]]:
    """The start and stop of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]
