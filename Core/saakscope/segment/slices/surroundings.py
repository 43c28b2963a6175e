"""Judge each node of a lattice by the picture around it, whichever way that is turned."""

import itertools
from collections.abc import Sequence

import numpy as np

from saakscope.segment.slices.appearance import Examples
from saakscope.segment.slices.lattice import Lattice, slope, smooth
from saakscope.segment.slices.perceptron import chances, fit_perceptron
from saakscope.volume import Array

_SCALES = (0.7, 1.4, 2.8, 5.6)
_SCALES_OF_A_GUESS = (1.0, 2.0)


def judge_surroundings(
    values: Array, lattice: Lattice, examples: Examples, class_count: int
) -> Array:
    """Class probabilities, shape (classes, *lattice), from a scan's `values` at the nodes.

    A second perceptron also sees the shapes in the first one's guess, and where each node is.
    """

    def judge(maps: Array) -> Array:
        table = lattice.at(maps, examples.indices)
        # Partly undoing the sampling keeps small structures from being swallowed.
        layers = fit_perceptron(table, examples.classes, class_count, examples.weights**0.75)
        return chances(layers, maps.reshape(len(maps), -1)).reshape(-1, *lattice.shape)

    spacing = lattice.spacing / lattice.spacing.min()
    maps = [values, *invariants(values, spacing, _SCALES)]
    maps += invariants(1 - judge(np.array(maps))[0], spacing, _SCALES_OF_A_GUESS)
    places = [place - place.mean() for place in np.indices(lattice.shape, np.float32)]
    return judge(np.array([*maps, *places, *map(np.square, places)]))


def invariants(values: Array, spacing: Array, scales: Sequence[float]) -> list[Array]:
    """Five maps a scale that no rotation changes.

    They are the blurred value, its steepness, its Laplacian, its bend along the slope, and how
    unequally it bends in different directions.
    """
    maps = []
    for scale in scales:
        blurred = smooth(values, scale / spacing)
        slopes = [slope(blurred, axis, spacing[axis]) for axis in range(3)]
        steepness = np.sum(np.square(slopes), axis=0)
        laplacian, along, squares = np.zeros((3, *values.shape), np.float32)
        for first, second in itertools.combinations_with_replacement(range(3), 2):
            bend = slope(slopes[first], second, spacing[second])
            if first == second:
                laplacian += bend
            counted = bend if first == second else 2 * bend
            along += counted * slopes[first] * slopes[second]
            squares += counted * bend
        along /= steepness + 0.05 * steepness.mean() + 1e-30
        unequal = np.sqrt(np.abs(squares - np.square(laplacian) / 3))
        maps += [blurred, np.sqrt(steepness), laplacian, along, unequal]
    return maps
