"""Five levels of skill, each a fifth of the scores, and the classifier that predicts them."""

import warnings

import numpy as np

from saakscope.skill.lines import SCALES, standardise
from saakscope.volume import Array

LEVELS = ("novice", "trainee", "competitor", "challenger", "expert")


def level_edges(scores: Array) -> Array:
    """The four scores that part the levels."""
    return np.asarray(np.quantile(scores, np.arange(1, len(LEVELS)) / len(LEVELS)))


def to_levels(scores: Array, edges: Array) -> Array:
    """Each score's index into `LEVELS`. A score on an edge belongs to the lower level."""
    return np.asarray(np.searchsorted(edges, scores))


def classify(training: Array, levels: Array, metrics: Array) -> Array:
    """Fit L1 logistic regression to the training metrics' levels, and predict those of others."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    if not np.ptp(levels):
        return np.full(len(metrics), levels[0])
    values, centre, spread = standardise(SCALES["signed log"](training))
    classifier = LogisticRegression(solver="saga", tol=1e-3, random_state=0)
    # scikit-learn 1.8 replaced `penalty` by `l1_ratio`.
    before_1_8 = classifier.get_params().get("penalty") == "l2"
    classifier.set_params(**({"penalty": "l1"} if before_1_8 else {"l1_ratio": 1.0}))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(values, levels)
    return np.asarray(classifier.predict((SCALES["signed log"](metrics) - centre) / spread))
