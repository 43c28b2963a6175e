"""An averaged scan, and how it is found in a new one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope.geometry import voxel_centres
from saakscope.segment.alignment.affine import AffineFitter, weighted_correlation
from saakscope.segment.alignment.calibration import Calibration
from saakscope.segment.alignment.deformable import Channel, Flow, find_flow
from saakscope.segment.alignment.sampling import (
    blurred,
    clipped,
    local_contrast,
    pulled,
    translation,
)
from saakscope.segment.alignment.search import LEAST_OVERLAP, likely_poses
from saakscope.volume import Array, Volume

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
        straight = self.channel(view)
        flow = find_flow([straight])
        view = flow.pull(view)
        # Much of the wrong anatomy can be bent to fit, while metal can upset the affine pose alone.
        before, after = map(self._correlation, (straight.moving, self.channel(view).moving))
        return Alignment(pose, flow, view, (before + 2 * after) / 3)

    def _correlation(self, calibrated: Array) -> float:
        """How alike the details are where the template is surest. Any outline would match."""
        mean = self.mean.voxels
        shown = np.clip(calibrated, np.nanmin(mean), np.nanmax(mean))
        both = np.isfinite(shown + mean)
        weights = self.weight.voxels[both]
        if weights.sum() < LEAST_OVERLAP / 2 * self.weight.voxels.sum():
            return 0.0
        pair = [local_contrast(np.where(both, v, np.nan), _DETAIL_VOXELS) for v in (shown, mean)]
        return weighted_correlation(np.array(pair)[:, both], weights**2)

    def view(self, scan: Volume, pose: Array) -> Array:
        """The scan on the template's grid."""
        return pulled(blurred(scan, 0.4 * self.spacing), self.mean, pose).voxels

    def channel(self, view: Array) -> Channel:
        """A view, in the template's units, paired with the template."""
        shown = self.calibration(view).apply(clipped(view), voxel_centres(self.mean))
        return Channel(self.mean.voxels, shown, np.sqrt(self.weight.voxels))

    def calibration(self, view: Array) -> Calibration:
        """The gain and shading that give an aligned view the template's intensities."""
        return Calibration.fit(view, self.mean, self.weight.voxels)
