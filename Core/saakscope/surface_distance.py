"""Distances between the surfaces of two masks."""

import numpy as np

from saakscope.volume import Array, Volume

_REACH = 4
"""Up to this many of the finest voxel steps, looking at neighbours beats searching a tree."""


def surface_distances(a: Volume, b: Volume) -> tuple[float, float]:
    """The 95% Hausdorff and mean surface distance, in millimetres, of two non-empty masks.

    The masks are on one grid, or on crops of one. A surface is the centres of the voxels that have
    a face on the outside. Both figures are over the distances from each surface to the other.
    """
    shift = np.rint(a.to_index(b.to_world([0, 0, 0]))).astype(int)
    first, second = _surface(a.voxels), _surface(b.voxels) + shift[:, None]
    steps = a.affine[:3, :3]
    distances = np.concatenate([_nearest(first, second, steps), _nearest(second, first, steps)])
    return float(np.percentile(distances, 95)), float(distances.mean())


def _surface(mask: Array) -> Array:
    """The indices of the surface voxels, shape (3, n)."""
    voxels = mask.astype(bool, copy=False)
    middle = (slice(1, -1),) * 3
    inner = voxels[middle].copy()
    for axis in range(3):
        for side in (slice(None, -2), slice(2, None)):
            inner &= voxels[(*middle[:axis], side, *middle[axis + 1 :])]
    surface = voxels.copy()
    surface[middle] ^= inner
    return np.array(np.unravel_index(np.flatnonzero(surface), mask.shape), np.int32)


def _nearest(points: Array, others: Array, steps: Array) -> Array:
    """Millimetres from each voxel of `points` to the nearest of `others`."""
    distances = _nearest_within_reach(points, others, steps)
    if (far := np.isnan(distances)).any():
        from scipy.spatial import KDTree

        tree = KDTree(others.T @ steps.T, leafsize=64, balanced_tree=False, compact_nodes=False)
        distances[far] = tree.query(points[:, far].T @ steps.T, workers=-1)[0]
    return distances


def _nearest_within_reach(points: Array, others: Array, steps: Array) -> Array:
    """Try each point's neighbours from near to far; NaN where none is one of `others`."""
    offsets = np.indices((2 * _REACH + 1,) * 3).reshape(3, -1) - _REACH
    lengths = np.linalg.norm(steps @ offsets, axis=0)
    # No offset outside the cube is as short as this.
    certain = np.linalg.svd(steps, compute_uv=False).min() * (_REACH + 0.99)
    low = others.min(axis=1, keepdims=True) - 2 * _REACH
    shape = others.max(axis=1, keepdims=True) + 2 * _REACH + 1 - low
    strides = np.array([int(shape[1, 0]) * int(shape[2, 0]), shape[2, 0], 1], np.int64)
    occupied = np.zeros(int(strides[0] * shape[0, 0]), bool)
    occupied[strides @ (others - low)] = True

    inside = (points >= low + _REACH) & (points < low + shape - _REACH)
    waiting = np.flatnonzero(inside.all(axis=0))
    places = (strides @ (points - low))[waiting]
    distances = np.full(points.shape[1], np.nan)
    for length in np.unique(lengths[lengths < certain]):
        found = np.zeros(len(places), bool)
        for jump in strides @ offsets[:, lengths == length]:
            found |= occupied[places + jump]
        distances[waiting[found]] = length
        waiting, places = waiting[~found], places[~found]
    return distances
