"""The figures along a route."""

from dataclasses import dataclass

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.levels import WALL
from saakscope.endoscopy.measures import clearance
from saakscope.endoscopy.proximity import distances
from saakscope.endoscopy.route import Route
from saakscope.volume import Array

LEVEL_RANGE = 100.0
_END_MM = 2.0


@dataclass(frozen=True, eq=False)
class Profile:
    """Millimetres at each point of a route."""

    distance: Array
    clearance: Array
    clearance_low: Array
    """With the wall taken 100 HU lower; `clearance_high` takes it 100 HU higher."""
    clearance_high: Array
    bone: Array
    risk: Array | None
    """To the nearest segment at risk; None means not assessed."""

    @property
    def narrowest(self) -> int:
        """The index of least clearance, the ends aside: a click beside a wall is no narrowing."""
        inner = (self.distance >= _END_MM) & (self.distance <= self.distance[-1] - _END_MM)
        return int((self.clearance + 100 * ~inner).argmin())


def measure_route(anatomy: Anatomy, route: Route) -> Profile:
    """Measure clearance and distances along a route."""
    middle, low, high = (
        clearance(anatomy, route.points, WALL + shift) for shift in (0, -LEVEL_RANGE, LEVEL_RANGE)
    )
    return Profile(route.distance, middle, low, high, *distances(anatomy, route.points))
