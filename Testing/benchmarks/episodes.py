"""Drawings with a known truth, on which the few-slice engine's networks are fitted and tried."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from benchmarks import protocol
from benchmarks.generated import Canvas, generate_case
from saakscope.files.images import read_image
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.slices.placed import Rounds, set_scene
from saakscope.segment.slices.scene import NODE_BUDGET
from saakscope.volume import Volume, bounding_box


class Episode:
    """One drawing, taken as far as the first round of cues."""

    def __init__(self, group, image, truth, classes, planes, budget=NODE_BUDGET):
        self.group, self.planes = group, planes
        numbers = [int(n) for n in np.unique(classes[(classes > 0) & (classes != UNKNOWN)])]
        box, scene = set_scene(image, classes, planes, numbers, budget)
        self.rounds = Rounds(scene)
        self.truth = truth[box].copy()
        self.sizes = np.bincount(truth[classes == UNKNOWN], minlength=truth.max() + 1)

    def dice(self, labels):
        """Mean Dice of a result over the scene, on the voxels that were not drawn."""
        open_voxels = self.rounds.scene.classes == UNKNOWN
        found, true = labels[open_voxels], self.truth[open_voxels]
        both = np.bincount(true[true == found], minlength=len(self.sizes))
        either = np.bincount(found, minlength=len(self.sizes)) + self.sizes
        return float(np.mean((2 * both / np.maximum(either, 1))[1:][self.sizes[1:] > 0]))


def drawn_on(truth, planes):
    classes = np.full(truth.shape, UNKNOWN, np.uint8)
    for plane in planes:
        plane.of(classes)[...] = plane.of(truth)
    return classes


def protocol_episode(group, image, truth, axis, count):
    planes = [Plane(axis, index) for index in protocol.drawn_slices(truth, axis, count)]
    return Episode(group, image, truth, drawn_on(truth, planes), planes)


def random_planes(truth, random):
    """Slices as people choose them: evenly, roughly, end to end, bunched, or on several axes."""
    axis, count = int(random.integers(3)), int(random.choice([3, 3, 3, 4, 5, 6, 6, 7, 9, 9]))
    first, last = protocol.labelled_range(truth, axis)
    count = min(count, max((last - first) * 2 // 3, 2))
    manner = random.choice(
        ["even", "rough", "ends", "few", "axes"], p=[0.62, 0.14, 0.08, 0.08, 0.08]
    )
    if manner == "axes":
        return [
            Plane(other, index)
            for other in sorted(random.permutation(3)[: random.integers(2, 4)].tolist())
            for index in protocol.drawn_slices(truth, other, random.integers(1, 4))
        ]
    shares = {
        "even": (np.arange(count) + 0.5) / count,
        "rough": (np.arange(count) + random.uniform(0.1, 0.9, count)) / count,
        "ends": np.linspace(0.02, 0.98, count),
        "few": random.uniform(0.25, 0.75, random.integers(1, 4)),
    }[manner]
    return [
        Plane(axis, int(index)) for index in np.unique(np.round(first + shares * (last - first)))
    ]


def scribbled(truth, planes, random):
    """Strokes that keep clear of the outlines, within and around the structures."""
    classes = np.full(truth.shape, UNKNOWN, np.uint8)
    for plane in planes:
        labels = plane.of(truth)
        clear = ndimage.minimum_filter(labels, 3) == ndimage.maximum_filter(labels, 3)
        near = ndimage.distance_transform_edt(labels == 0) < random.uniform(6, 25)
        waves = ndimage.gaussian_filter(random.normal(size=labels.shape), 3)
        strokes = clear & near & (np.abs(waves) < 0.45 * waves.std())
        plane.of(classes)[strokes] = labels[strokes]
    return classes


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


def stroked(truth, random):
    """A few straight strokes through each structure and past it, on one to three slices."""
    classes = np.full(truth.shape, UNKNOWN, np.uint8)
    for number in range(1, truth.max() + 1):
        inside = np.argwhere(truth == number)
        for point in random.choice(inside, random.integers(1, 4)) if len(inside) else ():
            axis = random.integers(3)
            plane = Plane(axis, point[axis])
            labels, middle = plane.of(truth), np.delete(point, axis)
            clear = ndimage.minimum_filter(labels, 3) == ndimage.maximum_filter(labels, 3)
            clear |= (labels > 0) & ~(clear & (labels == number)).any()
            offsets = np.moveaxis(np.indices(labels.shape), 0, -1) - middle
            size = np.sqrt(np.count_nonzero(labels == number)) + 4
            near = np.linalg.norm(offsets, axis=-1) < size * random.uniform(1, 2.5)
            for shift in (0, *random.uniform(-size, size, random.integers(1, 4))):
                angle = random.uniform(0, np.pi)
                line = np.abs(offsets @ (np.cos(angle), np.sin(angle)) - shift) < 1
                plane.of(classes)[line & clear & near] = labels[line & clear & near]
    return classes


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


def cut_from_ct(ct, random):
    """A connected piece of air or bone, by threshold, from a random part of a CT."""
    while True:
        steps = random.choice([1, 2]) * np.array([1, 2, 2])
        corner = random.integers([20, 60, 130], np.array(ct.shape) - 64 * steps - [20, 80, 90])
        part = ct.crop(tuple(map(slice, corner, corner + 64 * steps, steps)))
        voxels = part.voxels.astype(np.float32)
        calm = ndimage.gaussian_filter(voxels, 0.6)
        tissue = calm < random.uniform(-600, -300) if random.random() < 0.6 else calm > 200
        pieces, count = ndimage.label(ndimage.binary_opening(tissue))
        middle = np.bincount(pieces[16:48, 16:48, 16:48].ravel(), minlength=count + 1)
        sizes = np.bincount(pieces.ravel())
        whole = np.flatnonzero((middle > 0.4 * sizes) & (sizes > 1000) & (sizes < 40_000))
        if whole.size:
            piece = pieces == random.choice(whole)
            truth = tissue & ndimage.binary_dilation(piece, iterations=2)
            if min(side.stop - side.start for side in bounding_box(truth)) >= 8:
                return part.with_voxels(voxels), truth.astype(np.uint8)


def shared_out(image, material, random):
    """Labels that divide one look-alike material among several structures, at its necks."""
    count = random.integers(3, 8)
    depth = ndimage.distance_transform_edt(material, image.spacing)
    seeds = np.zeros(material.shape, int)
    chosen = random.choice(material.size, count, False, depth.ravel() ** 2 / np.sum(depth**2))
    seeds.flat[chosen] = np.arange(1, count + 1)
    parts = watershed(
        -depth / depth.max(), seeds, mask=material, compactness=random.uniform(0, 0.03)
    )
    parts[material & (parts == 0)] = count + 1
    kept = random.random(count + 2) < random.choice([1, 1, 0.6])
    kept &= np.bincount(parts.ravel(), minlength=count + 2) > 150
    kept[[0, np.bincount(parts[material]).argmax()]] = False, True
    return (np.cumsum(kept) * kept)[parts].astype(np.uint8)


def crowded_case(ct, random):
    """Bone or air of a coarse CT, or a generated foam, shared out among structures."""
    if random.random() < 0.3:
        canvas = Canvas(random, random.integers(50, 75))
        field = canvas.noise(random.uniform(3, 6))
        material = (
            field > random.uniform(0.9, 1.5) if random.random() < 0.6 else abs(field - 1) < 0.2
        )
        voxels = ndimage.gaussian_filter(1.0 * material, 0.6) + 0.1 * canvas.noise(3)
        image = Volume.from_spacing(
            voxels + random.uniform(0.03, 0.2) * canvas.noise(0.4), canvas.spacing
        )
        return image, shared_out(image, material, random)
    while True:
        steps = np.array([random.choice([2, 3, 5]), *[random.choice([3, 4, 5])] * 2])
        sides = np.minimum(72 * steps, [250, 330, 330])
        corner = random.integers([20, 30, 80], np.array(ct.shape) - sides - [20, 80, 80])
        image = ct.crop(tuple(map(slice, corner, corner + sides, steps)))
        material = (
            image.voxels > random.uniform(150, 350)
            if random.random() < 0.75
            else image.voxels < -500
        )
        if 0.01 < material.mean() < 0.4:
            voxels = random.normal(image.voxels, random.uniform(10, 90))
            return image.with_voxels(voxels), shared_out(image, material, random)


def fitting_episodes(data, share=1.0):
    """Recipes for the episodes that the networks learn from, each a function of no arguments.

    Glioma is never used, nor are the mandible and hippocampus cases that the benchmark scores.
    """
    ct = read_image(data / "head-ct" / "dicom")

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
        return random_episode(name, image, truth, random)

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

    makers = [
        (lambda seed: real("nasal", seed), 24),
        (lambda seed: real("mandible", seed), 84),
        (lambda seed: real("hippocampus", seed), 85),
        (generated, 200),
        (cut, 20),
        (crowded, 60),
    ]
    return [
        lambda make=make, seed=seed: make(seed)
        for make, count in makers
        for seed in range(round(count * share))
    ]
