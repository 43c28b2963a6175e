"""What an image's header must satisfy before its voxels are read."""

import math
from collections.abc import Sequence

import numpy as np

from saakscope.errors import InputError
from saakscope.volume import Array

MAX_VOXELS = 1024**3
MAX_BYTES = 4 * 1024**3
CUT_SHORT = "the file is cut short or damaged; copy or export it again"

_BEST_DEFLATE_RATIO = 1100
_SPACING_MM = (1e-9, 1e6)
_FARTHEST_MM = 1e12
_FLATTEST_VOXEL = 0.05


def check_size(shape: Sequence[int], bytes_per_voxel: int, stored: int | None = None) -> None:
    """Refuse a grid over the limits, or one that `stored` bytes can't hold even compressed."""
    sizes = " x ".join(map(str, shape))
    count = math.prod(int(size) for size in shape)
    if min(shape) < 1:
        raise InputError(f"the image has no voxels ({sizes})")
    if count > MAX_VOXELS or count * bytes_per_voxel > MAX_BYTES:
        raise InputError(
            f"{sizes} voxels are over the limit of {MAX_VOXELS:,} voxels and "
            f"{MAX_BYTES >> 30} GiB; crop or downsample the image"
        )
    if stored is not None and count * bytes_per_voxel > stored * _BEST_DEFLATE_RATIO:
        raise InputError(CUT_SHORT)


def spatial_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """The three sizes of a 3D image, whose further axes, if any, have one entry each."""
    if len(shape) < 3 or math.prod(shape[3:]) != 1:
        sizes = " x ".join(map(str, shape))
        raise InputError(f"is a {len(shape)}D image ({sizes}); save a single 3D volume")
    return tuple(shape[:3])


def not_scalar() -> InputError:
    """The refusal of an image with several values in each voxel."""
    return InputError("is a colour, vector or 4D image; save a single grey-level 3D volume")


def check_affine(affine: Array) -> None:
    """Refuse geometry that places no volume in space."""
    if np.all(np.abs(affine) < _FARTHEST_MM):
        spacing = np.linalg.norm(affine[:3, :3], axis=0)
        usable = np.all((spacing > _SPACING_MM[0]) & (spacing < _SPACING_MM[1]))
        if usable and abs(np.linalg.det(affine[:3, :3] / spacing)) > _FLATTEST_VOXEL:
            return
    raise InputError("the header's voxel spacing, directions or origin are not valid")
