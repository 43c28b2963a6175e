"""What the classifiers make of a scene: by looks alone, and by looks and place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.parallel import thread_map
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.segment.slices.appearance import (
    fit_by_folds,
    map_features,
    sample_examples,
    weighted_dice,
)
from saakscope.segment.slices.scene import Scene
from saakscope.segment.slices.surroundings import judge_surroundings
from saakscope.volume import Array

_EXAMPLES = 12_000
_TREES = 12
_NODES_AT_ONCE = 30_000
_DIRECTIONS = np.array(
    [[1, 0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 1, 1, -1, 0, 0], [0, 0, 1, 1, -1, 0, 0, 1, -1]],
    np.float32,
)


@dataclass(frozen=True, eq=False)
class Looks:
    """`coarse`, shape (2, classes, *lattice), holds both forests' probabilities at the nodes.

    `held_out_dice`, shape (2, classes), comes from trees that had not seen the slice. In the
    background's place it has the Dice of all structures taken as one. `surroundings`, shape
    (classes, *lattice), holds the probabilities from a wider view.
    """

    saak: Saak
    forests: tuple[Forest, Forest]
    coarse: Array
    held_out_dice: Array
    surroundings: Array

    @classmethod
    def learn(cls, scene: Scene) -> Looks:
        examples = sample_examples(scene.classes, scene.planes, _EXAMPLES)
        nodes = np.indices(scene.lattice.shape).reshape(3, -1).T * scene.lattice.steps
        count = max(scene.structures) + 1
        saak = Saak.learn([scene.image])
        tasks: list[Callable[[], Any]] = [
            lambda: judge_surroundings(scene.coarse, scene.lattice, examples, count),
            lambda: map_features(saak, scene.image, np.vstack([examples.indices, nodes])),
            lambda: (scene.tracks, scene.edges),
        ]
        surroundings, features, _ = thread_map(lambda task: task(), tasks)
        taught, at_nodes = np.split(saak.with_energies(features), [len(examples.indices)])
        (plain, plain_votes), (placed, placed_votes) = thread_map(
            lambda columns: fit_by_folds(columns, examples, count, _TREES, max_features=5),
            (taught, _with_place(taught, examples.indices)),
        )
        true, weights = examples.classes, examples.weights
        dice = np.zeros((2, count))
        for scores, votes in zip(dice, (plain_votes, placed_votes), strict=True):
            scores[:] = weighted_dice(votes.argmax(axis=1), true, weights, count)
            scores[0] = weighted_dice(votes[:, 0] < 0.5, true > 0, weights, 2)[1]
        blocks = [slice(at, at + _NODES_AT_ONCE) for at in range(0, len(nodes), _NODES_AT_ONCE)]
        votes = np.concatenate(
            thread_map(lambda rows: _vote((plain, placed), at_nodes[rows], nodes[rows]), blocks)
        )
        coarse = np.moveaxis(votes, 0, -1).reshape(2, count, *scene.lattice.shape)
        return cls(saak, (plain, placed), coarse, dice, surroundings)

    def at(self, scene: Scene, indices: Array) -> Array:
        """Both forests' probabilities at voxels of the scene: shape (n, 2, classes)."""

        def vote(features: Array, some: Array) -> Array:
            return _vote(self.forests, self.saak.with_energies(features), some)

        return map_features(self.saak, scene.image, indices, vote)


def _vote(forests: tuple[Forest, Forest], features: Array, indices: Array) -> Array:
    plain, placed = forests
    votes = plain.probabilities(features), placed.probabilities(_with_place(features, indices))
    return np.stack(votes, axis=1)


def _with_place(features: Array, indices: Array) -> Array:
    """Add coordinates, the diagonal ones too, as trees only cut across single columns."""
    return np.hstack([features, indices.astype(np.float32) @ _DIRECTIONS])
