"""Generated stacks of things that fill them: packed cells, membranes, fibres and pores."""

import numpy as np
from scipy import ndimage

from benchmarks.generated import Canvas
from saakscope.segment.slices.lattice import smooth
from saakscope.volume import Volume

KINDS = ("cells", "cells", "membranes", "fibres", "pores")


def tiling(canvas, radius):
    """Each voxel's cell, its distance from that cell's middle, and from the cell's border."""
    count = int(canvas.side**3 / radius**3 * canvas.random.uniform(0.06, 0.2)) + 4
    empty = np.ones(canvas.shape, bool)
    empty[tuple(canvas.random.integers(canvas.shape, size=(count, 3)).T)] = False
    stretch = canvas.random.uniform(0.7, 1.3, 3)
    away, nearest = ndimage.distance_transform_edt(empty, canvas.spacing * stretch, True, True)
    cells = np.ravel_multi_index(nearest, canvas.shape)
    inner = cells == ndimage.maximum_filter(cells, 2)
    return cells, away, ndimage.distance_transform_edt(inner, canvas.spacing)


def generate_stack(seed):
    """An image and its labels."""
    random = np.random.default_rng([seed, 5])
    uniform, kind = random.uniform, KINDS[seed % len(KINDS)]
    canvas = Canvas(random, int(uniform(45, 70)))
    radius = uniform(3.5, 9)
    cells, away, from_border = tiling(canvas, radius)
    if kind == "cells":
        depth = np.minimum(radius + 0.5 * canvas.noise(3) - away, from_border + uniform(-1, 2))
    elif kind == "membranes":
        depth = uniform(0.6, 1.4) + 0.3 * canvas.noise(3) - from_border
    elif kind == "fibres":
        depth = uniform(1.2, 3) - 1.4 * radius * np.hypot(
            canvas.noise(radius), canvas.noise(radius)
        )
    else:
        depth = (canvas.noise(radius / 2) - uniform(0.3, 1.2)) * radius / 1.5

    brightness = np.exp(uniform(0, 0.4) * random.normal(size=cells.size))[cells]
    inside = brightness * (1 + uniform(0, 0.35) * canvas.noise(uniform(0.7, 3)))
    image = inside * (1 + np.tanh(depth / uniform(0.3, 1))) / 2
    image += uniform(0, 1) ** 2 * (canvas.noise(uniform(1, 3)) > uniform(1.2, 2.5))
    image = smooth(image, uniform(0.4, 1.2) * np.array([uniform(1, 2), 1, 1]) / canvas.spacing)
    image *= np.exp(uniform(0, 0.3) * canvas.noise(15))
    grain = np.exp(uniform(np.log(0.03), np.log(0.4))) * np.sqrt(np.abs(image) + 0.3)
    image += grain * canvas.noise(uniform(0.3, 0.8))
    labels = depth + uniform(-0.2, 0.4) + uniform(0, 0.4) * canvas.noise(uniform(1, 4)) > 0
    if not 0.005 < labels.mean() < 0.7:
        return generate_stack(seed + 1000 * len(KINDS))
    scan = Volume.from_spacing(image * random.choice([-1, 1]), canvas.spacing)
    return scan, labels.astype(np.uint8)
