"""Fit the few-slice engine's networks: ``python -m benchmarks.fit_fusion DATA``."""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.episodes import fitting_episodes
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.slices.fusion import WEIGHTS, Network, cue_table, save_networks

ROUNDS = 3
HIDDEN = (64, 24)
ROWS_PER_EPISODE = 3000
SCHEDULE = ((3e-3, 4), (1e-3, 3), (2e-4, 1))


def sample(cues, truth, open_rows, size, count, random):
    """Rows of one structure, and weights under which their loss follows its Dice error."""
    if "last odds" in cues:
        appeal = 0.03 + 1 / np.cosh(cues["last odds"] / 2) ** 2
    else:
        appeal = np.where(truth, 1, np.where(cues["forest nearby"] > -2, 0.5, 0.15))
    appeal = appeal * open_rows
    chance = np.minimum(appeal * count / max(appeal.sum(), 1e-9), 1)
    rows = np.flatnonzero(random.random(len(chance)) < chance)
    picked = {name: cue[rows] if np.ndim(cue) else cue for name, cue in cues.items()}
    return picked, truth[rows], 1 / chance[rows] / max(size, 30)


def lattice_rows(episode, random):
    scene = episode.rounds.scene
    for which, structure in enumerate(episode.rounds.structures):
        flat, cues = episode.rounds.cues(which)
        share = scene.lattice.shrink(episode.truth == structure.number)[structure.box].take(flat)
        size = episode.sizes[structure.number] / scene.lattice.steps.prod()
        count = ROWS_PER_EPISODE / np.sqrt(len(scene.structures))
        truth = random.random(len(flat)) < share
        picked, truth, weights = sample(cues, truth, np.ones(len(flat)), size, count, random)
        yield picked, truth, weights / np.sqrt(len(scene.structures))


def detail_rows(episode, random):
    scene = episode.rounds.scene
    for number, (detail, cues) in zip(scene.structures, episode.rounds.details(), strict=True):
        truth = episode.truth[detail.box].take(detail.doubtful) == number
        open_rows = scene.classes[detail.box].take(detail.doubtful) == UNKNOWN
        count = ROWS_PER_EPISODE / np.sqrt(len(scene.structures))
        picked, truth, weights = sample(
            cues, truth, open_rows, episode.sizes[number], count, random
        )
        yield picked, truth, weights / np.sqrt(len(scene.structures))


def fit_network(samples, without=()):
    names = sorted({name for cues, _, _ in samples for name in cues})
    names = tuple(name for name in names if not any(part in name for part in without))
    table = np.hstack([cue_table(cues, names, len(truth)) for cues, truth, _ in samples])
    truth = np.concatenate([truth for _, truth, _ in samples])
    # A hopeless episode shouldn't outweigh many ordinary ones.
    weights = np.concatenate([w / np.sqrt(w.sum() + 1e-9) for _, _, w in samples]).astype(
        np.float32
    )
    mean, spread = table.mean(axis=1), np.maximum(table.std(axis=1), 0.3)
    rows = np.ascontiguousarray(((table - mean[:, None]) / spread[:, None]).T)
    model = MLPClassifier(HIDDEN, alpha=0.05, batch_size=1024, random_state=0, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, epochs in SCHEDULE:
            model.set_params(learning_rate_init=rate, max_iter=epochs)
            model.fit(rows, truth, sample_weight=weights / weights.mean())
    layers = [np.c_[w.T, bias] for w, bias in zip(model.coefs_, model.intercepts_, strict=True)]
    layers[0][:, :-1] /= spread
    layers[0][:, -1] -= layers[0][:, :-1] @ mean
    return Network(names, tuple(layer.astype(np.float32) for layer in layers))


def fit_networks(episodes, without=(), rounds=ROUNDS):
    """Fit each round on the results of the one before, leaving out cues named like `without`."""
    random = np.random.default_rng(0)
    for episode in episodes:
        episode.rounds.odds = []
    networks = []
    for _ in range(rounds):
        samples = [rows for episode in episodes for rows in lattice_rows(episode, random)]
        networks.append(fit_network(samples, without))
        for episode in episodes:
            episode.rounds.advance(networks[-1])
    samples = [rows for episode in episodes for rows in detail_rows(episode, random)]
    return [*networks, fit_network(samples, without)]


if __name__ == "__main__":
    save_networks(fit_networks([make() for make in fitting_episodes(Path(sys.argv[1]))]), WEIGHTS)
