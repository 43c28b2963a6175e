"""Bring another scan's values into a model's window, or tell that they don't fit it.

The model knows the spread of values in each class. A scan fits if some gain and offset turn a
mixture of those spreads into its own histogram, and classes that were even are even in it too.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from saakscope.errors import InputError
from saakscope.volume import Array, Volume

QUANTILES = 400
_BINS = 96
_SAMPLE = 100_000
_NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
# A scan's own units get the benefit of the doubt, since CT is calibrated.
_LEAST_FIT_AS_IT_IS = 0.8
_LEAST_FIT = 0.86
_BETTER_FIT = 0.07
_LEEWAY_AS_IT_IS = 0.032
_LEEWAY = 0.018
_MOST_HIDDEN = 0.03
_MOST_SHRINKAGE = 15
_UNLIKE = "its values are unlike those that the model learned from"
_FIX = "draw a few slices on this scan instead"


@dataclass(frozen=True, eq=False)
class Window:
    """For each class: `quantiles` of its values, its share, and the width of its plateau."""

    quantiles: Array
    shares: Array
    plateaus: Array

    @classmethod
    def measure(cls, samples: Sequence[tuple[Sample, Array]], count: int) -> Window:
        """Pool samples of scans in the same units, each with the classes of its voxels."""
        values = np.concatenate([sample.values for sample, _ in samples])
        means = np.concatenate([sample.means for sample, _ in samples])
        classes = np.concatenate([own for _, own in samples])
        quantiles = np.zeros((count, QUANTILES))
        for number in np.unique(classes):
            levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
            quantiles[number] = np.quantile(values[classes == number], levels, method="nearest")
        shares = np.bincount(classes, minlength=count) / len(classes)
        return cls(quantiles, shares, _plateaus(means, quantiles, shares > 0)[0])

    def adapt(self, image: Volume, names: Sequence[str]) -> Volume:
        """The scan in this window's units. `names` name the classes, for messages."""
        sample = Sample.of(image)
        if not np.ptp(sample.values):
            raise InputError("the scan holds one value only")
        gain, offset = _Match(self, sample.values).best()
        ends = (np.array([sample.values.min(), sample.values.max()]) - offset) / gain
        voxels = np.subtract(image.voxels, offset, dtype=np.float32)
        voxels /= np.float32(gain)
        for end, sign, clipped in zip(ends, (-1, 1), _clipped_ends(sample.values), strict=True):
            beyond = (sign * (self.quantiles - end) > 0) * self.shares[:, None]
            if clipped and beyond.any():
                _check_hidden(beyond, names)
                stored_end = sign * (sign * sample.values).max()
                voxels[image.voxels == stored_end] = np.average(self.quantiles, weights=beyond)
        adapted = image.with_voxels(voxels)
        leeway = _LEEWAY_AS_IT_IS if (gain, offset) == (1, 0) else _LEEWAY
        self._check_classes(Sample.of(adapted).means, leeway, names)
        return adapted

    def _check_classes(self, means: Array, leeway: float, names: Sequence[str]) -> None:
        """An unlike scan's histogram can be made to fit, but not with even classes of due size."""
        present = self.shares > 0
        span = np.ptp(self.quantiles[present, QUANTILES // 2])
        widths, shares = _plateaus(means, self.quantiles, present)
        widest = np.maximum(1.5 * self.plateaus, self.plateaus + leeway * span).clip(0.03 * span)
        # Blank surroundings may be any part of a scan, so structures are held against each other.
        shares[1:] *= self.shares[1:].sum() / max(shares[1:].sum(), 1e-9)
        for number in np.flatnonzero(self.shares > 0.02).tolist():
            if shares[number] < self.shares[number] / _MOST_SHRINKAGE:
                raise InputError(f"{_UNLIKE}: {names[number]} would be nearly absent; {_FIX}")
            if self.plateaus[number] < 0.05 * span and widths[number] > widest[number]:
                raise InputError(f"{_UNLIKE}: {names[number]} would be far too uneven; {_FIX}")


@dataclass(frozen=True, eq=False)
class Sample:
    """Random voxels of a scan: their indices, values, and means over their neighbours."""

    indices: Array
    values: Array
    means: Array

    @classmethod
    def of(cls, image: Volume, count: int = _SAMPLE) -> Sample:
        indices = np.random.default_rng(0).integers(image.shape, size=(count, 3))
        values = image.voxels[tuple(indices.T)].astype(float)
        # CT scanners fill the corners with a value far below air, which says nothing of the window.
        if np.ptp(values):
            low, high = np.quantile(values[values > values.min()], (0.03, 0.99))
            if (
                np.mean(values == values.min()) > 0.02
                and low - values.min() > 0.6 * (high - low) > 0
            ):
                real = values > low - 0.1 * (high - low)
                indices, values = indices[real], values[real]
        around = np.clip(indices[::4, None] + _NEIGHBOURS, 0, np.array(image.shape) - 1)
        return cls(indices, values, image.voxels[tuple(around.T)].mean(axis=0, dtype=float))


def _plateaus(means: Array, quantiles: Array, present: Array) -> tuple[Array, Array]:
    """For each class's range of values: the narrowest stretch with a third of them; their share."""
    lows, highs = quantiles[:, [QUANTILES // 50, -QUANTILES // 50]].T
    lows[lows == lows[present].min()], highs[highs == highs[present].max()] = -np.inf, np.inf
    widths, shares = np.zeros((2, len(quantiles)))
    for number in np.flatnonzero(present).tolist():
        own = np.sort(means[(means >= lows[number]) & (means <= highs[number])])
        shares[number] = len(own) / len(means)
        if len(own) >= 30:
            widths[number] = (own[len(own) // 3 :] - own[: -(len(own) // 3)]).min()
    return widths, shares


def _clipped_ends(values: Array) -> tuple[bool, bool]:
    low, high = (np.count_nonzero(values == end) >= 10 for end in (values.min(), values.max()))
    return bool(low), bool(high)


def _check_hidden(beyond: Array, names: Sequence[str]) -> None:
    """Refuse a window whose clipped end swallows more than one class."""
    main = int(beyond.sum(axis=1).argmax())
    for number in np.flatnonzero((beyond > 0).mean(axis=1) > _MOST_HIDDEN).tolist():
        if number != main:
            raise InputError(
                f"{_UNLIKE}, or its window is too narrow to tell {names[number]} from "
                f"{names[main]}; use its full range of values, or {_FIX}"
            )


class _Match:
    """Scores a gain and an offset by how well they explain a scan's histogram."""

    def __init__(self, window: Window, values: Array) -> None:
        self._low, self._high = np.quantile(values, (0.0005, 0.9995))
        self._high = self._high if self._high > self._low else values.max()
        self._values = values
        self._seen = self._histograms(values[None])[0]
        self._windowed = all(_clipped_ends(values))
        # Halves of classes are mixed freely: the background may be air in one scan, fat in another.
        present = window.shares > 0
        self._parts = window.quantiles[present].reshape(-1, QUANTILES // 2)
        self._shares = np.repeat(window.shares[present] / 2, 2)

    def best(self) -> tuple[float, float]:
        """The gain and offset that take the model's values to the scan's."""
        levels = (0.02, 0.25, 0.5, 0.75, 0.9, 0.98)
        weights = np.repeat(self._shares, self._parts.shape[1])
        known = np.quantile(self._parts.ravel(), levels, weights=weights, method="inverted_cdf")
        above_blank = self._values[self._values > self._values.min()]
        seen = np.r_[self._low, np.quantile(above_blank, levels[1:])]
        pairs = (itertools.combinations(np.unique(values), 2) for values in (known, seen))
        starts = [(1.0, 0.0)]
        for (a, b), (c, d) in itertools.product(*pairs):
            starts.append(((d - c) / (b - a), c - a * (d - c) / (b - a)))
        starts.sort(key=lambda start: -self.fit(*start))
        fit, gain, offset = max(self._refined(*start) for start in starts[:5])
        if self.fit(1.0, 0.0) >= max(fit - _BETTER_FIT, _LEAST_FIT_AS_IT_IS):
            return 1.0, 0.0
        if not fit >= _LEAST_FIT:
            raise InputError(f"{_UNLIKE} (likeness {fit:.2f}, needed {_LEAST_FIT}); {_FIX}")
        return gain, offset

    def fit(self, gain: float, offset: float) -> float:
        """Bhattacharyya coefficient of the best mixture, with and without the fullest bins."""
        values = self._parts * gain + offset
        # Only a window piles values up at the ends; a pile at one end is blank surroundings.
        counted = self._windowed | (values >= self._low - 0.03 * (self._high - self._low))
        parts, shares = self._histograms(values, counted), self._shares
        for _ in range(8):
            shares = shares * (parts @ (self._seen / (shares @ parts + 1e-9)))
            shares = np.clip(shares / (shares.sum() + 1e-12), self._shares / 5, self._shares * 5)
        mixed = shares @ parts / shares.sum()
        # Empty surroundings are a spike that anything matches, so the rest must match too.
        rest = np.abs(np.arange(_BINS) - self._seen.argmax()) > 2
        return min(
            float(np.sqrt(self._seen * mixed).sum()), _likeness(self._seen[rest], mixed[rest])
        )

    def _refined(self, gain: float, offset: float) -> tuple[float, float, float]:
        span, pivot = self._high - self._low, (self._values.mean() - offset) / gain

        def moved(by: Array) -> tuple[float, float]:
            scaled = gain * float(np.exp(np.clip(by[0], -3, 3)))
            return scaled, offset + (gain - scaled) * pivot + span * float(by[1])

        found = optimize.minimize(
            lambda by: -self.fit(*moved(by)),
            np.zeros(2),
            method="Nelder-Mead",
            options={"initial_simplex": [[0, 0], [0.2, 0], [0, 0.04]], "maxfev": 70},
        )
        return float(-found.fun), *moved(found.x)

    def _histograms(self, rows: Array, counted: Array | bool = True) -> Array:
        places = np.clip((rows - self._low) / (self._high - self._low), 0, 1) * (_BINS - 1.001)
        cells = (places.astype(int) + _BINS * np.arange(len(rows))[:, None]).ravel()
        upper, size = places % 1, len(rows) * _BINS
        counts = np.bincount(cells, (counted * (1 - upper)).ravel(), size)
        counts += np.bincount(cells + 1, (counted * upper).ravel(), size)
        return np.asarray(ndimage.gaussian_filter1d(counts.reshape(-1, _BINS), 1.0) / rows.shape[1])


def _likeness(first: Array, second: Array) -> float:
    return float(np.sqrt(first * second).sum() / np.sqrt(first.sum() * second.sum() + 1e-12))
