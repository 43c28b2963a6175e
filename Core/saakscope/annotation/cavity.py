"""Complete a cavity from a few drawn slices, inside the scanned region."""

from collections.abc import Callable

import numpy as np

from saakscope.annotation.ultrasound import scanned_region
from saakscope.errors import InputError
from saakscope.volume import Array, Volume, bounding_box

Interpolator = Callable[[Array, int], Array]
"""Fills the empty slices of a byte array along one of its axes."""


def drawn_axis(drawn: Array) -> int:
    """The array axis across which slices were drawn with gaps between them."""
    tight = drawn[bounding_box(drawn)]
    if not tight.size:
        raise InputError("nothing is drawn yet; outline the cavity on about every fifth slice")
    filled = [tight.any(axis=tuple({0, 1, 2} - {axis})).mean() for axis in range(3)]
    if min(filled) == 1:
        raise InputError(
            "there are no empty slices between drawn ones; draw on about every fifth slice of one "
            "view, and leave the views turned to the ultrasound"
        )
    return int(np.argmin(filled))


def fill_between_slices(drawn: Array, ultrasound: Volume, interpolate: Interpolator) -> Array:
    """Interpolate a boolean drawing on the ultrasound's grid, as the paper does."""
    axis, box = drawn_axis(drawn), bounding_box(drawn, 2)
    filled = drawn.copy()
    filled[box] |= interpolate(drawn[box].astype(np.uint8), axis) > 0
    return within_scan(filled, ultrasound)


def within_scan(mask: Array, ultrasound: Volume) -> Array:
    return np.asarray(mask & scanned_region(ultrasound).voxels)
