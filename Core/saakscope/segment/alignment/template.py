"""An averaged scan, and how it is found in a new one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope.segment.alignment.affine import AffineFitter, Match, regress
from saakscope.segment.alignment.deformable import Channel, Flow, find_flow
from saakscope.segment.alignment.sampling import blurred, clipped, pulled, voxel_centres
from saakscope.segment.alignment.search import likely_poses
from saakscope.volume import Array, Volume, transform_points

_POSES_REFINED = 6
_BLUR_VOXELS = (2.0, 1.0)


@dataclass(frozen=True)
class Template:
    """Mean intensity (NaN where too few scans reach) and how far each voxel can be trusted.

    The world's origin is the middle of the structures. `padded` tells whether a plateau at a
    scan's lowest value is blank; it isn't if the structures themselves are that dark.
    """

    mean: Volume
    weight: Volume
    padded: bool

    @property
    def spacing(self) -> float:
        return float(self.mean.spacing[0])

    def locate(self, scan: Volume, near: tuple[Array, float] | None = None) -> Match:
        """Search the scan, or only the part `near` a point, for the best affine pose."""
        poses = likely_poses(self.mean, self.weight, scan, near)
        return self.refine(scan, poses[:_POSES_REFINED] or [np.eye(4)])

    def refine(self, scan: Volume, poses: list[Array]) -> Match:
        """Improve each pose from coarse to fine, and return the best."""
        for voxels in _BLUR_VOXELS:
            sigma = voxels * self.spacing
            fitter, smooth = AffineFitter(self.mean, self.weight, sigma), blurred(scan, sigma)
            matches = sorted((fitter.fit(smooth, pose) for pose in poses), key=lambda m: -m.merit)
            poses = [match.pose for match in matches[:2]]
        return matches[0]

    def score(self, scan: Volume, pose: Array) -> Match:
        """Judge a pose as it is."""
        sigma = _BLUR_VOXELS[-1] * self.spacing
        return AffineFitter(self.mean, self.weight, sigma).match(blurred(scan, sigma), pose)

    def view(self, scan: Volume, pose: Array) -> Array:
        """The scan on the template's grid."""
        return pulled(blurred(scan, 0.4 * self.spacing), self.mean, pose).voxels

    def channel(self, view: Array) -> Channel:
        """A view, in the template's units, paired with the template."""
        shown = self.calibration(view).apply(clipped(view), voxel_centres(self.mean))
        return Channel(self.mean.voxels, shown, np.sqrt(self.weight.voxels))

    def bend(self, view: Array) -> Flow:
        """The deformation that is left after the affine pose."""
        return find_flow([self.channel(view)])

    def calibration(self, view: Array) -> Calibration:
        """The gain and shading that give an aligned view the template's intensities."""
        usable = np.isfinite(view + self.mean.voxels) & (self.weight.voxels > 0)
        usable.ravel()[np.arange(usable.size) % 3 > 0] = False
        corners = self.mean.corners()
        if usable.sum() < 30 or not np.ptp(values := clipped(view[usable])) > 0:
            return Calibration(0.0, np.zeros(10), corners)
        both = np.column_stack([values, self.mean.voxels[usable]]).astype(float)
        shading = _quadratic_terms(self.mean.to_world(np.argwhere(usable)), corners)
        weights = trust = self.weight.voxels[usable]
        for _ in range(3):
            trends = regress(shading, both, weights)
            detail = both - shading @ trends
            # Equal spread, since regression would lower the gain of a scan that is unlike the mean.
            spread = np.sqrt(weights @ detail**2)
            gain = spread[1] / max(spread[0], 1e-30)
            misfit = (gain * detail[:, 0] - detail[:, 1]) ** 2
            weights = trust / (1 + misfit / (4 * np.average(misfit, weights=weights) + 1e-12))
        return Calibration(float(gain), trends[:, 1] - gain * trends[:, 0], corners)


@dataclass(frozen=True)
class Calibration:
    """Takes a scan's values to the template's: a gain, and an offset that varies slowly."""

    gain: float
    shading: Array
    corners: Array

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
