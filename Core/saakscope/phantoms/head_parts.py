"""The generated head's anatomy, as shapes.

Millimetres from the anterior nasal spine: x to the right, y forward, z up. Passages are a little
wider than most people's, so that they stay open on a coarse grid.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope.phantoms.shapes import Shape, cone, ellipsoid, smooth_intersection
from saakscope.volume import Array

Point = tuple[float, float, float]

CHOANA_Y = -62.0
BLOCKAGE_Y = -6.0

FACE = (
    ellipsoid((0, -56, 2), (55, 60, 72)),
    ellipsoid((0, -70, 62), (60, 77, 70)),
    cone((-24, -29, 54), (24, -29, 54), 30),
    cone((-25, -32, 23), (25, -32, 23), 28),
)
NOSE = (
    cone((0, 1, 46), (0, 20, 11), 5, 7.5),
    ellipsoid((0, 4, 18), (14, 14, 23)),
    ellipsoid((10, 10, 6), (8.5, 10, 7.5)),
    ellipsoid((-10, 10, 6), (8.5, 10, 7.5)),
)
LIPS = (ellipsoid((0, -3, -18), (22, 9, 4.5)), ellipsoid((0, -5, -27), (20, 9, 4.5)))
NASOPHARYNX = (ellipsoid((0, -72, 11), (16, 14, 13)), cone((0, -77, 4), (0, -79, -16), 9, 6))
PALATE = ellipsoid((0, -30, -3.5), (27, 29, 3))
CLIVUS = cone((0, -87, 36), (0, -98, 8), 7, 6)
SPINE = tuple(ellipsoid((0, -99, z), (13, 8, 6)) for z in (-9, -24))
TEETH = tuple(
    cone((x, y, -9), (x, y, -19), 2, 3.2)
    for turn in np.linspace(-1.5, 1.5, 12)
    for x, y in [(24 * np.sin(turn), -40 + 33 * np.cos(turn))]
)


def _profile(along: Array, knots: tuple[float, ...], values: tuple[float, ...]) -> Array:
    """A broken line with rounded corners."""
    shifted = [np.interp(along + shift, knots, values) for shift in np.linspace(-2.5, 2.5, 7)]
    return np.asarray(np.mean(shifted, axis=0), np.float32)


def _septum_x(y: Array, z: Array, deviation: float) -> Array:
    return np.asarray(deviation * np.exp(-(((y + 26) / 18) ** 2) - ((z - 16) / 14) ** 2))


def septal_plate(deviation: float) -> Shape:
    """The bone in the back of the septum; its front is cartilage."""

    def distance(x: Array, y: Array, z: Array) -> Array:
        outline = np.maximum(np.maximum(-60 - y, y + 24 - 0.35 * z), np.maximum(-3 - z, z - 56))
        return np.asarray(np.maximum(np.abs(x - _septum_x(y, z, deviation)) - 0.6, outline))

    return Shape(distance, (-3, -60, -3), (3, 0, 56))


def brain() -> Shape:
    """The inside of the skull, whose floor steps down behind the sphenoid."""
    vault = ellipsoid((0, -74, 66), (51, 61, 60))

    def distance(x: Array, y: Array, z: Array) -> Array:
        floor = _profile(y, (-105, -92, -82, -60, -20), (22, 44, 50, 50, 51))
        return smooth_intersection(vault.distance(x, y, z), floor - z, 4)

    return Shape(distance, vault.low, vault.high)


@dataclass(frozen=True)
class Side:
    """The paired structures of one side. `sign` is 1 on the right and -1 on the left."""

    name: str
    sign: int
    deviation: float
    swelling: float
    sinus_size: float
    cell_shifts: Array

    @classmethod
    def random(cls, name: str, deviation: float, rng: np.random.Generator) -> Side:
        sign = 1 if name == "right" else -1
        swelling, sinus_size = rng.uniform(0.88, 1.08), rng.uniform(0.86, 1.06)
        return cls(name, sign, deviation, swelling, sinus_size, rng.uniform(-1, 1, (8, 3)))

    def at(self, lateral: float, y: float, z: float) -> Point:
        return (self.sign * lateral, y, z)

    @property
    def points(self) -> dict[str, Point]:
        return {
            f"{self.name} nostril": self.at(7.5, 11, 4),
            f"{self.name} maxillary sinus": self.at(30, -32, 14),
            f"{self.name} frontal sinus": self.at(11, -6, 64),
            f"{self.name} sphenoid sinus": self.at(9, -71, 37),
        }

    def cavity(self) -> Shape:
        """The space between septum and lateral wall, before the turbinates fill it."""

        def distance(x: Array, y: Array, z: Array) -> Array:
            medial = 1.9 - self.sign * (x - _septum_x(y, z, self.deviation))
            width = _profile(z, (0, 6, 27, 35, 46), (15, 17.5, 16, 6, 5))
            taper = _profile(y, (-66, -52, -18, -2, 10), (0.85, 1, 1, 0.62, 0.55))
            roof = _profile(y, (-66, -60, -55, -18, -4, 12), (20, 24, 46, 46, 33, 12))
            walls = smooth_intersection(medial, self.sign * x - width * taper, 2)
            outline = np.maximum(np.maximum(0.5 - z, (z - roof) * 0.7), np.abs(y + 30) - 38)
            return smooth_intersection(walls, outline, 3)

        return Shape(distance, (-18, -68, 0), (18, 10, 46))

    def vestibule(self) -> tuple[Shape, ...]:
        bend = self.at(7, 9, 7)
        return cone(self.at(8, 14, -3), bend, 4.2), cone(bend, self.at(6, -2, 11), 4.2, 3.8)

    def turbinates(self) -> tuple[Shape, ...]:
        """The inferior and the middle turbinate, each a body and the sheet that it hangs from."""
        return (
            ellipsoid(self.at(11, -34, 8.5), (4.2 * self.swelling, 25, 5.6 * self.swelling)),
            ellipsoid(self.at(15, -33, 13), (6.5, 25, 2.8)),
            ellipsoid(self.at(8.6, -39, 24.5), (2.8 * self.swelling, 17, 5.5 * self.swelling)),
            ellipsoid(self.at(8.2, -39, 32), (1.8, 16, 8)),
        )

    def conchae(self) -> tuple[Shape, ...]:
        """The bone inside the turbinates."""
        return (
            ellipsoid(self.at(10.8, -34, 9.5), (0.8, 19, 3.6)),
            ellipsoid(self.at(15, -33, 13), (5, 19, 0.7)),
            ellipsoid(self.at(8.4, -39, 29), (0.6, 13, 8)),
        )

    def tubal_cushion(self) -> Shape:
        return cone(self.at(15, -73, 15), self.at(15.5, -77, 5), 4, 3)

    def maxillary_sinus(self) -> Shape:
        radii = np.array([12, 18, 15]) * self.sinus_size
        return ellipsoid(self.at(20 + radii[0], -33, 14), radii)

    def other_sinuses(self) -> tuple[Shape, ...]:
        """The frontal and the sphenoid sinus."""
        return (
            ellipsoid(self.at(11.5, -6, 64), (10 * self.sinus_size, 4.2, 9 * self.sinus_size)),
            ellipsoid(self.at(9.3, -71, 37), (8, 9.5 * self.sinus_size, 8)),
        )

    def ethmoid_cells(self) -> list[Shape]:
        places = [(y, z) for y in (-25, -33.5, -42, -50.5) for z in (37, 45)]
        return [
            ellipsoid(self.at(12.8, y + 0.5 * dy, z + 0.4 * dz), (4.4 + 0.4 * dx, 3.6, 3.4))
            for (y, z), (dx, dy, dz) in zip(places, self.cell_shifts, strict=True)
        ]

    def ostia(self) -> tuple[Shape, ...]:
        """The ways into the maxillary, frontal and sphenoid sinus and the ethmoid bulla."""
        recess = self.at(10.5, -15, 40)
        return (
            cone(self.at(13, -27, 21), self.at(27, -30, 19), 2.3),
            cone(self.at(12, -20, 26), recess, 2.1),
            cone(recess, self.at(9, -6.5, 59), 2.1),
            cone(self.at(4, -52, 35), self.at(7, -67, 37), 2.0),
            cone(self.at(13.5, -33, 27), self.at(13, -33.5, 37), 1.4),
        )

    def orbit(self) -> Shape:
        return cone(self.at(32, -17, 47), self.at(19, -55, 44), 15.5, 4)

    def eye(self) -> Shape:
        return ellipsoid(self.at(31, -14, 47), 11.5)

    def eyelids(self) -> Shape:
        return ellipsoid(self.at(31, -13, 47), (15, 13, 11))

    def eye_socket(self) -> Shape:
        """The hollow in the face that the lids lie in."""
        return ellipsoid(self.at(29, 6, 46), (20, 12, 11))

    def cheekbone(self) -> Shape:
        return cone(self.at(42, -30, 26), self.at(50, -66, 27), 4.5, 2.5)

    def optic_nerve(self) -> tuple[Shape, ...]:
        apex = self.at(19, -56, 45)
        return cone(self.at(29, -26, 47), apex, 2), cone(apex, self.at(9, -76, 49.5), 2)

    def carotid(self) -> tuple[Shape, ...]:
        bend = self.at(21, -82, 28)
        return cone(self.at(26, -90, -40), bend, 2.6), cone(bend, self.at(20, -70, 41), 2.6)
