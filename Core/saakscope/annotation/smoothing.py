"""Take the voxel steps out of a mask: those of the MR's grid, and those of its own."""

import itertools

import numpy as np
from scipy import ndimage

from saakscope.volume import Array, Volume, bounding_box

ITERATIONS, LARGEST_RMS_CHANGE, SIGMA_MM = 150, 0.1, 0.2
"""The paper's two settings of Slicer's Label Map Smoothing, and that module's own blur."""

_MARGIN = 4


def level_set(mask: Volume) -> Volume:
    """A smooth field around a non-empty mask, above one half inside it.

    Blurring rounds the steps, but also shrinks what is curved and erases what is thin. So what
    the blur took is blurred and added back, and voxels left on the wrong side are pulled over.
    """
    cropped = mask.crop(bounding_box(mask.voxels))
    inside = np.pad(cropped.voxels, _MARGIN).astype(np.float32)
    field = ndimage.gaussian_filter(inside, 1.0)
    field += ndimage.gaussian_filter(inside - field, 1.0)
    miss = inside - field
    lost = np.clip((np.abs(miss) - 0.45) * 8, 0, 1) * miss
    affine = cropped.affine.copy()
    affine[:3, 3] = cropped.to_world([-_MARGIN] * 3)
    field += lost
    return Volume(field * (0.5 / _level_of_equal_volume(field, inside)), affine)


def _level_of_equal_volume(field: Array, inside: Array) -> float:
    """The level at which the interpolated field encloses as much as the voxels do."""
    near_surface = np.abs(field - 0.5) < 0.45
    if not near_surface.any():
        return 0.5
    within_voxel = np.array(list(itertools.product((-0.29, 0.29), repeat=3)))
    points = np.argwhere(near_surface)[:, None] + within_voxel
    values = ndimage.map_coordinates(field, points.reshape(-1, 3).T, order=1)
    return float(np.clip(np.quantile(values, 1 - inside[near_surface].mean()), 0.35, 0.55))


def smooth_mask(mask: Volume) -> Array:
    """Smooth a boolean mask as the paper does: anti-aliasing, a slight blur, and a threshold."""
    import SimpleITK as sitk

    from saakscope.files.itk import to_itk

    box = bounding_box(mask.voxels, np.maximum(np.ceil(4 * SIGMA_MM / mask.spacing), 2))
    smoothed = mask.voxels.copy()
    if smoothed[box].size and not smoothed[box].all():
        field = sitk.AntiAliasBinary(to_itk(mask.crop(box)), LARGEST_RMS_CHANGE, ITERATIONS)
        field = sitk.DiscreteGaussian(sitk.Cast(field, sitk.sitkFloat32), SIGMA_MM**2)
        smoothed[box] = sitk.GetArrayViewFromImage(field) >= 0
    return smoothed
