"""Drawings with a known truth, on which the few-slice engine's networks are fitted and tried."""

import numpy as np

from benchmarks import protocol
from benchmarks.derived import crowded_case, cut_from_ct, implanted
from benchmarks.drawings import drawn_on, random_planes, scribbled, stroked
from benchmarks.generated import generate_case, generate_neighbours
from benchmarks.microscopy import generate_stack
from saakscope.files.images import read_image
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.slices.placed import Rounds, set_scene
from saakscope.segment.slices.scene import NODE_BUDGET


class Episode:
    """One drawing, taken as far as the first round of cues."""

    def __init__(self, group, image, truth, classes, planes, budget=NODE_BUDGET):
        self.group, self.planes = group, planes
        numbers = [int(n) for n in np.unique(classes[(classes > 0) & (classes != UNKNOWN)])]
        box, scene = set_scene(image, classes, planes, numbers, budget)
        self.rounds = Rounds(scene)
        # Hundreds of episodes must fit in memory together.
        vars(scene).pop("tracks")
        for cues in (structure.cues for structure in self.rounds.structures):
            cues |= {
                name: np.clip(cue, -1e4, 1e4).astype(np.float16)
                for name, cue in cues.items()
                if cue.ndim
            }
        self.truth = truth[box].copy()
        self.sizes = np.bincount(truth[classes == UNKNOWN], minlength=truth.max() + 1)

    def dice(self, labels):
        """Mean Dice of a result over the scene, on the voxels that were not drawn."""
        open_voxels = self.rounds.scene.classes == UNKNOWN
        found, true = labels[open_voxels], self.truth[open_voxels]
        both = np.bincount(true[true == found], minlength=len(self.sizes))
        either = np.bincount(found, minlength=len(self.sizes)) + self.sizes
        return float(np.mean((2 * both / np.maximum(either, 1))[1:][self.sizes[1:] > 0]))


def protocol_episode(group, image, truth, axis, count):
    planes = [Plane(axis, index) for index in protocol.drawn_slices(truth, axis, count)]
    return Episode(group, image, truth, drawn_on(truth, planes), planes)


def random_episode(group, image, truth, random, budget=NODE_BUDGET):
    while True:
        planes = random_planes(truth, random)
        classes = drawn_on(truth, planes)
        if random.random() < 0.08:
            classes = drawn_on(protocol.off_by_a_voxel(truth, planes[0].axis, random), planes)
        elif random.random() < 0.07:
            classes, planes = scribbled(truth, planes, random), []
        if len(np.unique(classes)) > 2 and (classes == 0).any():
            return Episode(group, image, truth, classes, planes, budget)


def stroke_episode(group, image, truth, random):
    while True:
        classes = stroked(truth, random)
        if len(np.unique(classes)) > 2 and (classes == 0).any():
            return Episode(group, image, truth, classes, [], 100_000)


def stroke_episodes(data):
    """What the networks for scribbles learn from."""
    random = np.random.default_rng(4)
    cases = [generate_case(seed) for seed in range(300, 380) if seed % 8 != 7]
    for name in ("mandible", "hippocampus"):
        paths = protocol.case_paths(data, name)[protocol.CASES_PER_SET :]
        cases += [protocol.load_case(*pair) for pair in paths[:12]]
    cases += [protocol.load_case(*protocol.case_paths(data, "nasal")[0])] * 4
    return [stroke_episode("strokes", *case, random) for case in cases]


def fitting_episodes(data, share=1.0):
    """Recipes for the episodes that the networks learn from, each a function of no arguments.

    Glioma is never used, nor are the mandible and hippocampus cases that the benchmark scores.
    """
    ct = read_image(data / "head-ct" / "dicom")
    hosts = [
        ct.with_voxels(np.clip(ct.voxels, -150, 250)),
        *map(read_image, sorted((data / "resect").glob("Case24-*.nii.gz"))),
    ]

    def real(name, seed):
        random = np.random.default_rng([seed, len(name)])
        paths = protocol.case_paths(data, name)[0 if name == "nasal" else protocol.CASES_PER_SET :]
        image, truth = protocol.load_case(*paths[seed % len(paths)])
        if name == "nasal":
            merges = [[0, 1, 2, 3, 4, 5]] * 3 + [
                [0, 1, 2, 0, 0, 0],
                [0, 0, 0, 1, 1, 1],
                [0, 1, 0, 2, 0, 3],
            ]
            truth = np.array(merges[seed % len(merges)], np.uint8)[truth]
        if name == "hippocampus" and seed % 4 == 3:
            truth = np.minimum(truth, 1)
        coarse = name != "nasal" and seed % 5 == 4
        return random_episode(name, image, truth, random, 25_000 if coarse else NODE_BUDGET)

    def generated(seed):
        random = np.random.default_rng([seed, 1])
        if seed % 7 == 3:
            large = generate_case(seed, side=random.integers(80, 120))
            return random_episode("generated", *large, random, 200_000)
        budget = random.choice([NODE_BUDGET, NODE_BUDGET, 40_000, 15_000])
        return random_episode("generated", *generate_case(seed), random, budget)

    def cut(seed):
        random = np.random.default_rng([seed, 2])
        return random_episode("head-ct", *cut_from_ct(ct, random), random)

    def crowded(seed):
        random = np.random.default_rng([seed, 3])
        return random_episode("crowded", *crowded_case(ct, random), random)

    def implant(seed):
        random = np.random.default_rng([seed, 4])
        return random_episode("implanted", *implanted(hosts[seed % len(hosts)], random), random)

    def stack(seed):
        random = np.random.default_rng([seed, 6])
        budget = random.choice([NODE_BUDGET, NODE_BUDGET, 50_000])
        return random_episode("microscopy", *generate_stack(seed), random, budget)

    def invisible(seed):
        random = np.random.default_rng([seed, 7])
        image, truth = generate_case(500 + seed, random.choice(["organ", "lesion", "pair"]))
        noise = random.standard_normal(image.shape, np.float32) * (seed % 3 > 0)
        return random_episode("generated", image.with_voxels(noise), truth, random)

    def neighbours(seed):
        random = np.random.default_rng([seed, 9])
        return random_episode("generated", *generate_neighbours(seed), random)

    makers = [
        (lambda seed: real("nasal", seed), 24),
        (lambda seed: real("mandible", seed), 110),
        (lambda seed: real("hippocampus", seed), 110),
        (generated, 160),
        (implant, 50),
        (stack, 50),
        (invisible, 18),
        (neighbours, 40),
        (cut, 20),
        (crowded, 60),
    ]
    return [
        lambda make=make, seed=seed: make(seed)
        for make, count in makers
        for seed in range(round(count * share))
    ]
