"""The geometry of the plots in plan.html, which its template draws as SVG."""

from dataclasses import dataclass

import numpy as np

from saakscope.volume import Array


@dataclass(frozen=True)
class Chart:
    """Takes millimetres along the route and millimetres of distance to the SVG's units."""

    length: float
    highest: float

    left, right, top, bottom = 44, 790, 10, 200

    def x(self, along: Array | float) -> Array:
        return np.round(np.interp(along, (0, max(self.length, 1)), (self.left, self.right)), 1)

    def y(self, millimetres: Array | float) -> Array:
        return np.round(np.interp(millimetres, (0, self.highest), (self.bottom, self.top)), 1)

    def line(self, along: Array, millimetres: Array) -> str:
        """The `points` of a polyline."""
        return " ".join(f"{x},{y}" for x, y in zip(self.x(along), self.y(millimetres), strict=True))

    def band(self, along: Array, low: Array, high: Array) -> str:
        """The `points` of the polygon between two lines."""
        return f"{self.line(along, low)} {self.line(along[::-1], high[::-1])}"

    @staticmethod
    def ticks(end: float) -> list[int]:
        """Round numbers from 0 to `end`, twelve at most."""
        step = next(s * 10**n for n in range(9) for s in (1, 2, 5) if end / (s * 10**n) < 12)
        return list(range(0, int(end) + 1, step))
