"""Which part of a scan a flight needs."""

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.hounsfield import Calibration
from saakscope.endoscopy.levels import BONE, LOOSEST_AIR
from saakscope.errors import InputError
from saakscope.volume import Array, Box, Volume, bounding_box

MAX_LITRES = 5.0
"""The largest box to work in: several times the nose with all its sinuses."""

_MARGIN_MM = 50.0
_NOSE_LENGTH_MM = 95.0
"""A route to the other side of the nose may have to go this far back, round the septum."""

_ROOM_BEFORE_THE_FACE_MM = 12.0
_SMALL_SCAN_LITRES = 2.0
_MANY_VOXELS = 30e6
_FINEST_NEEDED_MM = 0.51
_SURVEY_SPACING_MM = 2.0
_NOSE_HALF_SIZE_MM = np.array([10.0, 20.0, 10.0])


def format_point(point: Array) -> str:
    """A point as it is typed on the command line."""
    return " ".join(f"{value:.1f}" for value in point)


def check_points(scan: Volume, points: Array) -> None:
    """Refuse a point outside the scan, and say so if it would fit in the other frame."""
    if not np.isfinite(points).all():
        raise InputError("a point's coordinates are not numbers")
    missing = points[~scan.contains(points)]
    if not len(missing):
        return
    if scan.contains(points * [-1, -1, 1]).all():
        cause = "it would fit as LPS, but points are RAS: change the sign of the first two numbers"
    else:
        corners = scan.corners()
        cause = f"it spans {format_point(corners.min(0))} to {format_point(corners.max(0))} RAS"
    raise InputError(f"the point {format_point(missing[0])} is outside the scan; {cause}")


def working_box(scan: Volume, points: Array | None, calibration: Calibration | None) -> Box:
    """The box round the points, or round the nose, in a scan whose axes run along S, A and R."""
    if _litres(scan) <= _SMALL_SCAN_LITRES / 2:
        return (slice(None),) * 3
    survey = _every(scan, _SURVEY_SPACING_MM)
    if calibration is not None:
        survey = survey.with_voxels(calibration.apply(survey.voxels))
    if points is None:
        if _litres(scan) <= _SMALL_SCAN_LITRES:
            return (slice(None),) * 3
        points = _find_nose(survey) if calibration else _labelled_corners(survey)
    behind = points[points[:, 1].argmax()] - [0, _NOSE_LENGTH_MM - _MARGIN_MM, 0]
    box = scan.box_around(np.vstack([points, behind]), _MARGIN_MM)
    if calibration is not None:
        box = _without_empty_room(scan, box, survey, points)
    if _litres(scan.crop(box)) > MAX_LITRES:
        raise InputError(
            f"the flight spans more than {MAX_LITRES:g} litres of the scan; fly it in shorter parts"
        )
    return box


def thinned(part: Volume) -> Volume:
    """Skip voxels of a large scan that is twice as fine as the grid that we work on, or finer."""
    if part.voxels.size <= _MANY_VOXELS:
        return part
    return _every(part, _FINEST_NEEDED_MM)


def _every(volume: Volume, millimetres: float) -> Volume:
    steps = np.maximum(millimetres // volume.spacing, 1).astype(int)
    return volume.crop(tuple(slice(None, None, step) for step in steps))


def _litres(volume: Volume) -> float:
    return volume.voxel_volume * volume.voxels.size / 1e6


def _without_empty_room(scan: Volume, box: Box, survey: Volume, points: Array) -> Box:
    near = survey.crop(survey.box_around(scan.crop(box).corners()))
    body = near.crop(bounding_box(near.voxels > LOOSEST_AIR))
    if not body.voxels.size:
        return box
    wanted = scan.box_around(np.vstack([body.corners(), points]), _ROOM_BEFORE_THE_FACE_MM)
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, wanted, strict=True)
    )


def _find_nose(survey: Volume) -> Array:
    """Nowhere else does so much air lie with bone both to its left and right and above it."""
    bone, air = survey.voxels > BONE, survey.voxels < LOOSEST_AIR
    reach = np.maximum(30 / survey.spacing, 1).astype(int)
    for axis, side in ((2, 1), (2, -1), (0, -1), (0, 1)):
        air &= ndimage.maximum_filter1d(bone, 2 * reach[axis] + 1, axis, origin=side * reach[axis])
    density = ndimage.gaussian_filter(air.astype(np.float32), 20 / survey.spacing, mode="constant")
    if not density.any():
        raise InputError("no nose was found in this scan; give a point in the airway")
    centre = survey.to_world(np.unravel_index(density.argmax(), density.shape))
    return np.array([centre - _NOSE_HALF_SIZE_MM, centre + _NOSE_HALF_SIZE_MM])


def _labelled_corners(labels: Volume) -> Array:
    drawn = labels.crop(bounding_box(labels.voxels))
    return (drawn if drawn.voxels.size else labels).corners()
