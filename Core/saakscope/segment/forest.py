"""A scikit-learn random forest that is stored as plain arrays and stops voting once it agrees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.errors import InputError
from saakscope.parallel import thread_map
from saakscope.volume import Array

_ROWS_AT_ONCE = 32_768
_LEAF = -1
_MOST_FEATURES = 100_000


@dataclass(frozen=True, eq=False)
class Forest:
    """scikit-learn trees, and for each the class shares at its nodes, shape (nodes, classes)."""

    trees: tuple[Any, ...]
    shares: tuple[Array, ...]

    @classmethod
    def fit(
        cls,
        features: Array,
        classes: Array,
        class_count: int | None = None,
        trees: int = 24,
        weights: Array | None = None,
        seed: int = 0,
        **options: Any,
    ) -> Forest:
        """Learn classes 0, 1, ...; `options` go to `RandomForestClassifier`.

        `weights` act on the leaves' shares only, to undo an uneven sampling of the rows.
        """
        from sklearn.ensemble import RandomForestClassifier

        class_count = class_count or int(classes.max()) + 1
        features = np.ascontiguousarray(features, np.float32)
        options = {"min_samples_leaf": 3, "n_jobs": -1, **options}
        fitted = RandomForestClassifier(trees, random_state=seed, **options).fit(features, classes)
        grown = tuple(estimator.tree_ for estimator in fitted.estimators_)
        shares = []
        for tree in grown:
            cells = tree.apply(features) * class_count + classes
            counts = np.bincount(cells, weights, tree.node_count * class_count)
            counts = counts.reshape(-1, class_count)
            totals = np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
            shares.append((counts / totals).astype(np.float32))
        return cls(grown, tuple(shares))

    @classmethod
    def joined(cls, forests: Sequence[Forest]) -> Forest:
        """One forest of all their trees, taken in turns so that early votes hear every forest."""
        turns = sorted(
            (turn, which)
            for which, forest in enumerate(forests)
            for turn in range(len(forest.trees))
        )
        return cls(
            tuple(forests[which].trees[turn] for turn, which in turns),
            tuple(forests[which].shares[turn] for turn, which in turns),
        )

    @property
    def class_count(self) -> int:
        return int(self.shares[0].shape[1])

    @property
    def feature_count(self) -> int:
        return int(self.trees[0].n_features)

    def probabilities(self, features: Array, settled: float = 0.97) -> Array:
        """Class probabilities, shape (rows, classes).

        A row hears no more trees once 4, 8, 16 ... of them give one class more than `settled`.
        """
        if features.shape[1] != self.feature_count:
            raise InputError("the model's forest doesn't fit its features")
        blocks = [
            features[at : at + _ROWS_AT_ONCE] for at in range(0, len(features), _ROWS_AT_ONCE)
        ]
        votes = thread_map(lambda block: self._vote(block, settled), blocks)
        return np.concatenate([np.empty((0, self.class_count), np.float32), *votes])

    def _vote(self, features: Array, settled: float) -> Array:
        features = np.ascontiguousarray(features, np.float32)
        totals = np.zeros((len(features), self.class_count), np.float32)
        result, rows = totals.copy(), np.arange(len(features))
        for heard, (tree, shares) in enumerate(zip(self.trees, self.shares, strict=True), 1):
            totals += shares.take(tree.apply(features), axis=0)
            if heard >= 4 and heard.bit_count() == 1 and heard < len(self.trees):
                result[rows] = totals / heard
                undecided = np.flatnonzero(np.maximum.reduce(list(totals.T)) <= settled * heard)
                rows, features = rows[undecided], features.take(undecided, axis=0)
                totals = totals.take(undecided, axis=0)
        result[rows] = totals / len(self.trees)
        return result

    def to_arrays(self, prefix: str = "forest") -> dict[str, Array]:
        splits = [
            np.c_[tree.children_left, tree.children_right, tree.feature] for tree in self.trees
        ]
        return {
            f"{prefix}_feature_count": np.array([self.feature_count]),
            f"{prefix}_sizes": np.array([tree.node_count for tree in self.trees]),
            f"{prefix}_splits": np.concatenate(splits).astype(np.int32),
            f"{prefix}_thresholds": np.concatenate([tree.threshold for tree in self.trees]),
            f"{prefix}_shares": np.concatenate(self.shares),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "forest") -> Forest:
        """Rebuild the installed scikit-learn's trees. Raises `InputError` if they are unsound."""
        try:
            (feature_count,) = arrays[f"{prefix}_feature_count"].tolist()
            sizes = arrays[f"{prefix}_sizes"]
            whole = [arrays[f"{prefix}_{part}"] for part in ("splits", "thresholds", "shares")]
            if sizes.min() < 1 or any(len(part) != sizes.sum() for part in whole):
                raise ValueError
            _, class_count = whole[2].shape
            if class_count < 1 or not ((whole[2] >= 0) & (whole[2] <= 1)).all():
                raise ValueError
            splits, thresholds, shares = (np.split(part, np.cumsum(sizes)[:-1]) for part in whole)
            stump = _stump(feature_count)
            trees = [_rebuild(*nodes, stump) for nodes in zip(splits, thresholds, strict=True)]
        except (KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
            raise InputError("the model's forest is damaged") from error
        return cls(tuple(trees), tuple(part.astype(np.float32) for part in shares))


def _stump(feature_count: int) -> Any:
    """A tree of one split, to copy from: how trees are laid out changes between releases."""
    from sklearn.tree import DecisionTreeRegressor

    if not 0 < feature_count <= _MOST_FEATURES:
        raise ValueError
    rows = np.repeat([[0.0], [1.0]], feature_count, axis=1)
    return DecisionTreeRegressor(random_state=0).fit(rows, [0, 1]).tree_


def _rebuild(splits: Array, thresholds: Array, stump: Any) -> Any:
    # The compiled tree checks nothing: a child out of range would crash, one behind would loop.
    left, right, feature = splits.astype(np.int64, casting="safe").T
    own, count = np.arange(len(splits)), len(splits)
    forward = (own < left) & (left < count) & (own < right) & (right < count)
    if not ((left == _LEAF) | (forward & (feature >= 0) & (feature < stump.n_features))).all():
        raise ValueError
    kind, arguments, state = stump.__reduce__()
    nodes = state["nodes"][(left == _LEAF).astype(int)]
    nodes["left_child"], nodes["right_child"] = left, right
    nodes["feature"], nodes["threshold"] = feature, thresholds
    tree = kind(*arguments)
    tree.__setstate__(
        {**state, "node_count": count, "nodes": nodes, "values": np.zeros((count, 1, 1))}
    )
    return tree
