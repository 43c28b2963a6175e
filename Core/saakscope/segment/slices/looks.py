"""The forests' opinion of a scene: by looks alone, and by looks and place."""

from __future__ import annotations

from dataclasses import dataclass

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
from saakscope.volume import Array

_EXAMPLES = 12_000
_TREES = 12


@dataclass(frozen=True, eq=False)
class Looks:
    """`coarse`, shape (2, classes, *lattice), holds both forests' probabilities at the nodes.

    `held_out_dice` and `typical`, shape (2, classes), come from trees that had not seen the
    slice: each class's Dice, and its mean probability inside itself.
    """

    saak: Saak
    forests: tuple[Forest, Forest]
    coarse: Array
    held_out_dice: Array
    typical: Array

    @classmethod
    def learn(cls, scene: Scene) -> Looks:
        examples = sample_examples(scene.classes, scene.planes, _EXAMPLES)
        count = max(scene.structures) + 1
        saak = Saak.learn([scene.image])
        features = map_features(saak, scene.image, examples.indices, _with_place)
        (plain, plain_votes), (placed, placed_votes) = thread_map(
            lambda columns: fit_by_folds(columns, examples, count, _TREES, max_features=5),
            (features[:, : saak.size], features),
        )
        true, weights = examples.classes, examples.weights
        dice, typical = [], []
        for votes in (plain_votes, placed_votes):
            dice.append(weighted_dice(votes.argmax(axis=1), true, weights, count))
            own = np.bincount(true, weights * votes[np.arange(len(true)), true], count)
            typical.append(own / np.maximum(np.bincount(true, weights, count), 1e-9))
        nodes = np.indices(scene.lattice.shape).reshape(3, -1).T * scene.lattice.steps
        votes = _vote(saak, (plain, placed), scene, nodes)
        coarse = np.moveaxis(votes, 0, -1).reshape(2, count, *scene.lattice.shape)
        return cls(saak, (plain, placed), coarse, np.array(dice), np.array(typical))

    def at(self, scene: Scene, indices: Array) -> Array:
        """Both forests' probabilities at voxels of the scene: shape (n, 2, classes)."""
        return _vote(self.saak, self.forests, scene, indices)


def _vote(saak: Saak, forests: tuple[Forest, Forest], scene: Scene, indices: Array) -> Array:
    def both(features: Array, own: Array) -> Array:
        plain, placed = forests
        return np.stack(
            [plain.probabilities(features), placed.probabilities(_with_place(features, own))],
            axis=1,
        )

    return map_features(saak, scene.image, indices, both)


def _with_place(features: Array, indices: Array) -> Array:
    """Add coordinates, the diagonal ones too, as trees only cut across single columns."""
    z, y, x = indices.T
    return np.column_stack(
        [features, np.array([z, y, x, y + x, y - x, z + y, z - y, z + x, z - x], np.float32).T]
    )
