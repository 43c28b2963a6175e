"""Prepare labelled scans once, then learn or cross-validate any variant of the shape model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part
from saakscope.segment.alignment.averaging import average_by_surroundings, template_grid
from saakscope.segment.cases import Case
from saakscope.segment.examples import Example, Survey, each
from saakscope.segment.shape.appearance import Appearance, profiles, pyramid
from saakscope.segment.shape.correspondence import corresponding, mean_organ, solid
from saakscope.segment.shape.organ import Organ, filled
from saakscope.segment.shape.shapes import Shapes, Variant
from saakscope.segment.validation import Validation, dice_by_class
from saakscope.segmentation import Segment
from saakscope.volume import Array, Volume

MOST_ORGANS = 10
_CONTEXT = 0.45
_STEPS_ALONG = 64


class Training:
    """The cases in one frame, with corresponding points and the intensities around them."""

    def __init__(
        self, cases: Sequence[Case], organs: Sequence[str], hulls: Sequence[str], progress: Progress
    ) -> None:
        """`organs` (all if empty) and `hulls` are segment names or label values."""
        self._survey = survey = Survey.of(cases, part(progress, 0, 0.05))
        self.structures = _chosen(survey.structures, organs) or survey.structures
        self.segments = self.structures if organs else survey.segments
        hulled = _chosen(self.structures, hulls)
        if len(self.structures) > MOST_ORGANS:
            raise InputError(f"a shape model holds up to {MOST_ORGANS} organs; choose some")
        self.numbers = [survey.structures.index(organ) + 1 for organ in self.structures]
        length = float(np.ptp(survey.extent, axis=0).max())
        self.step = max(float(np.median(survey.spacing)), length / _STEPS_ALONG)
        self.examples = survey.examples(cases, self.step, part(progress, 0.05, 0.1))
        grid = template_grid(survey, _CONTEXT)
        self.average = average_by_surroundings(
            self.examples, grid, survey.padded, part(progress, 0.1, 0.45)
        )
        everyone = range(len(cases))
        located = each(self._located, everyone, part(progress, 0.45, 0.65), "Aligning")
        self.poses, self._correlations = zip(*located, strict=True)
        surfaces = []
        for n, (structure, number) in enumerate(zip(self.structures, self.numbers, strict=True)):
            report = part(
                part(progress, 0.65, 0.9), n / len(self.numbers), (n + 1) / len(self.numbers)
            )
            with blaming(f'"{structure.name}"'):
                surfaces.append(self._surfaces(number, structure in hulled, report))
        self.organs = tuple(organ for organ, _ in surfaces)
        self.points = np.stack([points for _, points in surfaces], axis=1).astype(np.float32)
        self._profiles = np.array(
            each(self._profiled, everyone, part(progress, 0.9, 1), "Sampling intensities")
        )

    def _located(self, case: int) -> tuple[Array, float]:
        alignment = self.average.template(case).align(self.examples[case].scan)
        return alignment.pose, alignment.correlation

    def _surfaces(self, number: int, hull: bool, progress: Progress) -> tuple[Organ, Array]:
        solids = []
        for example, member in zip(self.examples, self.average.members, strict=True):
            share = solid(example.classes.with_voxels(example.classes.voxels == number), hull)
            solids.append(Volume(share.voxels, np.linalg.inv(member.pose) @ share.affine))
        organ, poses = mean_organ(solids, hull)
        placed = list(zip(solids, poses, strict=True))
        points = each(lambda pair: corresponding(organ, *pair), placed, progress, "Matching points")
        return organ, np.array(points)

    def _profiled(self, case: int) -> list[Array]:
        pose, scan = self.average.members[case].pose, self.examples[case].scan
        images = pyramid(self.average.template(case), scan, pose, self.step)
        pairs = zip(self.organs, self.points[case], strict=True)
        return [profiles(images, organ, shape, self.step) for organ, shape in pairs]

    def shapes(self, variant: Variant, left_out: int | None = None) -> Shapes:
        """Learn from all cases, or from all but one."""
        kept = np.arange(len(self.points)) != left_out
        looks = tuple(
            Appearance.learn(organ, self._profiles[kept, n], self.step)
            for n, organ in enumerate(self.organs)
        )
        return Shapes(self.organs, looks, self.points[kept], variant)

    def example(self, case: Case) -> Example:
        """Prepare a further case like those of the training."""
        return Example.of(case, self._survey, self.step)

    def truth(self, example: Example) -> Volume:
        """A case's classes, numbered like the model's organs."""
        renumbered = np.zeros(example.count + 1, np.uint8)
        renumbered[self.numbers] = np.arange(len(self.numbers)) + 1
        return example.check.with_voxels(renumbered[example.check.voxels])

    def validation(self, variant: Variant, progress: Progress) -> Validation:
        """Leave each case out in turn."""
        cases = range(len(self.points))
        dice = each(partial(self._scored, variant), cases, progress, "Cross-validating")
        correlations = np.array(self._correlations)
        return Validation(("start", "fit"), np.array(dice).swapaxes(0, 1), correlations)

    def _scored(self, variant: Variant, case: int) -> list[list[float]]:
        """Dice by a model of the other cases: of its mean shape, and after the fit."""
        shapes, pose = self.shapes(variant, case), self.poses[case]
        images = pyramid(self.average.template(case), self.examples[case].scan, pose, self.step)
        truth, organs = self.truth(self.examples[case]), self.organs
        return [
            dice_by_class(filled(organs, points, pose, truth), truth.voxels, len(organs))
            for points in (shapes.points.mean(axis=0), shapes.fit(images))
        ]


def _chosen(segments: Sequence[Segment], names: Sequence[str]) -> tuple[Segment, ...]:
    known = {str(s.value): s for s in segments} | {s.name.casefold(): s for s in segments}
    for name in names:
        if name.strip().casefold() not in known:
            listed = ", ".join(f'"{segment.name}" ({segment.value})' for segment in segments)
            raise InputError(f'there is no organ "{name}", only {listed}')
    wanted = [known[name.strip().casefold()] for name in names]
    return tuple(segment for segment in segments if segment in wanted)
