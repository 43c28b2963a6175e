"""Which side of a structure's border a voxel looks like, judged by the brightness close by."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from saakscope.segment.slices.outlines import Cues
from saakscope.volume import Array

_BINS = 32


def side(values: Array, inside: Array, outside: Array, noise: float) -> Array:
    """Positive where a value is nearer the local mean inside than the one outside."""
    contrast = inside - outside
    return np.asarray(4 * (values - (inside + outside) / 2) * contrast / (contrast**2 + noise**2))


def drawn_level(sides: Array, known: Array, drawn: Array, near: Array) -> Cues:
    """At which `sides` the user put the border, and how clearly they differ across it.

    `near` is the structure's smoothed chance, from which `drawn` departs most at the border.
    """
    within, beyond = (
        np.sum(sides * rim) / (rim.sum() + 1)
        for rim in (drawn * np.square(1 - near), known * (1 - drawn) * np.square(near))
    )
    return {"contrast drawn level": within + beyond, "contrast drawn gap": within - beyond}


def across_the_border(
    image: Array, chance: Array, flat: Array, per_unit: Array
) -> Iterator[tuple[str, Array]]:
    """The image a little way up and down the slope of `chance`, from the nodes `flat`."""
    places = np.array(np.unravel_index(flat, chance.shape))
    strides = np.array([[chance[0].size], [chance.shape[2]], [1]])
    ahead = flat + strides * (places < np.array(chance.shape)[:, None] - 1)
    behind = flat - strides * (places > 0)
    inward = (chance.take(ahead) - chance.take(behind)) * per_unit[:, None]
    inward *= per_unit[:, None] / (np.linalg.norm(inward, axis=0) + 1e-4)
    for units in (-2, -1, 1, 2):
        values = ndimage.map_coordinates(image, places + units * inward, order=1, mode="nearest")
        yield f"profile {units}", values


def histogram_odds(values: Array, chance: Array) -> Array:
    """How much more common each value is inside the structure than outside, as a logarithm."""
    bins = np.clip((values + 4) * _BINS / 8, 0, _BINS - 1)
    whole = bins.astype(int)
    inside, outside = (np.bincount(whole, share, _BINS) + 1 for share in (chance, 1 - chance))
    odds = np.log(inside / inside.sum() / (outside / outside.sum()))
    return np.asarray(np.interp(bins - 0.5, np.arange(_BINS), odds))
