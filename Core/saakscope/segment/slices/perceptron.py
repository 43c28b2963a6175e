"""Small multi-layer perceptrons, fitted by scikit-learn and kept as plain matrices."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from saakscope.volume import Array

Layers = tuple[Array, ...]
"""A matrix for each layer, whose last column is the bias."""

_COLUMNS_AT_ONCE = 4096


def forward(layers: Layers, table: Array) -> Array:
    """Log-odds, shape (outputs, n), for inputs of shape (inputs, n)."""
    odds = np.empty((len(layers[-1]), table.shape[1]), np.float32)
    for start in range(0, table.shape[1], _COLUMNS_AT_ONCE):
        values = table[:, start : start + _COLUMNS_AT_ONCE]
        for depth, layer in enumerate(layers):
            values = layer[:, :-1] @ (np.maximum(values, 0, out=values) if depth else values)
            values += layer[:, -1:]
        odds[:, start : start + _COLUMNS_AT_ONCE] = values
    return odds


def fit_layers(
    table: Array,
    classes: Array,
    passes: Sequence[Mapping[str, Any]],
    least_spread: float = 1e-12,
    **fit_options: Any,
) -> Layers:
    """Fit in `passes`, each a set of `MLPClassifier` options that goes on from the one before."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, spread = table.mean(axis=1), np.maximum(table.std(axis=1), least_spread)
    rows = np.ascontiguousarray((table.T - mean) / spread)
    model = MLPClassifier(random_state=0, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for options in passes:
            model.set_params(**options).fit(rows, classes, **fit_options)
    layers = [np.c_[w.T, bias] for w, bias in zip(model.coefs_, model.intercepts_, strict=True)]
    layers[0][:, :-1] /= spread
    layers[0][:, -1] -= layers[0][:, :-1] @ mean
    return tuple(layer.astype(np.float32) for layer in layers)
