"""Small multi-layer perceptrons, kept as plain matrices."""

import numpy as np
from scipy.optimize import minimize

from saakscope.volume import Array

Layers = tuple[Array, ...]
"""A matrix for each layer, whose last column is the bias."""

_COLUMNS_AT_ONCE = 4096
_HIDDEN = 24
_STEPS = 50
_DECAY = 4.0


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


def chances(layers: Layers, table: Array) -> Array:
    """Each class's probability, shape (classes, n)."""
    return _softmax(forward(layers, table))


def fit_perceptron(table: Array, classes: Array, class_count: int, weights: Array) -> Layers:
    """Fit one hidden layer by L-BFGS.

    scikit-learn's solver takes five times as long, and would have to load before this can start.
    """
    mean, spread = table.mean(axis=1), table.std(axis=1) + np.float32(1e-12)
    inputs = np.ones((len(table) + 1, len(classes)), np.float32)
    inputs[:-1] = (table - mean[:, None]) / spread[:, None]
    weights = (weights / weights.mean()).astype(np.float32)
    wanted = (classes == np.arange(class_count)[:, None]) * weights
    cut = _HIDDEN * len(inputs)

    def layers_of(flat: Array) -> Layers:
        flat = flat.astype(np.float32)
        return flat[:cut].reshape(_HIDDEN, -1), flat[cut:].reshape(class_count, -1)

    def loss_and_slope(flat: Array) -> tuple[float, Array]:
        first, second = layers_of(flat)
        hidden = np.maximum(first @ inputs, 0)
        found = _softmax(second[:, :-1] @ hidden + second[:, -1:])
        loss = -np.sum(wanted * np.log(found + 1e-30), dtype=float)
        miss = found * weights - wanted
        blame = second[:, :-1].T @ miss
        blame *= hidden > 0
        slope = np.append(blame @ inputs.T, np.column_stack([miss @ hidden.T, miss.sum(axis=1)]))
        return loss + _DECAY / 2 * flat @ flat, slope + _DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.15, cut + class_count * (_HIDDEN + 1))
    best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return on_raw_inputs(layers_of(best.x), mean, spread)


def on_raw_inputs(layers: Layers, mean: Array, spread: Array) -> Layers:
    """Fold the standardisation of the inputs into the first layer."""
    gains = layers[0][:, :-1] / spread
    first = np.column_stack([gains, layers[0][:, -1] - gains @ mean])
    return tuple(layer.astype(np.float32) for layer in (first, *layers[1:]))


def _softmax(odds: Array) -> Array:
    # The floor keeps the results clear of denormal numbers, which are slow.
    powers = np.exp(np.maximum(odds - odds.max(axis=0), -30))
    return np.asarray(powers / powers.sum(axis=0))
