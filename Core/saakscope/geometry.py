"""Small pieces of geometry that several engines need."""

import math

import numpy as np
from numpy.typing import ArrayLike

from saakscope.volume import Array, Volume, bounding_box


def unit(vectors: ArrayLike) -> Array:
    """Scale vectors, shape (..., 3), to length 1; zero vectors stay zero."""
    array = np.asarray(vectors, float)
    if array.ndim == 1:  # Several times quicker, and needed in every frame of a flight.
        return array / max(math.hypot(*array.tolist()), 1e-12)
    lengths = np.sqrt(np.einsum("...d,...d", array, array))
    return np.asarray(array / np.maximum(lengths, 1e-12)[..., None])


def voxel_centres(grid: Volume) -> Array:
    """The RAS point of every voxel, shape (*grid.shape, 3)."""
    return grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))


def signed_distance(mask: Array, spacing: ArrayLike) -> Array:
    """Millimetres to the border of a 2D or 3D mask, negative inside."""
    from scipy import ndimage

    half = float(np.min(spacing)) / 2
    outside = ndimage.distance_transform_edt(~mask, spacing) - half
    box = bounding_box(mask, 1)
    inside = half - ndimage.distance_transform_edt(mask[box], spacing)
    outside[box] = np.where(mask[box], inside, outside[box])
    return np.asarray(outside, np.float32)
