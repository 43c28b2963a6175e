"""A planned route, and how sure it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from saakscope.endoscopy.levels import AIR
from saakscope.endoscopy.region import format_point
from saakscope.volume import Array

OPEN = "open"
UNCERTAIN = "uncertain"
CROSSED = "crossed"
BLOCKED = "blocked"


@dataclass(frozen=True)
class Stretch:
    """A part of a route that is not sure air, from `start` to `end` millimetres along it."""

    kind: str
    """`UNCERTAIN`, `CROSSED` or `BLOCKED`. A blocked stretch lies beyond the route's last point."""
    start: float
    end: float
    peak: float
    """The highest value in it, in Hounsfield units."""
    position: tuple[float, ...]
    slices: dict[str, tuple[int, int]]
    through: str = AIR

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def slice_text(self) -> str:
        return ", ".join(
            f"{plane} {first}" + (f"-{last}" if last > first else "")
            for plane, (first, last) in sorted(self.slices.items())
        )

    @property
    def text(self) -> str:
        what = {
            UNCERTAIN: f"uncertain for {self.length:.1f} mm",
            CROSSED: f"crosses {self.length:.1f} mm of {self.through}",
            BLOCKED: f"blocked by {self.length:.1f} mm of {self.through}",
        }[self.kind]
        return (
            f"{what} from {self.start:.1f} mm along, peak {self.peak:.0f} HU "
            f"at {format_point(np.array(self.position))} (slices: {self.slice_text})"
        )


@dataclass(frozen=True, eq=False)
class Route:
    """RAS points, shape (n, 3), that go as far towards `target` as one can fly."""

    points: Array
    target: Array
    stretches: tuple[Stretch, ...] = ()

    @cached_property
    def distance(self) -> Array:
        """Millimetres from the start to each point."""
        return arc_lengths(self.points)

    @property
    def length(self) -> float:
        return float(self.distance[-1])

    @property
    def obstruction(self) -> Stretch | None:
        """What stops the route, if anything does."""
        return next((each for each in self.stretches if each.kind == BLOCKED), None)

    @property
    def crossed(self) -> float:
        """Millimetres of soft tissue that the route passes through."""
        return sum(each.length for each in self.stretches if each.kind == CROSSED)

    @property
    def status(self) -> str:
        return BLOCKED if self.obstruction else UNCERTAIN if self.stretches else OPEN

    @property
    def summary(self) -> str:
        if stop := self.obstruction:
            return f"Blocked after {self.length:.0f} mm by {stop.length:.1f} mm of {stop.through}"
        if not self.stretches:
            return f"Open, {self.length:.0f} mm"
        if crossed := self.crossed:
            return f"Uncertain, {self.length:.0f} mm, crossing {crossed:.1f} mm of soft tissue"
        return (
            f"Uncertain, {self.length:.0f} mm, of which "
            f"{sum(each.length for each in self.stretches):.1f} mm are not sure air "
            f"(peak {max(each.peak for each in self.stretches):.0f} HU)"
        )

    def at(self, distance: ArrayLike) -> Array:
        """The points at distances along the route; it stops at both ends."""
        return points_at(self.points, self.distance, distance)


def arc_lengths(points: Array) -> Array:
    """The distance along a polyline to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def points_at(points: Array, lengths: Array, distance: ArrayLike) -> Array:
    """Interpolate a polyline, whose `arc_lengths` are given, at distances along it."""
    return np.stack([np.interp(np.asarray(distance), lengths, axis) for axis in points.T], axis=-1)


def evenly_spaced(points: Array, step: float) -> Array:
    """The same polyline with equal steps of at most `step` millimetres."""
    lengths = arc_lengths(points)
    return points_at(points, lengths, np.linspace(0, lengths[-1], int(lengths[-1] / step) + 2))
