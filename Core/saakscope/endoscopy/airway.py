"""The search for a way through air, voxel by voxel."""

import itertools
from collections.abc import Iterable

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import DIRECTIONS, depth, indices_of, local_maximum
from saakscope.endoscopy.levels import AIR_VALUE, LOOSEST_AIR, SURE_AIR
from saakscope.endoscopy.measures import first_wall
from saakscope.geometry import voxel_centres
from saakscope.volume import Array, Volume, bounding_box

ROOMY_MM = 5.0
"""Further from the wall than this is no better."""

_STRICTER_LEVELS = (SURE_AIR, -560.0)
_HU_PER_TENFOLD_COST = 50.0
_SMALLEST_AIRWAY_MM3 = 150.0
_WAY_IN_SLACKS_MM = (1.5, 4.0, 9.0)
_NOSTRIL_HALF_WIDTH_MM = 6.0
_CELL_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_STEPS = [step for step in DIRECTIONS if 0 in step]


class Airway:
    """The air that a route may use: none that is blanked or outside the face.

    A stop that lies outside the face is given just enough outside air to reach the nearest way in.
    """

    def __init__(self, anatomy: Anatomy, stops: Iterable[Array] = ()) -> None:
        self.field = anatomy.route_field()
        self.forbidden = anatomy.outside.voxels | anatomy.blanked.voxels
        self.spaces = self._numbered()
        outer_stops = [stop for stop in stops if anatomy.outside.sample(stop, order=0)]
        if outer_stops:
            index = indices_of(self.spaces > 0)
            labels = self.spaces[tuple(index.T)]
            large = np.bincount(labels)[labels] * self.field.voxel_volume >= _SMALLEST_AIRWAY_MM3
            for stop in outer_stops:
                self._let_in(anatomy, stop, index[large])

    def _let_in(self, anatomy: Anatomy, stop: Array, inner: Array) -> None:
        """Allow a ball of outside air round a stop, grown only until it meets the airway."""
        away = np.linalg.norm(self.field.to_world(inner) - stop, axis=1)
        sideways = np.inf
        if len(inner):
            nearest = self.field.to_world(inner[away.argmin()])
            # From a nostril that is shut, the nearest way in is round the corner, by the other.
            aside = abs(nearest[0] - stop[0]) > _NOSTRIL_HALF_WIDTH_MM
            if aside and first_wall(anatomy, stop, nearest) is not None:
                sideways = _NOSTRIL_HALF_WIDTH_MM
        for slack in _WAY_IN_SLACKS_MM:
            radius = slack + (away.min() if len(inner) else 0.0)
            box = self.field.box_around(stop, radius)
            part = self.field.crop(box)
            centres = voxel_centres(part)
            ball = np.linalg.norm(centres - stop, axis=-1) <= radius
            ball &= np.abs(centres[..., 0] - stop[0]) <= sideways
            self.forbidden[box] &= ~ball | anatomy.blanked.voxels[box]
            self.spaces = self._numbered()
            if self.spaces[self.voxel_at(stop)] in self.spaces[tuple(inner[away < radius].T)]:
                return

    def _numbered(self) -> Array:
        """Number the separate spaces of air. Voxels are joined by their faces only."""
        return np.asarray(ndimage.label((self.field.voxels < LOOSEST_AIR) & ~self.forbidden)[0])

    def voxel_at(self, point: Array) -> tuple[int, ...]:
        """The most air-like of the eight voxels round a point, the nearer the better."""
        index = self.field.to_index(point)
        corners = np.clip(
            np.floor(index).astype(int) + _CELL_CORNERS, 0, np.array(self.field.shape) - 1
        )
        at = tuple(corners.T)
        doubt = np.maximum(self.field.voxels[at] - SURE_AIR, 0) + 1e4 * self.forbidden[at]
        return tuple(corners[(doubt + np.linalg.norm(corners - index, axis=1)).argmin()])

    def joins(self, start: Array, end: Array) -> bool:
        """Tell whether any air, however doubtful, leads from one point to the other."""
        return bool(0 < self.spaces[self.voxel_at(start)] == self.spaces[self.voxel_at(end)])

    def path(self, start: Array, end: Array) -> Array:
        """The roomiest way, as RAS points, between two that are joined, in the surest air."""
        ends = np.array([self.voxel_at(start), self.voxel_at(end)])
        space = self.spaces == self.spaces[tuple(ends[0])]
        box = bounding_box(space, 1)
        part, space = self.field.crop(box), space[box]
        ends -= [side.start for side in box]
        for level in _STRICTER_LEVELS:
            spaces, _ = ndimage.label(space & (part.voxels < level))
            first, last = spaces[tuple(ends.T)]
            if 0 < first == last:
                space = spaces == first
                break
        return np.vstack([start, part.to_world(_cheapest_voxels(part, space, ends)), end])


def openness(field: Volume, air: Array) -> Array:
    """Roughly the millimetres to the wall. In a slit one voxel wide, the darker is the wider."""
    darkness = np.clip((LOOSEST_AIR - field.voxels) / (LOOSEST_AIR - AIR_VALUE), -1, 1)
    beyond_first_voxel = np.maximum(depth(air, field.spacing, ROOMY_MM) - field.spacing.max(), 0)
    return np.asarray(beyond_first_voxel + darkness, np.float32)


def _cheapest_voxels(field: Volume, space: Array, ends: Array) -> Array:
    room = openness(field, field.voxels < LOOSEST_AIR)[space].astype(float)
    doubt = np.maximum(field.voxels[space].astype(float) - SURE_AIR, 0)
    # So steep that any detour through sure air beats a doubtful short cut.
    cost = (0.05 + 1 / (room + 0.3) ** 2) * np.where(
        doubt, 10 ** (2 + doubt / _HU_PER_TENFOLD_COST), 1
    )

    padded = np.pad(space, 1)
    at = np.flatnonzero(padded)
    node_of = np.full(padded.size, -1, np.int32)
    node_of[at] = np.arange(len(at))
    # A diagonal step could slip through the corner of a thin wall, so none starts beside one.
    free = np.flatnonzero(~local_maximum(~space | (field.voxels >= SURE_AIR))[space])
    free = free[np.sum(np.unravel_index(at[free], padded.shape), axis=0) % 2 == 0]  # Half will do.
    links = []
    for step in _STEPS:
        here = np.arange(len(at)) if np.abs(step).sum() == 1 else free
        there = node_of[at[here] + np.dot(step, padded.strides)]
        here, there = here[there >= 0], there[there >= 0]
        links.append(
            (here, there, (cost[here] + cost[there]) * np.linalg.norm(step * field.spacing))
        )
    here, there, weights = map(np.concatenate, zip(*links, strict=True))
    graph = sparse.csr_matrix((weights, (here, there)), shape=(len(at),) * 2)

    first, last = node_of[np.ravel_multi_index(tuple((ends + 1).T), padded.shape)]
    _, previous = dijkstra(graph, directed=False, indices=last, return_predecessors=True)
    nodes = [first]
    while nodes[-1] != last:
        nodes.append(previous[nodes[-1]])
    return np.stack(np.unravel_index(at[nodes], padded.shape), axis=-1) - 1
