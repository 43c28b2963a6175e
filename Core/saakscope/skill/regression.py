"""Fit lines to scores. Metrics have shape (runs, metrics), with time in the first column."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from saakscope.skill.lines import SCALES, Line, standardise
from saakscope.volume import Array

_PENALTIES = np.geomspace(0.5, 0.002, 12)
"""In standard deviations of the score, strongest first."""
_INNER_FOLDS = 4


def held_out(predict: Callable[[Array, Array], Array], folds: Array) -> Array:
    """Collect ``predict(training rows, test rows)`` over the folds, in the rows' order."""
    parts = [predict(folds != fold, folds == fold) for fold in np.unique(folds)]
    return np.asarray(np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))])


def fit_time_line(metrics: Array, scores: Array, scale: str = "log") -> Line:
    """Least squares on time alone."""
    values, centre, spread = standardise(SCALES[scale](metrics[:, :1]))
    slope = values.T @ (scores - scores.mean()) / len(scores)
    return Line(np.array([0]), scale, centre, slope / spread, float(scores.mean()))


def fit_linear(metrics: Array, scores: Array, trainees: Array) -> Line:
    """The lasso, with the penalty and scale that best predict trainees who were held out."""

    def predict(train: Array, test: Array) -> Array:
        lines = _candidates(metrics[train], scores[train])
        return np.column_stack([line.predict(metrics[test]) for line in lines])

    folds = np.unique(trainees, return_inverse=True)[1] % _INNER_FOLDS
    errors = np.square(held_out(predict, folds) - scores[:, None]).sum(axis=0)
    best = _candidates(metrics, scores)[int(errors.argmin())]
    used = np.flatnonzero(best.weights)
    return replace(best, columns=used, centre=best.centre[used], weights=best.weights[used])


def _candidates(metrics: Array, scores: Array) -> list[Line]:
    lines = []
    columns = np.arange(metrics.shape[1])
    target, mean, score_spread = standardise(scores)
    for scale in ("plain", "signed log"):
        values, centre, spread = standardise(SCALES[scale](metrics))
        # On a small table, checking the input takes longer than the fit.
        unchecked = {"precompute": values.T @ values, "Xy": values.T @ target, "check_input": False}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            path = lasso_path(np.asfortranarray(values), target, alphas=_PENALTIES, **unchecked)[1]
        lines += [
            Line(columns, scale, centre, weights * score_spread / spread, float(mean))
            for weights in path.T
        ]
    return lines
