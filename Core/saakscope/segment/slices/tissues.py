"""Tell tissue classes, which fill the scan, from structures that have one place in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from saakscope.parallel import thread_map
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.slices.appearance import (
    TURNS,
    Examples,
    sample_examples,
    turned_features,
    weighted_dice,
)
from saakscope.segment.slices.classifier import Classifier, learn_saak
from saakscope.volume import Array, Volume, bounding_box

_SMALL_SCAN = 4_000_000
_BULK_SHARE = 0.08
_MANY_PIECES = 6


@dataclass(frozen=True, eq=False)
class Tissues:
    """The classes `numbers` that appearance alone can follow through `image`."""

    numbers: list[int]
    image: Volume
    classifier: Classifier
    held_out_dice: Array


def find_tissues(
    image: Volume, classes: Array, planes: Sequence[Plane], count: int
) -> Tissues | None:
    """Learn the tissue classes among the `count` classes of a drawing, if it has any."""
    layout = _Layout([plane.of(classes) for plane in planes], count) if planes else None
    if layout and not (layout.bulky | layout.scattered).any():
        return None
    # Saak features have a direction, and small slices show too few of their values unless turned.
    small = classes.size < _SMALL_SCAN
    turns, sampled = (TURNS, 12_000) if small else (1, 70_000)
    examples = sample_examples(classes, planes, sampled)
    # Counted from a value that the scan has, so that an offset changes not even the rounding.
    zero = np.quantile(image.voxels[tuple(examples.indices.T)], 0.5, method="nearest")
    image = image.with_voxels(np.subtract(image.voxels, zero, dtype=np.float32))
    middle = examples.indices[np.argmin(examples.weights)]
    saak = learn_saak(image.crop(tuple(slice(max(m - 20, 0), m + 20) for m in middle)))
    turned = partial(turned_features, saak, image, examples.indices)
    features = np.vstack(thread_map(turned, range(turns)))
    taught = Examples.pooled([examples] * turns)
    classifier, found = Classifier.fit(saak, features, taught, count)
    dice = weighted_dice(found, taught.classes, taught.weights, count)

    if layout:
        filled = _fills([plane.of(image.voxels) for plane in planes], layout.slices)
        bulk = layout.bulky & (dice >= (0.9 if filled else 0.97))
        tissue = bulk | layout.scattered & (dice >= 0.85)
        if bulk.any():
            broad = (layout.spans >= 0.5 * layout.spans[bulk].max()) & (dice >= 0.4)
            broad &= layout.bulky | (layout.pieces >= 3)
            # Only place tells ribs from vertebrae. A large scan's lattice is too coarse for ribs.
            placed = ~(tissue | broad) & (layout.spans > 0)
            mistaken = _mistaken_for(found, taught.classes, placed) & ~bulk
            tissue = (tissue | broad) & ~(mistaken & (small | (dice < 0.8)))
    else:
        # A few strokes can be learned by heart, so they must differ in plain brightness.
        settled = classifier.screen(features[:, 0], features[:, 1])
        plain = weighted_dice(np.minimum(settled, count), taught.classes, taught.weights, count + 1)
        tissue = (plain[:count] >= 0.6) & (np.arange(count) > 0)
        tissue &= _strokes_fill(image, examples, classifier, tissue)
    return (
        Tissues(np.flatnonzero(tissue).tolist(), image, classifier, dice) if tissue.any() else None
    )


class _Layout:
    """How each class lies on the drawn slices: its share, its span and its number of pieces."""

    def __init__(self, slices: Sequence[Array], count: int) -> None:
        self.slices = slices
        shares, self.spans, self.pieces = np.zeros((3, count))
        for labels in slices:
            areas = np.bincount(labels.ravel(), minlength=UNKNOWN + 1)
            for number in np.flatnonzero(areas[1:count]) + 1:
                mask = labels[bounding_box(labels == number)] == number
                pieces = np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:]
                shares[number] += areas[number] / labels.size / len(slices)
                self.pieces[number] += np.count_nonzero(pieces >= 4) / len(slices)
                self.spans[number] = max(
                    self.spans[number], min(np.divide(mask.shape, labels.shape))
                )
        self.bulky = shares >= _BULK_SHARE
        self.scattered = (self.pieces >= _MANY_PIECES) & (self.spans >= 0.35)


def _mistaken_for(found: Array, true: Array, among: Array) -> Array:
    """Mark the classes for which much of one of the classes `among` was taken."""
    confusion = np.zeros((len(among),) * 2)
    np.add.at(confusion, (true, found), 1)
    return np.asarray((confusion > 0.25 * confusion.sum(axis=1, keepdims=True))[among].any(axis=0))


def _strokes_fill(image: Volume, examples: Examples, classifier: Classifier, tissue: Array) -> bool:
    """Strokes show no extent, so look at what the classifier makes of their fullest slice."""
    counts = [np.bincount(column) for column in examples.indices.T]
    axis = int(np.argmax([count.max() for count in counts]))
    sheet = image.crop(Plane(axis, int(counts[axis].argmax())).box)
    guess = tissue[classifier.label(sheet)[0]]
    return _fills([sheet.voxels], [guess]) and guess.mean() >= _BULK_SHARE


def _fills(values: Sequence[Array], labels: Sequence[Array]) -> bool:
    """Tell whether nearly everything brighter than the surroundings is painted."""
    from skimage.filters import threshold_otsu

    all_values = np.concatenate([each.ravel() for each in values])
    painted = np.concatenate([each.ravel() for each in labels]) > 0
    return bool(painted[all_values >= threshold_otsu(all_values)].mean() >= 0.8)
