"""Label a whole scan by appearance alone, spending most on the most doubtful voxels."""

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
from saakscope.segment.slices.perceptron import Layers, chances, fit_perceptron
from saakscope.volume import Array, Box, Volume

_BINS = 96
_UNSETTLED = 255
_MOST_ERRORS = 0.008
_FEWEST_EXAMPLES = 0.3
_TAUGHT_EXAMPLES = 20_000
_SURE = 0.8
_PERCEPTRON_ARRAYS = ("perceptron_hidden", "perceptron_output")
_TREES = 9
_TILE = (32, 96, 192)


def learn_saak(sample: Volume) -> Saak:
    """Short reaches: tissue is told by what lies close by."""
    return Saak.learn([sample], reaches=(1.0, 2.0), kept=(11, 12))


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
        verdicts = np.where(sure, mass.argmax(axis=0), _UNSETTLED)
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
    """The screen settles most voxels, a perceptron most of the rest, and the forest joins in last.

    Trees cut across one feature at a time, so they also get the perceptron's answer, which gives
    them a slanted border in one cut.
    """

    saak: Saak
    screen: Screen
    perceptron: Layers
    forest: Forest

    @classmethod
    def fit(
        cls, saak: Saak, features: Array, examples: Examples, class_count: int
    ) -> tuple[Classifier, Array]:
        """Also returns each example's class, as judged with trees that had not seen its fold."""
        screen = Screen.fit(features, examples, class_count)
        found = screen(features[:, 0], features[:, 1])
        doubtful = found == _UNSETTLED
        table = saak.with_energies(features).T
        # A few plain examples too, for values that no drawn slice has.
        luck = np.random.default_rng(0).random(len(found))
        plain = luck < 1000 / len(found)
        taught = plain | doubtful & (luck < _TAUGHT_EXAMPLES / (doubtful.sum() + 1))
        perceptron = fit_perceptron(
            table[:, taught], examples.classes[taught], class_count, examples.weights[taught]
        )
        votes = chances(perceptron, table)
        unsure = votes.max(axis=0) < _SURE
        taught = plain | taught & unsure
        forest, held_out = fit_by_folds(
            np.vstack([table, votes]).T,
            examples,
            class_count,
            _TREES,
            taught,
            min_samples_leaf=max(min(20, taught.sum() // 300), 2),
            max_features=0.4,
            max_samples=max(taught.sum() // 4, 1),
        )
        found[doubtful] = (votes + unsure * held_out.T).argmax(axis=0)[doubtful]
        return cls(saak, screen, perceptron, forest), found

    def label(
        self, image: Volume, allowed: Array | None = None, progress: Progress = silent
    ) -> tuple[Array, Array]:
        """Every voxel's class, and the chance in 255ths that it is wrong.

        `allowed` marks the classes that a doubtful voxel may get.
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
            doubtful = np.flatnonzero(verdicts == _UNSETTLED)
            indices = np.array(np.unravel_index(doubtful, verdicts.shape)).T
            indices += [part.start for part in box]
            votes = self._vote(field.at(indices))
            verdicts.put(
                doubtful, (votes.T if allowed is None else votes.T * allowed).argmax(axis=1)
            )
            labels[box] = verdicts
            doubt[tuple(indices.T)] = 255 * (1 - votes.max(axis=0)).clip(0, 1)
            progress(next(done) / len(tiles), "Labelling the scan")

        thread_map(work, tiles)
        return labels, doubt

    def _vote(self, features: Array) -> Array:
        table = self.saak.with_energies(features).T
        votes = chances(self.perceptron, table)
        unsure = np.flatnonzero(votes.max(axis=0) < _SURE)
        own = votes.take(unsure, axis=1)
        trees = self.forest.probabilities(np.vstack([table.take(unsure, axis=1), own]).T, 0.8)
        votes[:, unsure] = (own + trees.T) / 2
        return votes

    def to_arrays(self) -> dict[str, Array]:
        screen = {"screen_ranges": self.screen.ranges, "screen_verdicts": self.screen.verdicts}
        perceptron = dict(zip(_PERCEPTRON_ARRAYS, self.perceptron, strict=True))
        return self.saak.to_arrays() | screen | perceptron | self.forest.to_arrays()

    @classmethod
    def from_file(cls, stored: ModelFile) -> Classifier:
        saak, forest = Saak.from_arrays(stored.arrays), Forest.from_arrays(stored.arrays)
        ranges = stored.array("screen_ranges", shape=(2, 2), kinds="f")
        verdicts = stored.array("screen_verdicts", shape=(_BINS**2,), kinds="u")
        first, second = _PERCEPTRON_ARRAYS
        hidden = stored.array(first, shape=(None, saak.size + len(saak.stages) + 1), kinds="f")
        output = stored.array(second, shape=(forest.class_count, len(hidden) + 1), kinds="f")
        known_classes = ((verdicts < forest.class_count) | (verdicts == _UNSETTLED)).all()
        if not (known_classes and len(saak.stages) > 1 and len(hidden) <= 256):
            raise InputError("the model's classifier is damaged")
        perceptron = hidden.astype(np.float32), output.astype(np.float32)
        return cls(saak, Screen(ranges, verdicts.astype(np.uint8)), perceptron, forest)
