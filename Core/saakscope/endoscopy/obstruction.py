"""What lies between two points that no air joins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from saakscope.endoscopy.airway import Airway
from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import indices_of, local_maximum
from saakscope.endoscopy.levels import BONE_TISSUE, LOOSEST_AIR, SOFT_TISSUE, WALL
from saakscope.endoscopy.measures import line_points
from saakscope.volume import Array, Box

_SEARCH_MARGIN_MM = 30.0
_REFINING_MARGIN_MM = 5.0
# Per millimetre, where soft tissue costs 1.
_AIR_COST = 0.02
_BESIDE_PROTECTED_COST = 12.0
_PROTECTED_COST = 50.0
_FORBIDDEN_COST = 200.0
_ACROSS_SEPTUM_COST = 8.0
_NOSTRILS_APART_MM = 35.0
_SMALLEST_NOSTRIL_VOXELS = 30
_SMALLEST_CAVITY_MM3 = 500.0


@dataclass(frozen=True, eq=False)
class Obstruction:
    """Tissue between two points: `entry` in air, and `exit` in air or at the target itself."""

    entry: Array
    exit: Array
    tissue: Array
    """Closely spaced points through it."""
    through: str
    """Soft tissue, if that is all; otherwise what may not be crossed."""

    @property
    def thickness(self) -> float:
        return float(np.linalg.norm(self.tissue[-1] - self.tissue[0]))


def find_obstructions(
    anatomy: Anatomy, airway: Airway, start: Array, end: Array
) -> list[Obstruction]:
    """The least tissue, soft if possible, that parts two points, in order from the start."""
    box = anatomy.field.box_around([start, end], _SEARCH_MARGIN_MM)
    part, spaces = anatomy.field.crop(box), airway.spaces[box]
    sides = []
    for point in (start, end):
        voxel = tuple(np.subtract(airway.voxel_at(point), [side.start for side in box]))
        # A point deep in tissue has no air space, and stands for itself.
        sides.append(spaces == (spaces[voxel] or -1))
        sides[-1][voxel] = True
    steps = part.spacing
    if _has_other_nostril(anatomy, airway.spaces, airway.spaces[airway.voxel_at(start)]):
        # The thinnest way out of a blocked nostril is through the septum, which is no obstruction.
        steps[part.world_axes.index(0)] *= _ACROSS_SEPTUM_COST
    cost = _tissue_costs(anatomy, airway, box)

    rough = _cheapest_way(_halved(cost) / 8, _halved(sides[0]), _halved(sides[1]), steps)
    near = part.box_around(part.to_world(2 * rough + 0.5), _REFINING_MARGIN_MM)
    voxels = _cheapest_way(cost[near], sides[0][near], sides[1][near], steps)
    points = part.crop(near).to_world(voxels)
    # Air that is outside the face or blanked has no number either, so it obstructs too.
    numbers = spaces[near][tuple(voxels.T)]
    for index, point in ((0, start), (-1, end)):
        if not numbers[index]:
            points[index], numbers[index] = point, index - 1
    return [_measured(anatomy, points[a], points[b]) for a, b in _gaps(numbers)]


def _gaps(numbers: Array) -> Iterator[tuple[int, int]]:
    """Where a path last leaves each numbered space, and where it enters the next."""
    entered = 0
    while (left := int(np.flatnonzero(numbers == numbers[entered])[-1])) < len(numbers) - 1:
        entered = left + 1 + int(np.flatnonzero(numbers[left + 1 :])[0])
        yield left, entered


def _halved(values: Array) -> Array:
    """Sum blocks of two voxels a side; for a mask, tell whether any is true."""
    even = np.pad(values, [(0, size % 2) for size in values.shape], "edge")
    pairs = even[::2] + even[1::2]
    squares = pairs[:, ::2] + pairs[:, 1::2]
    return np.asarray(squares[..., ::2] + squares[..., 1::2])


def _cheapest_way(cost: Array, ours: Array, theirs: Array, steps: Array) -> Array:
    """The voxels from any of one mask's to any of the other's."""
    from skimage.graph import MCP_Geometric

    # The search spreads evenly into tissue, so it is quicker from the smaller side.
    if np.count_nonzero(theirs) < np.count_nonzero(ours):
        return _cheapest_way(cost, theirs, ours, steps)[::-1]
    sources, goals = _shore(ours), _shore(theirs)
    search = MCP_Geometric(cost.astype(float), sampling=tuple(steps))
    spent, _ = search.find_costs(sources.tolist(), goals.tolist(), find_all_ends=False)
    return np.array(search.traceback(goals[spent[tuple(goals.T)].argmin()]))


def _shore(space: Array) -> Array:
    return indices_of(space & local_maximum(~space, corners=False))


def _tissue_costs(anatomy: Anatomy, airway: Airway, box: Box) -> Array:
    protected = anatomy.protected(box)
    cost = np.ones(protected.shape, np.float32)
    cost[local_maximum(protected, corners=False)] = _BESIDE_PROTECTED_COST
    cost[protected] = _PROTECTED_COST
    cost[anatomy.field.voxels[box] < LOOSEST_AIR] = _AIR_COST
    cost[airway.forbidden[box]] = _FORBIDDEN_COST
    return cost


def _has_other_nostril(anatomy: Anatomy, spaces: Array, own: Array) -> bool:
    """Tell whether another air space opens to the outside close to where ours does."""
    openings = indices_of(local_maximum(anatomy.outside.voxels, corners=False) & (spaces > 0))
    labels = spaces[tuple(openings.T)]
    points = anatomy.field.to_world(openings)
    if own not in labels:
        return False
    near = np.linalg.norm(points - np.median(points[labels == own], axis=0), axis=1)
    counts = np.bincount(labels[(labels != own) & (near < _NOSTRILS_APART_MM)])
    return any(
        np.count_nonzero(spaces == label) * anatomy.field.voxel_volume > _SMALLEST_CAVITY_MM3
        for label in np.flatnonzero(counts >= _SMALLEST_NOSTRIL_VOXELS)
    )


def _measured(anatomy: Anatomy, entry: Array, exit_: Array) -> Obstruction:
    line = line_points(entry, exit_)
    solid = np.flatnonzero(anatomy.field.sample(line) >= WALL)
    tissue = line[solid[0] : solid[-1] + 1] if solid.size else line
    barriers = [(risk.name, risk.contains(line)) for risk in anatomy.risks] + [
        (BONE_TISSUE, anatomy.bone.sample(line) > 0.2),
        ("a blanked region", anatomy.blanked.sample(line, order=0)),
        ("air outside the face", anatomy.outside.sample(tissue, order=0)),
    ]
    through = next((name for name, hits in barriers if hits.any()), None)
    if through == SOFT_TISSUE:  # A segment's name must not pass for what may be crossed.
        through = f"{SOFT_TISSUE} at risk"
    return Obstruction(entry, exit_, tissue, through or SOFT_TISSUE)
