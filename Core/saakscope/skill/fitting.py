"""Fit the score models, compare them on trainees left out, and choose one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from saakscope.errors import InputError
from saakscope.progress import Progress, silent
from saakscope.skill.chance import p_value
from saakscope.skill.levels import classify, level_edges, to_levels
from saakscope.skill.lines import SCALES
from saakscope.skill.model import ScoreModel
from saakscope.skill.regression import fit_linear, fit_time_line, held_out
from saakscope.volume import Array

FEWEST_RUNS = 8
FEWEST_TRAINEES = 3
MOST_FOLDS = 30
METHODS = {
    "average": "Average score",
    "baseline": "Line through log time",
    "linear": "Linear regression",
    "logistic": "L1 logistic regression",
}

_CLEAR_ERROR_RATIO = 0.9
_CLEAR_P_VALUE = 0.025


@dataclass(frozen=True)
class Validation:
    """How one method did on trainees that it hadn't seen, both as a score and as a level."""

    rmse: float
    correlation: float | None
    level_accuracy: float
    within_one_level: float


def fit_score_model(
    names: Sequence[str],
    metrics: Array,
    scores: Array,
    trainees: Sequence[str],
    progress: Progress = silent,
) -> tuple[ScoreModel, dict[str, Validation]]:
    """Fit to metrics of shape (runs, names), time first. Returns the model and the comparison."""
    people = np.unique(trainees, return_inverse=True)[1]
    count = int(people.max(initial=-1)) + 1
    if len(scores) < FEWEST_RUNS or count < FEWEST_TRAINEES:
        raise InputError(
            f"{len(scores)} scored runs by {count} trainees are too few to validate a model; "
            f"it takes at least {FEWEST_RUNS} runs by {FEWEST_TRAINEES}"
        )
    folds = people % MOST_FOLDS

    def predict(train: Array, test: Array) -> Array:
        progress(folds[test][0] / (folds.max() + 1), "Leaving each trainee out")
        return _predict_all(metrics[train], scores[train], people[train], metrics[test])

    edges = level_edges(scores)
    average, baseline, linear, logistic, plain_time = held_out(predict, folds).T

    def beyond_chance(values: Array) -> bool:
        return p_value(values, scores, people) <= _CLEAR_P_VALUE

    # A bend in the time line is no merit of the other metrics, so they must beat both forms.
    use_linear = all(
        clearly_beats(linear, simpler, scores, people) for simpler in (baseline, plain_time)
    ) and beyond_chance(SCALES["signed log"](metrics))
    # A lucky likeness among few trainees is in every fold, so held-out errors can't rule it out.
    predictive = clearly_beats(linear if use_linear else baseline, average, scores, people) and (
        use_linear or beyond_chance(np.log(metrics[:, :1]))
    )
    comparison = {
        method: _validate(predicted, scores, edges)
        for method, predicted in zip(METHODS, (average, baseline, linear, logistic), strict=True)
    }
    method = "linear" if use_linear else "baseline"
    line = fit_linear(metrics, scores, people) if use_linear else fit_time_line(metrics, scores)
    model = ScoreModel.of_line(
        line,
        names,
        metrics,
        method=method,
        predictive=predictive,
        rmse=comparison[method].rmse,
        level_edges=edges,
        runs=len(scores),
        trainees=count,
    )
    # Leaving a high scorer out lowers the average, which only looks like a correlation.
    comparison["average"] = replace(comparison["average"], correlation=None)
    return model, comparison


def clearly_beats(richer: Array, simpler: Array, scores: Array, people: Array) -> bool:
    """Whether held-out predictions have a tenth less error, and that holds across trainees.

    The second is Clark and West's test for nested models. Its unit is the trainee, since one
    person's runs aren't independent.
    """
    if not _rmse(richer, scores) < _CLEAR_ERROR_RATIO * _rmse(simpler, scores):
        return False
    gains = np.bincount(people, (scores - simpler) * (richer - simpler))
    # The root keeps one trainee's huge gain from hiding the others' in its variance.
    gains = np.sign(gains) * np.sqrt(np.abs(gains))
    critical = special.stdtrit(len(gains) - 1, 1 - _CLEAR_P_VALUE)
    return bool(gains.mean() > critical * gains.std(ddof=1) / np.sqrt(len(gains)))


def _predict_all(training: Array, scores: Array, people: Array, metrics: Array) -> Array:
    """A column of predicted scores for each of `METHODS`, and one for the line through time."""
    levels = to_levels(scores, level_edges(scores))
    level_means = np.bincount(levels, scores) / np.maximum(np.bincount(levels), 1)
    return np.column_stack(
        [
            np.full(len(metrics), scores.mean()),
            fit_time_line(training, scores).predict(metrics),
            fit_linear(training, scores, people).predict(metrics),
            level_means[classify(training, levels, metrics)],
            fit_time_line(training, scores, "plain").predict(metrics),
        ]
    )


def _rmse(predicted: Array, scores: Array) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - scores))))


def _validate(predicted: Array, scores: Array, edges: Array) -> Validation:
    levels_off = np.abs(to_levels(predicted, edges) - to_levels(scores, edges))
    varies = np.ptp(predicted) > 0 and np.ptp(scores) > 0
    return Validation(
        _rmse(predicted, scores),
        float(np.corrcoef(predicted, scores)[0, 1]) if varies else None,
        float(np.mean(levels_off == 0)),
        float(np.mean(levels_off <= 1)),
    )
