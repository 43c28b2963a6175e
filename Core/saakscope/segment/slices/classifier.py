"""Label a whole scan by appearance alone, asking the forest only about doubtful voxels."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.files.models import ModelFile
from saakscope.parallel import thread_map
from saakscope.progress import Progress, silent
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.segment.slices.appearance import Examples, fit_by_folds
from saakscope.segment.slices.lattice import smooth
from saakscope.segment.slices.perceptron import Layers, fit_layers, forward
from saakscope.volume import Array, Box, Volume

_BINS = 96
_ASK_THE_FOREST = 255
_MOST_ERRORS = 0.004
_FEWEST_EXAMPLES = 0.3
_FOREST_EXAMPLES = 20_000
_SUMMARY = {"hidden_layer_sizes": (24,), "solver": "lbfgs", "max_iter": 50, "alpha": 3.0}
_SUMMARY_ARRAYS = ("summary_hidden", "summary_output")
_TREES = 9
_TILE = (48, 128, 192)


def learn_saak(sample: Volume) -> Saak:
    """Short reaches: tissue is told by what lies close by."""
    return Saak.learn([sample], reaches=(1.0, 2.0, 4.0), kept=(11, 8, 6))


@dataclass(frozen=True, eq=False)
class Screen:
    """A table over a voxel's value and DC response: its class, where the examples all agree."""

    ranges: Array
    verdicts: Array

    @classmethod
    def fit(cls, features: Array, examples: Examples, class_count: int) -> Screen:
        blank = cls(np.quantile(features[:, :2], (0.001, 0.999), axis=0).T, np.empty(0))
        cells = blank._cells(features[:, 0], features[:, 1]).astype(int)
        cells += examples.classes.astype(int) * _BINS**2
        mass, count = (
            smooth(
                np.bincount(cells, weights, class_count * _BINS**2).reshape(-1, _BINS, _BINS),
                np.array([0, 1.2, 1.0]),
            )
            for weights in (examples.weights, None)
        )
        # Errors count against the class that suffers them, so that a rare one isn't swallowed.
        shares = mass / np.sqrt(mass.sum(axis=(1, 2), keepdims=True) + 1e-9)
        sure = shares.max(axis=0) >= (1 - _MOST_ERRORS) * shares.sum(axis=0)
        sure &= count.sum(axis=0) >= _FEWEST_EXAMPLES
        verdicts = np.where(sure, mass.argmax(axis=0), _ASK_THE_FOREST)
        return cls(blank.ranges, verdicts.astype(np.uint8).ravel())

    def __call__(self, value: Array, dc: Array) -> Array:
        return np.asarray(self.verdicts.take(self._cells(value, dc)))

    def _cells(self, value: Array, dc: Array) -> Array:
        bins = []
        for values, (low, high) in zip((value, dc), self.ranges.tolist(), strict=True):
            scaled = values - np.float32(low)
            scaled *= np.float32(_BINS / ((high - low) or 1))
            bins.append(np.clip(scaled, 0, _BINS - 1, out=scaled).astype(np.uint16))
        return np.asarray(bins[0] * np.uint16(_BINS) + bins[1])


@dataclass(frozen=True, eq=False)
class Classifier:
    """The forest sees Saak features and a `summary` of them by a perceptron.

    Trees cut across one feature at a time, and would need many cuts for a slanted border that
    the summary gives them in one.
    """

    saak: Saak
    screen: Screen
    summary: Layers
    forest: Forest

    @classmethod
    def fit(
        cls, saak: Saak, features: Array, examples: Examples, class_count: int
    ) -> tuple[Classifier, Array]:
        """Also returns each example's class according to the trees that had not seen its fold."""
        screen = Screen.fit(features, examples, class_count)
        found = screen(features[:, 0], features[:, 1])
        doubtful = found == _ASK_THE_FOREST
        # A few plain examples too, for values that no drawn slice has.
        chance = np.where(
            doubtful, min(_FOREST_EXAMPLES / (doubtful.sum() + 1), 1), 1000 / len(found)
        )
        taught = np.random.default_rng(0).random(len(found)) < chance
        summary = fit_layers(features[taught].T, examples.classes[taught], [_SUMMARY])
        forest, held_out = fit_by_folds(
            _summarised(summary, features),
            examples,
            class_count,
            _TREES,
            taught,
            min_samples_leaf=max(min(20, taught.sum() // 500), 2),
            max_features=0.5,
            max_samples=max(taught.sum() // 5, 1),
        )
        found[doubtful] = held_out[doubtful].argmax(axis=1)
        return cls(saak, screen, summary, forest), found

    def label(
        self, image: Volume, allowed: Array | None = None, progress: Progress = silent
    ) -> tuple[Array, Array]:
        """Every voxel's class, and the chance in 255ths that it is wrong.

        `allowed` marks the classes that the forest may answer.
        """
        labels, doubt = np.empty(image.shape, np.uint8), np.zeros(image.shape, np.uint8)
        cuts = [
            np.linspace(0, size, -(-size // most) + 1).astype(int).tolist()
            for size, most in zip(image.shape, _TILE, strict=True)
        ]
        tiles = list(
            itertools.product(*(itertools.starmap(slice, itertools.pairwise(c)) for c in cuts))
        )
        done = itertools.count(1)

        def work(box: Box) -> None:
            field = self.saak.field(image, box)
            verdicts = self.screen(*field.value_and_dc())
            doubtful = np.unravel_index(np.flatnonzero(verdicts == _ASK_THE_FOREST), verdicts.shape)
            features = field.at(np.column_stack(doubtful) + [part.start for part in box])
            votes = self.forest.probabilities(_summarised(self.summary, features), settled=0.9)
            verdicts[doubtful] = (votes if allowed is None else votes * allowed).argmax(axis=1)
            labels[box] = verdicts
            doubt[box][doubtful] = 255 * (1 - np.maximum.reduce(list(votes.T))).clip(0, 1)
            progress(next(done) / len(tiles), "Labelling the scan")

        thread_map(work, tiles)
        return labels, doubt

    def to_arrays(self) -> dict[str, Array]:
        screen = {"screen_ranges": self.screen.ranges, "screen_verdicts": self.screen.verdicts}
        summary = dict(zip(_SUMMARY_ARRAYS, self.summary, strict=True))
        return self.saak.to_arrays() | screen | summary | self.forest.to_arrays()

    @classmethod
    def from_file(cls, stored: ModelFile) -> Classifier:
        saak, forest = Saak.from_arrays(stored.arrays), Forest.from_arrays(stored.arrays)
        ranges = stored.array("screen_ranges", shape=(2, 2), kinds="f")
        verdicts = stored.array("screen_verdicts", shape=(_BINS**2,), kinds="u")
        hidden = stored.array(_SUMMARY_ARRAYS[0], shape=(None, saak.size + 1), kinds="f")
        output = stored.array(_SUMMARY_ARRAYS[1], shape=(None, len(hidden) + 1), kinds="f")
        known_classes = ((verdicts < forest.class_count) | (verdicts == _ASK_THE_FOREST)).all()
        if not (known_classes and len(saak.stages) > 1 and max(len(hidden), len(output)) <= 256):
            raise InputError("the model's classifier is damaged")
        summary = hidden.astype(np.float32), output.astype(np.float32)
        return cls(saak, Screen(ranges, verdicts.astype(np.uint8)), summary, forest)


def _summarised(summary: Layers, features: Array) -> Array:
    odds = forward(summary, features.T)
    if len(odds) > 1:
        odds -= odds.max(axis=0)
        odds -= np.log(np.exp(odds).sum(axis=0))
    return np.hstack([features, odds.T])
