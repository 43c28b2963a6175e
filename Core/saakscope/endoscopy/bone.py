"""Where bone is, including the sheets too thin ever to reach the value of bone."""

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.grids import DIRECTIONS, local_maximum, neighbours
from saakscope.endoscopy.levels import BONE, SOFT_VALUE
from saakscope.volume import Array, Volume

_RIDGE_HALF_WIDTH_MM = 1.2
_LEAST_RIDGE_CONTRAST = 60.0
_ABOVE_ANY_MUCOSA = 110.0
_FAT = (-200.0, -30.0)
_AIRY = -400.0
_SMALLEST_SHEET_MM3 = 6.0


def dense_bone_excess(field: Volume) -> Volume:
    """Positive in bone, and zero on its surface: halfway up its edge, and at 250 HU at least."""
    halfway = (local_maximum(field.voxels, 2) + np.float32(SOFT_VALUE)) / 2
    return field.with_voxels(field.voxels - np.maximum(halfway, np.float32(BONE)))


def thin_bone(ct: Volume) -> Array:
    """The crests of sheets that are brighter than both their sides.

    Mucosa between two air spaces is such a ridge too, so a crest must either be denser than any
    mucosa, or lie between fat and air as the wall of the orbit does.
    """
    values = ct.voxels
    contrast = max(_LEAST_RIDGE_CONTRAST, 3 * noise_level(values))
    steps = np.maximum(np.round(_RIDGE_HALF_WIDTH_MM / ct.spacing), 1).astype(int)
    padded = np.pad(values, [(2 * step,) * 2 for step in steps], mode="edge")
    lowest = -local_maximum(-values, int(steps.max()))
    candidates = (values > _FAT[1]) & (values - lowest > contrast)
    candidates &= (values > _ABOVE_ANY_MUCOSA) | (lowest < _AIRY)
    at = np.flatnonzero(np.pad(candidates, [(2 * step,) * 2 for step in steps]))
    flat, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    crest = flat[at]
    found = np.zeros(len(at), bool)
    for direction in DIRECTIONS:
        near, far = np.dot(direction, strides), np.dot(direction * steps, strides)
        on_top = np.flatnonzero((crest >= flat[at + near]) & (crest >= flat[at - near]))
        top, value = at[on_top], crest[on_top]
        sides = flat[top + far], flat[top - far]
        denser = (value > _ABOVE_ANY_MUCOSA + contrast / 2) & (
            value - np.maximum(*sides) > contrast
        )
        beyond = flat[top + 2 * far], flat[top - 2 * far]
        fat = np.maximum(*sides)
        behind_fat = np.maximum(*beyond)
        orbital = (np.minimum(*beyond) < _AIRY) & (value - fat > contrast)
        for side in (fat, behind_fat):
            orbital &= (side > _FAT[0]) & (side < _FAT[1])
        found[on_top[denser | orbital]] = True
    ridge = np.zeros(values.shape, bool)
    ridge[candidates] = found
    # Noise makes crests too, but not sheets of them.
    sheets, _ = ndimage.label(ridge, np.ones((3, 3, 3)))
    sizes = np.bincount(sheets[ridge]) * ct.voxel_volume
    ridge[ridge] = sizes[sheets[ridge]] >= _SMALLEST_SHEET_MM3
    return ridge


def noise_level(values: Array) -> float:
    """The standard deviation of noise in soft tissue, from differences between near voxels."""
    first, second = (values[::2, ::2][side] for side in neighbours(2, 2))
    soft = np.abs((first + second) / 2 - SOFT_VALUE) < 200
    return float(np.median(np.abs(first - second)[soft]) / 0.954) if soft.any() else 0.0
