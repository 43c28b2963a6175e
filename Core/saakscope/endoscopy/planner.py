"""Plan a route through given points or along a drawn curve, and say how sure it is."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from saakscope.endoscopy.airway import Airway
from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import mask_at, runs
from saakscope.endoscopy.levels import AIR, BONE, LOOSEST_AIR, SOFT_TISSUE, SURE_AIR, WALL
from saakscope.endoscopy.measures import RAY_STEP_MM, SNAP_MM, line_points, snap_to_air
from saakscope.endoscopy.obstruction import Obstruction, find_obstructions
from saakscope.endoscopy.region import format_point
from saakscope.endoscopy.route import (
    BLOCKED,
    CROSSED,
    UNCERTAIN,
    Route,
    Stretch,
    arc_lengths,
    evenly_spaced,
)
from saakscope.endoscopy.smoothing import POINT_SPACING_MM, smoothed, subdivided
from saakscope.errors import InputError
from saakscope.volume import Array

MAX_CROSSING_MM = 5.0
MAX_WAYPOINTS = 100
MAX_CURVE_MM = 2000.0

_STOP_SHORT_MM = 1.5
_JOIN_STRETCHES_MM = 1.0
_DRAWN_TRIM_POINTS = 4


def plan_route(anatomy: Anatomy, points: ArrayLike, *, cross: float = 0.0) -> Route:
    """Plan from the first RAS point, through the others in turn, to the last.

    `cross` is how many millimetres of soft tissue may be crossed, in all, where no air leads on.
    """
    given = _checked(anatomy, points, cross)
    if len(given) > MAX_WAYPOINTS + 2:
        raise InputError(f"more than {MAX_WAYPOINTS} waypoints; give them as a curve instead")
    stops = [_snapped(anatomy, point, must=not number) for number, point in enumerate(given)]
    return _plan(anatomy, Airway(anatomy, stops), [stop[None] for stop in stops], cross)


def follow_curve(anatomy: Anatomy, curve: ArrayLike, *, cross: float = 0.0) -> Route:
    """Keep a drawn curve where it is in the airway, and plan round the places where it is not."""
    from scipy.interpolate import make_interp_spline

    given = _checked(anatomy, curve, cross)
    lengths, distinct = np.unique(arc_lengths(given), return_index=True)
    if lengths[-1] > MAX_CURVE_MM:
        raise InputError(f"the curve is longer than {MAX_CURVE_MM:g} mm")
    spline = make_interp_spline(lengths, given[distinct], k=min(3, len(lengths) - 1))
    drawn = evenly_spaced(spline(np.linspace(0, lengths[-1], 20 * len(lengths))), POINT_SPACING_MM)
    start, end = _snapped(anatomy, drawn[0], must=True), _snapped(anatomy, drawn[-1], must=False)
    airway = Airway(anatomy, [start, end])
    fine = anatomy.in_air(drawn) & ~mask_at(anatomy.field.with_voxels(airway.forbidden), drawn)
    fine[1:] &= anatomy.in_air((drawn[1:] + drawn[:-1]) / 2)
    pieces = []
    for first, stop in runs(fine):
        # Stop short of the wall that the curve runs into, to leave room for the turn.
        first += _DRAWN_TRIM_POINTS * (first > 0)
        piece = drawn[first : max(stop - _DRAWN_TRIM_POINTS * (stop < len(drawn)), 0)]
        if len(piece) and (airway.joins(start, piece[0]) or airway.joins(piece[0], end)):
            pieces.append(piece)
    return _plan(anatomy, airway, [start[None], *pieces, end[None]], cross)


def rechecked(anatomy: Anatomy, route: Route) -> Route:
    """Judge a stored route on this case, which may not be the one that it was planned on."""
    stretches = _doubtful_stretches(anatomy, route.points)
    stretches += [each for each in route.stretches if each.kind == BLOCKED]
    judged = Route(route.points, route.target, tuple(stretches))
    if judged.crossed > route.crossed + POINT_SPACING_MM:
        raise InputError(
            "its route runs through tissue here, so it was planned on another scan or "
            "segmentation; give --from and --to to plan it again"
        )
    return judged


def check_crossing(millimetres: float) -> None:
    """Refuse a request to cross more soft tissue than is ever allowed."""
    if not 0 <= millimetres <= MAX_CROSSING_MM:
        raise InputError(f"a route may cross from 0 to {MAX_CROSSING_MM:g} mm of soft tissue")


def _checked(anatomy: Anatomy, points: ArrayLike, cross: float) -> Array:
    given = np.reshape(np.asarray(points, float), (-1, 3))
    check_crossing(cross)
    anatomy.check_holds(given)
    if len(given) < 2 or np.ptp(given, axis=0).max() < POINT_SPACING_MM:
        raise InputError("a route needs a start and a different target")
    return given


def _snapped(anatomy: Anatomy, point: Array, must: bool) -> Array:
    """A later point may stay deep in tissue, as in an opaque sinus; the route is then blocked."""
    in_air = snap_to_air(anatomy, point)
    if in_air is not None:
        # Beyond bone lies another space: the nose, say, beside a sinus that is full.
        on_the_way = anatomy.field.sample(line_points(point, in_air))
        return in_air if must or on_the_way[0] >= BONE or on_the_way.max() < BONE else point
    if anatomy.blanked.sample(point, order=0):
        raise InputError(f"the point {format_point(point)} is in a blanked part of the scan")
    if must:
        raise InputError(
            f"the start {format_point(point)} is in tissue, with no air within {SNAP_MM:g} mm"
        )
    return point


@dataclass
class _Path:
    """The rough path so far, with the points that smoothing must leave in place."""

    points: Array
    fixed: list[bool] = field(default_factory=lambda: [True])

    def extend(self, points: Array, fixed: bool) -> None:
        added = subdivided(np.vstack([self.points[-1], points]))[1:]
        self.points = np.vstack([self.points, added])
        self.fixed += [fixed] * len(added)
        self.fixed[-1] = True

    def fly_to(self, point: Array, airway: Airway) -> None:
        if np.linalg.norm(self.points[-1] - point) > 1e-6:
            self.extend(airway.path(self.points[-1], point), fixed=False)

    def face(self, point: Array) -> None:
        """Give a path of one point a direction, by the least of steps."""
        if len(self.points) == 1:
            self.extend(self.points + 1e-3 * (point - self.points), fixed=True)

    def back_off(self, millimetres: float) -> None:
        lengths = arc_lengths(self.points)
        keep = int(np.sum(lengths <= lengths[-1] - millimetres))
        if lengths[-1] < 2 * millimetres:
            keep = 1
        self.points, self.fixed = self.points[:keep], [*self.fixed[: keep - 1], True]


def _plan(anatomy: Anatomy, airway: Airway, pieces: list[Array], cross: float) -> Route:
    """Join pieces of path, each a stop or a drawn stretch, until something can't be crossed."""
    path = _Path(pieces[0])
    ahead: list[Obstruction] = []
    for before, piece in itertools.pairwise(pieces):
        start, end = before[-1], piece[0]
        if not airway.joins(start, end):
            ahead = find_obstructions(anatomy, airway, start, end)
        while ahead:
            path.fly_to(ahead[0].entry, airway)
            cross -= ahead[0].thickness
            if cross < 0 or ahead[0].through != SOFT_TISSUE:
                break
            path.extend(ahead.pop(0).exit[None], fixed=True)
        if ahead:
            path.back_off(_STOP_SHORT_MM)
            break
        path.fly_to(end, airway)
        path.extend(piece, fixed=True)
    path.face(ahead[0].exit if ahead else pieces[-1][-1] + POINT_SPACING_MM)
    points = smoothed(airway.field, airway.forbidden, path.points, np.array(path.fixed))
    stretches = _doubtful_stretches(anatomy, points) + _blocked_stretches(anatomy, points, ahead)
    return Route(points, pieces[-1][-1], tuple(stretches))


def _doubtful_stretches(anatomy: Anatomy, points: Array) -> list[Stretch]:
    """Judge the finished curve itself, whatever the search believed."""
    fine = subdivided(points, RAY_STEP_MM)
    along, values = arc_lengths(fine), anatomy.route_field().sample(fine)
    doubtful = values >= SURE_AIR
    for first, stop in runs(~doubtful):
        if first and stop < len(fine) and along[stop] - along[first] < _JOIN_STRETCHES_MM:
            doubtful[first:stop] = True
    stretches = []
    for first, stop in runs(doubtful):
        part = np.arange(first, stop)
        kind, through = UNCERTAIN, AIR
        if values[part].max() >= LOOSEST_AIR:
            solid = part[values[part] >= WALL]
            part, kind, through = np.arange(solid[0], solid[-1] + 1), CROSSED, SOFT_TISSUE
        stretches.append(_stretch(anatomy, kind, fine[part], along[part[0]], through))
    return stretches


def _blocked_stretches(anatomy: Anatomy, points: Array, ahead: list[Obstruction]) -> list[Stretch]:
    along, last, stretches = float(arc_lengths(points)[-1]), points[-1], []
    for each in ahead:
        along += float(np.linalg.norm(each.tissue[0] - last))
        stretches.append(_stretch(anatomy, BLOCKED, each.tissue, along, each.through))
        along, last = stretches[-1].end, each.tissue[-1]
    return stretches


def _stretch(anatomy: Anatomy, kind: str, points: Array, start: float, through: str) -> Stretch:
    values = anatomy.field.sample(points)
    if anatomy.presumed is not None:
        presumed = mask_at(anatomy.field.with_voxels(anatomy.presumed), points)
        values = np.where(presumed, anatomy.ct.sample(points), values)
    middle = len(points) // 2 if kind == BLOCKED else values.argmax()
    length = max(float(arc_lengths(points)[-1]), RAY_STEP_MM)
    return Stretch(
        kind,
        float(start),
        float(start) + length,
        float(values.max()),
        tuple(points[middle].tolist()),
        anatomy.slices_of(points),
        through,
    )
