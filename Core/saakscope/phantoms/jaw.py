"""Generated cone-beam CT of both jaws with the teeth in contact.

Each seed is another person on another scanner: other proportions and missing teeth, another tilt
and field of view, uncalibrated values, shading, noise, and streaks from metal crowns.
"""

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from saakscope.phantoms.shapes import Field, Shape, cone, coverage, ellipsoid
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume

SEGMENTS = (Segment(1, "Mandible", (0.87, 0.78, 0.6)), Segment(2, "Maxilla", (0.77, 0.67, 0.42)))

_FINEST_MODEL = 1.0
_SIDES = (-1, 1)


def generate_jaw(
    seed: int = 0, spacing: float = 1.0, field_of_view: float | None = None
) -> tuple[Volume, Segmentation]:
    """A scan and its labels, teeth included. `field_of_view` is the cube's side in millimetres."""
    random = np.random.default_rng([seed, 7])
    size = round((field_of_view or 150 + seed * 13 % 30) / spacing)
    coarse = round(size * spacing / max(spacing, _FINEST_MODEL))
    step = (size - 1) * spacing / (coarse - 1)
    axis = (np.arange(coarse, dtype=np.float32) - (coarse - 1) / 2) * np.float32(step)

    mandible, maxilla, density, metal = _anatomy(random, step)
    index = np.moveaxis(density.to_index(_head_points(random, axis)), -1, 0).astype(np.float32)
    lower, upper, tissue, crowns = (
        ndimage.map_coordinates(part.voxels, index, order=1, mode="nearest")
        for part in (mandible, maxilla, density, metal)
    )
    values = _scanned(random, tissue, crowns, axis)
    if coarse != size:
        lower, upper, values = (
            ndimage.zoom(part, size / coarse, order=1, mode="nearest")
            for part in (lower, upper, values)
        )
    labels = np.where(upper < lower, np.uint8(2), np.uint8(1)) * (np.minimum(lower, upper) < 0)

    values += random.standard_normal(values.shape, np.float32) * (110 / max(spacing, 0.7))
    values = values * float(random.uniform(0.6, 1.5)) + float(random.uniform(-300, 900))
    across = np.linspace(-1, 1, size)
    outside = np.hypot(across, across[:, None]) > 1.08
    values[:, outside], labels[:, outside] = values.min() - 1, 0
    image = Volume.from_spacing(values.astype(np.int16), spacing, axis[0] + random.normal(0, 40, 3))
    return image, Segmentation.from_labels(image.with_voxels(labels), SEGMENTS)


def _head_points(random: np.random.Generator, axis: Array) -> Array:
    """Where each voxel lies in the standard head: tilted, scaled and smoothly bent."""
    points = np.stack(np.meshgrid(axis, axis, axis, indexing="ij")[::-1], axis=-1)
    tilt = Rotation.from_rotvec(random.uniform(-1, 1, 3) * (18, 8, 8), degrees=True).as_matrix()
    points = points @ (tilt * random.uniform(0.92, 1.1, 3)) + random.normal((0, 5, 0), 4)
    for _ in range(6):
        phase = (points @ random.normal(0, 0.025, 3) + random.uniform(0, 7)).astype(np.float32)
        points += np.sin(phase)[..., None] * random.normal(0, 1.3, 3)
    return np.asarray(points)


def _arch(along: float, height: float, outward: float = 0) -> Array:
    """A point on the dental arch, from -1 (left) to 1 (right)."""
    angle = 1.5 * along
    return np.array([(27 + outward) * np.sin(angle), 6 + (44 + outward) * np.cos(angle), height])


def _bar(points: list[Array], radius: float) -> list[Shape]:
    return [cone(a, b, radius) for a, b in itertools.pairwise(points)]


def _jaws(random: np.random.Generator, axes: list[Array]) -> tuple[Field, Field]:
    chin, depth, thick = random.normal(0, 2.5), random.normal(0, 2), random.uniform(-0.6, 0.8)
    mandible, maxilla = Field(axes), Field(axes)
    stations = np.linspace(-1, 1, 11)
    for height, lean in ((-14, 0), (-21, 0.4), (-28 + depth, 1)):
        curve = [_arch(t, height, lean * (7 * t**2 + chin * (1 - t**2))) for t in stations]
        mandible.add(*_bar(curve, 5.5 + thick), blend=1)
    for side in _SIDES:
        mirror = np.array([side, 1, 1])
        angle, condyle = mirror * (45, -22, -20 + depth), mirror * (50, -32, 34)
        front, coronoid = mirror * (31, 6, -14), mirror * (44, -3, 29)
        mandible.add(cone(mirror * (34, 9, -27 + depth), angle, 5.5 + thick, 4), blend=2)
        for t in np.linspace(0, 1, 7):
            top = condyle + t * (coronoid - condyle) - (0, 0, 14 * np.sin(np.pi * t))
            mandible.add(cone(angle + t * (front - angle), top, 4 + thick, 2.6), blend=1)
        mandible.add(ellipsoid(condyle, (9, 5, 5)), blend=2)
        maxilla.add(ellipsoid(mirror * (24, 22, 31), (17, 20, 17)), blend=3)
        maxilla.add(cone(mirror * (30, 28, 32), mirror * (50, 20, 40), 7, 5), blend=3)
        maxilla.add(cone(mirror * (13, 42, 24), mirror * (9, 43, 54), 4, 3), blend=2)
    for height in (13, 19):
        maxilla.add(*_bar([_arch(t, height, 1) for t in stations], 5.5 + thick), blend=1)
    maxilla.add(ellipsoid((0, 25, 20), (26, 24, 3.5)), blend=2)
    return mandible, maxilla


def _anatomy(random: np.random.Generator, step: float) -> list[Volume]:
    """The standard head: distance to each jaw, density in Hounsfield units, and metal."""
    low = (-84, -90, -76)
    axes = [np.arange(start, 88, step) for start in low]
    mandible, maxilla = _jaws(random, axes)
    air = Field(axes, cone((0, -14, 26), (0, -22, -90), 8))
    for side in _SIDES:
        sinus = ellipsoid((side * 25, 21, 33), np.array([12, 15, 12]) * random.uniform(0.8, 1.05))
        nose = cone((side * 5, 70, 30), (side * 4, -12, 30), 3.5)
        maxilla.cut(sinus, nose)
        air.add(sinus, nose)
    others = Field(axes, ellipsoid((0, -32, 66), (62, 62, 22)))
    others.cut(ellipsoid((0, -32, 73), (57, 57, 22)))
    others.add(*(ellipsoid((0, -44, z), (13, 10, 7.5)) for z in range(-70, 30, 17)))
    others.add(*(cone((s * 53, 17, 41), (s * 62, -30, 44), 3.5) for s in _SIDES))
    others.add(*_bar([_arch(t, -50) * (0.6, 0.4, 1) - (0, 6, 0) for t in (-1, -0.5, 0.5, 1)], 2.5))
    skin = Field(axes, ellipsoid((0, -18, 35), (74, 84, 75)), ellipsoid((0, 12, -8), (54, 54, 42)))
    skin.add(cone((0, -30, 0), (0, -34, -90), 50), cone((0, 58, 52), (0, 68, 32), 6, 11), blend=6)
    skin.distance = np.minimum(skin.distance, mandible.distance - 5)

    bone = np.minimum.reduce([mandible.distance, maxilla.distance, others.distance])
    teeth, metal = Field(axes), Field(axes)
    bite = random.normal(0, 1)
    for (jaw, up), along in itertools.product(
        ((mandible, -1), (maxilla, 1)), np.linspace(-0.95, 0.95, 14)
    ):
        radius, outward = 3.2 + 1.6 * abs(along), 0.8 + up * 0.8
        height = bite + up * (radius - 0.7)
        crown = _arch(along, height, outward)
        missing, crowned = random.random(2) < (0.06, 0.1)
        if not missing:
            tooth = cone(crown, _arch(along, up * 19), radius, 1.5)
            jaw.add(tooth)
            teeth.add(tooth)
            metal.add(*[ellipsoid(crown, radius * 0.8)] * int(crowned))

    density = -1000 + 1040 * coverage(np.maximum(skin.distance, -air.distance), step)
    for distance, value in ((bone, 1200), (bone + 2, 400), (teeth.distance, 1900)):
        density += (value - density) * coverage(distance, step)
    parts = (mandible.distance, maxilla.distance, density, coverage(metal.distance, step))
    return [Volume.from_spacing(part, step, low) for part in parts]


def _scanned(random: np.random.Generator, density: Array, metal: Array, axis: Array) -> Array:
    """Add streaks in the planes of the metal, cupping, and a ramp of shading."""
    x, y, z = axis, axis[:, None], axis[:, None, None]
    values = density + 6000 * metal
    crowns, count = ndimage.label(metal > 0.3)
    for box in ndimage.find_objects(crowns, count):
        dx, dy = x - axis[box[2]].mean(), y - axis[box[1]].mean()
        rays = sum(
            np.cos(2 * k * np.arctan2(dy, dx) + random.uniform(0, 7)) for k in (1, 3, 5, 8, 13)
        )
        values[box[0]] += 330 * rays / (1 + np.hypot(dx, dy) / 12)
    ramp = random.normal(0, 0.0012, 3).tolist()
    shading = 0.85 + 0.25 * (x**2 + y**2) / 80**2 + ramp[0] * x + ramp[1] * y + ramp[2] * z
    return np.asarray(ndimage.gaussian_filter((values + 1000) * shading - 1000, 0.5), np.float32)
