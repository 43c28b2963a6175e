"""The peers' Dice under the protocol. Cached by the voxels themselves, as they take long."""

import inspect
from pathlib import Path

import numpy as np
from joblib import Memory

from benchmarks import peers, protocol

PEERS = ("Fill between slices", "Grow from seeds", "Filter-bank forest")
_cache = Memory(Path(__file__).parents[2] / ".benchmark-cache", verbose=0)


def peer_scores(image, truth):
    """Dice by (axis, count), then by peer. Fill between slices has two: it gets the better."""
    code = [
        inspect.getsource(function)
        for function in (peers.fill_between_slices, peers.grow_from_seeds, peers.filter_bank_forest)
    ]
    return _measure(np.ascontiguousarray(image.voxels), image.spacing.round(4), truth, code)


@_cache.cache
def _measure(voxels, spacing, truth, peers_code):
    features = peers.filter_bank(voxels)
    scores = {}
    for axis in range(3):
        for count in protocol.COUNTS:
            fills = []
            for choose in (protocol.end_to_end_slices, protocol.drawn_slices):
                slices = choose(truth, axis, count)
                known = protocol.slice_mask(truth.shape, axis, slices)
                filled = peers.fill_between_slices(truth * known, spacing, axis)
                fills.append(protocol.mean_dice(filled, truth, axis, slices))
            grown = peers.grow_from_seeds(voxels, spacing, truth * known, known)
            voted = peers.filter_bank_forest(features, truth * known, known, min_samples_leaf=2)
            others = [[protocol.mean_dice(found, truth, axis, slices)] for found in (grown, voted)]
            scores[axis, count] = dict(zip(PEERS, [fills, *others], strict=True))
    return scores
