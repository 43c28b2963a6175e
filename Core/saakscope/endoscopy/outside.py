"""Air that is no part of the airway: that round the head, and regions blanked for anonymity."""

import itertools

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.grids import local_maximum, neighbours, within
from saakscope.endoscopy.hounsfield import noise_level
from saakscope.endoscopy.levels import LOOSEST_AIR, SURE_AIR
from saakscope.volume import Array, Volume

_OPEN_DIRECTIONS = 4
"""Of 26. Skin, even in the angle under the nose, has more; air within a nostril has fewer."""

_SMALLEST_EXIT_MM2 = 400.0
_SMALLEST_BLANK_RADIUS_MM = 3.0
_BLANK_REACH_MM = 20.0
_HARD_EDGE_SHARE = 0.1
_HARD_EDGE_VALUE = -250.0
_MOST_FLAT_VALUES = 3
_FLAT_SHARE_OF_AIR = 0.04


def outside_air(field: Volume) -> Array:
    """The air from which the room can be seen in several directions.

    No ball rolled over the face would do: one that stays out of a sinus cut open by the edge
    of the scan leaves a tunnel under the nose from one nostril to the other.
    """
    air = field.voxels < LOOSEST_AIR
    exits = _exits(air, float(field.voxel_volume ** (2 / 3)))
    if not exits.any():
        return exits
    views = np.zeros(air.shape, np.uint8)
    for axis in range(3):
        turned_air, turned_exits = (np.moveaxis(a, axis, 0).copy() for a in (air, exits))
        # Each direction belongs to the first axis that it moves along.
        sideways = [(0,) if other < axis else (-1, 0, 1) for other in range(3) if other != axis]
        count = np.zeros(turned_air.shape, np.uint8)
        for way, *shift in itertools.product((1, -1), *sideways):
            _count_views(turned_air[::way], turned_exits[::way], shift, count[::way])
        views += np.moveaxis(count, 0, axis)
    outside = views >= _OPEN_DIRECTIONS
    for _ in range(2):
        outside = local_maximum(outside, corners=False) & air
    return np.asarray(outside)


def _exits(air: Array, voxel_area: float) -> Array:
    """The room's part of the grid's border. A cut pharynx or sinus is an island on one face."""
    border = air.copy()
    border[1:-1, 1:-1, 1:-1] = False
    patches, count = ndimage.label(border)
    on_edges = np.concatenate(
        [np.moveaxis(patches, axis, 0)[:, [0, -1]][..., [0, -1]].ravel() for axis in range(3)]
    )
    areas = np.bincount(patches[border], minlength=count + 1) * voxel_area
    areas[~np.isin(np.arange(count + 1), on_edges)] = 0
    border[border] = (areas >= max(_SMALLEST_EXIT_MM2, areas.max() / 4))[patches[border]]
    return border


def _count_views(air: Array, exits: Array, shift: list[int], count: Array) -> None:
    """Add one wherever a ray, going back one slice and `shift` at a time, reaches an exit."""
    here, there = zip(
        *(neighbours(0)[::step] if step else [(slice(None),)] * 2 for step in shift), strict=True
    )
    target, source = (here[0] + here[1]), (there[0] + there[1])
    sees = exits[0]
    for index in range(1, len(air)):
        before, sees = sees, exits[index].copy()
        sees[target] = before[source] & air[index][target]
        count[index] += sees.view(np.uint8)
    count[0] += exits[0].view(np.uint8)


def blanked_regions(ct: Volume) -> Array:
    """Large regions of one air-like value that meet tissue with no blur between.

    Real air may be constant too, where the scanner clips it, but it always fades into tissue.
    """
    air = ct.voxels < SURE_AIR
    sample, counts = np.unique(ct.voxels[::2, ::2, ::2][air[::2, ::2, ::2]], return_counts=True)
    blanked = np.zeros(ct.shape, bool)
    # The commonest value may be the scanner's own padding, and the blank have another.
    for rank, index in enumerate(np.argsort(-counts, kind="stable")[:_MOST_FLAT_VALUES]):
        if not rank or counts[index] > _FLAT_SHARE_OF_AIR * counts.sum():
            blanked |= _blanked_to(sample[index], ct, air)
    return blanked


def _blanked_to(value: float, ct: Volume, air: Array) -> Array:
    nothing, values = np.zeros(ct.shape, bool), ct.voxels
    flat = values == value
    # From one thick slice to the next, any edge is hard.
    in_plane = np.where(ct.spacing < 1.3 * ct.spacing.min(), 1.0, 2.0)
    hard = flat & within(values > _HARD_EDGE_VALUE, in_plane, 1.2)
    # In a drawn or generated scan, without blur or noise, all air is like that.
    noisy = np.count_nonzero(air & ~flat) > 0.02 * np.count_nonzero(flat) and noise_level(values)
    if not (noisy and hard.any()):
        return nothing
    cores = ~within(~flat, ct.spacing, _SMALLEST_BLANK_RADIUS_MM)
    wide = flat & within(cores, ct.spacing, _SMALLEST_BLANK_RADIUS_MM + 1)
    regions, count = ndimage.label(wide)
    rim = wide & local_maximum(~flat, corners=False)
    hard_area, area = (np.bincount(regions[part], minlength=count + 1) for part in (hard, rim))
    blanked = wide & (hard_area > _HARD_EDGE_SHARE * area)[regions]
    if not blanked.any():
        return nothing
    # Clipped air in front of the face may run into a blanked eye, but is far from its hard edge.
    return np.asarray(blanked & within(hard & blanked, ct.spacing, _BLANK_REACH_MM))
