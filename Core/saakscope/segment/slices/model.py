"""A saved model of what the drawn structures look like, for other patients' scans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from saakscope.errors import InputError
from saakscope.files.models import ModelFile
from saakscope.files.segmentations import segments_from_json, segments_to_json
from saakscope.parallel import one_blas_thread
from saakscope.progress import Progress, part, silent
from saakscope.segment.drawing import MAX_STRUCTURES, find_drawing, painted_classes
from saakscope.segment.models import Prediction
from saakscope.segment.planes import SolidPaintError
from saakscope.segment.slices.appearance import (
    FOLDS,
    Examples,
    map_features,
    sample_examples,
    weighted_dice,
)
from saakscope.segment.slices.classifier import Classifier, learn_saak
from saakscope.segment.slices.engine import as_chance, segment_drawing, with_values
from saakscope.segment.slices.window import QUANTILES, Sample, Window
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume

LEAST_DICE = 0.75
"""Below this held-out Dice, a structure can't be told by its looks."""

_EXAMPLES = 100_000
_MOST_SPACING_RATIO = 6.0


@dataclass(frozen=True, eq=False)
class SliceModel:
    """Appearance only: where a structure lay in the training scans says nothing of another's."""

    kind: ClassVar[str] = "slices"
    segments: tuple[Segment, ...]
    classifier: Classifier
    window: Window
    held_out_dice: dict[str, float]

    @classmethod
    def train(
        cls, cases: Sequence[tuple[Volume, Segmentation]], progress: Progress = silent
    ) -> SliceModel:
        """Learn from scans labelled throughout or on a few slices, which are completed first."""
        segments: dict[str, Segment] = {}
        completed = []
        for at, (image, labels) in enumerate(cases):
            stretch = part(progress, 0.7 * at / len(cases), 0.7 * (at + 1) / len(cases))
            classes, own = _completed(image, labels, stretch)
            for segment in own:
                segments.setdefault(segment.name, segment)
            numbers = np.array([0, *(list(segments).index(s.name) + 1 for s in own)], np.uint8)
            completed.append((image, classes.with_voxels(numbers[classes.voxels])))
        return cls.learn(completed, tuple(segments.values()), part(progress, 0.7, 1))

    @classmethod
    @one_blas_thread()
    def learn(
        cls,
        cases: Sequence[tuple[Volume, Volume]],
        segments: tuple[Segment, ...],
        progress: Progress = silent,
    ) -> SliceModel:
        """Learn from images with complete classes, which number `segments` from 1."""
        count, names = len(segments) + 1, _class_names(segments)
        saak = learn_saak(cases[0][0].canonical())
        features, examples = [], []
        samples: list[tuple[Sample, Array]] = []
        for at, (scan, labelled) in enumerate(cases):
            progress(at / len(cases), "Learning the model")
            image, classes = scan.canonical(), labelled.canonical().voxels
            try:
                image = Window.measure(samples, count).adapt(image, names) if samples else image
            except InputError as error:
                raise InputError(
                    f"scan {at + 1} doesn't go with those before it: {error}"
                ) from error
            sample = Sample.of(image)
            samples.append((sample, classes[tuple(sample.indices.T)]))
            own = sample_examples(classes, (), _EXAMPLES // len(cases))
            if len(cases) > 1:
                own = replace(own, folds=np.full_like(own.folds, at % FOLDS))
            examples.append(own)
            features.append(map_features(saak, image, own.indices))
        pooled = Examples.pooled(examples)
        classifier, found = Classifier.fit(saak, np.concatenate(features), pooled, count)
        dice = weighted_dice(found, pooled.classes, pooled.weights, count)
        scores = {segments[n - 1].name: float(dice[n]) for n in np.unique(pooled.classes) if n}
        return cls(segments, classifier, Window.measure(samples, count), scores)

    @property
    def problem(self) -> str | None:
        """Why this model can't serve other scans, if it can't."""
        weak = [
            f'"{name}" (Dice {dice:.2f})'
            for name, dice in self.held_out_dice.items()
            if dice < LEAST_DICE
        ]
        if not weak:
            return None
        return (
            f"the model can't be used on other scans: looks alone don't find {', '.join(weak)}; "
            "draw a few slices on each scan, or use 'saakscope train atlas'"
        )

    def apply(self, image: Volume, progress: Progress = silent) -> Prediction:
        """Segment another scan. Raises `InputError` if the model doesn't fit it."""
        if self.problem:
            raise InputError(self.problem)
        learned, finest = self.classifier.saak.stages[0].reach, image.spacing.min()
        if max(finest / learned, learned / finest) > _MOST_SPACING_RATIO:
            raise InputError(
                f"its voxels are {finest:.3g} mm, too far from the model's {learned:.3g} mm; "
                "check its spacing, or draw a few slices on it"
            )
        progress(0, "Matching the window")
        upright = self.window.adapt(image.canonical(), _class_names(self.segments))
        labels, doubt = (
            image.with_voxels(upright.with_voxels(voxels).oriented_like(image).voxels)
            for voxels in self.classifier.label(upright, progress=part(progress, 0.1, 1))
        )
        details = {"held_out_dice": self.held_out_dice}
        return Prediction(with_values(labels, self.segments), as_chance(doubt), details=details)

    def to_file(self) -> ModelFile:
        arrays = self.classifier.to_arrays() | {
            "window_quantiles": self.window.quantiles,
            "window_shares": self.window.shares,
            "window_plateaus": self.window.plateaus,
            "held_out_dice": np.array(
                [self.held_out_dice.get(s.name, -1.0) for s in self.segments]
            ),
        }
        return ModelFile(self.kind, {"segments": segments_to_json(self.segments)}, arrays)

    @classmethod
    def from_file(cls, stored: ModelFile) -> SliceModel:
        segments = segments_from_json(stored.info.get("segments"))
        classifier, count = Classifier.from_file(stored), len(segments) + 1
        window = Window(
            stored.array("window_quantiles", shape=(count, QUANTILES), kinds="f"),
            stored.array("window_shares", shape=(count,), kinds="f"),
            stored.array("window_plateaus", shape=(count,), kinds="f"),
        )
        dice = stored.array("held_out_dice", shape=(count - 1,), kinds="f")
        sound = window.shares.min() >= 0 and abs(window.shares.sum() - 1) < 1e-3
        if not (sound and classifier.forest.class_count == count <= MAX_STRUCTURES + 1):
            raise InputError("the model's parts don't belong together")
        drawn = np.flatnonzero(dice >= 0)
        return cls(segments, classifier, window, {segments[n].name: float(dice[n]) for n in drawn})


def _class_names(segments: Sequence[Segment]) -> list[str]:
    return ["the background", *(f'"{segment.name}"' for segment in segments)]


def _completed(
    image: Volume, labels: Segmentation, progress: Progress
) -> tuple[Volume, tuple[Segment, ...]]:
    try:
        drawing = find_drawing(image, labels)
    except SolidPaintError:
        classes, segments, _ = painted_classes(labels)
        return classes.resampled(image, order=0), segments
    return segment_drawing(image, drawing, progress=progress).classes, drawing.segments
