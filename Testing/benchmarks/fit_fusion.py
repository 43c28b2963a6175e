"""Fit the few-slice engine's networks: ``python -m benchmarks.fit_fusion DATA``."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.descent import fit_layers
from benchmarks.episodes import fitting_episodes, stroke_episodes
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.slices.fusion import (
    FOR_SCRIBBLES,
    FOR_SLICES,
    Network,
    cue_table,
    save_networks,
)

ROUNDS = 3
MEMBERS = 3
ROWS_PER_EPISODE = 3000
ON_THE_LATTICE = (128, 48), 24_000
AT_FULL_RESOLUTION = (64, 24), 9000
"""Hidden layers, and steps of descent on all the examples."""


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


def fit_network(samples, hidden, steps, without, seed):
    names = sorted({name for cues, _, _ in samples for name in cues})
    names = tuple(name for name in names if not any(part in name for part in without))
    rows = np.vstack([cue_table(cues, names, len(truth)).T.copy() for cues, truth, _ in samples])
    truth = np.concatenate([truth for _, truth, _ in samples])
    # A hopeless episode shouldn't outweigh many ordinary ones.
    weights = np.concatenate([w / np.sqrt(w.sum() + 1e-9) for _, _, w in samples])
    starts = range(seed * MEMBERS, (seed + 1) * MEMBERS)
    members = (fit_layers(rows, truth, weights, hidden, steps, start) for start in starts)
    return Network(names, tuple(members))


def fit_networks(episodes, without=(), rounds=ROUNDS, effort=1.0, seed=0):
    """Fit each round on the results of the one before, leaving out cues named like `without`."""
    random = np.random.default_rng(seed)

    def fit(rows_of, hidden, steps):
        samples = [rows for episode in episodes for rows in rows_of(episode, random)]
        return fit_network(samples, hidden, round(effort * steps), without, seed)

    for episode in episodes:
        episode.rounds.odds = []
    networks = []
    for _ in range(rounds):
        networks.append(fit(lattice_rows, *ON_THE_LATTICE))
        for episode in episodes:
            episode.rounds.advance(networks[-1])
    return [*networks, fit(detail_rows, *AT_FULL_RESOLUTION)]


def fit_for_scribbles(data):
    # Strokes say nothing of extent, so where they happen to lie must not count.
    without = ("placed", "surroundings", "trust", "drawn")
    return fit_networks(stroke_episodes(data), without, rounds=2, effort=0.15)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    save_networks(fit_networks([make() for make in fitting_episodes(data)]), FOR_SLICES)
    save_networks(fit_for_scribbles(data), FOR_SCRIBBLES)
