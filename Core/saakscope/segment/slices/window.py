"""Bring another scan's values into a model's window, or tell that they don't fit it.

The model knows the spread of values in each class. A scan fits if some gain and offset turn a
mixture of those spreads into its own histogram; its window may have clipped either end.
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
_SAMPLE = 200_000
_LEAST_FIT = 0.9
# A scan is taken in its own units unless other units fit clearly better: CT is calibrated.
_BETTER_FIT = 0.04
_MOST_HIDDEN = 0.3


@dataclass(frozen=True, eq=False)
class Window:
    """Quantiles of the values in each class, shape (classes, QUANTILES), and the class's share."""

    quantiles: Array
    shares: Array

    @classmethod
    def measure(cls, values: Array, classes: Array, weights: Array, count: int) -> Window:
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        quantiles = np.zeros((count, QUANTILES))
        for number in np.unique(classes):
            own = classes == number
            quantiles[number] = np.quantile(
                values[own], levels, weights=weights[own], method="inverted_cdf"
            )
        return cls(quantiles, np.bincount(classes, weights, count) / weights.sum())

    def adapt(self, image: Volume, names: Sequence[str]) -> Volume:
        """The scan in this window's units. `names` name the classes, for messages."""
        values = _sample(image)
        if not np.ptp(values):
            raise InputError("the scan holds one value only")
        gain, offset, fit = _Match(self, values).best()
        if fit < _LEAST_FIT:
            raise InputError(
                f"its values are unlike those that the model learned from (likeness {fit:.2f}, "
                f"needed {_LEAST_FIT}); draw a few slices on this scan instead"
            )
        voxels = np.subtract(image.voxels, offset, dtype=np.float32)
        voxels /= np.float32(gain)
        for end, sign in ((values.min(), -1), (values.max(), 1)):
            beyond = (sign * (self.quantiles - (end - offset) / gain) > 0) * self.shares[:, None]
            if np.mean(values == end) > 1e-3 and beyond.any():
                self._check_hidden(beyond, names)
                voxels[image.voxels == end] = np.average(self.quantiles, weights=beyond)
        return image.with_voxels(voxels)

    def _check_hidden(self, beyond: Array, names: Sequence[str]) -> None:
        """Refuse a window whose clipped end swallows more than one class."""
        main = int(beyond.sum(axis=1).argmax())
        for number in np.flatnonzero((beyond > 0).mean(axis=1) > _MOST_HIDDEN):
            if number != main:
                raise InputError(
                    f"its window is too narrow to tell {names[number]} from {names[main]}; "
                    "use the scan with its full range of values"
                )


def _sample(image: Volume) -> Array:
    random = np.random.default_rng(0)
    values = image.voxels[tuple(random.integers(image.shape, size=(_SAMPLE, 3)).T)].astype(float)
    # CT scanners fill the corners with a value far below air, which says nothing of the window.
    others = values[values > values.min()]
    if others.size and others.min() - values.min() > 0.2 * np.ptp(others) > 0:
        return others
    return values


class _Match:
    """Scores a gain and an offset by how well they explain a scan's histogram."""

    def __init__(self, window: Window, values: Array) -> None:
        self._low, self._high = np.quantile(values, (0.0005, 0.9995))
        self._high = self._high if self._high > self._low else values.max()
        self._values = values
        self._seen = self._histograms(values[None])[0]
        # Halves of classes are mixed freely: the background may be air in one scan, fat in another.
        present = window.shares > 0
        self._parts = window.quantiles[present].reshape(-1, QUANTILES // 2)
        self._shares = np.repeat(window.shares[present] / 2, 2)

    def best(self) -> tuple[float, float, float]:
        levels = (0.02, 0.25, 0.5, 0.75, 0.9, 0.98)
        seen = np.unique(np.quantile(self._values, levels))
        weights = np.repeat(self._shares, self._parts.shape[1])
        known = np.unique(
            np.quantile(self._parts.ravel(), levels, weights=weights, method="inverted_cdf")
        )
        starts = [(1.0, 0.0)]
        for (a, b), (c, d) in itertools.product(
            *(itertools.combinations(q, 2) for q in (known, seen))
        ):
            starts.append(((d - c) / (b - a), c - a * (d - c) / (b - a)))
        starts.sort(key=lambda start: -self.fit(*start))
        adapted = max((self._refined(*start) for start in starts[:6]), key=lambda found: found[2])
        as_it_is = self.fit(1.0, 0.0)
        keep = as_it_is >= max(adapted[2] - _BETTER_FIT, _LEAST_FIT)
        return (1.0, 0.0, as_it_is) if keep else adapted

    def fit(self, gain: float, offset: float) -> float:
        """Bhattacharyya coefficient of the best mixture, with and without the fullest bins."""
        parts, shares = self._histograms(self._parts * gain + offset), self._shares
        for _ in range(8):
            shares = shares * (parts @ (self._seen / (shares @ parts + 1e-9)))
            shares = np.clip(shares / (shares.sum() + 1e-12), self._shares / 4, self._shares * 4)
        mixed = shares @ parts / shares.sum()
        # Empty surroundings are a spike that anything matches, so the rest must match too.
        rest = np.abs(np.arange(_BINS) - self._seen.argmax()) > 2
        return min(_likeness(self._seen, mixed), _likeness(self._seen[rest], mixed[rest]))

    def _refined(self, gain: float, offset: float) -> tuple[float, float, float]:
        span, pivot = self._high - self._low, (self._values.mean() - offset) / gain

        def moved(by: Array) -> tuple[float, float]:
            scaled = gain * float(np.exp(np.clip(by[0], -3, 3)))
            return scaled, offset + (gain - scaled) * pivot + span * float(by[1])

        found = optimize.minimize(
            lambda by: -self.fit(*moved(by)),
            np.zeros(2),
            method="Nelder-Mead",
            options={"initial_simplex": [[0, 0], [0.2, 0], [0, 0.04]], "maxfev": 80},
        )
        return *moved(found.x), float(-found.fun)

    def _histograms(self, rows: Array) -> Array:
        places = np.clip((rows - self._low) / (self._high - self._low), 0, 1) * (_BINS - 1.001)
        cells = (places.astype(int) + _BINS * np.arange(len(rows))[:, None]).ravel()
        upper, size = (places % 1).ravel(), len(rows) * _BINS
        counts = np.bincount(cells, 1 - upper, size) + np.bincount(cells + 1, upper, size)
        return np.asarray(ndimage.gaussian_filter1d(counts.reshape(-1, _BINS), 1.0) / rows.shape[1])


def _likeness(first: Array, second: Array) -> float:
    return float(np.sqrt(first * second).sum() / np.sqrt(first.sum() * second.sum() + 1e-12))
