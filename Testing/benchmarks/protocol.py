"""The few-slice protocol: which slices are drawn, and how a result is scored."""

import numpy as np
from scipy import ndimage

from saakscope.files.images import read_image

SETS = ("nasal", "glioma", "mandible", "hippocampus")
COUNTS = (3, 6, 9)
CASES_PER_SET = 6


def case_paths(data, name):
    """The (image, labels) files of a set, in the order of their names."""
    images = sorted((data / name).glob("*-image.*"))
    return [(image, image.with_name(image.name.replace("-image", "-labels"))) for image in images]


def load_case(image_path, labels_path):
    image = read_image(image_path)
    return image, read_image(labels_path).resampled(image, order=0).voxels.astype(np.uint8)


def labelled_range(truth, axis):
    labelled = np.flatnonzero(np.moveaxis(truth, axis, 0).any(axis=(1, 2)))
    return labelled[0], labelled[-1]


def drawn_slices(truth, axis, count):
    """The middles of `count` equal parts of the labelled range."""
    first, last = labelled_range(truth, axis)
    return sorted({round(first + (k + 0.5) / count * (last - first)) for k in range(count)})


def end_to_end_slices(truth, axis, count):
    return sorted({round(at) for at in np.linspace(*labelled_range(truth, axis), count)})


def slice_mask(shape, axis, slices):
    mask = np.zeros(shape, bool)
    np.moveaxis(mask, axis, 0)[slices] = True
    return mask


def structure_dice(result, truth, axis, slices):
    """Dice of each structure over the slices that were not drawn."""
    rest = ~slice_mask(truth.shape, axis, slices) & ((result > 0) | (truth > 0))
    found, true = result[rest], truth[rest]
    return [
        2 * np.sum((found == value) & (true == value)) / (np.sum(found == value) + size)
        for value, size in zip(*np.unique(true[true > 0], return_counts=True), strict=True)
    ]


def mean_dice(result, truth, axis, slices):
    return float(np.mean(structure_dice(result, truth, axis, slices)))


def off_by_a_voxel(truth, axis, random):
    """Each slice of the labels moved by one voxel, in a direction of its own."""
    moves = random.choice([(0, 1), (0, -1), (1, 0), (-1, 0)], truth.shape[axis])
    sheets = zip(np.moveaxis(truth, axis, 0), moves, strict=True)
    return np.stack([ndimage.shift(sheet, move, order=0) for sheet, move in sheets], axis)
