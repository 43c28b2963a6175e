"""Cheapest-path distances and edge-aware diffusion on a small grid."""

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


def diffuse(values: Array, conductances: Sequence[Array], fixed: Array, rounds: int) -> Array:
    """Average with neighbours again and again, by each edge's conductance; `fixed` nodes stay."""
    strides = [values[0].size, values.shape[2], 1]
    flat = values.ravel().copy()
    edges = []
    total = np.full(flat.shape, 0.05, np.float32)
    for axis, (stride, conductance) in enumerate(zip(strides, conductances, strict=True)):
        closed = conductance.copy()
        np.moveaxis(closed, axis, 0)[-1] = 0
        edges.append(closed.ravel()[:-stride])
        total[:-stride] += edges[-1]
        total[stride:] += edges[-1]
    rate = np.where(fixed.ravel(), 0, 0.85 / total)
    for _ in range(rounds):
        change = np.zeros_like(flat)
        for stride, edge in zip(strides, edges, strict=True):
            flux = edge * (flat[stride:] - flat[:-stride])
            change[:-stride] += flux
            change[stride:] -= flux
        flat += rate * change
    return flat.reshape(values.shape)
