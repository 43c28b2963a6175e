"""The linear function of a run's metrics that every score model is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saakscope.volume import Array

SCALES: dict[str, Callable[[Array], Array]] = {
    "plain": lambda values: values,
    "log": np.log,
    "signed log": lambda values: np.sign(values) * np.log1p(np.abs(values)),
}
"""How metrics may enter a line. "log" is for time alone, which is above zero."""


@dataclass(frozen=True, eq=False)
class Line:
    """score = mean + (scale(metrics[columns]) - centre) . weights"""

    columns: Array
    scale: str
    centre: Array
    weights: Array
    mean: float

    def effects(self, metrics: Array) -> Array:
        """What each used metric adds to the average score, shape (runs, len(columns))."""
        scaled = SCALES[self.scale](metrics[:, self.columns])
        return np.asarray((scaled - self.centre) * self.weights)

    def predict(self, metrics: Array) -> Array:
        return np.asarray(self.mean + self.effects(metrics).sum(axis=1))


def standardise(values: Array) -> tuple[Array, Array, Array]:
    """Columns with mean 0 and deviation 1, with their centres and spreads. Constants give 0."""
    varies = np.ptp(values, axis=0) > 0
    centre = np.where(varies, values.mean(axis=0), values[0])
    spread = np.where(varies, values.std(axis=0), 1.0)
    return (values - centre) / spread, centre, spread
