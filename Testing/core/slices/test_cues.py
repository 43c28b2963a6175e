"""The pieces from which the few-slice engine makes its cues."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit

from core.slices.shapes import X, Y, Z, scan_of
from saakscope.segment.slices.geodesic import geodesic_distance
from saakscope.segment.slices.lattice import Lattice, smooth
from saakscope.segment.slices.perceptron import chances, fit_perceptron
from saakscope.segment.slices.surroundings import invariants
from saakscope.segment.slices.tracking import pass_labels


@given(st.integers(0, 1000))
def test_sweeps_converge_to_dijkstra(seed):
    costs = np.random.default_rng(seed).uniform(0.1, 1, (3, 1, 4, 5, 3)).astype(np.float32)
    nodes = np.arange(60).reshape(4, 5, 3)
    graph = sparse.lil_array((60, 60))
    for axis in range(3):
        numbers, prices = np.moveaxis(nodes, axis, 0), np.moveaxis(costs[axis, 0], axis, 0)
        graph[numbers[:-1].ravel(), numbers[1:].ravel()] = prices[:-1].ravel()
    found = geodesic_distance(nodes[None] == seed % 60, list(costs), rounds=8)
    np.testing.assert_allclose(found.ravel(), dijkstra(graph, False, seed % 60), rtol=1e-5)


def test_smoothing_is_gaussian():
    values = np.random.default_rng(0).random((30, 30, 30))
    inner = np.s_[9:-9, 9:-9, 9:-9]
    expected = ndimage.gaussian_filter(values, (1, 2, 0))
    np.testing.assert_allclose(
        smooth(values, np.array([1, 2, 0]))[inner], expected[inner], atol=1e-3
    )


def test_a_ramp_survives_the_lattice():
    ramp = Z + 2.0 * Y - X
    lattice = Lattice.within(9000, ramp.shape, np.array([2.0, 1, 1]))
    assert np.prod(lattice.shape) <= 9000 < ramp.size
    inner = np.s_[4:-6, 4:-6, 4:-6]
    again = lattice.enlarge(lattice.shrink(ramp), ramp.shape)
    np.testing.assert_allclose(again[inner], ramp[inner], atol=1e-3)


def test_the_lattice_interpolates_single_voxels_as_it_does_all():
    lattice = Lattice.within(9000, Z.shape, np.array([4.0, 1, 1.5]))
    maps = np.random.default_rng(0).random((2, *lattice.shape), np.float32)
    indices = np.random.default_rng(1).integers(Z.shape, size=(300, 3))
    expected = [
        ndimage.map_coordinates(each, (indices / lattice.steps).T, order=1, mode="nearest")
        for each in maps
    ]
    np.testing.assert_allclose(lattice.at(maps, indices), expected, atol=1e-6)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0.6, 0, 0.8), (2 / 3, 1 / 3, -2 / 3)])
def test_invariants_of_a_trough_do_not_depend_on_its_direction(direction):
    spacing = np.array([1.5, 1, 1])
    across = (np.stack([Z - 18, Y - 20, X - 30], axis=-1) * spacing) @ direction + 10
    _, steepness, laplacian, _, unequal = invariants(across**2 / 2, spacing, [1.0])
    found = [each[18, 20, 30] for each in (steepness, laplacian, unequal)]
    np.testing.assert_allclose(found, [10, 1, (2 / 3) ** 0.5], rtol=1e-3)


def test_the_perceptron_recovers_known_probabilities():
    random = np.random.default_rng(0)
    table = random.normal(500, 30, (2, 8000)).astype(np.float32)
    true = expit((table[0] - table[1]) / 20)
    classes = (random.random(8000) < true).astype(np.uint8)
    even, doubled = (
        chances(fit_perceptron(table, classes, 2, weights), table)[1]
        for weights in (np.ones(8000), 1.0 + classes)
    )
    assert np.abs(even - true).mean() < 0.02
    assert np.abs(doubled - 2 * true / (1 + true)).mean() < 0.02


def test_passed_labels_follow_a_slanted_rod():
    rod = ((Y - 20) ** 2 + (X - 10 - Z) ** 2 < 36).astype(np.float32)
    passed = pass_labels(scan_of(rod, noise=5).voxels.astype(np.float32), {10: rod[None, 10]})
    assert np.mean((passed[0, 0, 20] > 0.5)[rod[20] > 0]) > 0.8
    assert not (passed[0, 0, 20] > 0.5)[rod[5] > 0].any()
