"""A generated brain-tumour operation: FLAIR, oblique ultrasound, landmarks and true masks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from saakscope.files.images import write_image
from saakscope.files.paths import PathLike
from saakscope.files.points import Points, write_pairs
from saakscope.volume import Array, Volume

_BRAIN_RADII = np.array([46.0, 54.0, 44.0])
_SWEEP_MM = 64.0
_CAVITY_SIZES = {"before": 0.0, "during": 0.6, "after": 0.95}


@dataclass(frozen=True)
class Brain:
    """One generated case. Anatomy is a function of position, so each scan has its own grid."""

    seed: int = 0
    ultrasound_side: int = 96
    """Voxels along each edge of the ultrasound."""
    mr_spacing: float = 1.0
    shift: float = 3.0
    """Millimetres by which the brain sags around the tumour, beyond the navigation's error."""

    @cached_property
    def tumour_centre(self) -> Array:
        return np.asarray(self._random("centre").uniform([12, 5, 8], [18, 11, 14]))

    def to_mr(self, points: Array) -> Array:
        """The true warp: where the tissue at these ultrasound points was in the MR."""
        random = self._random("warp")
        turn = Rotation.from_rotvec(random.normal(0, 2.5, 3), degrees=True).as_matrix()
        arms = points - self.tumour_centre
        sag = self.shift * np.exp(-(arms**2 @ np.ones((3, 1))) / (2 * 22**2))
        moved = arms @ turn.T + random.normal(0, 2.5, 3) + sag * [0.5, 0.2, 0.84]
        return np.asarray(self.tumour_centre + moved)

    def flair(self) -> Volume:
        radius, fluid, brain = self._mr_tissues
        brightness = brain * (100 + 90 * _tumour_share(radius)) * (1 - 0.8 * fluid)
        noise = 4 * self._random("flair").standard_normal(radius.shape, np.float32)
        return self._mr_grid().with_voxels(np.abs(brightness + noise).astype(np.int16))

    def mr_tumour(self) -> Volume:
        return self._mr_grid().with_voxels(self._mr_tissues[0] < 1)

    def ultrasound(self, stage: str = "before") -> Volume:
        """Speckled, zero outside a fan, with a bright-rimmed cavity after the "before" stage."""
        radius, fluid, _ = self._ultrasound_tissues
        echo = 55 + 60 * _tumour_share(radius) + 80 * fluid
        if size := _CAVITY_SIZES[stage]:
            echo = np.where(radius < size, 12, echo + 110 * _bell((radius - size) / 0.15))
        noise = self._random(stage).standard_normal(echo.shape, np.float32)
        echo *= 1 + 0.9 * ndimage.gaussian_filter(noise, 0.8)
        return self._ultrasound_grid().with_voxels(echo.clip(1, 255).astype(np.uint8) * self._fan())

    def true_mask(self, stage: str = "before") -> Volume:
        """On the ultrasound's grid: the tumour before resection, else the cavity."""
        inside = self._ultrasound_tissues[0] < (_CAVITY_SIZES[stage] or 1)
        return self._ultrasound_grid().with_voxels(inside)

    def landmarks(self, count: int = 15, noise: float = 0.4) -> tuple[Array, Array]:
        """MR and ultrasound points, the former misplaced by `noise` millimetres along each axis."""
        random = self._random("landmarks")
        spots = random.uniform([0.15, 0.25, 0.25], [0.85, 0.75, 0.75], (count, 3))
        points = self._ultrasound_grid().to_world(spots * self.ultrasound_side)
        return self.to_mr(points) + random.normal(0, noise, points.shape), points

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    @cached_property
    def _mr_tissues(self) -> Array:
        return _render(self._mr_grid(), self._tissues)

    @cached_property
    def _ultrasound_tissues(self) -> Array:
        return _render(self._ultrasound_grid(), lambda points: self._tissues(self.to_mr(points)))

    def _ripple(self, points: Array, wavelength: float, purpose: str) -> Array:
        """A smooth random field, roughly between -1 and 1, at points shaped (3, n)."""
        random = self._random(purpose)
        waves = random.normal(size=(6, 3))
        waves *= 2 * np.pi / wavelength / np.linalg.norm(waves, axis=1, keepdims=True)
        phases = np.float32(waves) @ points + np.float32(random.uniform(0, 2 * np.pi, (6, 1)))
        return np.asarray(np.sin(phases).sum(axis=0) / 3)

    def _tissues(self, points: Array) -> Array:
        """Three values a point: tumour radius (1 on its surface), share of fluid, and brain."""
        points = np.ascontiguousarray(points.T, np.float32)
        depth = _radius(points, np.zeros(3), _BRAIN_RADII)
        lobes = 1 + 0.12 * self._ripple(points, 24, "lobes")
        tumour = _radius(points, self.tumour_centre, [14, 16, 12]) * lobes
        sulci = _bell(self._ripple(points, 26, "sulci") / 0.16) * (depth > 0.55)
        ventricles = _radius(np.abs(points), [7, 0, 0], [3.5, 16, 5]) < 1
        fluid = np.maximum(sulci, ventricles) * (1 - _tumour_share(tumour))
        return np.stack([tumour, fluid, depth < 1])

    def _mr_grid(self) -> Volume:
        shape = (2.1 * _BRAIN_RADII[::-1] / self.mr_spacing).astype(int)
        blank = np.broadcast_to(np.uint8(0), shape)
        return Volume.from_spacing(blank, self.mr_spacing, -1.05 * _BRAIN_RADII)

    def _ultrasound_grid(self) -> Volume:
        """A cube around the tumour whose first axis is the beam, tilted as a probe would be."""
        tilt = Rotation.from_euler("yx", self._random("probe").uniform([26, -24], [38, -12]), True)
        axes = tilt.as_matrix() @ [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]
        affine = np.eye(4)
        affine[:3, :3] = axes * _SWEEP_MM / self.ultrasound_side
        affine[:3, 3] = self.tumour_centre - axes @ [0.42, 0.5, 0.5] * _SWEEP_MM
        return Volume(np.broadcast_to(np.uint8(0), (self.ultrasound_side,) * 3), affine)

    def _fan(self) -> Array:
        depth, sweep, across = np.ix_(*[np.linspace(0, 1, self.ultrasound_side)] * 3)
        reach = np.hypot(depth + 0.7, sweep - 0.5)
        within = (np.abs(sweep - 0.5) < 0.3 * (depth + 0.7)) & (reach > 0.75) & (reach < 1.66)
        return np.asarray(within & (np.abs(across - 0.5) < 0.42))


def write_cases(folder: PathLike, count: int = 3, ultrasound_side: int = 96) -> None:
    """Write cases in RESECT's layout, with something to practise on in each.

    Case 1 has one wrong landmark, case 2 comes with a tumour mask, and case 3 has no landmarks.
    """
    for number in range(1, count + 1):
        brain, case = Brain(number, ultrasound_side), f"Case{number}"
        home = Path(folder, case)
        write_image(home / "MRI" / f"{case}-FLAIR.nii.gz", brain.flair())
        write_image(home / "MRI" / f"{case}-FLAIR-tumor.nii.gz", brain.mr_tumour())
        for stage in _CAVITY_SIZES if number == 1 else ("before", "after"):
            write_image(home / "US" / f"{case}-US-{stage}.nii.gz", brain.ultrasound(stage))
        if number == 2:
            write_image(home / "US" / f"{case}-US-before-tumor.nii.gz", brain.true_mask())
        mr, ultrasound = brain.landmarks()
        if number == 1:
            ultrasound[6] += [5, -4, 3]
        if number != 3:
            path = home / "Landmarks" / f"{case}-MRI-beforeUS.tag"
            write_pairs(path, Points.numbered(mr), Points.numbered(ultrasound))


def _render(grid: Volume, values_at: Callable[[Array], Array]) -> Array:
    """Evaluate a function of RAS points at every voxel, a slice at a time to spare memory."""
    first = grid.to_world(np.indices((1, *grid.shape[1:])).reshape(3, -1).T)
    slices = [values_at(first + index * grid.affine[:3, 0]) for index in range(grid.shape[0])]
    return np.stack(slices, axis=1).reshape(-1, *grid.shape)


def _radius(points: Array, centre: ArrayLike, radii: ArrayLike) -> Array:
    """1 on an ellipsoid's surface, for points shaped (3, n)."""
    centre, radii = np.array([centre, radii], np.float32)[..., None]
    return np.asarray(np.linalg.norm((points - centre) / radii, axis=0))


def _tumour_share(radius: Array) -> Array:
    return np.clip((1.05 - radius) * 10, 0, 1)


def _bell(x: Array) -> Array:
    return np.asarray(np.exp(-np.minimum(x * x, 50)))
