"""Kernel PCA of corresponding surface points, with pre-images (Mika et al., NIPS 1998)."""

import numpy as np
from scipy.spatial.distance import cdist

from saakscope.volume import Array

_PRE_IMAGE_STEPS = 12


class ShapeSpace:
    """The modes of shapes of shape (cases, points, 3). Coordinates are standard deviations.

    The distance of two shapes is the RMS distance of their points, so the kernel's `width` is in
    millimetres. By default it is the RMS distance between the cases. `linear` gives plain PCA.
    """

    def __init__(
        self, shapes: Array, modes: int = 10, width: float | None = None, linear: bool = False
    ) -> None:
        self.shapes, self._linear = shapes, linear
        count = len(shapes)
        self._squares = self._squared_distances(shapes)
        self.width = width or max(float(np.sqrt(self._squares.sum() / (count * (count - 1)))), 1e-9)
        self._kernel = self._similarity(self._squares)
        centring = np.eye(count) - 1 / count
        values, vectors = np.linalg.eigh(centring @ self._kernel @ centring)
        kept = np.argsort(-values)[:modes]
        kept = kept[values[kept] > max(1e-6 * values.max(), 1e-12)]
        self._values, self._vectors = values[kept], vectors[:, kept]

    @property
    def modes(self) -> int:
        return len(self._values)

    def coordinates(self, shapes: Array) -> Array:
        """Project shapes on the modes."""
        similarity = self._similarity(self._squared_distances(shapes)) - self._kernel.mean(axis=0)
        return np.asarray(similarity @ self._vectors * np.sqrt(len(self.shapes)) / self._values)

    def pre_images(self, coordinates: Array) -> Array:
        """The shapes that come nearest to rows of coordinates. Each is a blend of the cases."""
        count = len(self.shapes)
        blend = target = 1 / count + coordinates @ self._vectors.T / np.sqrt(count)
        for _ in range(0 if self._linear else _PRE_IMAGE_STEPS):
            squares = blend @ self._squares
            squares -= squares.min(axis=1, keepdims=True)
            pull = target * self._similarity(squares)
            total = pull.sum(axis=1, keepdims=True)
            # Far from every case the fixed point runs away; the blend then stays where it is.
            steady = total > 0.1 * np.abs(pull).sum(axis=1, keepdims=True)
            blend = np.divide(pull, total, out=blend.copy(), where=steady)
        return np.tensordot(blend, self.shapes, 1)

    def _squared_distances(self, shapes: Array) -> Array:
        flat = [group.reshape(len(group), -1) for group in (shapes, self.shapes)]
        return np.asarray(cdist(*flat, "sqeuclidean") / self.shapes.shape[1])

    def _similarity(self, squares: Array) -> Array:
        scaled = -squares / (2 * self.width**2)
        return np.asarray(scaled if self._linear else np.exp(scaled))
