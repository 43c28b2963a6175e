"""Bring a scan onto the Hounsfield scale, on which all our levels are stated."""

from dataclasses import dataclass

import numpy as np

from saakscope.endoscopy.grids import neighbours
from saakscope.endoscopy.levels import AIR_VALUE, SOFT_VALUE, WALL
from saakscope.volume import Array

SCANNER_FLOOR = -1024.0
_SAMPLES = 300_000


@dataclass(frozen=True)
class Calibration:
    """Hounsfield units are ``values * slope + intercept``."""

    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, values: Array) -> Array:
        """Convert, and raise the padding outside the field of view to the value of air."""
        scaled = values.astype(np.float32, order="C") * np.float32(self.slope)
        return np.asarray(np.fmax(scaled + np.float32(self.intercept), np.float32(SCANNER_FLOOR)))


def calibrate(voxels: Array) -> Calibration | None:
    """Find air and soft tissue among a scan's values. None if they don't look like a CT's."""
    step = max(1, round((voxels.size / _SAMPLES) ** (1 / 3)))
    values = voxels[::step, ::step, ::step].astype(float).ravel()
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    air = values[(values > -1300) & (values < WALL)]
    soft = values[np.abs(values) < 400]
    air_fits = air.size > 0 and abs(np.percentile(air, 25) - AIR_VALUE) < 70
    soft_fits = soft.size > 0 and abs(np.median(soft) - SOFT_VALUE) < 110
    # Narrow passages alone never reach the value of air, so they say nothing against the scale.
    little_air = 0 < air.size < 0.03 * values.size
    if soft_fits and (air_fits or little_air):
        return Calibration()
    # The lowest value may be padding rather than air.
    found = _from_peaks(values) or _from_peaks(values[values > values.min()])
    return found or (Calibration() if air_fits else None)


def _from_peaks(values: Array) -> Calibration | None:
    if not values.size:
        return None
    lowest = np.percentile(values, 0.2)
    air = float(np.median(values[values < lowest + 300]))
    tissue = values[values > air + 350]
    if not tissue.size:
        return None
    soft = float(np.median(tissue))
    contrast = soft - air
    if not 600 < contrast < 1500 or np.mean(np.abs(tissue - soft) < 0.17 * contrast) < 0.55:
        return None
    if abs(contrast - (SOFT_VALUE - AIR_VALUE)) > 100:
        slope = (SOFT_VALUE - AIR_VALUE) / contrast
        return Calibration(slope, AIR_VALUE - air * slope)
    # Most scanners clip just below air, and that floor gives the offset exactly.
    clipped = air - values.min() < 50 and np.ptp(values[values < air + 50]) > 0
    return Calibration(1.0, SCANNER_FLOOR - float(values.min()) if clipped else AIR_VALUE - air)


def noise_level(values: Array) -> float:
    """The standard deviation of noise in soft tissue, from differences between near voxels."""
    first, second = (values[::2, ::2][side] for side in neighbours(2, 2))
    soft = np.abs((first + second) / 2 - SOFT_VALUE) < 200
    return float(np.median(np.abs(first - second)[soft]) / 0.954) if soft.any() else 0.0
