"""Ways in which people draw, imitated on known labels."""

import numpy as np
from scipy import ndimage

from benchmarks import protocol
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane


def drawn_on(truth, planes):
    classes = np.full(truth.shape, UNKNOWN, np.uint8)
    for plane in planes:
        plane.of(classes)[...] = plane.of(truth)
    return classes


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
