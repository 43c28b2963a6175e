"""Cheapest-path distances on a small grid."""

from collections.abc import Sequence

import numpy as np

from saakscope.volume import Array

_FAR = 1e4


def geodesic_distance(seeds: Array, costs: Sequence[Array], rounds: int = 2) -> Array:
    """Distance from the seeds, shape (maps, *grid), by sweeps along each axis in turn.

    `costs[axis]`, shape (maps or 1, *grid), is the price of the step to the next node. A path
    may turn back `rounds` times.
    """
    distance = np.where(seeds, np.float32(0), np.float32(_FAR))
    # Each sweep runs on a copy with its own axis first, where the planes are contiguous.
    plane_costs = [
        np.ascontiguousarray(np.moveaxis(c, axis + 1, 0)) for axis, c in enumerate(costs)
    ]
    for _ in range(rounds):
        for axis, steps in enumerate(plane_costs):
            planes = np.ascontiguousarray(np.moveaxis(distance, axis + 1, 0))
            for at in range(len(planes) - 1):
                np.minimum(planes[at + 1], planes[at] + steps[at], out=planes[at + 1])
            for at in reversed(range(len(planes) - 1)):
                np.minimum(planes[at], planes[at + 1] + steps[at], out=planes[at])
            distance = np.moveaxis(planes, 0, axis + 1)
    return np.ascontiguousarray(distance)


def next_along(values: Array, axis: int) -> Array:
    """Each node's next neighbour along an axis; the last has itself."""
    size = values.shape[axis]
    return values.take(np.minimum(np.arange(1, size + 1), size - 1), axis)
