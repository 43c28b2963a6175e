"""An averaged scan, and how it is found in a new one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope.segment.alignment.affine import AffineFitter, regress, weighted_correlation
from saakscope.segment.alignment.deformable import Channel, Flow, find_flow
from saakscope.segment.alignment.sampling import (
    blurred,
    clipped,
    detail,
    pulled,
    translation,
    voxel_centres,
)
from saakscope.segment.alignment.search import LEAST_OVERLAP, likely_poses
from saakscope.volume import Array, Volume, transform_points

_POSES_REFINED = 6
_DETAIL_VOXELS = 2.5
_BLUR_VOXELS = (2.0, 1.0)


@dataclass(frozen=True)
class Alignment:
    """The affine `pose` (template to scan), the `flow` after it, and the scan seen through both."""

    pose: Array
    flow: Flow
    view: Array
    correlation: float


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

    def locate(self, scan: Volume, near: tuple[Array, float] | None = None) -> Array:
        """Search the scan, or only the part `near` a point, for the best affine pose."""
        poses = likely_poses(self.mean, self.weight, scan, near)
        if not poses:
            return translation(scan.corners().mean(axis=0))
        return self.refine(scan, poses[:_POSES_REFINED])

    def refine(self, scan: Volume, poses: list[Array]) -> Array:
        """Improve each pose from coarse to fine, and return the best."""
        for voxels in _BLUR_VOXELS:
            sigma = voxels * self.spacing
            fitter, smooth = AffineFitter(self.mean, self.weight, sigma), blurred(scan, sigma)
            matches = sorted((fitter.fit(smooth, pose) for pose in poses), key=lambda m: -m.merit)
            poses = [match.pose for match in matches[:2]]
        return poses[0]

    def align(self, scan: Volume, pose: Array | None = None) -> Alignment:
        """Deform the scan onto the template, from `pose` or the best one, and judge the result."""
        pose = self.locate(scan) if pose is None else pose
        view = self.view(scan, pose)
        flow = find_flow([self.channel(view)])
        view = flow.pull(view)
        return Alignment(pose, flow, view, self._correlation(view))

    def _correlation(self, view: Array) -> float:
        """How alike the details are. Outlines alone would match in the wrong anatomy too."""
        mean = self.mean.voxels
        shown = np.clip(self.channel(view).moving, np.nanmin(mean), np.nanmax(mean))
        both = np.isfinite(shown + mean)
        weights = self.weight.voxels[both]
        if weights.sum() < LEAST_OVERLAP / 2 * self.weight.voxels.sum():
            return 0.0
        pair = [detail(np.where(both, v, np.nan), _DETAIL_VOXELS)[both] for v in (shown, mean)]
        return weighted_correlation(np.array(pair), weights)

    def view(self, scan: Volume, pose: Array) -> Array:
        """The scan on the template's grid."""
        return pulled(blurred(scan, 0.4 * self.spacing), self.mean, pose).voxels

    def channel(self, view: Array) -> Channel:
        """A view, in the template's units, paired with the template."""
        shown = self.calibration(view).apply(clipped(view), voxel_centres(self.mean))
        return Channel(self.mean.voxels, shown, np.sqrt(self.weight.voxels))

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
