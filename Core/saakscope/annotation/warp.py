"""The map from MR to ultrasound that every fit produces: an affine plus radial terms."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from saakscope.errors import InputError
from saakscope.volume import Array, transform_points

Kernel = Callable[[Array], tuple[Array, Array]]
"""Takes distances r, and returns the radial function and its derivative divided by r."""

_INVERSE_TOLERANCE_MM = 1e-3
_NEWTON_STEPS = 30
_DISTANCES_AT_ONCE = 500_000


def thin_plate_kernel(distance: Array) -> tuple[Array, Array]:
    """In three dimensions, the spline that bends least is a sum of plain distances."""
    return distance, np.divide(1, distance, out=np.zeros_like(distance), where=distance > 0)


@dataclass(frozen=True, eq=False)
class Warp:
    """``matrix @ x + sum(weights[i] * kernel(|x - centres[i]|))``, in RAS millimetres."""

    matrix: Array
    centres: Array = field(default_factory=lambda: np.empty((0, 3)))
    weights: Array = field(default_factory=lambda: np.empty((0, 3)))
    kernel: Kernel = thin_plate_kernel

    @property
    def is_linear(self) -> bool:
        return not len(self.centres)

    def forward(self, points: ArrayLike) -> Array:
        """Take MR points, shape (..., 3), to the ultrasound."""
        return self._in_batches(lambda batch: self._with_jacobian(batch)[0], points)

    def inverse(self, points: ArrayLike) -> Array:
        """Take ultrasound points, shape (..., 3), to the MR. Refuses where the warp folds."""
        return self._in_batches(self._solve, points)

    def refuse_folds(self, points: Array) -> None:
        """Raise `InputError` if space is turned inside out at any of the MR `points` (n, 3)."""
        self._in_batches(self._check, points)

    def _in_batches(self, work: Callable[[Array], Array], points: ArrayLike) -> Array:
        flat = np.asarray(points, float).reshape(-1, 3)
        count = 1 + len(flat) * len(self.centres) // _DISTANCES_AT_ONCE
        results = [work(batch) for batch in np.array_split(flat, count)]
        return np.concatenate(results).reshape(np.shape(points))

    def _with_jacobian(self, points: Array) -> tuple[Array, Array]:
        value, slope = self.kernel(cdist(points, self.centres))
        moments = (self.weights[:, :, None] * self.centres[:, None]).reshape(-1, 9)
        jacobian = (slope @ self.weights)[:, :, None] * points[:, None]
        jacobian += self.matrix[:3, :3] - (slope @ moments).reshape(-1, 3, 3)
        return transform_points(self.matrix, points) + value @ self.weights, jacobian

    def _check(self, points: Array) -> Array:
        volume_change = np.linalg.det(self._with_jacobian(points)[1])
        if volume_change.min(initial=1) <= 0:
            raise _fold_at(points[volume_change.argmin()])
        return points

    def _solve(self, targets: Array) -> Array:
        """Newton's method, with shorter steps for a point whose miss has grown."""
        points = transform_points(np.linalg.inv(self.matrix), targets)
        unsolved = np.arange(len(points))
        last_miss, stride = np.full(len(points), np.inf), np.ones(len(points))
        for _ in range(_NEWTON_STEPS):
            reached, jacobian = self._with_jacobian(points[unsolved])
            miss = targets[unsolved] - reached
            size = np.linalg.norm(miss, axis=1)
            stride[unsolved[size > last_miss[unsolved]]] /= 2
            last_miss[unsolved] = size
            far = size > _INVERSE_TOLERANCE_MM
            unsolved = unsolved[far]
            if not unsolved.size:
                return self._check(points)
            step = np.linalg.solve(jacobian[far], miss[far, :, None])[..., 0]
            points[unsolved] += stride[unsolved, None] * step
        raise _fold_at(transform_points(np.linalg.inv(self.matrix), targets[unsolved[0]]))


def _fold_at(point: Array) -> InputError:
    return InputError(
        "the warp folds over itself near MR point ({:.0f}, {:.0f}, {:.0f}); look for swapped or "
        "misplaced pairs there, or choose a stiffer fit".format(*point)
    )
