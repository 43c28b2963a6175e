"""From a CT, a segmentation or both to an `Anatomy`."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from saakscope.endoscopy.anatomy import Anatomy, grid_only
from saakscope.endoscopy.bone import find_bone
from saakscope.endoscopy.grids import refined
from saakscope.endoscopy.hounsfield import Calibration, calibrate, noise_level
from saakscope.endoscopy.outside import blanked_regions, outside_air
from saakscope.endoscopy.region import check_points, thinned, working_box
from saakscope.endoscopy.structures import Structure, check_names
from saakscope.endoscopy.tissue import from_labels_alone, presumed_air, reconciled
from saakscope.errors import InputError
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segmentation
from saakscope.volume import Array, Volume, bounding_box

_TOLERABLE_NOISE = 45.0
_DENOISING_VOXELS = 0.55
_THINNEST_SCAN_VOXELS = 3
_THICK_SLICE_MM = 2.5


def prepare(
    image: Volume | None,
    segmentation: Segmentation | None = None,
    around: ArrayLike | None = None,
    *,
    roles: Mapping[str, str] | None = None,
    risks: Iterable[Structure] = (),
    progress: Progress = silent,
) -> Anatomy:
    """Make the part of a scan `around` some RAS points, or else round the nose, ready for flying.

    `roles` maps segment names to "air", "soft tissue" or "bone", in place of what their names or
    CT values say. An image that is not a CT, such as an MR, serves only for pictures.
    """
    progress(0.0, "Finding air, soft tissue and bone")
    points = None if around is None else np.reshape(np.asarray(around, float), (-1, 3))
    scan, ct, tissue, presumed, warnings = _tissue_values(image, segmentation, points, roles or {})
    if (thickness := scan.spacing.max()) >= max(_THICK_SLICE_MM, 2 * scan.spacing.min()):
        warnings.append(
            f"the slices are {thickness:.2g} mm apart, so a thin wall may read as air and a slit "
            "as wall; use the thinnest series"
        )
    blanked = blanked_regions(tissue)
    if noise_level(tissue.voxels) > _TOLERABLE_NOISE:
        sigma = _DENOISING_VOXELS * tissue.spacing.min() / tissue.spacing
        tissue = tissue.with_voxels(ndimage.gaussian_filter(tissue.voxels, sigma, mode="nearest"))
    field = refined(tissue)

    progress(0.4, "Finding thin bone and the air outside the face")
    outside = outside_air(field)
    if blanked.any():
        blanked = refined(tissue.with_voxels(blanked), order=1).voxels > 0.25
        warnings.append("part of the scan is blanked; routes keep out of it, and it has no walls")
    else:
        blanked = np.zeros(field.shape, bool)
    return Anatomy(
        field,
        find_bone(tissue, field, outside, blanked),
        field.with_voxels(outside),
        field.with_voxels(blanked),
        ct,
        grid_only(scan.shape, scan.affine),
        tuple(risks),
        tuple(warnings),
        refined(ct.with_voxels(presumed), order=1).voxels > 0.25 if presumed.any() else None,
    )


def _tissue_values(
    image: Volume | None,
    segmentation: Segmentation | None,
    points: Array | None,
    roles: Mapping[str, str],
) -> tuple[Volume, Volume, Volume, Array, list[str]]:
    """The whole scan; its working part's CT, tissue values and presumed air; and warnings."""
    if segmentation is not None:
        check_segmentation(segmentation, image, roles)
    scan = image or (segmentation.layers[0] if segmentation else None)
    if scan is None:
        raise InputError("give a CT, a segmentation or both")
    if min(scan.shape) < _THINNEST_SCAN_VOXELS:
        raise InputError("too few slices to fly through")
    if points is not None:
        check_points(scan, points)
    scan_part = scan.canonical()
    calibration = calibrate(scan_part.voxels) if image else None
    if calibration is None and segmentation is None:
        raise InputError(
            "its values are not those of a CT with air and soft tissue; "
            "give a segmentation of the airway with it"
        )
    scan_part = thinned(scan_part.crop(working_box(scan_part, points, calibration)))
    if segmentation is not None:
        segmentation = segmentation.resampled(scan_part)
    nowhere = np.zeros(scan_part.shape, bool)
    if calibration is None:
        assert segmentation is not None
        tissue = from_labels_alone(segmentation, roles)
        pictures = tissue if image is None else _as_if_ct(scan_part)
        no_ct = "there is no CT: walls and bone are those of the labels"
        return scan, pictures, tissue, nowhere, [no_ct]
    ct = scan_part.with_voxels(calibration.apply(scan_part.voxels))
    warnings = []
    if calibration != Calibration():
        warnings.append(
            f"the scan is not in Hounsfield units; they were taken as {calibration.slope:.2f} "
            f"x value {calibration.intercept:+.0f}"
        )
    if segmentation is None:
        return scan, ct, ct, nowhere, warnings
    tissue = reconciled(ct, segmentation, roles)
    return scan, ct, tissue, presumed_air(ct, tissue, segmentation, roles), warnings


def check_segmentation(
    segmentation: Segmentation, image: Volume | None, roles: Mapping[str, str]
) -> None:
    """Refuse labels that are empty or miss the image, and roles for segments that aren't there."""
    check_names(segmentation, list(roles))
    drawn = [layer.crop(bounding_box(layer.voxels)) for layer in segmentation.layers]
    drawn = [layer for layer in drawn if layer.voxels.size]
    if not drawn:
        raise InputError("the segmentation is empty")
    if image and not any(
        image.crop(image.box_around(each.corners())).voxels.size for each in drawn
    ):
        raise InputError("the labels lie outside the image; are they of another scan?")


def _as_if_ct(image: Volume) -> Volume:
    """Spread another kind of image over the window in which CT slices are shown."""
    values = np.nan_to_num(image.voxels)
    low, high = np.percentile(values[::2, ::2, ::2], (0.5, 99.5))
    return image.with_voxels(np.interp(values, (low, high), (-1000, 1000)).astype(np.float32))
