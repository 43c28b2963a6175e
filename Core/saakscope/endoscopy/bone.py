"""Where bone is, including the sheets too thin ever to reach the value of bone."""

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.grids import (
    DIRECTIONS,
    crossings,
    indices_of,
    local_maximum,
    refined,
    within,
)
from saakscope.endoscopy.hounsfield import noise_level
from saakscope.endoscopy.levels import BONE, BONE_TISSUE, SOFT_VALUE, WALL
from saakscope.endoscopy.structures import Structure
from saakscope.volume import Array, Volume

_RIDGE_HALF_WIDTH_MM = 1.2
_LEAST_RIDGE_CONTRAST = 60.0
_ABOVE_ANY_MUCOSA = 110.0
_SMALLEST_SHEET_MM3 = 6.0
_FAT = (-220.0, -30.0)
_BLUR_MM = 1.3
_FAT_BEHIND_WALL_MM = 5.0
_SKIN_MM = 3.0
_VESTIBULE_MM = 7.0


def find_bone(scan: Volume, field: Volume, outside: Array, blanked: Array) -> Structure:
    """All bone, on the grid of `field`, which is `scan` refined. So are the two masks."""
    # Ridges are sought on the scan's own grid, because interpolation rings beside air.
    thin = refined(scan.with_voxels(_ridges(scan)), order=1).voxels >= 0.45
    # Skin is a ridge too, and has fat right behind it.
    thin &= ~within(outside & ~blanked, field.spacing, _SKIN_MM)
    in_nose = ~within(outside & ~blanked, field.spacing, _VESTIBULE_MM)
    thin |= _between_fat_and_air(field, ~local_maximum(blanked, 2)) & in_nose
    # Thick bone ends halfway up its blurred edge, which is well above 250 HU.
    halfway = (local_maximum(field.voxels, 3) + np.float32(SOFT_VALUE)) / 2
    excess = field.with_voxels(field.voxels - np.maximum(halfway, np.float32(BONE)))
    apart = thin & ~local_maximum(excess.voxels > 0, corners=False)
    surface = np.vstack([crossings(excess, 0.0), field.to_world(indices_of(apart))], dtype="f4")
    return Structure(BONE_TISSUE, field.with_voxels((field.voxels >= BONE) | thin), surface)


def _ridges(scan: Volume) -> Array:
    """The crests of sheets that are denser than both their sides, and than any mucosa."""
    contrast = max(_LEAST_RIDGE_CONTRAST, 3 * noise_level(scan.voxels))
    steps = np.maximum(np.round(_RIDGE_HALF_WIDTH_MM / scan.spacing), 1).astype(int)
    margins = [(step, step) for step in steps]
    candidates = scan.voxels > _ABOVE_ANY_MUCOSA + contrast / 2
    padded = np.pad(scan.voxels, margins, mode="edge")
    at = np.flatnonzero(np.pad(candidates, margins))
    flat, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    crest = flat[at]
    found = np.zeros(len(at), bool)
    for direction in DIRECTIONS:
        near, far = np.dot(direction, strides), np.dot(direction * steps, strides)
        top = np.flatnonzero((crest >= flat[at + near]) & (crest >= flat[at - near]))
        found[top] |= crest[top] - np.maximum(flat[at[top] + far], flat[at[top] - far]) > contrast
    ridge = np.zeros(scan.shape, bool)
    ridge[candidates] = found
    # Noise makes crests too, but not sheets of them.
    sheets, _ = ndimage.label(ridge, np.ones((3, 3, 3)))
    sizes = np.bincount(sheets[ridge]) * scan.voxel_volume
    ridge[ridge] = sizes[sheets[ridge]] >= _SMALLEST_SHEET_MM3
    return ridge


def _between_fat_and_air(field: Volume, scanned: Array) -> Array:
    """The wall wherever fat lies right behind it.

    Air on one side can cancel most of the ridge of the lamina papyracea. But where the fat of the
    orbit or cheek comes this near the airway, a sheet of bone lies between them.
    """
    values, spacing = field.voxels, field.spacing
    # The blurred edge of mucosa passes through the values of fat, but only right beside air.
    fat = (values < _FAT[1]) & ~within(values < _FAT[0], spacing, _BLUR_MM)
    fat = ~local_maximum(~fat, corners=False)  # Noise leaves no solid patches.
    wall = (values >= WALL + 150) & within((values < WALL) & scanned, spacing, _BLUR_MM)
    return np.asarray(wall & within(fat, spacing, _FAT_BEHIND_WALL_MM))
