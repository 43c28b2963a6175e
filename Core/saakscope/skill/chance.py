"""How often luck alone ties scores to metrics as closely as in a table."""

import numpy as np

from saakscope.skill.lines import standardise
from saakscope.volume import Array

_SHUFFLES = 399


def p_value(metrics: Array, scores: Array, people: Array) -> float:
    """A permutation test of how much of the scores a ridge regression on the metrics explains.

    Trainees have habits and a level of their own, and among a few of them the two often line up by
    luck. So the trainees' mean scores are shuffled between trainees, and what is left of each score
    only among the same trainee's runs. `people` numbers the runs' trainees from 0.
    """
    rows = _by_trainee_and_run(np.column_stack([scores, metrics]), people)
    blocks = np.concatenate([np.full(people.max() + 1, -1), people])
    order = np.argsort(blocks, kind="stable")
    target, design, blocks = rows[order, 0], standardise(rows[order, 1:])[0], blocks[order]
    directions, sizes, _ = np.linalg.svd(design, full_matrices=False)
    directions *= sizes / np.sqrt(sizes**2 + design.shape[1])

    def explained(values: Array) -> float:
        return float(np.square(values @ directions).sum())

    random, least = np.random.default_rng(0), explained(target) * (1 - 1e-9)
    as_close = sum(
        explained(target[np.argsort(blocks + random.random(len(blocks)))]) >= least
        for _ in range(_SHUFFLES)
    )
    return (1 + as_close) / (1 + _SHUFFLES)


def _by_trainee_and_run(values: Array, people: Array) -> Array:
    """A row for each trainee's mean, then one for how each run differs from it.

    The means are weighted as if trainees differed as much as one trainee's runs do.
    """
    counts = np.bincount(people)
    means = np.column_stack([np.bincount(people, column) / counts for column in values.T])
    weights = counts / (1 + counts)
    between = np.sqrt(weights)[:, None] * (means - np.average(means, 0, weights))
    return np.vstack([between, values - means[people]])
