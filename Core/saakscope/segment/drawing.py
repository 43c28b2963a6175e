"""What the user has told us about a scan: which voxels are known, and as what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.segment.planes import Plane, find_planes
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume, bounding_box

BACKGROUND_NAME = "background"
UNKNOWN = 255
MAX_STRUCTURES = 100


@dataclass(frozen=True, eq=False)
class Drawing:
    """`classes`, on the image's grid: 0 is background, n is ``segments[n - 1]``, else `UNKNOWN`.

    `planes` is empty for scribbles.
    """

    classes: Volume
    segments: tuple[Segment, ...]
    planes: tuple[Plane, ...]
    warnings: tuple[str, ...] = ()


def find_drawing(
    image: Volume, segmentation: Segmentation, planes: Sequence[Plane] | None = None
) -> Drawing:
    """Read a drawing on any grid. Without `planes`, the drawn slices are found from the paint.

    Raises `InputError` if nothing is drawn, segments overlap, or the paint misses the image or
    fits no plane.
    """
    painted, segments, scribbled = painted_classes(segmentation)
    box = bounding_box(painted.voxels != 0, 1)
    if not painted.voxels[box].size:
        raise InputError("nothing is drawn; paint every structure on a few slices")
    paint = _onto_image(painted.crop(box), image)
    if not paint.any():
        raise InputError("the drawing lies outside the image; was it made on another scan?")
    if planes is None:
        planes = [] if scribbled else find_planes(image.with_voxels(paint))
    classes = np.full(image.shape, UNKNOWN, np.uint8)
    for plane in planes:
        plane.of(classes)[...] = plane.of(paint)
    warnings = _missing_structures(image, paint, segments, sorted(planes))
    off_planes = np.count_nonzero(paint) - np.count_nonzero(paint[classes != UNKNOWN])
    if off_planes:
        np.copyto(classes, paint, where=paint > 0)
    if scribbled:
        _clear_background(classes, len(segments) + 1)
    elif off_planes:
        warnings.append(f"{off_planes} painted voxels lie off the named slices; they are kept")
    return Drawing(image.with_voxels(classes), segments, tuple(sorted(planes)), tuple(warnings))


def painted_classes(segmentation: Segmentation) -> tuple[Volume, tuple[Segment, ...], bool]:
    """Number the structures from 1. A background segment, if there is one, comes after them."""
    flat = segmentation.flattened()
    backgrounds = [s for s in flat.segments if s.name.strip().lower() == BACKGROUND_NAME]
    segments = tuple(segment for segment in flat.segments if segment not in backgrounds)
    if len(segments) > MAX_STRUCTURES:
        raise InputError(
            f"it has {len(segments)} structures, and the limit is {MAX_STRUCTURES}; "
            "is this an image rather than a drawing?"
        )
    labels = flat.labels
    box = bounding_box(labels.voxels != 0)
    painted = np.zeros(labels.shape, np.uint8)
    for number, segment in enumerate([*segments, *backgrounds], 1):
        painted[box][labels.voxels[box] == segment.value] = min(number, len(segments) + 1)
    return labels.with_voxels(painted), segments, bool(backgrounds)


def _clear_background(classes: Array, number: int) -> None:
    strokes = classes == number
    classes[strokes] = 0
    if not (classes == 0).any():
        raise InputError(f'the segment "{BACKGROUND_NAME}" is empty; paint some, or delete it')
    if not ((classes > 0) & (classes != UNKNOWN)).any():
        raise InputError("only background is drawn; paint the structures too")


def _onto_image(painted: Volume, image: Volume) -> Array:
    """Resample paint so that a slice drawn on a finer or coarser grid lands on one image slice."""
    painted = painted.oriented_like(image)
    to_image = np.linalg.inv(image.affine) @ painted.affine
    steps = np.diag(to_image)[:3]
    parallel = np.allclose(to_image[:3, :3], np.diag(steps), atol=1e-3)
    paint = np.zeros(image.shape, np.uint8)
    if parallel and not np.allclose(steps, 1, atol=1e-3):
        try:
            own_planes = find_planes(painted)
        except InputError:
            own_planes = []  # Scribbles, or paint that is judged on the image's grid.
        for own in own_planes:
            position = steps[own.axis] * own.index + to_image[own.axis, 3]
            plane = Plane(own.axis, int(np.floor(position + 0.5)))
            if 0 <= plane.index < image.shape[plane.axis]:
                sheet = painted.crop(own.box)
                moved = sheet.affine.copy()
                moved[:, 3] += image.affine[:, own.axis] * (plane.index - position)
                landed = Volume(sheet.voxels, moved).resampled(image.crop(plane.box), 0).voxels
                np.copyto(paint[plane.box], landed, where=landed > 0)
        if own_planes:
            return paint
    return painted.resampled(image, order=0).voxels


def _missing_structures(
    image: Volume, paint: Array, segments: Sequence[Segment], planes: Sequence[Plane]
) -> list[str]:
    warnings = []
    present = {plane: np.bincount(plane.of(paint).ravel(), minlength=256) > 0 for plane in planes}
    for number, segment in enumerate(segments, 1):
        having = [plane for plane in planes if present[plane][number]]
        if not having and not (paint == number).any():
            warnings.append(f'"{segment.name}" is not drawn anywhere, and stays empty')
        for plane in planes:
            indices = [other.index for other in having if other.axis == plane.axis]
            if indices and indices[0] < plane.index < indices[-1] and plane not in having:
                warnings.append(
                    f'"{segment.name}" is missing from {plane.name(image)}, though drawn on both '
                    "sides; it is taken to be absent there"
                )
    return warnings
