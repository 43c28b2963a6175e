"""Follow the picture from slice to slice, passing labels on to patches that look alike."""

import itertools

import numpy as np

from saakscope.segment.slices.lattice import smooth
from saakscope.volume import Array

_SEARCH = 2


def pass_labels(image: Array, drawn: dict[int, Array]) -> Array:
    """Hand soft labels on along the first axis, each node taking from those that look like it.

    `drawn` maps slice numbers to labels of shape (classes, rows, columns). Returns shape
    (2, classes, *grid): what came from the nearer drawn slice, and the blend of both sides.
    """
    count, rows, columns = image.shape
    shifts = list(itertools.product(range(2 * _SEARCH + 1), repeat=2))
    travel = np.array([(y - _SEARCH) ** 2 + (x - _SEARCH) ** 2 for y, x in shifts], np.float32)
    padded = np.pad(image, [(0, 0), (_SEARCH, _SEARCH), (_SEARCH, _SEARCH)], "edge")
    classes = len(next(iter(drawn.values())))
    passed = np.zeros((2, classes, *image.shape), np.float32)
    apart = np.full((2, count), np.inf, np.float32)
    for side, order in enumerate((range(count), range(count - 1, -1, -1))):
        labels, last = None, 0
        for index in order:
            if index in drawn:
                labels, last = drawn[index], index
            elif labels is not None:
                before = padded[index - order.step]
                views = np.array([before[y : y + rows, x : x + columns] for y, x in shifts])
                error = np.square(views - image[index])
                error = smooth(error, np.array([0, 1.3, 1.3])) + 0.5 * error
                best = error.min(axis=0)
                error = (error - best) / (0.5 * best + 0.2 * best.mean() + 1e-9)
                weights = np.exp(-np.minimum(error + 0.15 * travel[:, None, None], 20))
                around = np.pad(labels, [(0, 0), (_SEARCH, _SEARCH), (_SEARCH, _SEARCH)], "edge")
                windows = np.lib.stride_tricks.sliding_window_view(around, (rows, columns), (1, 2))
                weights = (weights / weights.sum(axis=0)).reshape(windows.shape[1:])
                labels = np.einsum("cijyx,ijyx->cyx", windows, weights)
            else:
                continue
            passed[side, :, index], apart[side, index] = labels, abs(index - last)
    nearness = 1 / (apart + 1e-3)
    first = (nearness[0] / nearness.sum(axis=0))[:, None, None]
    blend = first * passed[0] + (1 - first) * passed[1]
    return np.array([np.where(first >= 0.5, passed[0], passed[1]), blend])
