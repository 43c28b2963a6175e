"""Carry the template's votes into a scan, and mark the band of voxels that the forests decide."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from saakscope.geometry import signed_distance
from saakscope.segment.alignment.sampling import pulled, sample
from saakscope.segment.alignment.template import Alignment, Template
from saakscope.volume import Array, Volume, bounding_box, transform_points

_LIKE_SPACING = 0.2
_CONTEXT_VOXELS = 4
_MOST_DEVIATIONS = 8


@dataclass(frozen=True)
class Scene:
    """The part of a scan around the structures. Arrays have a row for each voxel of the band."""

    image: Volume
    """In the template's intensities, with blanks filled from the template."""
    band: Array
    """Voxel indices, shape (rows, 3)."""
    votes: Array
    """The prior probability of each structure."""
    whereabouts: Array
    """Distance to each voted structure, the template's intensity, and the place in the template."""
    steps: Array
    """The voxel offset of one millimetre along each of the template's axes, in rows."""

    def spread(self, values: Array) -> Array:
        """One value for each row, put back on the grid."""
        voxels = np.zeros(self.image.shape, np.float32)
        voxels[tuple(self.band.T)] = values
        return voxels

    def labelled(self, chances: Array, onto: Volume) -> tuple[Array, Array]:
        """The likeliest class on another grid, 0 for background, and the chance that it's wrong."""
        classes, best = np.zeros(onto.shape, np.uint8), np.zeros(onto.shape, np.float32)
        anything = np.zeros(onto.shape, np.float32)
        for number, column in enumerate(chances.T, 1):
            own = self.image.with_voxels(self.spread(column))
            own = own.crop(bounding_box(own.voxels > 0.02, 1))
            if not own.voxels.size:
                continue
            box = onto.box_around(own.corners(), float(own.spacing.max()))
            chance = own.resampled(onto.crop(box)).voxels
            classes[box][chance > best[box]] = number
            np.maximum(best[box], chance, out=best[box])
            anything[box] += chance
        classes[anything < 0.5] = 0
        np.subtract(1, best, out=anything, where=classes > 0)
        return classes, anything


@dataclass(frozen=True)
class Prior:
    """A template with its votes, shape (structures, ...).

    The forests work at `spacing` (along S, A and R), up to `reach` millimetres from the vote.
    """

    template: Template
    votes: Array
    spacing: Array
    reach: float

    def scene(self, scan: Volume, alignment: Alignment) -> Scene:
        """Prepare an aligned scan for the forests."""
        grid, pose, back = self.template.mean, alignment.pose, alignment.flow.inverse()
        calibration = self.template.calibration(alignment.view)
        placed = Volume(grid.voxels, pose @ grid.affine)
        votes = [np.nan_to_num(back.pull(vote)) for vote in self.votes]
        distances = [signed_distance(voted(vote), grid.spacing) for vote in votes]
        nearest = placed.with_voxels(np.min(distances, axis=0))
        around = nearest.crop(bounding_box(nearest.voxels < self.reach, 1))
        working = self._working_part(scan, around.corners())

        values = calibration.of_scan(working, pose).voxels
        measured = np.isfinite(values)
        usual = pulled(placed.with_voxels(back.pull(grid.voxels)), working).voxels
        usual = np.nan_to_num(usual, nan=float(np.nanmedian(grid.voxels)))
        values = np.clip(np.where(measured, values, usual), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        band = np.argwhere(measured & (pulled(nearest, working).voxels < self.reach))
        points = working.to_world(band)
        found = [np.nan_to_num(sample(placed.with_voxels(v), points)) for v in votes + distances]
        place = transform_points(np.linalg.inv(pose), points)
        whereabouts = np.column_stack([*found[len(votes) :], usual[tuple(band.T)], place])
        return Scene(
            working.with_voxels(values),
            band.astype(np.int32),
            np.column_stack(found[: len(votes)]).astype(np.float16),
            whereabouts.astype(np.float32),
            (np.linalg.inv(working.affine) @ pose)[:3, :3].T,
        )

    def _working_part(self, scan: Volume, corners: Array) -> Volume:
        """The scan around the corners: its own voxels, unless they are unlike the model's."""
        scan = scan.crop(scan.box_around(corners, _CONTEXT_VOXELS * float(self.spacing.max())))
        factors = self.spacing / scan.spacing
        factors[np.abs(np.log(factors)) < _LIKE_SPACING] = 1
        if (factors == 1).all():
            return scan
        shape = ((np.array(scan.shape) - 1) / factors).astype(int) + 1
        return pulled(scan, Volume(np.broadcast_to(0, shape), scan.affine * [*factors, 1]))


def voted(vote: Array) -> Array:
    """The voxels that most scans give to a structure; for one they disagree on, the likeliest."""
    return np.asarray(vote >= min(0.5, 0.7 * vote.max()))


def needed_reach(votes: Array, truth: Array, spacing: float) -> float:
    """How far from the vote, in millimetres, nearly all of the true structures lie."""
    distance = ndimage.distance_transform_edt(~np.any([voted(vote) for vote in votes], axis=0))
    return float(np.percentile(distance[truth], 99.5)) * spacing if truth.any() else 0.0
