"""Things to keep one's distance from: bone and the segments at risk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from saakscope.endoscopy.grids import antialiased, crossings, mask_at, refined
from saakscope.endoscopy.roles import is_at_risk
from saakscope.errors import InputError
from saakscope.segmentation import Segmentation
from saakscope.volume import Array, Volume, bounding_box

_MARGIN_VOXELS = 3


@dataclass(frozen=True, eq=False)
class Structure:
    """A named region: its voxels, and points on its sub-voxel surface, shape (n, 3)."""

    name: str
    mask: Volume
    surface: Array
    _tree: cKDTree = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Built now, so that no frame of a flight has to wait for it.
        tree = cKDTree(self.surface, leafsize=64, balanced_tree=False)
        object.__setattr__(self, "_tree", tree)

    @classmethod
    def from_mask(cls, name: str, mask: Volume) -> Structure:
        """Find the surface of a mask on any grid."""
        if not mask.voxels.any():
            raise InputError(f'the segment at risk "{name}" is empty')
        tight = mask.crop(bounding_box(mask.voxels))
        affine = tight.affine.copy()
        affine[:3, 3] = tight.to_world([-_MARGIN_VOXELS] * 3)
        padded = Volume(np.pad(tight.voxels.astype(bool), _MARGIN_VOXELS), affine)
        smooth = refined(padded.with_voxels(antialiased(padded.voxels)), order=1)
        return cls(name, padded, crossings(smooth, 0.0).astype(np.float32))

    def contains(self, points: ArrayLike) -> Array:
        """Tell for each RAS point whether it lies in the structure."""
        return mask_at(self.mask, np.asarray(points, float))

    def distance(self, points: ArrayLike) -> Array:
        """Millimetres from each point: zero inside, infinite if there is no such structure."""
        return np.where(self.contains(points), 0.0, self._tree.query(points)[0])


def structures_at_risk(
    segmentation: Segmentation, names: Sequence[str] | None = None
) -> tuple[Structure, ...]:
    """The named segments or, without names, the drawn ones that are called orbit, carotid etc."""
    if names is None:
        masks = [
            (s.name, segmentation.mask(s)) for s in segmentation.segments if is_at_risk(s.name)
        ]
        return tuple(Structure.from_mask(name, mask) for name, mask in masks if mask.voxels.any())
    check_names(segmentation, names)
    wanted = {name.casefold() for name in names}
    return tuple(
        Structure.from_mask(segment.name, segmentation.mask(segment))
        for segment in segmentation.segments
        if segment.name.casefold() in wanted
    )


def check_names(segmentation: Segmentation, names: Sequence[str]) -> None:
    """Refuse a name that no segment has."""
    known = [segment.name for segment in segmentation.segments]
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise InputError(f'no segment is named "{name}"; there are: {", ".join(known)}')
