"""Named points in space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from saakscope.volume import Array

LPS_SIGNS = np.array([-1.0, -1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Points:
    """Positions of shape (n, 3) in RAS millimetres, and a name for each."""

    positions: Array
    names: Sequence[str]
    unplaced: tuple[int, ...] = ()
    """The places in the file's list, from 0, of points left out for having no position."""

    def __len__(self) -> int:
        return len(self.positions)

    @classmethod
    def numbered(
        cls, positions: ArrayLike, names: Sequence[str] = (), unplaced: Sequence[int] = ()
    ) -> Points:
        """Points that are called by their number, from 1, where they have no name."""
        array = np.asarray(positions, float).reshape(-1, 3)
        given = names or [""] * len(array)
        return cls(array, tuple(name or str(n) for n, name in enumerate(given, 1)), tuple(unplaced))
