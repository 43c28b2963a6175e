"""Help before the first stroke: which slices to draw, and a draft of CT tissue classes."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from saakscope.errors import InputError
from saakscope.segment.planes import Plane
from saakscope.volume import Array, Box, Volume

SOFT_TISSUE_HU = -400
BONE_HU = 250


def propose_planes(image: Volume, axis: int, count: int, within: Box | None = None) -> list[Plane]:
    """The middles of `count` equal parts of the scan, or of the box `within`, along an axis."""
    first, stop, _ = (within[axis] if within else slice(None)).indices(image.shape[axis])
    middles = first + (np.arange(count) + 0.5) / count * (stop - 1 - first)
    return [Plane(axis, int(index)) for index in np.unique(np.round(middles))]


def threshold_draft(image: Volume, planes: Sequence[Plane]) -> Array:
    """Labels on the image's grid, 1 for soft tissue and 2 for bone, on the given planes only."""
    draft = np.zeros(image.shape, np.uint8)
    for plane in planes:
        values = ndimage.gaussian_filter(plane.of(image.voxels).astype(np.float32), 0.5)
        plane.of(draft)[...] = np.digitize(values, (SOFT_TISSUE_HU, BONE_HU))
    if planes and min(plane.of(image.voxels).min() for plane in planes) > SOFT_TISSUE_HU:
        raise InputError("these slices hold no air in Hounsfield units; is the scan a CT?")
    return draft
