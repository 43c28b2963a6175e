"""Label a whole scan by appearance alone, asking the forest only about doubtful voxels."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.parallel import thread_map
from saakscope.progress import Progress, silent
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.segment.slices.appearance import Examples, fit_by_folds
from saakscope.segment.slices.lattice import smooth
from saakscope.volume import Array, Box, Volume

REACHES = (1.0, 2.0)
"""Two Saak stages: tissue is told by what lies close by."""

_BINS = 96
_ASK_THE_FOREST = 255
_MOST_ERRORS = 0.004
_FEWEST_EXAMPLES = 0.3
_FOREST_EXAMPLES = 30_000
_TILE = (48, 128, 192)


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
    saak: Saak
    screen: Screen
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
        forest, held_out = fit_by_folds(
            features, examples, class_count, 12, taught, min_samples_leaf=8, max_features=5
        )
        return cls(saak, screen, forest), np.where(doubtful, held_out.argmax(axis=1), found)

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
            votes = self.forest.probabilities(features, settled=0.9)
            verdicts[doubtful] = (votes if allowed is None else votes * allowed).argmax(axis=1)
            labels[box] = verdicts
            doubt[box][doubtful] = 255 * (1 - np.maximum.reduce(list(votes.T))).clip(0, 1)
            progress(next(done) / len(tiles), "Labelling the scan")

        thread_map(work, tiles)
        return labels, doubt

    def to_arrays(self) -> dict[str, Array]:
        screen = {"screen_ranges": self.screen.ranges, "screen_verdicts": self.screen.verdicts}
        return self.saak.to_arrays() | screen | self.forest.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Classifier:
        saak, forest = Saak.from_arrays(arrays), Forest.from_arrays(arrays)
        ranges, verdicts = (arrays.get(f"screen_{n}", np.empty(0)) for n in ("ranges", "verdicts"))
        if not (
            len(saak.stages) > 1
            and ranges.shape == (2, 2)
            and (np.abs(ranges) < 1e30).all()
            and (verdicts.shape, verdicts.dtype) == ((_BINS**2,), np.uint8)
            and ((verdicts < forest.class_count) | (verdicts == _ASK_THE_FOREST)).all()
        ):
            raise InputError("the model's screening table is damaged")
        return cls(saak, Screen(ranges, verdicts), forest)
