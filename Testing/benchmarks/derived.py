"""Labelled cases made from real scans that have no labels."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from benchmarks.generated import KINDS, Canvas
from saakscope.volume import Volume, bounding_box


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


def implanted(scan, random):
    """One or two generated shapes set into a piece of a real scan, whose texture they keep."""
    uniform = random.uniform
    canvas = Canvas(random, random.integers(45, 70))
    scale = uniform(0.8, 2.2) / scan.spacing
    grid = np.indices(canvas.shape) - np.reshape(canvas.shape, (3, 1, 1, 1)) // 2
    middle = np.array(scan.shape) * uniform(0.4, 0.6, 3)
    places = np.moveaxis(grid, 0, -1) * canvas.spacing * scale + middle
    piece = ndimage.map_coordinates(scan.voxels, np.moveaxis(places, -1, 0), float, 1, "mirror")
    piece = (piece - np.median(piece)) / piece.std()
    voxels, labels = piece.copy(), np.zeros(canvas.shape, np.uint8)
    count = random.choice([1, 1, 2])
    for number in range(1, count + 1):
        kind = KINDS[random.integers(5)]
        depth = canvas.depth(kind, (count - 1) * (number - 1.5) * np.array([0.3, 0, 0]))
        level = random.choice([-1, 1]) * uniform(0.4, 2.5)
        inside = (
            level * (1 + uniform(0, 0.3) * canvas.noise(uniform(2, 8))) + uniform(0.1, 0.8) * piece
        )
        inside -= level * uniform(0.5, 1.5) * canvas.pockets(depth)
        softness = uniform(0.4, 2 if kind == "lesion" else 0.8) * np.exp(0.5 * canvas.noise(7))
        voxels += (inside - voxels) * (1 + np.tanh(depth / softness)) / 2
        slip = uniform(-0.5, 1.2) + uniform(0.1, 0.7) * canvas.noise(uniform(1.5, 5))
        labels[depth + slip > 0] = number
    if min(part.stop - part.start for part in bounding_box(labels > 0)) < 7:
        return implanted(scan, random)
    voxels += uniform(0.03, 0.4) * canvas.noise(uniform(0.4, 0.9))
    return Volume.from_spacing(voxels, canvas.spacing), labels
