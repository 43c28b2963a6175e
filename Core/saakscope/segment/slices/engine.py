"""From a drawing to a whole segmentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.parallel import one_blas_thread
from saakscope.progress import Progress, part, silent
from saakscope.segment.drawing import UNKNOWN, Drawing
from saakscope.segment.planes import Plane
from saakscope.segment.slices.advice import cautious_dice, next_plane
from saakscope.segment.slices.fusion import FOR_SCRIBBLES, FOR_SLICES, load_networks
from saakscope.segment.slices.placed import segment_scene, set_scene
from saakscope.segment.slices.tissues import find_tissues
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Box, Volume

WHOLE: Box = (slice(None),) * 3


@dataclass(frozen=True, eq=False)
class Result:
    """`classes` numbers the drawing's segments from 1; `doubt` is in 255ths.

    `expected_dice` has one entry for each segment, over the voxels that were not drawn, and
    None for a segment that is not drawn at all.
    """

    classes: Volume
    doubt: Volume
    segments: tuple[Segment, ...]
    expected_dice: tuple[float | None, ...]
    next_plane: Plane | None

    @property
    def segmentation(self) -> Segmentation:
        return with_values(self.classes, self.segments)

    @property
    def uncertainty(self) -> Volume:
        """The chance, 0 to 1, that a voxel's label is wrong."""
        return as_chance(self.doubt)


@one_blas_thread()
def segment_drawing(
    image: Volume, drawing: Drawing, box: Box = WHOLE, progress: Progress = silent
) -> Result:
    """Label the voxels in `box` that were not drawn. Drawn voxels come back as they are."""
    part_of_image = image.crop(box)
    upright = part_of_image.canonical()
    known = np.ascontiguousarray(drawing.classes.crop(box).canonical().voxels)
    planes = _moved(drawing.planes, image, upright)
    labels, doubt, dice = _segment(upright, known, planes, len(drawing.segments) + 1, progress)

    classes, whole_doubt = np.zeros(image.shape, np.uint8), np.zeros(image.shape, np.uint8)
    classes[box] = upright.with_voxels(labels).oriented_like(part_of_image).voxels
    whole_doubt[box] = upright.with_voxels(doubt).oriented_like(part_of_image).voxels
    drawn = drawing.classes.voxels != UNKNOWN
    np.copyto(classes, drawing.classes.voxels, where=drawn)
    np.copyto(whole_doubt, 0, where=drawn)
    return Result(
        image.with_voxels(classes),
        image.with_voxels(whole_doubt),
        drawing.segments,
        tuple(dice.get(number) for number in range(1, len(drawing.segments) + 1)),
        next_plane(whole_doubt, drawing.planes),
    )


def with_values(classes: Volume, segments: Sequence[Segment]) -> Segmentation:
    """Give classes 1, 2, ... their segments' own label values."""
    values = np.array([0, *(segment.value for segment in segments)])
    if (values != np.arange(len(values))).any():
        classes = classes.with_voxels(
            values.astype(np.min_scalar_type(values.max()))[classes.voxels]
        )
    return Segmentation.from_labels(classes, segments)


def as_chance(doubt: Volume) -> Volume:
    return doubt.with_voxels(doubt.voxels / np.float32(255))


def _segment(
    image: Volume, known: Array, planes: Sequence[Plane], count: int, progress: Progress
) -> tuple[Array, Array, dict[int, float]]:
    present = np.flatnonzero(np.bincount(known[known != UNKNOWN])).tolist()
    if not any(present):
        raise InputError("nothing is drawn inside the region of interest")
    if len(present) < 2:
        raise InputError("one structure covers all that is drawn; leave its surroundings unpainted")
    progress(0.05, "Learning from the drawing")
    tissues = find_tissues(image, known, planes, count)
    placed = [n for n in present if n and not (tissues and n in tissues.numbers)]
    split = 0.05 if not tissues else 0.5 if placed else 0.95
    if tissues:
        allowed = ~np.isin(np.arange(count), placed)
        labels, doubt = tissues.classifier.label(tissues.image, allowed, part(progress, 0.2, split))
        if placed:
            labels[np.isin(labels, placed)] = 0
        dice = {number: float(tissues.held_out_dice[number]) for number in tissues.numbers}
        del tissues
    else:
        labels, doubt, dice = np.zeros(image.shape, np.uint8), np.zeros(image.shape, np.uint8), {}
    if placed:
        box, scene = set_scene(image, known, planes, placed)
        networks = load_networks(FOR_SLICES if planes else FOR_SCRIBBLES)
        found, unsure, likely = segment_scene(scene, networks, part(progress, split, 0.95))
        np.copyto(labels[box], found, where=found > 0)
        doubt[box] = np.where(found > 0, unsure, np.maximum(unsure, doubt[box]))
        dice |= likely
    showing = {n: sum(n in plane.of(known) for plane in planes) for n in dice}
    return labels, doubt, {n: cautious_dice(likely, showing[n]) for n, likely in dice.items()}


def _moved(planes: Sequence[Plane], source: Volume, target: Volume) -> list[Plane]:
    """The same planes in a cropped, flipped or transposed view, as far as they cross it."""
    moved = []
    for plane in planes:
        axis = target.world_axes.index(source.world_axes[plane.axis])
        index = round(target.to_index(source.to_world(np.eye(3)[plane.axis] * plane.index))[axis])
        if 0 <= index < target.shape[axis]:
            moved.append(Plane(axis, index))
    return sorted(moved)
