"""Follow the picture from slice to slice, passing labels on to patches that look alike."""

import numpy as np

from saakscope.segment.slices.lattice import smooth
from saakscope.volume import Array

_SEARCH = 2
_SQUARES = np.arange(-_SEARCH, _SEARCH + 1, dtype=np.float32) ** 2
_TRAVEL_COSTS = 0.15 * np.add.outer(_SQUARES, _SQUARES).reshape(-1, 1, 1)


def pass_labels(image: Array, drawn: dict[int, Array]) -> Array:
    """Hand soft labels on along the first axis, each node taking from those that look like it.

    `drawn` maps slice numbers to labels of shape (classes, rows, columns). Returns shape
    (3, classes, *grid): what came from the nearer drawn slice, the blend of both sides, and a
    share of what each side's labels lacked when they reached the other.
    """
    count = len(image)
    classes = len(next(iter(drawn.values())))
    onward, back, missed = np.zeros((3, classes, *image.shape), np.float32)
    apart = np.full((2, count), np.inf, np.float32)
    orders = range(min(drawn), count), range(max(drawn), -1, -1)
    for passed, since, order in zip((onward, back), apart, orders, strict=True):
        labels, last = drawn[order.start], order.start
        for index in order:
            if index != last:
                labels = _hand_on(labels, image[index - order.step], image[index])
            if index in drawn:
                between = np.arange(last, index, order.step)
                share = (between - last) / (index - last)
                lacking = (drawn[index] - labels)[:, None]
                missed[:, between] += (share * (1 - share))[:, None, None] * lacking
                labels, last = drawn[index], index
            passed[:, index], since[index] = labels, abs(index - last)
    nearness = 1 / (apart + 1e-3)
    first = (nearness[0] / nearness.sum(axis=0))[:, None, None]
    blend = first * onward + (1 - first) * back
    return np.array([np.where(first >= 0.5, onward, back), blend, missed])


def _hand_on(labels: Array, source: Array, target: Array) -> Array:
    """The `labels` of the slice `source`, as they fall on the next slice `target`."""
    windows = _windows(np.concatenate([source[None], labels]))
    error = np.square(windows[0] - target).reshape(-1, *target.shape)
    error = smooth(error, np.array([0, 1.3, 1.3])) + 0.5 * error
    best = error.min(axis=0)
    error = (error - best) / (0.5 * best + 0.2 * best.mean() + 1e-9)
    weights = np.exp(-np.minimum(error + _TRAVEL_COSTS, 20))
    weights = (weights / weights.sum(axis=0)).reshape(windows.shape[1:])
    return np.asarray(np.einsum("cijyx,ijyx->cyx", windows[1:], weights))


def _windows(sheets: Array) -> Array:
    """Every shift of the sheets within the search: shape (sheets, shifts, shifts, *sheet)."""
    padded = np.pad(sheets, [(0, 0), (_SEARCH, _SEARCH), (_SEARCH, _SEARCH)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, sheets.shape[1:], (1, 2))
