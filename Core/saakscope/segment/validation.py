"""How a model did on training scans that it hadn't seen, and whether a new scan is like them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.errors import InputError
from saakscope.scores import dice
from saakscope.volume import Array

# Shares of what the training scans reached.
_FAILED_CORRELATION = 0.73
_DOUBTFUL_CORRELATION = 0.85
_FAILED_DICE = 0.6

_LEAST_SEEN = 0.2


@dataclass(frozen=True)
class Validation:
    """Held-out Dice, shape (stages, cases, structures), and each case's template correlation."""

    stages: tuple[str, ...]
    dice: Array
    correlations: Array

    @property
    def mean(self) -> float:
        return float(self.dice[-1].mean())

    @property
    def by_stage(self) -> Array:
        return np.asarray(self.dice.mean(axis=(1, 2)))

    @property
    def by_case(self) -> Array:
        return np.asarray(self.dice[-1].mean(axis=1))

    @property
    def by_segment(self) -> Array:
        return np.asarray(self.dice[-1].mean(axis=0))

    @property
    def failed_cases(self) -> list[int]:
        """The cases that fared far worse than the others."""
        return np.flatnonzero(~_kept_up(self.by_case)).tolist()

    @property
    def typical_correlation(self) -> float:
        return float(np.median(self.correlations))

    def failure(self, correlation: float, seen: float = 1.0) -> str | None:
        """Say why an alignment that has the share `seen` of the structures in view won't do."""
        needed = _FAILED_CORRELATION if seen > 0.5 else _DOUBTFUL_CORRELATION
        if correlation <= max(needed * self.typical_correlation, 0):
            return f"alignment failed: {self._likeness(correlation)}"
        if seen < _LEAST_SEEN:
            return f"alignment failed: at best, {seen:.0%} of the structures lie in the scan"
        return None

    def doubts(self, correlation: float, seen: float) -> list[str]:
        """Warnings about such an alignment."""
        warnings = []
        if correlation < _DOUBTFUL_CORRELATION * self.typical_correlation:
            likeness = self._likeness(correlation)
            warnings.append(f"the alignment is doubtful: {likeness}; check the result")
        if seen < 0.9:
            warnings.append(f"about {1 - seen:.0%} of the structures seem to lie outside the scan")
        return warnings

    def details(self, correlation: float) -> dict[str, Any]:
        return {
            "alignment": round(correlation, 4),
            "typical_alignment": round(self.typical_correlation, 4),
            "cross_validated_dice": round(self.mean, 4),
        }

    def _likeness(self, correlation: float) -> str:
        return (
            f"the scan correlates {correlation:.2f} with the model's template, "
            f"and the training scans {self.typical_correlation:.2f}"
        )

    def to_info(self) -> dict[str, Any]:
        return {
            "stages": list(self.stages),
            "dice": self.dice.round(4).tolist(),
            "correlations": self.correlations.tolist(),
        }

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Validation:
        """Raises `ValueError` and its like if the entries don't add up."""
        stages, dice = tuple(map(str, info["stages"])), np.array(info["dice"], float)
        correlations = np.array(info["correlations"], float)
        sound = (
            dice.ndim == 3 and dice.size and dice.shape[:2] == (len(stages), *correlations.shape)
        )
        if not (sound and np.abs(dice).max() <= 1 and np.abs(correlations).max() <= 1.001):
            raise ValueError
        return cls(stages, dice, correlations)


def dice_by_class(found: Array, truth: Array, count: int) -> list[float]:
    return [dice(found == number, truth == number) for number in range(1, count + 1)]


def _kept_up(dice: Array) -> Array:
    return np.asarray(dice > _FAILED_DICE * np.percentile(dice, 75))


def check_enough_found(dice: Array) -> Array:
    """Tell for each case whether the template found its structures; refuse if too few were."""
    found = _kept_up(dice) & (dice > 0.1)
    if 2 * found.sum() < len(dice):
        raise InputError(
            f"alignment failed in {np.count_nonzero(~found)} of {len(dice)} cases: the structures "
            "must lie at the same place in the anatomy (otherwise use 'train slices')"
        )
    return found
