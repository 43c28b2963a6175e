"""Voxels with their geometry: the one type that every layer passes.

World space is RAS millimetres. Everything here speaks in *array order*: the affine's columns,
the spacing and every index follow the axes of the voxel array, whatever they are in a file.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Box = tuple[slice, ...]

PLANE_NAMES = ("sagittal", "coronal", "axial")
"""The planes across the R, A and S axes."""

_SAME_GRID_VOXELS = 0.01


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D array and the 4 x 4 affine that takes an array index to RAS millimetres.

    Readers and the node adapter give arrays indexed ``[k, j, i]``, as Slicer does.
    """

    voxels: Array
    affine: Array

    @classmethod
    def from_spacing(
        cls, voxels: Array, spacing: ArrayLike = 1.0, origin: ArrayLike = 0.0
    ) -> Volume:
        """Place an array indexed ``[S, A, R]``. `spacing` is in array order, `origin` is RAS."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * np.asarray(spacing, float)
        affine[:3, 3] = origin
        return cls(voxels, affine)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.voxels.shape

    @property
    def spacing(self) -> Array:
        """Millimetres from one voxel to the next along each array axis."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_volume(self) -> float:
        """Cubic millimetres in one voxel."""
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def millilitres(self) -> float:
        """The volume of the voxels that aren't zero."""
        return int(np.count_nonzero(self.voxels)) * self.voxel_volume / 1000

    @property
    def world_axes(self) -> tuple[int, ...]:
        """For each array axis, the world axis (0 R, 1 A, 2 S) that it runs most nearly along."""
        cosines = np.abs(self.affine[:3, :3] / self.spacing)
        return max(itertools.permutations(range(3)), key=lambda axes: cosines[axes, range(3)].sum())

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.affine)

    def plane_name(self, axis: int) -> str:
        """Name the slices across an array axis: axial, coronal or sagittal."""
        return PLANE_NAMES[self.world_axes[axis]]

    def with_voxels(self, voxels: Array) -> Volume:
        """Other values on the same grid."""
        return Volume(voxels, self.affine)

    def to_world(self, indices: ArrayLike) -> Array:
        """Turn array indices, shape (..., 3), into RAS points."""
        return transform_points(self.affine, indices)

    def to_index(self, points: ArrayLike) -> Array:
        """Turn RAS points, shape (..., 3), into fractional array indices."""
        return transform_points(self._inverse, points)

    def contains(self, points: ArrayLike) -> Array:
        """Tell for each RAS point whether it lies in one of the voxels."""
        index = self.to_index(points)
        return np.asarray(np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5), axis=-1))

    def corners(self) -> Array:
        """The RAS centres of the eight corner voxels."""
        return self.to_world(list(itertools.product(*((0, n - 1) for n in self.shape))))

    def sample(self, points: ArrayLike, order: int = 1) -> Array:
        """Interpolate at RAS points, shape (..., 3); edge values go on beyond the grid."""
        from scipy import ndimage

        index = self.to_index(points)
        values = ndimage.map_coordinates(
            self.voxels,
            index.reshape(-1, 3).T,
            output=np.float32 if order else None,
            order=order,
            mode="nearest",
        )
        return np.asarray(values).reshape(index.shape[:-1])

    def crop(self, box: Box) -> Volume:
        """A view of three slices of the array, steps included, at the same place in the world."""
        to_parent = np.eye(4)
        for axis, (part, size) in enumerate(zip(box, self.shape, strict=True)):
            to_parent[axis, 3], _, to_parent[axis, axis] = part.indices(size)
        return Volume(self.voxels[box], self.affine @ to_parent)

    def box_around(self, points: ArrayLike, margin: float = 0.0) -> Box:
        """The part of the array that holds the RAS points and `margin` millimetres more."""
        index = self.to_index(points).reshape(-1, 3)
        low = np.clip(np.floor(index.min(0) - margin / self.spacing + 0.5), 0, self.shape)
        high = np.clip(np.floor(index.max(0) + margin / self.spacing + 0.5) + 1, 0, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))

    def same_grid(self, other: Volume) -> bool:
        """Tell whether both have the same voxels in the same places, rounding aside."""
        return self.shape == other.shape and bool(
            np.abs(self.corners() - other.corners()).max() <= _SAME_GRID_VOXELS * self.spacing.min()
        )

    def canonical(self) -> Volume:
        """A view whose axes run along +S, +A and +R, so that storage order can't sway a result."""
        return self.oriented_like(Volume.from_spacing(self.voxels))

    def oriented_like(self, other: Volume) -> Volume:
        """A view with its axes swapped and flipped to run the way that `other`'s do."""
        order = [self.world_axes.index(axis) for axis in other.world_axes]
        swapped = Volume(self.voxels.transpose(order), self.affine[:, [*order, 3]])
        along = (other.world_axes, range(3))
        agrees = swapped.affine[along] * other.affine[along] > 0
        return swapped.crop(tuple(slice(None, None, 1 if same else -1) for same in agrees))

    def resampled(self, onto: Volume, order: int = 1, fill: float = 0) -> Volume:
        """These values on the grid of `onto`: order 0 for labels, 1 for images."""
        from scipy import ndimage

        if self.same_grid(onto):
            return onto.with_voxels(self.voxels)
        voxels = np.full(onto.shape, fill, np.float32 if order else self.voxels.dtype)
        box = onto.box_around(self.corners(), float(self.spacing.max()))
        if not voxels[box].size:
            return onto.with_voxels(voxels)
        turned = self.oriented_like(onto)
        own, theirs = turned.box_around(onto.corners()), onto.box_around(self.corners())
        if turned.crop(own).same_grid(onto.crop(theirs)):
            voxels[theirs] = turned.voxels[own]
            return onto.with_voxels(voxels)
        # Rounded, so that a centre on the border of two voxels falls the same way everywhere.
        to_own = np.round(np.linalg.inv(turned.affine) @ onto.crop(box).affine, 6)
        shape = voxels[box].shape
        values = ndimage.affine_transform(
            turned.voxels, to_own, 0, shape, voxels.dtype, order, mode="nearest"
        )
        everywhere = np.broadcast_to(np.uint8(1), turned.shape)
        inside = ndimage.affine_transform(everywhere, to_own, 0, shape, None, 0, "grid-constant")
        np.copyto(voxels[box], values, where=inside > 0)
        return onto.with_voxels(voxels)


def transform_points(matrix: Array, points: ArrayLike) -> Array:
    """Apply a 4 x 4 affine to points of shape (..., 3)."""
    return np.asarray(np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3])


def bounding_box(mask: Array, margin: ArrayLike = 0) -> Box:
    """The smallest box around a mask's true voxels, `margin` voxels wider. Empty if it has none."""
    box = []
    for axis, extra in enumerate(np.broadcast_to(margin, mask.ndim)):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        hits = np.flatnonzero(mask.any(axis=others))
        if not hits.size:
            return (slice(0, 0),) * mask.ndim
        box.append(
            slice(max(int(hits[0] - extra), 0), min(int(hits[-1] + extra) + 1, mask.shape[axis]))
        )
    return tuple(box)
