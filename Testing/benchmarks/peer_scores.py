"""The peers' Dice under the protocol. Cached by the voxels themselves, as they take long."""

import inspect
import itertools
from pathlib import Path

import numpy as np
from joblib import Memory

from benchmarks import peers, protocol

PEERS = ("Fill between slices", "Grow from seeds", "Filter-bank forest")
_cache = Memory(Path(__file__).parents[2] / ".benchmark-cache", verbose=0)


def peer_scores(image, truth):
    """Dice by (axis, count), then by peer. Fill between slices has two: it gets the better."""
    return _measure(*_inputs(image, truth))


def best_peer_from(image, truth, paint, axis, count):
    """The best Dice that any peer reaches when the slices are taken from `paint`."""
    return max(map(max, _measure_one(*_inputs(image, truth), paint, axis, count).values()))


def _inputs(image, truth):
    code = [
        inspect.getsource(function)
        for function in (peers.fill_between_slices, peers.grow_from_seeds, peers.filter_bank_forest)
    ]
    return np.ascontiguousarray(image.voxels), image.spacing.round(4), truth, code


@_cache.cache
def _measure(voxels, spacing, truth, peers_code):
    features = peers.filter_bank(voxels)
    return {
        drawing: _scores(voxels, spacing, features, truth, truth, *drawing)
        for drawing in itertools.product(range(3), protocol.COUNTS)
    }


@_cache.cache
def _measure_one(voxels, spacing, truth, peers_code, paint, axis, count):
    return _scores(voxels, spacing, peers.filter_bank(voxels), truth, paint, axis, count)


def _scores(voxels, spacing, features, truth, paint, axis, count):
    fills = []
    for choose in (protocol.end_to_end_slices, protocol.drawn_slices):
        slices = choose(truth, axis, count)
        known = protocol.slice_mask(truth.shape, axis, slices)
        filled = peers.fill_between_slices(paint * known, spacing, axis)
        fills.append(protocol.mean_dice(filled, truth, axis, slices))
    grown = peers.grow_from_seeds(voxels, spacing, paint * known, known)
    voted = peers.filter_bank_forest(features, paint * known, known, min_samples_leaf=2)
    others = [[protocol.mean_dice(found, truth, axis, slices)] for found in (grown, voted)]
    return dict(zip(PEERS, [fills, *others], strict=True))
