"""What each part of the few-slice engine adds, found by fitting its networks again without it."""

import itertools
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from skimage.feature import multiscale_basic_features

from benchmarks import fit_fusion, protocol
from benchmarks.episodes import fitting_episodes, protocol_episode
from benchmarks.measuring import Section, markdown_table
from benchmarks.peer_scores import peer_scores
from benchmarks.protocol import COUNTS, SETS
from saakscope.segment.slices import looks
from saakscope.segment.slices.placed import decide

SHARE = 1 / 4
FILTER_BANK = "A filter bank in place of Saak features"
ROWS = {
    "Everything": {},
    "Everything, from another random start": {"seed": 1},
    "Without the forests": {"without": ("forest", "path own", "path other", "path lead")},
    "Without surroundings": {"without": ("surroundings",)},
    "Without outlines": {"without": ("outline",)},
    "Without passed labels": {"without": ("passed",)},
    "Without paths": {"without": ("path",)},
    "Without local contrast": {"without": ("contrast",)},
    "One round on the lattice": {"rounds": 1},
    "Fitted without the nasal scan": {"keep": lambda group: group != "nasal"},
    "Fitted on generated scans alone": {"keep": lambda group: group in ("generated", "microscopy")},
    FILTER_BANK: {},
}
METHOD = """Error ratio against the best peer (lower is better), with the networks fitted anew for
each row on a quarter of their usual examples, and tried on each plane and count once, shared among
a set's first three cases. Each row is one fit; the first two show how far fits differ by chance.
Paths through look-alike voxels need the forests, so they go with them. The filter bank is the
peer's, at sigma 0.5 to 4. The closing of gaps between structures is off in every row."""


class FilterBank:
    """scikit-image's filter bank, where the engine expects a Saak transform."""

    size = 20

    def __init__(self, image):
        features = multiscale_basic_features(image.voxels, sigma_min=0.5, sigma_max=4, workers=1)
        self.features = features.astype(np.float16)

    @classmethod
    def learn(cls, samples):
        return cls(samples[0])

    def margin(self, spacing):
        return np.ones(3, int)

    def with_energies(self, features):
        return features

    def field(self, image, box):
        return self

    def at(self, indices):
        return self.features[tuple(indices.T)].astype(np.float32)


def trial_episodes(data):
    trials = []
    for name in SETS:
        paths = protocol.case_paths(data, name)
        for number, pair in enumerate(itertools.islice(itertools.cycle(paths), 3)):
            image, truth = protocol.load_case(*pair)
            peers = peer_scores(image, truth)
            for turn, count in enumerate(COUNTS):
                axis = (turn + number) % 3
                best = max(max(scores) for scores in peers[axis, count].values())
                trials.append((protocol_episode(name, image, truth, axis, count), best))
    return trials


def ratios(trials, networks):
    found = {name: [] for name in SETS}
    for episode, best_peer in trials:
        episode.rounds.odds = []
        for network in networks[:-1]:
            episode.rounds.advance(network)
        labels, _, _ = decide(episode.rounds.scene, episode.rounds.details(), networks[-1])
        found[episode.group].append((1 - episode.dice(labels)) / (1 - best_peer))
    means = [stats.gmean(values) for values in found.values()]
    return [f"{ratio:.3f}" for ratio in (*means, stats.gmean(means))]


def ratios_after_fitting(episodes, trials, keep=bool, **options):
    kept = [episode for episode in episodes if keep(episode.group)]
    return ratios(trials, fit_fusion.fit_networks(kept, effort=SHARE, **options))


def rows_of(data, names):
    """Rows that share a process, and with it their episodes unless the features differ."""
    rows = {}
    for swapped, group in itertools.groupby(names, FILTER_BANK.__eq__):
        with mock.patch.object(looks, "Saak", FilterBank if swapped else looks.Saak):
            built = [make() for make in fitting_episodes(data, SHARE)], trial_episodes(data)
        rows |= {name: ratios_after_fitting(*built, **ROWS[name]) for name in group}
        del built
    return rows


def measure(data, scratch):
    names = list(ROWS)
    halves = Parallel(2)(delayed(rows_of)(data, some) for some in (names[:7], names[7:]))
    rows = [[name, *row] for half in halves for name, row in half.items()]
    return [
        Section(
            "Few-slice ablation", METHOD, details=markdown_table(["Engine", *SETS, "All"], rows)
        )
    ]
