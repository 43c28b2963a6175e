"""Refine an affine pose by robust Gauss-Newton steps on a few thousand template points."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import polar

from saakscope.geometry import voxel_centres
from saakscope.segment.alignment.sampling import blurred, sample
from saakscope.segment.alignment.search import LEAST_OVERLAP, merit
from saakscope.volume import Array, Volume, transform_points

_POINTS = 5000
_INDEPENDENT_POINTS = 200
"""Neighbouring residuals are alike: the data weigh as this many points against the stiffness."""
_USUAL_STRAIN = 0.07
_STEPS = 25
_SYMMETRIC_PART = (np.eye(9) + np.eye(9).reshape(3, 3, 9).transpose(1, 0, 2).reshape(9, 9)) / 2


@dataclass(frozen=True)
class Match:
    """A pose (4 x 4, template to scan), its correlation, and the share of the template seen."""

    pose: Array
    correlation: float
    overlap: float

    @property
    def merit(self) -> float:
        strain = np.abs(np.log(np.linalg.svd(self.pose[:3, :3], compute_uv=False))).max()
        return float(merit(self.correlation, self.overlap)) - 0.5 * max(strain - 0.2, 0)


class AffineFitter:
    """Fits a template, blurred by `sigma` millimetres, to scans that are blurred alike."""

    def __init__(self, template: Volume, weight: Volume, sigma: float) -> None:
        template = blurred(template, sigma)
        slopes = (
            np.moveaxis(np.gradient(template.voxels), 0, -1)
            @ np.linalg.inv(template.affine)[:3, :3]
        )
        points = voxel_centres(template)
        weights = np.nan_to_num(sample(weight, points))
        usable = np.isfinite(slopes.sum(axis=-1) + template.voxels) & (weights > 0)
        chosen = np.random.default_rng(0).permutation(np.count_nonzero(usable))[:_POINTS]
        self._points, slopes, self._values, weights = (
            part[usable][np.sort(chosen)] for part in (points, slopes, template.voxels, weights)
        )
        self._weights = weights / weights.sum()
        self._sigma = sigma
        self._reach = float(np.abs(template.corners()).max())
        # The scan is modelled as gain * template + a ramp (shading) + the effect of 12 motions.
        self._still = np.column_stack([self._values, np.ones(len(chosen)), self._points])
        stretches = (slopes[:, :, None] * self._points[:, None, :]).reshape(-1, 9)
        self._moving = np.column_stack([stretches, slopes])

    def fit(self, scan: Volume, pose: Array) -> Match:
        """Improve `pose`. Where the scan doesn't resemble the template, it stays as it is."""
        for _ in range(_STEPS):
            step = self._step(scan, pose)
            if step is None:
                break
            motion = np.eye(4)
            motion[:3, :3] += step[:9].reshape(3, 3)
            motion[:3, 3] = step[9:]
            pose = pose @ np.linalg.inv(motion)
            if self._travel(step) < self._sigma / 20:
                break
        return self._match(scan, pose)

    def _match(self, scan: Volume, pose: Array) -> Match:
        seen, values = self._look(scan, pose)
        weights = self._weights[seen]
        if weights.sum() < LEAST_OVERLAP / 2:
            return Match(pose, 0.0, float(weights.sum()))
        both = np.column_stack([self._values[seen], values])
        ramp = self._still[seen, 1:]
        correlation = weighted_correlation((both - ramp @ regress(ramp, both, weights)).T, weights)
        return Match(pose, correlation, float(weights.sum()))

    def _look(self, scan: Volume, pose: Array) -> tuple[Array, Array]:
        """The points in the scan, and its values there with the template's histogram.

        Metal thus counts no more than bone, and the intensity scale not at all.
        """
        values = sample(scan, transform_points(pose, self._points))
        seen = np.isfinite(values)
        if not seen.any():
            return seen, np.zeros(0)
        own, wanted = np.sort(values[seen]), np.sort(self._values[seen])
        return seen, np.interp(values[seen], own, wanted)

    def _travel(self, step: Array) -> float:
        return float(np.abs(step[:9]).max() * self._reach / 2 + np.abs(step[9:]).max())

    def _step(self, scan: Volume, pose: Array) -> Array | None:
        seen, values = self._look(scan, pose)
        weights, still = self._weights[seen], self._still[seen]
        if weights.sum() < LEAST_OVERLAP / 2:
            return None
        fitted = regress(still, values, weights)
        if fitted[0] < 1e-3:
            return None
        residual = (values - still @ fitted) / fitted[0]
        variance = np.average(residual**2, weights=weights) + 1e-6
        weights = weights / (1 + residual**2 / (4 * variance)) * _INDEPENDENT_POINTS / variance
        design = np.column_stack([self._moving[seen], still])
        normal, pull = (design.T * weights) @ design, (design.T * weights) @ residual
        normal[:9, :9] += _SYMMETRIC_PART / _USUAL_STRAIN**2 + np.eye(9) / 0.3**2
        pull[:9] += (polar(pose[:3, :3])[1] - np.eye(3)).ravel() / _USUAL_STRAIN**2
        step = np.linalg.lstsq(normal, pull, rcond=1e-12)[0][:12]
        return np.asarray(step / max(1, self._travel(step) / (3 * self._sigma)))


def weighted_correlation(pair: Array, weights: Array) -> float:
    """The correlation of two rows; 0 if either is flat."""
    spread = np.cov(pair, aweights=weights, bias=True)
    return float(spread[0, 1] / max(np.sqrt(spread[0, 0] * spread[1, 1]), 1e-6))


def regress(design: Array, values: Array, weights: Array) -> Array:
    """Weighted least squares."""
    weighted = design.T * weights
    return np.asarray(np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-12)[0])
