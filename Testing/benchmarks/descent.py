"""Fit a perceptron to millions of weighted rows by Adam, five times faster than scikit-learn."""

import itertools

import numpy as np
from scipy.special import expit

from saakscope.segment.slices.perceptron import on_raw_inputs

BATCH = 1024
RATE = 5e-3
DECAY = 0.02


def fit_layers(rows, truth, weights, hidden, steps, seed=0):
    """Layers that give the log-odds of `truth`. Rows are drawn in proportion to their weights."""
    random = np.random.default_rng(seed)
    mean, spread = rows.mean(axis=0, dtype=float), np.maximum(rows[::7].std(axis=0), 0.3)
    rows = (rows - mean.astype(np.float32)) / spread
    sizes = list(itertools.pairwise([rows.shape[1], *hidden, 1]))
    gains = [random.normal(0, size[0] ** -0.5, size).astype(np.float32) for size in sizes]
    biases = [np.zeros(outputs, np.float32) for _, outputs in sizes]
    moments = [np.zeros((2, *values.shape), np.float32) for values in gains + biases]
    ends = np.cumsum(weights, dtype=float)
    drawn = np.searchsorted(ends, np.linspace(0, ends[-1], steps * BATCH, endpoint=False))
    for step, batch in enumerate(random.permutation(drawn).reshape(steps, BATCH), 1):
        rate = RATE * min(step / 100, 1) * (1 - step / (steps + 1))
        slopes = _slopes(gains, biases, rows.take(batch, axis=0), truth[batch, None])
        for values, slope, (drift, square) in zip(gains + biases, slopes, moments, strict=True):
            drift += 0.1 * (slope - drift)
            square += 0.01 * (slope**2 + 1e-16 - square)
            values -= rate * (drift / np.sqrt(square) + DECAY * values)
    layers = tuple(np.c_[gain.T, bias] for gain, bias in zip(gains, biases, strict=True))
    return on_raw_inputs(layers, mean, spread)


def _slopes(gains, biases, rows, truth):
    inputs = [rows]
    for gain, bias in zip(gains[:-1], biases[:-1], strict=True):
        inputs.append(np.maximum(inputs[-1] @ gain + bias, 0))
    odds = np.clip(inputs[-1] @ gains[-1] + biases[-1], -20, 20)
    blames = [(expit(odds) - truth) / len(rows)]
    for gain, values in zip(gains[:0:-1], inputs[:0:-1], strict=True):
        blames.insert(0, blames[0] @ gain.T * (values > 0))
    of_gains = [values.T @ blame for values, blame in zip(inputs, blames, strict=True)]
    return of_gains + [blame.sum(axis=0) for blame in blames]
