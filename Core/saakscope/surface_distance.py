"""Distances between the surfaces of two masks."""

import numpy as np

from saakscope.volume import Array, Volume


def surface_distances(a: Volume, b: Volume) -> tuple[float, float]:
    """The 95% Hausdorff and mean surface distance, in millimetres, of two non-empty masks.

    A surface is the centres of the voxels that have a face on the outside. Both figures are taken
    over the distances from each surface to the other, pooled.
    """
    first, second = _surface(a), _surface(b)
    distances = np.concatenate([_nearest(first, second), _nearest(second, first)])
    return float(np.percentile(distances, 95)), float(distances.mean())


def _surface(mask: Volume) -> Array:
    voxels = mask.voxels.astype(bool, copy=False)
    middle = (slice(1, -1),) * 3
    inner = voxels[middle].copy()
    for axis in range(3):
        for side in (slice(None, -2), slice(2, None)):
            inner &= voxels[(*middle[:axis], side, *middle[axis + 1 :])]
    surface = voxels.copy()
    surface[middle] ^= inner
    return mask.to_world(np.column_stack(np.unravel_index(np.flatnonzero(surface), mask.shape)))


def _nearest(points: Array, others: Array) -> Array:
    from scipy.spatial import KDTree

    tree = KDTree(others, leafsize=32, balanced_tree=False)
    return np.asarray(np.round(tree.query(points, workers=-1)[0], 9))
