"""A generated sinus CT with its true labels, for the demo, the examples and the tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from saakscope.phantoms import head_parts as parts
from saakscope.phantoms.head_parts import Side
from saakscope.phantoms.shapes import Field, coverage
from saakscope.segmentation import Colour, Segment, Segmentation
from saakscope.volume import Array, Volume

_LOW, _HIGH = np.array([-66, -106, -32]), np.array([66, 36, 80])
_AIR, _FAT, _SOFT, _BONE, _ENAMEL = -1000, -80, 45, 1000, 1900
_LAMINA_MM = 0.2

_COLOURS: dict[str, Colour] = {
    "soft tissue": (0.87, 0.55, 0.5),
    "bone": (0.95, 0.84, 0.57),
    "right maxillary sinus": (0.3, 0.6, 0.9),
    "left maxillary sinus": (0.35, 0.8, 0.75),
    "right nasal cavity": (0.5, 0.75, 0.35),
    "left nasal cavity": (0.85, 0.8, 0.3),
    "nasopharynx": (0.65, 0.5, 0.85),
    "other sinuses": (0.6, 0.7, 0.8),
    "right orbit": (0.95, 0.6, 0.2),
    "left orbit": (0.95, 0.7, 0.35),
    "skull base": (0.75, 0.4, 0.75),
    "optic nerves": (0.95, 0.9, 0.3),
    "carotid arteries": (0.85, 0.15, 0.15),
}


@dataclass(frozen=True, eq=False)
class Head:
    """A CT in Hounsfield units, three sets of labels on its grid, and named RAS points in air."""

    image: Volume
    tissues: Segmentation
    airway: Segmentation
    at_risk: Segmentation
    points: dict[str, Array]


def generate_head(
    spacing: ArrayLike = (0.8, 0.7, 0.7),
    seed: int = 0,
    blocked: Literal["right", "left"] | None = None,
    blockage_mm: float = 4.0,
    noise: float = 20.0,
) -> Head:
    """Generate one patient, who is the same for a `seed` at every `spacing` (S, A, R; mm).

    A `blocked` side has `blockage_mm` of soft tissue right across the front of its nasal cavity.
    `noise` is a standard deviation in HU.
    """
    rng = np.random.default_rng(seed)
    scale, shift = rng.uniform(0.95, 1.04, 3), rng.uniform(-2, 2, 3)
    deviation = rng.uniform(-1.2, 1.2)
    sides = [Side.random(name, deviation, rng) for name in ("right", "left")]

    steps = np.full(3, spacing, float)[::-1]
    axes = [
        (np.arange(_LOW[axis], _HIGH[axis], steps[axis]) - shift[axis]) / scale[axis]
        for axis in range(3)
    ]
    solids = _Solids(axes, sides)
    for side in sides:
        if side.name == blocked:
            solids.block(side, blockage_mm / scale[1])

    values = solids.hounsfield(1.15 * float(steps.mean()))
    values += noise * rng.standard_normal(values.shape, np.float32)
    image = Volume.from_spacing(values.clip(-1024).round().astype(np.int16), steps[::-1], _LOW)
    points = {"nasopharynx": (0.0, -73.0, 11.0), **sides[0].points, **sides[1].points}
    return Head(
        image,
        _segmentation(image, solids.tissues()),
        _segmentation(image, solids.airway()),
        _segmentation(image, solids.at_risk()),
        {name: np.array(point) * scale + shift for name, point in points.items()},
    )


def _segmentation(image: Volume, masks: dict[str, Array]) -> Segmentation:
    """Number the masks in order; where they overlap, the later one wins."""
    labels = np.zeros(image.shape, np.uint8)
    for value, mask in enumerate(masks.values(), 1):
        labels[mask] = value
    segments = [Segment(value, name, _COLOURS[name]) for value, name in enumerate(masks, 1)]
    return Segmentation.from_labels(image.with_voxels(labels), segments)


class _Solids:
    """The parts put together, each solid as a signed distance on the grid."""

    def __init__(self, axes: Sequence[Array], sides: Sequence[Side]) -> None:
        self.axes, self.sides = axes, sides
        self.x, self.y, self.z = axes[0], axes[1][:, None], axes[2][:, None, None]
        self.orbits = Field(axes, *(side.orbit() for side in sides)).distance
        self.eyes = Field(axes, *(side.eye() for side in sides)).distance
        self.nerves = Field(axes, *(s for side in sides for s in side.optic_nerve())).distance
        self.carotids = Field(axes, *(s for side in sides for s in side.carotid())).distance
        self.teeth = Field(axes, *parts.TEETH).distance
        self.brain = np.maximum(Field(axes, parts.brain()).distance, 2 - self.orbits)
        self._shape_skin()
        self._shape_air()
        self._shape_bone()

    def _shape_skin(self) -> None:
        skin = Field(self.axes, *parts.FACE, blend=6)
        self.skull = np.abs(skin.distance + 6) - 1.5
        skin.cut(*(side.eye_socket() for side in self.sides), blend=5)
        skin.add(*(side.eyelids() for side in self.sides), *parts.LIPS, blend=2)
        skin.add(*parts.NOSE, blend=3)
        self.skin = skin.distance

    def _shape_air(self) -> None:
        axes, sides = self.axes, self.sides
        air = Field(axes, *(side.cavity() for side in sides))
        self.chambers = air.distance.copy()
        air.add(*parts.NASOPHARYNX, blend=2)
        for side in sides:
            air.add(*side.vestibule(), blend=2)
            air.cut(*side.turbinates(), side.tubal_cushion(), blend=1.5)
        self.nose = air.distance < 0

        self.maxillary = Field(axes, *(side.maxillary_sinus() for side in sides)).distance
        others = Field(axes, *(shape for side in sides for shape in side.other_sinuses()))
        sinuses = np.maximum(np.minimum(self.maxillary, others.distance), 1.6 - self.orbits)
        cells = Field(axes, *(cell for side in sides for cell in side.ethmoid_cells())).distance
        np.maximum(cells, 0.9 - self.orbits, out=cells)
        self.chambers = np.minimum(self.chambers, sinuses)
        air.distance = np.minimum(air.distance, np.minimum(sinuses, cells))
        air.add(*(ostium for side in sides for ostium in side.ostia()), blend=1.5)
        self.air = np.maximum(air.distance, 2 - self.brain)

    def _shape_bone(self) -> None:
        bone = Field(self.axes)
        cartilage = np.maximum(self.y + 4, np.minimum(3.5 - np.abs(self.x), 44 - self.z))
        lining = np.maximum(np.abs(self.chambers - 1.7) - 0.8, cartilage.astype(np.float32))
        # The skull stops at the mouth, and behind the cheeks below the cranium.
        outline = np.maximum(-12 - self.z, np.minimum(-45 - self.y, 40 - self.z))
        bone.distance = np.minimum(lining, np.maximum(self.skull, outline.astype(np.float32)))
        np.minimum(bone.distance, np.abs(self.brain - 1) - 1, out=bone.distance)
        cheekbones = (side.cheekbone() for side in self.sides)
        bone.add(parts.PALATE, parts.CLIVUS, *parts.SPINE, *cheekbones, blend=2)
        np.maximum(bone.distance, 0.9 - np.minimum(self.air, self.chambers), out=bone.distance)
        conchae = (concha for side in self.sides for concha in side.conchae())
        bone.add(parts.septal_plate(self.sides[0].deviation), *conchae)
        spared = np.minimum(np.minimum(self.orbits, self.nerves), self.carotids)
        spared = np.minimum(np.minimum(spared, self.air - 0.6), -self.skin - 2)
        self.bone = np.minimum(np.maximum(bone.distance, -spared), self.teeth)

    def block(self, side: Side, thickness: float) -> None:
        slab = thickness / 2 - np.abs(self.y - parts.BLOCKAGE_Y)
        region = np.minimum(np.minimum(side.sign * self.x, 44 - self.z), slab)
        np.maximum(self.air, region.astype(np.float32), out=self.air)

    def hounsfield(self, resolution: float) -> Array:
        def share(distance: Array) -> Array:
            return coverage(distance, resolution)

        fat = share(self.orbits) - share(np.minimum(self.eyes, self.nerves))
        # Far thinner than a voxel, so that it shows as a faint ridge, as the lamina papyracea does.
        lamina = (share(self.orbits - _LAMINA_MM) - share(self.orbits)) * (self.y < -14)
        values = _SOFT + (_FAT - _SOFT) * fat.clip(0)
        values += (_BONE - values) * np.maximum(share(self.bone), lamina)
        values += (_ENAMEL - _BONE) * share(self.teeth)
        values += (_AIR - values) * share(np.minimum(self.air, -self.skin))
        return values

    def tissues(self) -> dict[str, Array]:
        return {"soft tissue": (self.skin < 0) & (self.air >= 0), "bone": self.bone < 0}

    def airway(self) -> dict[str, Array]:
        air = (self.air < 0) & (self.skin < 0)
        maxillary, nose = air & (self.maxillary < 0), air & self.nose
        right, front = self.x > 0, self.y > parts.CHOANA_Y
        return {
            "right maxillary sinus": maxillary & right,
            "left maxillary sinus": maxillary & ~right,
            "right nasal cavity": nose & (front & right),
            "left nasal cavity": nose & (front & ~right),
            "nasopharynx": nose & ~front,
            "other sinuses": air & ~nose & ~maxillary,
        }

    def at_risk(self) -> dict[str, Array]:
        orbits = (self.orbits < 0) & (self.skin < 0)
        above_nose = (np.abs(self.x) < 22) & (self.y > -85) & (self.z < 58)
        return {
            "right orbit": orbits & (self.x > 0),
            "left orbit": orbits & (self.x < 0),
            "skull base": (np.abs(self.brain) < 2) & above_nose,
            "optic nerves": self.nerves < 0,
            "carotid arteries": self.carotids < 0,
        }
