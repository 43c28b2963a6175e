"""plan.html: the route, its views and the surgeon's notes on one page."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ImageDraw

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.camera import Camera
from saakscope.endoscopy.chart import Chart
from saakscope.endoscopy.measures import CrossSection, clearance, cross_section
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.plan import CLOSE_ITEMS, SIDES, Plan
from saakscope.endoscopy.profile import LEVEL_RANGE, Profile
from saakscope.endoscopy.proximity import Proximity, distance_colours, proximity
from saakscope.endoscopy.reach import SCOPE_DIAMETERS, Reach, straight_reach
from saakscope.endoscopy.region import format_point
from saakscope.endoscopy.route import BLOCKED, Route
from saakscope.endoscopy.scope import Pose, Track
from saakscope.endoscopy.slice_pictures import PLANES, slice_picture, to_pixels
from saakscope.files.pages import write_page
from saakscope.files.paths import PathLike
from saakscope.volume import Array

_TEMPLATE = Path(__file__).with_name("plan.html")
_SLICE_SIZE = (300, 300)
_MAP_SIZE = (420, 420)
_MOST_STRETCHES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class _View:
    """One row of pictures. Its slices may be centred ahead of the camera, on an obstruction."""

    name: str
    note: str
    position: str
    picture: Array | None
    slices: dict[str, Array]
    clearance: float
    section: CrossSection
    near: Proximity
    reach: Reach | None


def write_report(
    path: PathLike, anatomy: Anatomy, plan: Plan, profile: Profile | None, camera: Camera | None
) -> None:
    """Write the page. Without a camera it has everything but the endoscope's pictures."""
    route = plan.route

    def view(
        name: str, note: str, pose: Pose, optics: Optics, centre: Array | None = None
    ) -> _View:
        centre = pose.position if centre is None else centre
        return _View(
            name,
            note,
            format_point(centre),
            camera.picture(pose, optics) if camera else None,
            {p: np.asarray(slice_picture(anatomy.ct, centre, p, _SLICE_SIZE)) for p in PLANES},
            float(clearance(anatomy, pose.position)),
            cross_section(anatomy, pose.position, pose.forward),
            proximity(anatomy, pose.position, plan.margin),
            straight_reach(anatomy, pose.position, route.points[0]) if route else None,
        )

    bookmarks = [
        view(
            mark.name,
            mark.note,
            Pose(*(np.array(part, float) for part in (mark.position, mark.direction, mark.up))),
            Optics(field_of_view=mark.view_angle),
        )
        for mark in plan.bookmarks
    ]
    places, maps, charts = [], {}, {}
    if route and profile:
        track = Track(route.points)
        places = [
            view(name, note, track.pose_at(along), Optics(), centre)
            for name, note, along, centre in _places_to_see(route, profile)
        ]
        maps = {plane: _route_map(anatomy, route, profile, plane, plan.margin) for plane in PLANES}
        charts = {
            "clearance": Chart(route.length, max(3.0, 1.05 * float(profile.clearance_high.max()))),
            "distance": Chart(route.length, max(20.0, 2 * plan.margin)),
        }
    write_page(
        path,
        _TEMPLATE,
        title=f"Endoscopy plan: {plan.label}" if plan.label else "Endoscopy plan",
        plan=plan,
        route=route,
        profile=profile,
        charts=charts,
        maps=maps,
        places=places,
        bookmarks=bookmarks,
        risks=_closest_approaches(anatomy, route),
        warnings=anatomy.warnings,
        level_range=LEVEL_RANGE,
        diameters=SCOPE_DIAMETERS,
        close_items=CLOSE_ITEMS,
        sides=SIDES,
    )


def _places_to_see(route: Route, profile: Profile) -> list[tuple[str, str, float, Array | None]]:
    narrowest = float(profile.distance[profile.narrowest])
    places: list[tuple[str, str, float, Array | None]] = [("Narrowest point", "", narrowest, None)]
    for stretch in sorted(route.stretches, key=lambda each: -each.peak)[:_MOST_STRETCHES_SHOWN]:
        name = "Obstruction" if stretch.kind == BLOCKED else f"{stretch.kind.capitalize()} stretch"
        before = float(np.clip(stretch.start - 2, 0, route.length))
        places.append((name, stretch.text, before, np.array(stretch.position)))
    if not route.obstruction:
        places.append(("Target", "", route.length, None))
    return sorted(places, key=lambda place: place[2])


def _closest_approaches(anatomy: Anatomy, route: Route | None) -> list[tuple[str, float, float]]:
    """Each segment at risk, its least distance from the route, and how far along that is."""
    if route is None:
        return []
    measured = ((risk.name, risk.distance(route.points)) for risk in anatomy.risks)
    return [(name, away.min(), route.distance[away.argmin()]) for name, away in measured]


def _route_map(
    anatomy: Anatomy, route: Route, profile: Profile, plane: str, margin: float
) -> Array:
    """The route, projected onto the slice through its middle."""
    low, high = route.points.min(axis=0), route.points.max(axis=0)
    right, up, _ = PLANES[plane]
    centre = np.where(np.cross(right, up), np.median(route.points, axis=0), (low + high) / 2)
    span = float((high - low).max()) + 30
    picture = slice_picture(anatomy.ct, centre, plane, _MAP_SIZE, span, crosshair=False)
    pixels = to_pixels(route.points - centre, plane, _MAP_SIZE, span)
    colours = distance_colours(profile.bone if profile.risk is None else profile.risk, margin)
    pen = ImageDraw.Draw(picture)
    for start, end, colour in zip(pixels, pixels[1:], colours.tolist(), strict=False):
        pen.line((*start, *end), tuple(colour), 4)
    return np.asarray(picture)
