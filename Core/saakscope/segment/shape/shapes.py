"""What a shape model knows about its organs, and how it places them in an aligned scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.segment.shape.appearance import Appearance
from saakscope.segment.shape.fitting import Fitter
from saakscope.segment.shape.organ import Organ
from saakscope.segment.shape.space import ShapeSpace
from saakscope.volume import Array, Volume

_MOST_STARTS = 24
_MOST_MODES = 100


@dataclass(frozen=True)
class Variant:
    """Joint modes or `separate` ones for each organ; a Gaussian kernel or `linear` PCA.

    The kernel's `width` is in millimetres, and comes from the data if it is None.
    """

    separate: bool = False
    linear: bool = False
    modes: int = 10
    width: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.modes, int) and 1 <= self.modes <= _MOST_MODES):
            raise InputError(f"the number of modes must be from 1 to {_MOST_MODES}")
        if self.width is not None and not 1e-6 <= self.width <= 1e6:
            raise InputError("the kernel's width must be a positive number of millimetres")


@dataclass(frozen=True, eq=False)
class Shapes:
    """`points`, shape (cases, organs, 400, 3), are the training surfaces in the template."""

    organs: tuple[Organ, ...]
    looks: tuple[Appearance, ...]
    points: Array
    variant: Variant

    @property
    def middle(self) -> Array:
        """Where in the template the organs usually are."""
        return np.asarray(self.points.mean(axis=(0, 1, 2)))

    @property
    def leeway(self) -> float:
        """How far from the middle of the organs a user's starting place may be, in millimetres."""
        return float(np.sqrt(np.mean((self.points - self.middle) ** 2)))

    def fit(self, images: Sequence[Volume], start: Array | None = None) -> Array:
        """Fitted points, shape (organs, 400, 3), from the usual places or from around `start`."""
        cases = np.unique(np.linspace(0, len(self.points) - 1, _MOST_STARTS).astype(int))
        moves = [(case, np.zeros(3)) for case in cases]
        if start is not None:
            offsets = start - self.points.mean(axis=(1, 2))
            moves = [move for move in moves if np.linalg.norm(offsets[move[0]]) < self.leeway]
            moves += [(case, offsets[case]) for case in cases]
        count, variant = len(self.organs), self.variant
        groups = [slice(n, n + 1) for n in range(count)] if variant.separate else [slice(count)]
        fitted = []
        for group in groups:
            shapes = self.points[:, group].reshape(len(self.points), -1, 3).astype(float)
            centres = shapes.mean(axis=1, keepdims=True)
            space = ShapeSpace(shapes - centres, variant.modes, variant.width, variant.linear)
            fitter = Fitter(self.organs[group], self.looks[group], space)
            fitted.append(fitter.fit(images, [(case, centres[case] + by) for case, by in moves]))
        return np.concatenate(fitted)
