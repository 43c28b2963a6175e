"""Bring labelled scans into one frame and average them there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.linalg import polar

from saakscope.errors import InputError
from saakscope.progress import Progress, part
from saakscope.segment.alignment.affine import AffineFitter
from saakscope.segment.alignment.deformable import Channel, find_flow
from saakscope.segment.alignment.sampling import (
    blurred,
    clipped,
    grid_around,
    pulled,
    ratio,
    translation,
)
from saakscope.segment.alignment.template import Template
from saakscope.segment.cases import FEWEST_CASES
from saakscope.segment.examples import Example, Survey, each
from saakscope.volume import Array, Volume

_VOXELS_ALONG = 56
_LABEL_WEIGHT = 4.0


@dataclass(frozen=True)
class Member:
    """One scan on the template's grid: its intensities, and each structure's share of a voxel."""

    pose: Array
    view: Array
    shares: Array


class Average:
    """Sums over aligned scans, from which any one scan can be taken out again."""

    def __init__(self, grid: Volume, members: Sequence[Member], padded: bool) -> None:
        self.grid, self.members, self._padded = grid, members, padded
        self._sums = self._terms(members[0])
        for member in members[1:]:
            self._sums += self._terms(member)

    @staticmethod
    def _terms(member: Member) -> Array:
        view, shares = member.view, member.shares
        terms = [np.isfinite(view), view, view**2, np.isfinite(shares[0]), *shares]
        return np.nan_to_num(np.array(terms, float))

    def sharpened(self, kept: Sequence[int], progress: Progress) -> Average:
        """Deform some of the scans onto their own average. The others have no part in it."""
        rough = Average(self.grid, [self.members[number] for number in kept], self._padded)
        template, votes = rough.template(), rough.votes()
        weight = np.full(self.grid.shape, _LABEL_WEIGHT, np.float32)

        def bent(member: Member) -> Member:
            intensity = template.channel(member.view)
            labels = [Channel(*pair, weight) for pair in zip(votes, member.shares, strict=True)]
            flow = find_flow([intensity, *labels])
            shares = np.stack([flow.pull(share) for share in member.shares])
            return Member(member.pose, flow.pull(intensity.moving), shares)

        members = each(bent, rough.members, progress, "Averaging the scans")
        return Average(self.grid, members, self._padded)

    def votes(self) -> Array:
        """For each structure, the share of the scans that have it in each voxel."""
        return _votes(self._sums)

    def template(self, left_out: int | None = None) -> Template:
        """The mean scan. A voxel that few scans reach stays blank, lest it show one of them."""
        sums = self._sums - (0 if left_out is None else self._terms(self.members[left_out]))
        count, total, squares = sums[:3]
        known = count >= min(FEWEST_CASES, len(self.members) - (left_out is not None))
        if known.sum() < 200:
            raise InputError(f"fewer than {FEWEST_CASES} scans show the same region")
        mean = ratio(total, count, known)
        variance = ndimage.gaussian_filter(
            np.nan_to_num(ratio(squares, count, known) - mean**2), 1.5
        )
        variance /= np.maximum(ndimage.gaussian_filter(known.astype(np.float32), 1.5), 1e-3)
        votes = _votes(sums).sum(axis=0)
        distance = ndimage.distance_transform_edt(votes < votes.max() / 2) / max(known.shape)
        nearness = 0.15 + np.exp(-((distance / 0.12) ** 2))
        weight = known * count * nearness / (variance + np.median(variance[known]) + 1e-4)
        weight = np.minimum(weight / np.percentile(weight[known], 90), 1).astype(np.float32)
        return Template(self.grid.with_voxels(mean), self.grid.with_voxels(weight), self._padded)


def _votes(sums: Array) -> Array:
    return np.asarray(np.clip(sums[4:] / np.maximum(sums[3], 1), 0, 1), np.float32)


def template_grid(survey: Survey, context: float) -> Volume:
    """A grid around the structures, with `context` times their length added on every side."""
    margin = context * np.ptp(survey.extent, axis=0).max()
    corners = survey.extent + np.array([[-margin], [margin]])
    length = float(np.ptp(corners, axis=0).max())
    spacing = np.clip(survey.spacing.min(), length / _VOXELS_ALONG, length / 24)
    return grid_around(corners, float(spacing))


def average_by_structures(
    examples: Sequence[Example], grid: Volume, padded: bool, progress: Progress
) -> Average:
    """Align the scans by their labels, for a template that is sharp at the structures."""
    poses = [translation(example.centre) for example in examples]
    everywhere = grid.with_voxels(np.ones(grid.shape, np.float32))
    outlines = [example.share(0, grid.spacing[0]) for example in examples]
    for turn, voxels in enumerate((3.0, 2.0, 1.0)):
        progress(turn / 3, "Aligning the labels")
        sigma = voxels * grid.spacing[0]
        views = np.array([pulled(o, grid, p).voxels for o, p in zip(outlines, poses, strict=True)])
        seen = np.isfinite(views).sum(axis=0)
        mean = grid.with_voxels(ratio(np.nansum(views, axis=0), seen, seen > 0))
        fitter = AffineFitter(mean, everywhere, sigma)
        poses = _centred(
            [fitter.fit(blurred(o, sigma), p).pose for o, p in zip(outlines, poses, strict=True)]
        )
    return _placed(examples, poses, grid, padded)


def average_by_surroundings(
    examples: Sequence[Example], grid: Volume, padded: bool, progress: Progress
) -> Average:
    """Align the scans by their intensities alone, so that organs keep their own shapes."""
    average = _placed(examples, [translation(e.centre) for e in examples], grid, padded)
    for turn in range(3):

        def refined(index: int, average: Average = average) -> Array:
            start = average.members[index].pose
            return average.template(index).refine(examples[index].scan, [start])

        report = part(progress, turn / 3, (turn + 1) / 3)
        poses = each(refined, range(len(examples)), report, "Averaging the scans")
        average = _placed(examples, _centred(poses), grid, padded)
    return average


def _centred(poses: Sequence[Array]) -> list[Array]:
    """The same poses with their mean turn and stretch taken out, so that the frame can't drift."""
    turns, stretches = zip(*(polar(pose[:3, :3]) for pose in poses), strict=True)
    mean = np.eye(4)
    mean[:3, :3] = polar(np.mean(turns, axis=0))[0] @ np.mean(stretches, axis=0)
    return [pose @ np.linalg.inv(mean) for pose in poses]


def _placed(
    examples: Sequence[Example], poses: Sequence[Array], grid: Volume, padded: bool
) -> Average:
    """Average the scans at these poses, on one intensity scale."""
    members = []
    for example, pose in zip(examples, poses, strict=True):
        view = clipped(pulled(blurred(example.scan, 0.4 * grid.spacing[0]), grid, pose).voxels)
        shares = [
            pulled(example.share(number, grid.spacing[0]), grid, pose).voxels
            for number in range(1, example.count + 1)
        ]
        view = (view - np.nanmean(view)) / max(np.nanstd(view), 1e-30)
        members.append(Member(pose, view, np.stack(shares)))
    rough = Average(grid, members, padded).template()
    return Average(grid, [replace(m, view=rough.channel(m.view).moving) for m in members], padded)
