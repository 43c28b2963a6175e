"""An organ's mean surface. Moving its points moves the surface, so no mesh is needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from saakscope.geometry import unit, voxel_centres
from saakscope.segment.alignment.sampling import grid_around
from saakscope.volume import Array, Volume, transform_points

POINTS = 400
_CELLS_ALONG = 34
_RIPPLES = 48
_POINTS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Organ:
    """Signed distance to the mean surface, and points spread evenly over it.

    A `hull` stands for the organ's convex hull, and gives way to the organs that dent it.
    """

    distance: Volume
    points: Array
    hull: bool

    @cached_property
    def gap(self) -> float:
        """The usual distance from one point to the next."""
        return float(np.median(np.sort(cdist(self.points, self.points), axis=1)[:, 1:4]))

    @cached_property
    def mean_normals(self) -> Array:
        return outward_normals(self.distance, self.points)

    @cached_property
    def _tangents(self) -> Array:
        """Two matrices that take a shape's points to its tangents."""
        normals = self.mean_normals
        first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        spline = _spline(self.points, np.eye(len(self.points)))
        steps = self.gap * np.stack([first, np.cross(normals, first)])
        return np.stack([spline(self.points + step) - spline(self.points - step) for step in steps])

    def normals(self, shape: Array) -> Array:
        """Outward unit normals where the points have moved to `shape`."""
        return unit(np.cross(*(self._tangents @ shape)))

    def neighbours(self, width: float) -> Array:
        """Gaussian weights between points that face the same way, `width` in gaps."""
        apart = cdist(self.points, self.points, "sqeuclidean") / (width * self.gap) ** 2
        return np.asarray(np.exp(self.mean_normals @ self.mean_normals.T - 1 - apart / 2))

    @cached_property
    def ripples(self) -> Array:
        """Smooth functions over the points, in columns, whose random sum has a variance of 1."""
        values, vectors = np.linalg.eigh(self.neighbours(2.5))
        return np.asarray(vectors[:, -_RIPPLES:] * np.sqrt(np.abs(values[-_RIPPLES:])))

    def depth(self, shape: Array) -> Volume:
        """How far inside `shape` each cell of a grid around it is; negative outside."""
        cell = float(np.ptp(shape, axis=0).max()) / _CELLS_ALONG
        margin = 2 * cell + self.gap
        grid = grid_around(np.array([shape.min(axis=0) - margin, shape.max(axis=0) + margin]), cell)
        there = _spline(shape, self.points, cell / 10)(voxel_centres(grid).reshape(-1, 3))
        return grid.with_voxels(-self.distance.sample(there).reshape(grid.shape))


def _spline(knots: Array, values: Array, smoothing: float = 0.0) -> Callable[[Array], Array]:
    """SciPy's `RBFInterpolator` with the linear kernel, twice as quick by matrix products."""
    middle = knots.mean(axis=0)

    def terms(points: Array) -> tuple[Array, Array]:
        own, others = points - middle, knots - middle
        left = np.column_stack([own, np.ones(len(own)), np.square(own).sum(axis=1)])
        right = np.column_stack([-2 * others, np.square(others).sum(axis=1), np.ones(len(others))])
        squares = left @ right.T
        return np.sqrt(np.abs(squares, out=squares), out=squares), left[:, :4]

    distances, affine = terms(knots)
    np.fill_diagonal(distances, -smoothing)
    system = np.block([[distances, affine], [affine.T, np.zeros((4, 4))]])
    weights = np.linalg.solve(system, np.pad(values, ((0, 4), (0, 0))))

    def at(points: Array) -> Array:
        parts = map(terms, np.array_split(points, len(points) // _POINTS_AT_ONCE + 1))
        return np.vstack(
            [distances @ weights[:-4] + rest @ weights[-4:] for distances, rest in parts]
        )

    return at


def filled(organs: tuple[Organ, ...], shapes: Array, pose: Array, onto: Volume) -> Array:
    """Number the voxels inside each shape from 1. A voxel goes to the organ it lies deepest in."""
    classes, deepest = np.zeros(onto.shape, np.uint8), np.zeros(onto.shape, np.float32)
    for number, (organ, shape) in enumerate(zip(organs, shapes, strict=True), 1):
        depth = organ.depth(transform_points(pose, shape))
        box = onto.box_around(depth.corners())
        if classes[box].size:
            inside = depth.resampled(onto.crop(box)).voxels * (1e-6 if organ.hull else 1)
            classes[box][inside > deepest[box]] = number
            np.maximum(deepest[box], inside, out=deepest[box])
    return classes


def outward_normals(distance: Volume, points: Array) -> Array:
    """The direction in which a volume's values rise at RAS points."""
    steps = np.eye(3) * distance.spacing.max() * 0.7
    return unit(distance.sample(points[:, None] + steps) - distance.sample(points[:, None] - steps))
