"""Labelled scans, cut down to what training needs so that many fit in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from saakscope.errors import InputError
from saakscope.parallel import thread_map
from saakscope.progress import Progress
from saakscope.segment.alignment.sampling import measured_part, shrunk
from saakscope.segment.cases import FEWEST_CASES, Case
from saakscope.segmentation import Segment
from saakscope.volume import Array, Volume, bounding_box

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_STRUCTURES = 40
_CHECKED_VOXELS = 2_000_000


def each(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress, step: str
) -> list[Result]:
    """Do `work` for every item on all cores, and report as they finish."""
    finished: list[None] = []

    def reported(item: Item) -> Result:
        result = work(item)
        finished.append(None)
        progress(len(finished) / len(items), step)
        return result

    progress(0, step)
    return thread_map(reported, items)


@dataclass(frozen=True)
class Survey:
    """What the cases have in common."""

    segments: tuple[Segment, ...]
    """All segments, empty ones too."""
    structures: tuple[Segment, ...]
    """Those that are drawn. Class 1 is the first of them, and class 0 the background."""
    extent: Array
    """The usual lowest and highest RAS corner of the structures, from their middle."""
    spacing: Array
    """The median voxel size along S, A and R."""
    padded: bool
    """Whether a plateau at a scan's lowest value can be taken for blank."""

    @classmethod
    def of(cls, cases: Sequence[Case], progress: Progress) -> Survey:
        """Look at each case once. All must give each structure the same label value."""
        if len(cases) < FEWEST_CASES:
            raise InputError(f"{len(cases)} cases are too few; at least {FEWEST_CASES} are needed")
        extents, spacings, padded, drawn = [], [], [], []
        for number, (image, segmentation) in enumerate(cases):
            progress(number / len(cases), "Measuring the cases")
            labels = segmentation.labels.resampled(image, order=0)
            box = bounding_box(labels.voxels > 0)
            drawn.append(set(np.unique(labels.voxels[box]).tolist()) - {0})
            if not drawn[-1] or drawn[-1] != drawn[0]:
                raise InputError(f"case {number + 1} has no labels, or others than the first case")
            points = _some_points(labels.crop(box))
            extents.append([points.min(axis=0), points.max(axis=0)] - points.mean(axis=0))
            spacings.append(image.canonical().spacing)
            padded.append(_stands_out(image, labels, box))
        segments = cases[0][1].flattened().segments
        structures = tuple(segment for segment in segments if segment.value in drawn[0])
        if len(structures) > MOST_STRUCTURES:
            raise InputError(f"{len(structures)} structures; the limit is {MOST_STRUCTURES}")
        spacing = np.median(spacings, axis=0)
        extent = np.median(extents, axis=0) + np.outer([-1, 1], spacing[::-1])
        return cls(segments, structures, extent, spacing, bool(np.mean(padded) > 0.5))

    def examples(
        self, cases: Sequence[Case], spacing: Array | float, progress: Progress
    ) -> list[Example]:
        """Cut the cases down, one at a time, to voxels no larger than `spacing`."""
        examples = []
        for number, case in enumerate(cases):
            progress(number / len(cases), "Preparing the cases")
            examples.append(Example.of(case, self, spacing))
        return examples


def _some_points(labels: Volume) -> Array:
    inside = np.flatnonzero(labels.voxels)
    return labels.to_world(
        np.column_stack(np.unravel_index(inside[:: len(inside) // 200_000 + 1], labels.shape))
    )


def _stands_out(image: Volume, labels: Volume, box: tuple[slice, ...]) -> bool:
    """Tell whether the structures still have darker surroundings without the lowest value."""
    values = image.voxels.ravel()[:: image.voxels.size // 500_000 * 2 + 1]
    rest = values[values > values.min()]
    classes, inside = labels.voxels[box], image.voxels[box]
    if rest.size / values.size <= 2 * np.count_nonzero(classes) / image.voxels.size:
        return False
    low, high = np.percentile(rest, [1, 99])
    darkest = min(np.median(inside[classes == value]) for value in np.unique(classes[classes > 0]))
    return bool(darkest > low + 0.1 * (high - low))


@dataclass(frozen=True)
class Example:
    """A scan (NaN where blank) and its classes, which are cropped but at full resolution."""

    scan: Volume
    classes: Volume
    count: int

    @classmethod
    def of(cls, case: Case, survey: Survey, spacing: Array | float) -> Example:
        image, segmentation = case
        labels = segmentation.labels.resampled(image, order=0).canonical()
        margin = 0.35 * np.ptp(survey.extent, axis=0).max() / labels.spacing
        labels = labels.crop(bounding_box(labels.voxels > 0, np.ceil(margin)))
        classes = np.zeros(labels.shape, np.uint8)
        for number, structure in enumerate(survey.structures, 1):
            classes[labels.voxels == structure.value] = number
        scan = shrunk(measured_part(image, survey.padded), spacing)
        return cls(scan, labels.with_voxels(classes), len(survey.structures))

    @property
    def check(self) -> Volume:
        """The classes that Dice is measured on: of a very fine scan, every few voxels."""
        stride = int((self.classes.voxels.size / _CHECKED_VOXELS) ** (1 / 3)) + 1
        return self.classes.crop((slice(None, None, stride),) * 3)

    @property
    def centre(self) -> Array:
        """The RAS middle of all structures."""
        return np.asarray(_some_points(self.classes).mean(axis=0))

    def share(self, number: int, spacing: float) -> Volume:
        """How much of each voxel, of up to `spacing`, is in one structure; in any, for 0."""
        mask = self.classes.voxels == number if number else self.classes.voxels > 0
        return shrunk(self.classes.with_voxels(mask.astype(np.float32)), spacing)
