"""The part of a scan around the paint, and what all structures there share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.slices.geodesic import next_along
from saakscope.segment.slices.lattice import Lattice, smooth
from saakscope.segment.slices.tracking import pass_labels
from saakscope.volume import Array, Box, Volume, bounding_box

NODE_BUDGET = 420_000


def reach_of(paint: Array, planes: Sequence[Plane], spacing: Array) -> Box:
    """The box that a structure drawn as `paint` may plausibly fill."""
    box = bounding_box(paint)
    sizes = np.array([part.stop - part.start for part in box]) * spacing
    if not planes:
        return bounding_box(paint, np.ceil((sizes.max() + 12 * spacing.min()) / spacing))
    axes = {plane.axis for plane in planes}
    width = max(np.sqrt(np.delete(sizes, axis).prod()) for axis in axes)
    gaps = {axis: usual_gap(planes, axis, width / spacing[axis]) * spacing[axis] for axis in axes}
    margins = np.full(3, 0.15 * width + 0.7 * min(gaps.values()))
    for axis, gap in gaps.items():
        # Slices bunched in the middle of a structure say little about where it ends.
        margins[axis] = max(margins[axis], 1.1 * gap, 0.75 * width - sizes[axis] / 2)
    return bounding_box(paint, np.ceil(np.round(margins / spacing, 2)) + 2)


def usual_gap(planes: Sequence[Plane], axis: int, otherwise: float) -> float:
    """Slices from one drawn slice to the next; wide gaps count for more than corrections do."""
    gaps = np.diff(sorted(plane.index for plane in planes if plane.axis == axis))
    return float((gaps**2).sum() / gaps.sum()) if gaps.size else otherwise


def standardised(voxels: Array, typical: Array) -> Array:
    """Values with `typical`'s median at 0 and its spread at 1, far outliers cut."""
    low, middle, high = np.quantile(typical, (0.002, 0.5, 0.998), method="nearest")
    spread = (np.clip(typical, low, high).astype(float) - middle).std() or 1.0
    values = (voxels.astype(np.float32) - np.float32(middle)) / np.float32(spread)
    return np.clip(values, -8, 8, out=values)


@dataclass(frozen=True, eq=False)
class Scene:
    """A standardised image, its known `classes`, and both on a lattice of bounded size.

    `reaches` has, for each structure's class number, the voxels that it may plausibly fill: all
    of them for the `scattered` ones.
    """

    image: Volume
    classes: Array
    planes: tuple[Plane, ...]
    reaches: dict[int, Box]
    scattered: set[int]
    lattice: Lattice

    @property
    def structures(self) -> list[int]:
        return list(self.reaches)

    @cached_property
    def coarse(self) -> Array:
        return self.lattice.shrink(self.image.voxels)

    @cached_property
    def blurred(self) -> Array:
        return smooth(self.coarse, 0.9 / self.lattice.spacing)

    @cached_property
    def known_share(self) -> Array:
        """How much of each node's surroundings is known; 0 for nodes too far from the paint."""
        share = self.lattice.shrink(self.classes != UNKNOWN)
        steps = [self.lattice.steps[plane.axis] for plane in self.planes]
        return share * (share >= (0.49 / max(steps) if steps else 1e-6))

    @cached_property
    def edges(self) -> list[Array]:
        """The change of brightness to the next node along each axis."""
        calm = (self.coarse + self.blurred) / 2
        return [np.abs(next_along(calm, axis) - calm) for axis in range(3)]

    @cached_property
    def tracks(self) -> dict[int, Array]:
        """For each drawing axis, put first: every structure's passed labels."""
        return {axis: self._track(axis) for axis in sorted({plane.axis for plane in self.planes})}

    def _track(self, axis: int) -> Array:
        others = [other for other in range(3) if other != axis]
        image = np.ascontiguousarray(np.moveaxis(self.coarse, axis, 0))
        drawn = {
            min(round(plane.index / self.lattice.steps[axis]), len(image) - 1): np.array(
                [self.lattice.shrink(plane.of(self.classes) == n, others) for n in self.structures]
            )
            for plane in self.planes
            if plane.axis == axis
        }
        return pass_labels(image, drawn)
