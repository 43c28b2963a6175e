"""Train the sequence of forests on priors and predictions that never saw the scan itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from saakscope.progress import Progress, part
from saakscope.segment.alignment.averaging import average_by_structures, template_grid
from saakscope.segment.alignment.sampling import pulled
from saakscope.segment.alignment.template import Alignment
from saakscope.segment.atlas.features import Features, improved
from saakscope.segment.atlas.prior import Prior, Scene, needed_reach
from saakscope.segment.cases import Case
from saakscope.segment.examples import Example, Survey, each
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.segment.validation import Validation, check_enough_found, dice_by_class
from saakscope.volume import Array

_CONTEXT = 0.25
_MOST_WORKING_VOXELS = 1_200_000
_FOLDS = 5
_TREES_PER_FOLD = 10
_MOST_SAMPLES = 150_000
_MOST_SAMPLES_PER_CASE = 12_000
_ROWS_PER_TREE = 40_000


@dataclass
class _Pupil:
    """A training scan, with its latest held-out prediction and the Dice of each so far."""

    example: Example
    correlation: float
    scene: Scene
    truth: Array
    chances: Array
    dice: list[list[float]]

    def record(self, chances: Array) -> None:
        self.chances = chances
        truth = self.example.check
        found, _ = self.scene.labelled(chances, truth)
        self.dice.append(dice_by_class(found, truth.voxels, self.example.count))


def train(
    cases: Sequence[Case], survey: Survey, stages: int, progress: Progress
) -> tuple[Prior, Saak, list[Forest], Validation]:
    """Everything that an atlas model holds."""
    prior, pupils = _vote(cases, survey, part(progress, 0, 0.4))
    found = check_enough_found(np.array([np.mean(pupil.dice) for pupil in pupils]))
    unit = float(np.prod(prior.spacing) ** (1 / 3))
    saak = Saak.learn([p.scene.image for p, ok in zip(pupils, found, strict=True) if ok], unit)
    forests = []
    for stage in range(stages):
        report = part(progress, 0.4 + 0.6 * stage / stages, 0.4 + 0.6 * (stage + 1) / stages)
        forests.append(_train_stage(pupils, found, saak, stage, report))
    validation = Validation(
        ("vote", *(f"forest {stage + 1}" for stage in range(stages))),
        np.array([pupil.dice for pupil in pupils]).swapaxes(0, 1),
        np.array([pupil.correlation for pupil in pupils]),
    )
    return prior, saak, forests, validation


def _vote(cases: Sequence[Case], survey: Survey, progress: Progress) -> tuple[Prior, list[_Pupil]]:
    """The prior of all cases, and each case under the prior of the other folds."""
    roomy = np.prod(1.2 * np.ptp(survey.extent, axis=0))
    spacing = np.maximum(survey.spacing, (roomy / _MOST_WORKING_VOXELS) ** (1 / 3))
    examples = survey.examples(cases, spacing, part(progress, 0, 0.1))
    grid = template_grid(survey, _CONTEXT)
    rough = average_by_structures(examples, grid, survey.padded, part(progress, 0.1, 0.15))
    numbers, priors = range(len(examples)), []
    # The last turn leaves no fold out.
    for fold in range(_FOLDS + 1):
        report = part(part(progress, 0.15, 0.75), fold / (_FOLDS + 1), (fold + 1) / (_FOLDS + 1))
        average = rough.sharpened([n for n in numbers if n % _FOLDS != fold], report)
        priors.append(Prior(average.template(), average.votes(), spacing, reach=0))

    def aligned(number: int) -> tuple[Alignment, float]:
        prior, example = priors[number % _FOLDS], examples[number]
        found = prior.template.align(example.scan)
        truth = found.flow.pull(pulled(example.share(0, cell), grid, found.pose).voxels) > 0.5
        return found, needed_reach(prior.votes, truth, cell)

    cell = float(grid.spacing[0])
    alignments = each(aligned, numbers, part(progress, 0.75, 0.92), "Aligning the template")
    reach = np.percentile([needed for _, needed in alignments], 80) + 1.5 * cell
    priors = [replace(p, reach=float(np.clip(reach, 2.5 * cell, 7 * cell))) for p in priors]

    def voted(number: int) -> _Pupil:
        example, (alignment, _) = examples[number], alignments[number]
        scene = priors[number % _FOLDS].scene(example.scan, alignment)
        truth = example.classes.resampled(scene.image, order=0).voxels[tuple(scene.band.T)]
        pupil = _Pupil(example, alignment.correlation, scene, truth, scene.votes, [])
        pupil.record(scene.votes)
        return pupil

    return priors[-1], each(voted, numbers, part(progress, 0.92, 1), "Voting")


def _train_stage(
    pupils: Sequence[_Pupil], found: Array, saak: Saak, stage: int, progress: Progress
) -> Forest:
    """Grow trees without each fold in turn, predict that fold with them, and keep them all."""
    step = f"Training forest {stage + 1}"
    wanted = min(_MOST_SAMPLES // int(found.sum()), _MOST_SAMPLES_PER_CASE)

    def sampled(number: int) -> tuple[Array, ...]:
        pupil = pupils[number]
        rows, weights = _hard_rows(pupil, wanted, np.random.default_rng([stage, number]))
        features = Features(pupil.scene, saak, pupil.chances).of(rows)
        return features, pupil.truth[rows], weights, np.full(len(rows), number % _FOLDS)

    samples = each(sampled, np.flatnonzero(found).tolist(), part(progress, 0, 0.1), step)
    features, classes, weights, folds = map(np.concatenate, zip(*samples, strict=True))
    forests = []
    for fold in range(_FOLDS):
        progress(0.1 + 0.6 * fold / _FOLDS, step)
        rows = folds != fold
        forests.append(
            Forest.fit(
                features[rows],
                classes[rows],
                pupils[0].example.count + 1,
                _TREES_PER_FOLD,
                weights[rows],
                seed=stage * _FOLDS + fold,
                min_samples_leaf=6,
                max_samples=min(_ROWS_PER_TREE, int(rows.sum())),
            )
        )

    def predict(number: int) -> None:
        pupil = pupils[number]
        pupil.record(improved(pupil.scene, saak, pupil.chances, forests[number % _FOLDS]))

    each(predict, range(len(pupils)), part(progress, 0.7, 1), step)
    return Forest.joined(forests)


def _hard_rows(pupil: _Pupil, wanted: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Rows to learn from, mostly at borders and errors, and the weights that undo that bias."""
    scene = pupil.scene
    truth = scene.spread(pupil.truth)
    border = ndimage.maximum_filter(truth, 3) != ndimage.minimum_filter(truth, 3)
    chances = np.column_stack([1 - pupil.chances.sum(axis=1), pupil.chances]).astype(float)
    error = np.clip(1 - chances[np.arange(len(chances)), pupil.truth], 0, 1)
    interest = 0.15 + 0.5 * border[tuple(scene.band.T)] + error
    odds = np.minimum(interest * min(wanted, len(interest) / 3) / interest.sum(), 1)
    rows = np.flatnonzero(random.random(len(odds)) < odds)
    return rows, 1 / odds[rows] / np.mean(1 / odds[rows])
