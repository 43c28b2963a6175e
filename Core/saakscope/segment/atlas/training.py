"""Train the sequence of forests on priors and predictions that never saw the scan itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from saakscope.progress import Progress, part
from saakscope.segment.alignment.affine import Match
from saakscope.segment.alignment.averaging import Average, average_by_structures, template_grid
from saakscope.segment.alignment.deformable import Flow
from saakscope.segment.alignment.sampling import pulled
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
    roomy = np.prod(1.2 * np.ptp(survey.extent, axis=0))
    spacing = np.maximum(survey.spacing, (roomy / _MOST_WORKING_VOXELS) ** (1 / 3))
    examples = survey.examples(cases, spacing, part(progress, 0, 0.04))
    grid = template_grid(survey, _CONTEXT)
    average = average_by_structures(examples, grid, survey.padded, part(progress, 0.04, 0.17))
    numbers = range(len(examples))

    aligning = partial(_aligned_without_itself, average, examples)
    aligned = each(aligning, numbers, part(progress, 0.17, 0.26), "Aligning the template")
    matches, flows, reaches = zip(*aligned, strict=True)
    cell = float(grid.spacing[0])
    reach = float(np.clip(np.percentile(reaches, 80) + 1.5 * cell, 2.5 * cell, 7 * cell))

    def pupil(number: int) -> _Pupil:
        example, match = examples[number], matches[number]
        prior = Prior(average.template(number), average.votes(number), spacing, reach)
        pose = match.pose if match.correlation > 0 else average.members[number].pose
        scene = prior.scene(example.scan, pose, flows[number])
        truth = example.classes.resampled(scene.image, order=0).voxels[tuple(scene.band.T)]
        result = _Pupil(example, scene, truth, scene.votes, [])
        result.record(scene.votes)
        return result

    pupils = each(pupil, numbers, part(progress, 0.26, 0.3), "Voting")
    found = check_enough_found(np.array([np.mean(pupil.dice) for pupil in pupils]))
    unit = float(np.prod(spacing) ** (1 / 3))
    saak = Saak.learn([p.scene.image for p, ok in zip(pupils, found, strict=True) if ok], unit)
    forests = []
    for stage in range(stages):
        report = part(progress, 0.3 + 0.7 * stage / stages, 0.3 + 0.7 * (stage + 1) / stages)
        forests.append(_train_stage(pupils, found, saak, stage, report))
    validation = Validation(
        ("vote", *(f"forest {stage + 1}" for stage in range(stages))),
        np.array([pupil.dice for pupil in pupils]).swapaxes(0, 1),
        np.array([match.correlation for match in matches]),
    )
    return Prior(average.template(), average.votes(), spacing, reach), saak, forests, validation


def _aligned_without_itself(
    average: Average, examples: Sequence[Example], number: int
) -> tuple[Match, Flow, float]:
    """Align a training scan as a new one will be: by intensity, to the others' template."""
    template, example = average.template(number), examples[number]
    match = template.locate(example.scan)
    flow = template.bend(template.view(example.scan, match.pose))
    truth = flow.pull(pulled(example.share(0, template.spacing), template.mean, match.pose).voxels)
    return match, flow, needed_reach(average.votes(number), truth > 0.5, template.spacing)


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
