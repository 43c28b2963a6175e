"""Generated scans of random shapes among look-alikes: organs, vessels, sheets and cell nuclei."""

import numpy as np
from scipy import ndimage

from saakscope.segment.slices.lattice import smooth
from saakscope.volume import Volume, bounding_box

KINDS = ("organ", "organ", "lesion", "lesion", "tube", "sheet", "pair", "nuclei")


class Canvas:
    def __init__(self, random, side):
        self.random = random
        self.spacing = random.permutation([1, 1, random.choice([1, 1, 1, 0.7, 1.5, 2.5, 4])])
        self.shape = tuple(
            np.round(side * random.uniform(0.85, 1.15, 3) / self.spacing).astype(int)
        )
        self.side = side
        centred = np.moveaxis(np.indices(self.shape), 0, -1) - np.array(self.shape) / 2
        self.points = (centred * self.spacing / side).astype(np.float32)

    def noise(self, scale):
        """Smooth noise of unit spread, with blobs about `scale` finest voxels wide."""
        pad = np.ceil(2 * scale / self.spacing).astype(int).clip(0, 12)
        white = self.random.standard_normal(self.shape + 2 * pad, np.float32)
        field = smooth(white, scale / self.spacing)[tuple(map(slice, pad, pad + self.shape))]
        return (field - field.mean()) / field.std()

    def bent(self, amount):
        turn = np.linalg.qr(self.random.normal(size=(3, 3)))[0]
        warp = np.stack([self.noise(self.side / 7) for _ in range(3)], axis=-1)
        return (self.points + amount * warp) @ turn

    def depth(self, kind, centre=0.0):
        """Roughly the distance into a shape, in finest voxels."""
        uniform = self.random.uniform
        points = self.bent(uniform(0.005, 0.04)) - centre
        if kind == "nuclei":
            return self.nuclei(uniform(3.5, 6))
        radii = uniform(0.12, 0.32, 3)
        if kind == "tube":
            radii = np.array([uniform(0.3, 0.7), *uniform(0.04, 0.12, 2)])
            points[..., 1] += uniform(-2, 2) * points[..., 0] ** 2
        if kind == "pair":
            radii[0] = uniform(0.07, 0.15)
            points[..., 0] = np.abs(points[..., 0]) - radii[0] * uniform(0.9, 1.6)
        depth = (1 - np.linalg.norm(points / radii, axis=-1)) * radii.min() * self.side
        if kind == "sheet":
            opening = (points[..., 0] + uniform(-0.05, 0.2)) * self.side
            depth = np.minimum(uniform(1, 3) - np.abs(depth), opening)
        if kind == "lesion":
            depth += uniform(0.5, 2.5) * self.noise(uniform(3, 6)) + uniform(0, 0.8) * self.noise(
                1.5
            )
        return depth

    def pockets(self, depth):
        """Patches well inside a shape, as cysts or necrosis are; in most shapes, none."""
        chosen = (self.noise(self.random.uniform(2.5, 6)) > self.random.uniform(0.3, 1.5)) & (
            depth > 1.5
        )
        return smooth(chosen, 1 / self.spacing) * (self.random.random() < 0.4)

    def nuclei(self, radius):
        count = int(self.side**3 / radius**3 * self.random.uniform(0.015, 0.05))
        empty = np.ones(self.shape, bool)
        empty[tuple(self.random.integers(self.shape, size=(count, 3)).T)] = False
        return radius + 0.5 * self.noise(3) - ndimage.distance_transform_edt(empty, self.spacing)


def generate_case(seed, kind=None, side=None):
    """An image and its labels, which are as imperfect as a person's."""
    random = np.random.default_rng(seed)
    uniform = random.uniform
    kind = kind or KINDS[seed % len(KINDS)]
    canvas = Canvas(random, side or int(uniform(40, 66)))
    depth = canvas.depth(kind)

    image = np.full(canvas.shape, uniform(-1, 0.3), np.float32)
    for _ in range(0 if kind == "nuclei" else random.integers(1, 5)):
        field = canvas.noise(uniform(2, 9))
        region = field > uniform(0.3, 1.5) if random.random() < 0.6 else np.abs(field) < 0.2
        image[region] = uniform(-1.5, 0.6) if random.random() < 0.8 else uniform(0.8, 2)
    if kind != "nuclei":
        for _ in range(random.integers(0, 3)):
            direction = random.normal(size=3)
            twin = canvas.depth(
                KINDS[random.integers(6)], 0.45 * direction / np.linalg.norm(direction)
            )
            image[(twin > 0) & (depth < -uniform(-1, 3))] = uniform(0.8, 1.2)
    if random.random() < 0.25 and kind != "nuclei":
        image[(depth > -uniform(1, 3)) & (canvas.noise(6) > -0.7)] = uniform(-1.5, 2.5)
    inside = 1 + uniform(0, 0.3) * canvas.noise(uniform(2, 8))
    if random.random() < 0.35:
        inside += uniform(-1.2, 1) * (depth + canvas.noise(3) > uniform(2, 6))
    if kind in ("organ", "lesion"):
        inside -= uniform(0.5, 1.8) * canvas.pockets(depth)
    softness = uniform(0.3, 1.8 if kind == "lesion" else 0.6) * np.exp(0.4 * canvas.noise(8))
    image += (inside - image) * (1 + np.tanh(depth / softness)) / 2
    image = smooth(image, uniform(0.3, 0.9) / canvas.spacing)
    image += uniform(0, 0.15) * canvas.noise(15) + uniform(0, 0.15) * canvas.noise(uniform(1, 3))
    image += np.exp(uniform(np.log(0.02), np.log(0.35))) * canvas.noise(uniform(0.3, 0.8))

    drawn = depth + uniform(-0.3, 0.7) + uniform(0.05, 0.6) * canvas.noise(uniform(1, 4))
    labels = (drawn > 0).astype(np.uint8)
    if kind != "nuclei":
        pieces, _ = ndimage.label(labels)
        sizes = np.bincount(pieces.ravel(), labels.ravel())
        labels[sizes[pieces] < 0.1 * sizes.max()] = 0
    if kind in ("organ", "tube", "pair") and random.random() < 0.4:
        across = canvas.points @ random.normal(size=3)
        labels[(labels > 0) & (across > np.median(across[labels > 0]))] = 2
    if min(part.stop - part.start for part in bounding_box(labels > 0)) < 7:
        return generate_case(seed + 1000 * len(KINDS), kind, side)
    spacing = canvas.spacing * 10 ** uniform(-3, 0.6)
    return Volume.from_spacing(image * random.choice([-1, 1]), spacing), labels


def generate_neighbours(seed):
    """Organs of unlike size that press on each other, and differ little in brightness."""
    random = np.random.default_rng([seed, 8])
    uniform = random.uniform
    canvas = Canvas(random, int(uniform(50, 72)))
    points, count = canvas.bent(uniform(0.003, 0.025)), random.integers(2, 5)
    radii = np.array([uniform(0.17, 0.26), *uniform(0.07, 0.18, count)])
    directions = random.normal(size=(count + 1, 3))
    apart = (radii[0] + radii) * uniform(0.75, 1, count + 1) * (np.arange(count + 1) > 0)
    centres = directions * (apart / np.linalg.norm(directions, axis=1))[:, None]
    depths = np.array(
        [
            (radius - np.linalg.norm((points - centre) * uniform(0.8, 1.25, 3), axis=-1))
            for radius, centre in zip(radii, centres, strict=True)
        ]
    )
    organs = (depths.argmax(axis=0) + 1) * (depths.max(axis=0) > 0)
    levels = np.array([0, *(1 + uniform(0, 0.35) * random.normal(size=count + 1))])
    clutter = (canvas.noise(uniform(3, 6)) > uniform(0.8, 2)) * uniform(0.5, 4)
    image = smooth(np.where(organs, levels[organs], clutter), uniform(0.4, 0.9) / canvas.spacing)
    image += uniform(0, 0.1) * canvas.noise(4) + uniform(0.04, 0.3) * canvas.noise(0.5)
    # The last organ is left unlabelled.
    labels = np.where(organs > count, 0, organs).astype(np.uint8)
    return Volume.from_spacing(image, canvas.spacing), labels
