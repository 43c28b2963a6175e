"""The distribution of intensities at each depth inside and outside each patch of a surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from saakscope.segment.alignment.sampling import blurred, sample
from saakscope.segment.alignment.template import Template
from saakscope.segment.shape.organ import Organ
from saakscope.volume import Array, Volume

SCALES = (3.0, 1.7, 1.0)
"""From coarse to fine: the distance between samples along a normal, in finest steps."""
DEPTHS = np.arange(-4, 5)
BINS = 24
SHIFTS = np.arange(-6, 7) / 2
"""How far a point may move in one go, in steps."""

_HALF_STEPS = np.arange(2 * (DEPTHS[0] + SHIFTS[0]), 2 * (DEPTHS[-1] + SHIFTS[-1]) + 1) / 2
_WINDOWS = (2 * (SHIFTS[:, None] + DEPTHS - _HALF_STEPS[0])).astype(int)
_SAMPLES_PER_HISTOGRAM = 150


def pyramid(template: Template, scan: Volume, pose: Array, step: float) -> list[Volume]:
    """A scan in the template's frame and intensities, blurred for each scale."""
    calibration = template.calibration(template.view(scan, pose))
    framed = Volume(scan.voxels, np.linalg.inv(pose) @ scan.affine)
    framed = framed.crop(framed.box_around(template.mean.corners(), 8 * step))
    framed = calibration.of_scan(framed, np.eye(4))
    return [blurred(framed, 0.5 * scale * step) for scale in SCALES]


def _along_normals(image: Volume, shape: Array, normals: Array, heights: Array) -> Array:
    return sample(image, shape[:, None] + normals[:, None] * heights[:, None])


def profiles(images: Sequence[Volume], organ: Organ, shape: Array, step: float) -> Array:
    """Intensities across a known surface, shape (scales, points, depths)."""
    normals = organ.normals(shape)
    return np.array(
        [
            _along_normals(image, shape, normals, DEPTHS * scale * step)
            for image, scale in zip(images, SCALES, strict=True)
        ]
    )


@dataclass(frozen=True, eq=False)
class Appearance:
    """Histograms of one organ, with bins of equal share around the intensities `levels`.

    `evidence`, shape (scales, points, depths, bins), is the log of how much likelier an intensity
    is at that depth than anywhere across that patch. `step` is the finest step in millimetres.
    """

    levels: Array
    evidence: Array
    step: float

    @classmethod
    def learn(cls, organ: Organ, seen: Array, step: float) -> Appearance:
        """Pool the cases' `profiles` over neighbouring points: the fewer cases, the wider."""
        weights = organ.neighbours(max(np.sqrt(_SAMPLES_PER_HISTOGRAM / len(seen) / 6), 1))
        cells = np.arange(seen[0, 0].size).reshape(seen.shape[2:]) * BINS
        levels, evidence = [], []
        for values in seen.swapaxes(0, 1):
            known = np.isfinite(values)
            levels.append(np.quantile(values[known], (np.arange(BINS) + 0.5) / BINS))
            bins = np.rint(np.interp(np.nan_to_num(values), levels[-1], range(BINS))).astype(int)
            counts = np.bincount((cells + bins)[known], minlength=cells.size * BINS)
            counts = np.tensordot(weights, counts.reshape(*cells.shape, BINS), 1)
            counts = ndimage.gaussian_filter1d(counts, 1.0)
            anywhere = counts.sum(axis=1, keepdims=True) + 3
            anywhere /= anywhere.sum(axis=2, keepdims=True)
            shares = (counts + 3 * anywhere) / (counts.sum(axis=2, keepdims=True) + 3)
            evidence.append(np.log(0.9 * shares / anywhere + 0.1))
        # Finer steps would be noise, which only makes the model's file larger.
        return cls(
            np.array(levels), (np.round(np.array(evidence) * 16) / 16).astype(np.float16), step
        )

    @cached_property
    def _tables(self) -> Array:
        return self.evidence.astype(np.float32)

    def support(self, images: Sequence[Volume], scale: int, shape: Array, normals: Array) -> Array:
        """The log likelihood ratio of the surface lying at each of `SHIFTS` from each point."""
        heights = _HALF_STEPS * SCALES[scale] * self.step
        values = _along_normals(images[scale], shape, normals, heights)
        rank = np.interp(np.nan_to_num(values), self.levels[scale], range(BINS))[:, _WINDOWS]
        lower = np.minimum(rank.astype(int), BINS - 2)
        cells = np.arange(len(shape) * len(DEPTHS)).reshape(len(shape), 1, -1) * BINS + lower
        table = self._tables[scale]
        below, above = table.take(cells), table.take(cells + 1)
        found = (below + (above - below) * (rank - lower)) * np.isfinite(values)[:, _WINDOWS]
        return np.asarray(found.sum(axis=2))
