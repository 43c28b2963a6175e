"""Carry MR images and labels through a warp onto the ultrasound's own grid."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from saakscope.annotation.smoothing import level_set, smooth_mask
from saakscope.annotation.ultrasound import scanned_region
from saakscope.annotation.warp import Warp
from saakscope.parallel import thread_map
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segmentation
from saakscope.volume import Array, Volume

_KNOT_SPACING_MM = 2.0
_MOST_KNOTS = 48
_SLAB = 8
_WHOLE = slice(None)
_MOST_SAMPLES = 100_000


@dataclass(frozen=True)
class CarriedSegment:
    """What became of one MR segment."""

    name: str
    volume_ml: float
    outside_fraction: float
    """The part of the MR segment that lands outside the scanned region, or off the grid."""


def carry_image(image: Volume, warp: Warp, onto: Volume) -> Volume:
    """The MR image's values on the grid of `onto`; its lowest value where the MR ends."""
    return onto.with_voxels(_pull(image, warp, onto, float(image.voxels.min())))


def preview_image(image: Volume, warp: Warp, onto: Volume, side: int = 110) -> Volume:
    """`carry_image` at once, on a thinned grid of at most `side` voxels a side."""
    return carry_image(
        image, warp, onto.crop(tuple(slice(0, n, -(-n // side)) for n in onto.shape))
    )


def carry_labels(
    labels: Segmentation,
    warp: Warp,
    ultrasound: Volume,
    *,
    smooth: bool = True,
    trim: bool = False,
    progress: Progress = silent,
) -> tuple[Segmentation, list[CarriedSegment]]:
    """The MR's segments on the ultrasound's grid. `trim` drops what was not scanned."""
    scanned = scanned_region(ultrasound)
    dtype = np.min_scalar_type(max((segment.value for segment in labels.segments), default=1))
    layers = [np.zeros(ultrasound.shape, dtype) for _ in labels.layers]
    outside = []
    for done, segment in enumerate(labels.segments):
        progress(done / len(labels.segments), "Carrying labels")
        mask = labels.mask(segment)
        if not mask.voxels.any():
            outside.append(0.0)
            continue
        landed = warp.forward(_samples(mask))
        outside.append(1 - float(np.mean(scanned.contains(landed) & scanned.sample(landed, 0))))
        field = level_set(mask)
        box = ultrasound.box_around(warp.forward(_lattice(field)))
        target = ultrasound.crop(box)
        if not target.voxels.size:
            continue
        inside = _pull(field, warp, target, 0.0) > 0.5
        if smooth:
            inside = smooth_mask(target.with_voxels(inside))
        if trim:
            inside &= scanned.voxels[box]
        layers[segment.layer][box][inside] = segment.value

    carried = replace(labels, layers=tuple(map(ultrasound.with_voxels, layers)))
    return carried, [
        CarriedSegment(segment.name, carried.mask(segment).millilitres, part)
        for segment, part in zip(labels.segments, outside, strict=True)
    ]


def _samples(mask: Volume) -> Array:
    indices = np.argwhere(mask.voxels)
    if len(indices) > _MOST_SAMPLES:
        indices = indices[np.random.default_rng(0).choice(len(indices), _MOST_SAMPLES)]
    return mask.to_world(indices)


def _lattice(volume: Volume) -> Array:
    knots = [np.linspace(0, size - 1, 9) for size in volume.shape]
    return volume.to_world(np.stack(np.meshgrid(*knots), axis=-1))


def _pull(source: Volume, warp: Warp, onto: Volume, fill: float) -> Array:
    """Interpolate `source` where each voxel of `onto` comes from.

    The warp is smooth, so it is inverted only at knots. And the source has no detail finer than
    its voxels, so a much finer grid is filled in from samples half a voxel apart.
    """
    lengths = np.array(onto.shape) * onto.spacing
    counts = np.clip(lengths / _KNOT_SPACING_MM + 2, 2, 2 if warp.is_linear else _MOST_KNOTS)
    knots = [np.linspace(0, n - 1, int(k)) for n, k in zip(onto.shape, counts, strict=True)]
    origins = warp.inverse(onto.to_world(np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1)))
    indices = np.moveaxis(source.to_index(origins), -1, 0)
    samples = np.minimum(onto.shape, np.ceil(2 * lengths / source.spacing.min()) + 1).astype(int)
    indices = _stretched(_stretched(indices, -1, samples[2]), -2, samples[1])
    values = np.empty(samples, np.float32)

    def sample(rows: slice) -> None:
        at = _stretched(indices, 1, samples[0], rows)
        ndimage.map_coordinates(source.voxels, at, values[rows], 1, "grid-constant", fill)

    thread_map(sample, [slice(start, start + _SLAB) for start in range(0, len(values), _SLAB)])
    stretched = values
    for axis in (2, 1, 0):
        stretched = _stretched(stretched, axis, onto.shape[axis])
    return stretched


def _stretched(values: Array, axis: int, size: int, part: slice = _WHOLE) -> Array:
    """Interpolate linearly to `size` evenly spaced values along an axis, keeping both ends."""
    values, last = values.swapaxes(0, axis), values.shape[axis] - 1
    if last + 1 == size:
        return values[part].swapaxes(0, axis)
    values, positions = np.ascontiguousarray(values), np.linspace(0, last, size)[part]
    result = np.empty((len(positions), *values.shape[1:]), values.dtype)
    for plane, position in zip(result, positions.tolist(), strict=True):
        low = min(int(position), last - 1)
        plane[:] = values[low] + (position - low) * (values[low + 1] - values[low])
    return result.swapaxes(0, axis)
