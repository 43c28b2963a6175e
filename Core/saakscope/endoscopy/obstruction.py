"""What lies between two points that no air joins."""

from dataclasses import dataclass

import numpy as np

from saakscope.endoscopy.airway import Airway
from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import indices_of, local_maximum, runs
from saakscope.endoscopy.levels import BONE_TISSUE, LOOSEST_AIR, SOFT_TISSUE, WALL
from saakscope.endoscopy.measures import line_points
from saakscope.volume import Array, Box

_SEARCH_MARGIN_MM = 30.0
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
    from skimage.graph import MCP_Geometric

    spaces = airway.spaces
    own, other = (spaces[airway.voxel_at(point)] for point in (start, end))
    box = anatomy.field.box_around([start, end], _SEARCH_MARGIN_MM)
    part, spaces_here = anatomy.field.crop(box), spaces[box]
    cost = _tissue_costs(anatomy, airway, box)
    sampling = part.spacing
    if _has_other_nostril(anatomy, spaces, own):
        # The thinnest way out of a blocked nostril is through the septum, which is no obstruction.
        sampling[part.world_axes.index(0)] *= _ACROSS_SEPTUM_COST

    last = np.subtract(airway.voxel_at(end), [side.start for side in box])
    ours = spaces_here == own
    sides = [_shore(ours), _shore(spaces_here == other) if other else last[None]]
    # The search spreads evenly into tissue, so it is quicker from the smaller shore.
    backwards = len(sides[1]) < len(sides[0])
    sources, goals = sides[::-1] if backwards else sides
    cost[ours | (spaces_here == other) & (other > 0)] = _AIR_COST
    search = MCP_Geometric(cost, sampling=tuple(sampling))
    spent, _ = search.find_costs(sources, goals, find_all_ends=False)
    voxels = np.array(search.traceback(goals[spent[tuple(goals.T)].argmin()]))[
        :: -1 if backwards else 1
    ]

    points = part.to_world(voxels)
    if not other:
        points[-1] = end
    labels = spaces_here[tuple(voxels.T)]
    # Air outside the face or blanked has no label either, and so counts as part of an obstruction.
    gaps = [(a - 1, min(b, len(points) - 1)) for a, b in runs(labels == 0)]
    return [_measured(anatomy, points[a], points[b]) for a, b in gaps]


def _shore(space: Array) -> Array:
    shore = indices_of(space & local_maximum(~space, corners=False))
    return shore if len(shore) else indices_of(space)


def _tissue_costs(anatomy: Anatomy, airway: Airway, box: Box) -> Array:
    protected = anatomy.protected(box)
    cost = np.ones(protected.shape)
    cost[local_maximum(protected, corners=False)] = _BESIDE_PROTECTED_COST
    cost[protected] = _PROTECTED_COST
    cost[anatomy.field.voxels[box] < LOOSEST_AIR] = _AIR_COST
    cost[airway.forbidden[box]] = _FORBIDDEN_COST
    return cost


def _has_other_nostril(anatomy: Anatomy, spaces: Array, own: int) -> bool:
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
    through = next((name for name, hits in barriers if hits.any()), SOFT_TISSUE)
    return Obstruction(entry, exit_, tissue, through)
