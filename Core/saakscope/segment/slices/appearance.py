"""What the structures look like: Saak features and a forest, learned on the known voxels."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from saakscope.parallel import thread_map
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.forest import Forest
from saakscope.segment.planes import Plane
from saakscope.segment.saak import Saak
from saakscope.volume import Array, Volume

_TILE_SIDE = 128
FOLDS = 3
TURNS = 8
_MIRRORS = [(0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (0, 0, 1), (1, 1, 0)]


@dataclass(frozen=True, eq=False)
class Examples:
    """Sampled known voxels. Each stands for `weights` voxels, and is held out with its fold."""

    indices: Array
    classes: Array
    weights: Array
    folds: Array

    @classmethod
    def pooled(cls, parts: Sequence[Examples]) -> Examples:
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


def sample_examples(classes: Array, planes: Sequence[Plane], count: int) -> Examples:
    """Sample known voxels, favouring small structures and the borders between classes."""
    known = classes != UNKNOWN
    indices = np.column_stack(np.unravel_index(np.flatnonzero(known), known.shape))
    random = np.random.default_rng(0)
    total = len(indices)
    if total > 20 * count:
        indices = indices[np.sort(random.choice(total, 20 * count, replace=False))]
    labels = classes[tuple(indices.T)]
    on_border = np.zeros(len(labels), bool)
    for axis, step in itertools.product(range(3), (-2, 2)):
        beside = list(indices.T)
        beside[axis] = np.clip(beside[axis] + step, 0, classes.shape[axis] - 1)
        neighbours = classes[tuple(beside)]
        on_border |= (neighbours != labels) & (neighbours != UNKNOWN)
    strata = 2 * labels.astype(int) + on_border
    appeal = 1 / np.sqrt(np.bincount(strata)[strata]) * np.where(on_border, 1.5, 1)
    chance = np.minimum(appeal * count / appeal.sum(), 1) if len(labels) > count else appeal**0
    chosen = random.random(len(labels)) < chance
    weights = total / len(labels) / chance[chosen]
    return Examples(indices[chosen], labels[chosen], weights, _folds(indices[chosen], planes))


def _folds(indices: Array, planes: Sequence[Plane]) -> Array:
    """Hold out whole slices in turn; without two slices, blocks in a chequered pattern."""
    if len(planes) < 2:
        side = max(np.ptp(indices, axis=0).max() // 8, 1)
        folds = (indices // side).sum(axis=1) % FOLDS
    else:
        folds = np.zeros(len(indices), int)
        for number, plane in enumerate(planes):
            folds[indices[:, plane.axis] == plane.index] = number % FOLDS
    return np.asarray(folds if np.ptp(folds) else np.arange(len(folds)) % FOLDS)


def fit_by_folds(
    features: Array,
    examples: Examples,
    class_count: int,
    trees: int,
    taught: Array | None = None,
    **options: Any,
) -> tuple[Forest, Array]:
    """Grow each group of trees without one fold; return all, and the held-out probabilities.

    `taught` marks the examples to learn from, by default all.
    """
    folds = np.unique(examples.folds)
    held_out = np.zeros((len(features), class_count), np.float32)

    def fit(fold: int) -> Forest:
        unseen = examples.folds == fold
        seen = ~unseen if taught is None else ~unseen & taught
        seen = seen if seen.any() else unseen
        forest = Forest.fit(
            features[seen],
            examples.classes[seen],
            class_count,
            -(-trees // len(folds)),
            examples.weights[seen],
            seed=int(fold),
            n_jobs=1,
            **options,
        )
        held_out[unseen] = forest.probabilities(features[unseen])
        return forest

    return Forest.joined(thread_map(fit, folds)), held_out


def weighted_dice(found: Array, true: Array, weights: Array, class_count: int) -> Array:
    """Dice of every class, from weighted samples."""
    both = np.bincount(true, weights * (found == true), class_count)
    either = np.bincount(true, weights, class_count) + np.bincount(found, weights, class_count)
    return np.asarray(2 * both / np.maximum(either, 1e-9))


def map_features(
    saak: Saak,
    image: Volume,
    indices: Array,
    then: Callable[[Array, Array], Array] = lambda features, _: features,
) -> Array:
    """Return ``then(features, indices)`` for scattered voxels, worked out tile by tile."""
    if not len(indices):
        return then(np.empty((0, saak.size), np.float32), indices)
    tile_of = [
        _tiles_along(column, size, gap)
        for column, size, gap in zip(
            indices.T, image.shape, 2 * saak.margin(image.spacing), strict=True
        )
    ]
    tiles = np.ravel_multi_index(tuple(tile_of), [tile.max() + 1 for tile in tile_of])
    groups = [np.flatnonzero(tiles == tile) for tile in np.flatnonzero(np.bincount(tiles))]

    def work(rows: Array) -> Array:
        own = indices[rows]
        box = tuple(slice(column.min(), column.max() + 1) for column in own.T)
        return then(saak.field(image, box).at(own), own)

    parts = np.concatenate(thread_map(work, groups))
    result = np.empty_like(parts)
    result[np.concatenate(groups)] = parts
    return result


def turned_features(saak: Saak, image: Volume, indices: Array, turn: int) -> Array:
    """Features of the same voxels with the scan mirrored, and turned where its voxels allow."""
    relative = np.log(image.spacing)
    orders = [
        list(order)
        for order in itertools.permutations(range(3))
        if np.abs(relative[list(order)] - relative).max() < 0.15
    ]
    order, flips = orders[turn % len(orders)], _MIRRORS[turn]
    mirrored = np.flip(image.voxels, tuple(np.flatnonzero(flips).tolist())).transpose(order)
    moved = np.where(flips, np.array(image.shape) - 1 - indices, indices)[:, order]
    return map_features(saak, image.with_voxels(mirrored), moved)


def _tiles_along(column: Array, size: int, gap: int) -> Array:
    """Number stretches of bounded length, ending one wherever `gap` slices hold no voxel."""
    used = np.flatnonzero(np.bincount(column))
    stretch = used * -(-size // _TILE_SIDE) // size
    tile = np.zeros(size, int)
    tile[used[1:]] = np.cumsum((np.diff(used) > gap) | (np.diff(stretch) > 0))
    return tile[column]
