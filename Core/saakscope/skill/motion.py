"""How a tool moved, filtered in seconds so that the sample rate doesn't matter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import interpolate, ndimage

from saakscope.volume import Array

WINDOW_S = 0.5
IDLE_MM_PER_S = 1.5
IDLE_DEGREES_PER_S = 5.0
SHORTEST_PAUSE_S = 0.5

_GRID_HZ = 120
_DEGREE = 6
_JITTER_BLUR_S = 0.12
_LEAST_JERK = 720.0
"""The dimensionless jerk of the smoothest move from rest to rest."""


@dataclass(frozen=True)
class Motion:
    """One tool's movement. Smoothness is None for a tool that hardly moved."""

    distance_mm: float
    rotation_deg: float
    idle_s: float
    smoothness: float | None


def measure_motion(time: Array, positions: Array, orientations: Array) -> Motion:
    """Measure poses at rising times: positions (n, 3) in mm, unit quaternions (n, 4)."""
    duration = float(time[-1] - time[0])
    if duration == 0:
        return Motion(0.0, 0.0, 0.0, None)
    grid, step = np.linspace(0, duration, max(round(duration * _GRID_HZ), 1) + 1, retstep=True)
    poses = np.column_stack([positions - positions[0], _without_sign_jumps(orientations)])
    # Unlike a spline, this doesn't overshoot across a gap or a tracker's jump.
    poses = interpolate.PchipInterpolator(time - time[0], poses)(grid)

    # Blurring hides a tracker's jitter but smears a sudden stop; the raw rates keep its edge.
    raw = np.gradient(poses, step, axis=0)
    blurred = ndimage.gaussian_filter1d(raw, _JITTER_BLUR_S * _GRID_HZ, axis=0)
    resting = _is_slow(blurred) | _is_slow(raw)
    idle = ndimage.binary_opening(resting, np.ones(round(SHORTEST_PAUSE_S * _GRID_HZ), bool))
    weights = np.full(len(grid), step)
    weights[[0, -1]] /= 2

    # While idle only each second's net move counts, or a tracker's jitter would add up.
    index = np.arange(len(grid))
    starts = np.flatnonzero(~idle | ~np.roll(idle, 1) | (index % _GRID_HZ == 0))
    moves = _derivative(poses, 1, step) * weights[:, None]
    distance, angle = map(np.sum, _sizes(np.add.reduceat(moves, starts)))

    smoothness = None
    if not idle.all() and distance > 1 and duration >= WINDOW_S:
        jerk = weights @ np.square(_derivative(poses[:, :3], 3, step)).sum(axis=1)
        smoothness = -float(np.log(max(jerk * duration**5 / distance**2, _LEAST_JERK)))
    return Motion(float(distance), float(angle), float(weights @ idle), smoothness)


def _without_sign_jumps(quaternions: Array) -> Array:
    """q and -q are the same turn, and trackers switch between them."""
    flips = np.einsum("ij,ij->i", quaternions[1:], quaternions[:-1]) < 0
    return np.asarray(quaternions * np.cumprod([1, *np.where(flips, -1, 1)])[:, None])


def _derivative(samples: Array, order: int, step: float) -> Array:
    """A Savitzky-Golay derivative. Importing scipy.signal for it would double a command's time."""
    half = min(round(WINDOW_S * _GRID_HZ / 2), (len(samples) - 1) // 2)
    if not half:
        return np.asarray(np.gradient(samples, step, axis=0))
    offsets = np.linspace(-1, 1, 2 * half + 1)
    polynomial = np.polynomial.polynomial
    fits = polynomial.polyfit(offsets, np.eye(len(offsets)), min(_DEGREE, 2 * half))
    # Row i gives the derivative at the window's i-th sample; the outer rows serve the two ends.
    kernels = polynomial.polyval(offsets, polynomial.polyder(fits, order, 1 / (half * step))).T
    result = ndimage.correlate1d(samples, kernels[half], axis=0)
    result[:half] = kernels[:half] @ samples[: len(offsets)]
    result[-half:] = kernels[-half:] @ samples[-len(offsets) :]
    return np.asarray(result)


def _sizes(changes: Array) -> tuple[Array, Array]:
    """Millimetres and degrees of small changes of position and quaternion."""
    turn = np.degrees(2 * np.linalg.norm(changes[:, 3:], axis=1))
    return np.linalg.norm(changes[:, :3], axis=1), turn


def _is_slow(rates: Array) -> Array:
    speed, turning = _sizes(rates)
    return np.asarray((speed < IDLE_MM_PER_S) & (turning < IDLE_DEGREES_PER_S))
