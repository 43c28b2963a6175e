"""Bring a scan's intensities, however scaled and shaded, to those of a template."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope.geometry import voxel_centres
from saakscope.segment.alignment.affine import regress
from saakscope.segment.alignment.sampling import clipped
from saakscope.volume import Array, Volume, transform_points


@dataclass(frozen=True)
class Calibration:
    """Takes a scan's values to the template's: a gain, and an offset that varies slowly."""

    gain: float
    shading: Array
    corners: Array

    @classmethod
    def fit(cls, view: Array, mean: Volume, weight: Array) -> Calibration:
        """Match a view to the template `mean`, on whose grid it lies."""
        usable = np.isfinite(view + mean.voxels) & (weight > 0)
        usable.ravel()[np.arange(usable.size) % 3 > 0] = False
        corners = mean.corners()
        if usable.sum() < 30 or not np.ptp(values := clipped(view[usable])) > 0:
            return cls(0.0, np.zeros(10), corners)
        both = np.column_stack([values, mean.voxels[usable]]).astype(float)
        shading = _quadratic_terms(mean.to_world(np.argwhere(usable)), corners)
        weights = trust = weight[usable]
        for _ in range(3):
            trends = regress(shading, both, weights)
            detail = both - shading @ trends
            # Equal spread, since regression would lower the gain of a scan that is unlike the mean.
            spread = np.sqrt(weights @ detail**2)
            gain = spread[1] / max(spread[0], 1e-30)
            misfit = (gain * detail[:, 0] - detail[:, 1]) ** 2
            weights = trust / (1 + misfit / (4 * np.average(misfit, weights=weights) + 1e-12))
        return cls(float(gain), trends[:, 1] - gain * trends[:, 0], corners)

    def apply(self, values: Array, points: Array) -> Array:
        """Convert the values found at points of the template."""
        offset = _quadratic_terms(points, self.corners) @ self.shading.astype(np.float32)
        return np.asarray(self.gain * values + offset, np.float32)

    def of_scan(self, scan: Volume, pose: Array) -> Volume:
        """Convert a scan in which `pose` places the template."""
        points = transform_points(np.linalg.inv(pose), voxel_centres(scan))
        return scan.with_voxels(self.apply(scan.voxels, points))


def _quadratic_terms(points: Array, corners: Array) -> Array:
    low, high = corners.min(axis=0), corners.max(axis=0)
    unit = np.clip(2 * (points - low) / (high - low) - 1, -1, 1).astype(np.float32)
    return np.concatenate(
        [np.ones_like(unit[..., :1]), unit, unit**2, unit * np.roll(unit, 1, axis=-1)], axis=-1
    )
