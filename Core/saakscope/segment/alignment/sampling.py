"""Blur, shrink and sample volumes in which NaN means "not measured"."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from saakscope.volume import Array, Volume, bounding_box

_LEAST_PADDING = 0.02
_LEAST_SIGMA_VOXELS = 0.4


def measured_part(image: Volume, padded: bool) -> Volume:
    """The scan as floats along +S, +A, +R, counted up from its lowest value.

    With `padded`, a plateau at that value is what the scanner or an export left blank. It becomes
    NaN, so that nothing is learnt from its edge.
    """
    image = image.canonical()
    lowest = image.voxels.min()
    above = image.voxels > lowest
    padded = padded and 0 < above.mean() < 1 - _LEAST_PADDING
    if padded:
        image = image.crop(bounding_box(above, 1))
    values = np.subtract(image.voxels, lowest, dtype=np.float32, order="C")
    if padded:
        values[values == 0] = np.nan
    return image.with_voxels(values)


def shrunk(volume: Volume, spacing: ArrayLike) -> Volume:
    """Average whole blocks of voxels, none longer than `spacing` millimetres."""
    factors = np.clip(np.floor(spacing / volume.spacing + 0.01), 1, volume.shape).astype(int)
    if (factors == 1).all():
        return volume
    measured = np.isfinite(volume.voxels)
    total, count = np.where(measured, volume.voxels, np.float32(0)), measured
    for axis, factor in enumerate(factors):
        total, count = _block_sums(total, axis, factor), _block_sums(count, axis, factor)
    to_parent = np.diag([*factors, 1.0])
    to_parent[:3, 3] = (factors - 1) / 2
    return Volume(ratio(total, count, 2 * count >= factors.prod()), volume.affine @ to_parent)


def _block_sums(values: Array, axis: int, size: int) -> Array:
    rows = np.moveaxis(values, axis, 0)
    total = rows[: len(rows) // size * size : size].astype(np.float32)
    for offset in range(1, size):
        total += rows[offset::size][: len(total)]
    return np.moveaxis(total, 0, axis)


def ratio(total: Array, weight: Array, where: Array) -> Array:
    """`total` over `weight`, and NaN outside `where`."""
    return np.divide(total, weight, out=np.full(total.shape, np.nan, np.float32), where=where)


def blurred(volume: Volume, sigma: float) -> Volume:
    """Blur by `sigma` millimetres. Values spread one voxel into the gaps, to be interpolated."""
    volume = shrunk(volume, sigma)
    sigmas = np.maximum(sigma / volume.spacing, _LEAST_SIGMA_VOXELS)
    measured = np.isfinite(volume.voxels)
    total = ndimage.gaussian_filter(np.nan_to_num(volume.voxels), sigmas, truncate=3)
    if measured.all():
        return volume.with_voxels(total)
    weight = ndimage.gaussian_filter(measured.astype(np.float32), sigmas, truncate=3)
    return volume.with_voxels(ratio(total, weight, ndimage.maximum_filter(measured, 3)))


def sample(volume: Volume, points: Array) -> Array:
    """Interpolate at RAS points, shape (..., 3). Outside the volume the result is NaN."""
    index = np.moveaxis(volume.to_index(points), -1, 0)
    return np.asarray(ndimage.map_coordinates(volume.voxels, index, order=1, cval=np.nan))


def pulled(volume: Volume, onto: Volume, pose: Array | None = None) -> Volume:
    """Interpolate onto a grid that the 4 x 4 `pose` places in the volume. NaN lies outside."""
    placed = onto.affine if pose is None else pose @ onto.affine
    to_index = np.round(np.linalg.inv(volume.affine) @ placed, 6)
    return onto.with_voxels(
        ndimage.affine_transform(
            volume.voxels, to_index, output_shape=onto.shape, order=1, cval=np.nan
        )
    )


def grid_around(points: Array, spacing: float) -> Volume:
    """An empty grid of cubic voxels along +S, +A, +R that covers RAS points, shape (n, 3)."""
    low, high = points.min(axis=0), points.max(axis=0)
    counts = np.ceil((high - low) / spacing - 1e-6).astype(int) + 1
    origin = (low + high - (counts - 1) * spacing) / 2
    return Volume.from_spacing(np.broadcast_to(np.float32(0), counts[::-1]), spacing, origin)


def local_contrast(values: Array, sigma: float) -> Array:
    """Detail over its local strength: shading drops out, and metal doesn't outweigh the rest."""
    fine = values - _local_mean(values, sigma)
    fine /= max(np.nanstd(fine), 1e-30)
    return np.asarray(fine / np.sqrt(_local_mean(fine**2, sigma) + 0.3))


def _local_mean(values: Array, sigma: float) -> Array:
    measured = np.isfinite(values)
    total, weight = (
        ndimage.gaussian_filter(part, sigma, truncate=2.5)
        for part in (np.nan_to_num(values), measured.astype(np.float32))
    )
    return ratio(total, weight, measured)


def clipped(values: Array, share: float = 0.5) -> Array:
    """Cut off the darkest and brightest `share` percent, such as metal and its streaks."""
    measured = values[np.isfinite(values)]
    if not measured.size:
        return values
    return np.clip(values, *np.percentile(measured, [share, 100 - share]).astype(values.dtype))


def translation(offset: ArrayLike) -> Array:
    """The 4 x 4 affine that moves points by `offset`."""
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix
