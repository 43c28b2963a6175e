"""Generated pelvic CT over a course of radiotherapy.

From day to day the bladder fills and pushes the prostate down and back, the rectum swells and
pushes it forward, and the patient lies a little differently. The prostate is as dense as the
muscle that touches it, give or take the noise.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from saakscope.geometry import voxel_centres
from saakscope.phantoms.shapes import Field, cone, coverage, ellipsoid, smooth_intersection
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume

SEGMENTS = (Segment(1, "Prostate", (0.3, 0.8, 0.85)), Segment(2, "Bladder", (0.87, 0.3, 0.3)))

_HALF_SIZE = np.array([125, 95, 85])
_FAT, _MUSCLE, _PROSTATE, _BLADDER_WALL, _URINE, _BONE, _NOISE = -90, 55, 40, 32, 10, 600, 15


def generate_pelvis(
    day: int = 0, patient: int = 0, spacing: float = 2.0
) -> tuple[Volume, Segmentation]:
    """One day's scan of one patient, in Hounsfield units, and its labels."""
    person, today = np.random.default_rng([patient, 1]), np.random.default_rng([patient, day, 2])
    axes = [np.arange(-half, half, spacing) for half in _HALF_SIZE]
    prostate, bladder, density = _anatomy(person, today, axes, spacing)

    # Each voxel's place in the patient: set-up error, and a little bending of soft tissue.
    grid = Volume.from_spacing(density, spacing, -_HALF_SIZE)
    points = voxel_centres(grid)
    lie = Rotation.from_rotvec(today.normal(0, 2, 3), degrees=True).as_matrix()
    points = points @ (lie * person.uniform(0.92, 1.08, 3)) + today.normal(0, 5, 3)
    for random in (person, today, today, today):
        phase = (points @ random.normal(0, 0.04, 3) + random.uniform(0, 7)).astype(np.float32)
        points += np.sin(phase)[..., None] * random.normal(0, 0.9, 3)
    prostate, bladder, density = (
        grid.with_voxels(part).sample(points) for part in (prostate, bladder, density)
    )

    labels = np.where(prostate < 0, 1, 2 * (bladder < 0)).astype(np.uint8)
    noise = ndimage.gaussian_filter(today.standard_normal(grid.shape, np.float32), 0.5)
    image = grid.with_voxels(np.rint(density + _NOISE * noise / noise.std()).astype(np.int16))
    return image, Segmentation.from_labels(grid.with_voxels(labels), SEGMENTS)


def _anatomy(
    person: np.random.Generator, today: np.random.Generator, axes: list[Array], spacing: float
) -> tuple[Array, Array, Array]:
    """Distance to the prostate and to the bladder, and density."""
    filling, stool = today.uniform(0, 1, 2)
    gland = np.array([23, 18, 20]) * person.uniform(0.85, 1.15, 3) * (1, 1, 1 - 0.1 * filling)
    middle = np.array([0, 5 * stool - 5 * filling**2, -28 - 7 * filling**2])
    prostate = Field(axes, ellipsoid(middle, gland))
    prostate.add(ellipsoid(middle + gland * (0, 0.1, -0.5), gland * 0.6), blend=4)

    # The bladder widens first, and only then rises and leans forward.
    radii = np.array([30 + 17 * filling**0.5, 27 + 17 * filling, 17 + 24 * filling**1.5])
    radii *= person.uniform(0.9, 1.1, 3)
    dome = middle + np.array([0, 8 + 9 * filling**2, gland[2] + radii[2] - 7 - 3 * filling])
    bladder = Field(axes, ellipsoid(dome, radii)).distance
    bladder = smooth_intersection(bladder, -prostate.distance, 2)

    width = 11 + 8 * stool
    behind = middle - (0, gland[1] + width - 1, 0)
    soft = Field(axes, cone(behind - (0, -12, 55), behind, 10, width))
    soft.add(cone(behind, behind + np.array([0, -22, 70]), width))
    soft.add(cone(middle, (0, 2, -80), 9, 14))
    bones = Field(axes, cone((0, -78, 0), (0, -70, 80), 7, 18))
    for side in (-1, 1):
        sling = middle + gland * (side, -0.2, -0.4)
        soft.add(ellipsoid(sling + np.array([side * 2, 0, 0]), (6, 28, 22)))
        soft.add(ellipsoid((side * 57, -5, -22), (12, 36, 34)))
        soft.add(ellipsoid((side * 66, -64, -10), (48, 22, 62)))
        soft.add(ellipsoid((side * 22, 76, 40), (20, 7, 70)))
        soft.add(ellipsoid((side * 14, middle[1] - 24, middle[2] + 24), (13, 7, 8)))
        soft.add(*(ellipsoid(today.normal((side * 35, 20, 68), 10), 12) for _ in range(3)))
        bones.add(ellipsoid((side * 90, 5, -8), 23), ellipsoid((side * 82, -12, 52), (9, 42, 46)))
        bones.add(cone((side * 7, 42, -36), (side * 68, 22, -10), 9))
        bones.add(cone((side * 7, 42, -40), (side * 56, -24, -62), 7, 12))
    gas = Field(
        axes, ellipsoid(behind + today.normal(0, (1, 1, 8)), 1 + 9 * stool * today.random())
    )
    body = Field(axes, ellipsoid((0, 0, 0), (170, 92, 900)))

    density = np.full(bladder.shape, -1000, np.float32)
    for distance, value in (
        (body.distance, _FAT),
        (soft.distance, _MUSCLE),
        (gas.distance, -900),
        (bones.distance, _BONE),
        (bones.distance + 3, _BONE / 3),
        (bladder, _BLADDER_WALL),
        (bladder + 3, _URINE),
        (prostate.distance, _PROSTATE),
    ):
        density += (value - density) * coverage(distance, spacing)
    return prostate.distance, bladder, density
