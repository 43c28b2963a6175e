"""Tell tissue classes, which fill the scan, from structures that have one place in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from saakscope.parallel import thread_map
from saakscope.segment.planes import Plane
from saakscope.segment.slices.appearance import (
    TURNS,
    Examples,
    sample_examples,
    turned_features,
    weighted_dice,
)
from saakscope.segment.slices.classifier import Classifier, learn_saak
from saakscope.segment.slices.layout import BULK_SHARE, Layout
from saakscope.volume import Array, Volume

_SMALL_SCAN = 4_000_000
"""Up to this many voxels, the lattice for structures is fine enough for anything."""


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
    slices = [plane.of(classes) for plane in planes]
    layouts = [Layout.of([each == n for each in slices] if n else []) for n in range(count)]
    if planes and not any(layout.bulky or layout.scattered for layout in layouts):
        return None
    small = classes.size < _SMALL_SCAN
    # Saak features have a direction, and small slices show too few of their values unless turned.
    turns, sampled = (TURNS, 12_000) if small else (1, 70_000)
    examples = sample_examples(classes, planes, sampled)
    # Counted from a value that the scan has, so that an offset changes not even the rounding.
    zero = np.quantile(image.voxels[tuple(examples.indices.T)], 0.5, method="nearest")
    image = image.with_voxels(np.subtract(image.voxels, zero, dtype=np.float32))
    middle = examples.indices[np.argmin(examples.weights)]
    saak = learn_saak(image.crop(tuple(slice(max(m - 20, 0), m + 20) for m in middle)))
    turned = partial(turned_features, saak, image, examples.indices)
    features = np.vstack(thread_map(turned, range(turns)))
    examples = Examples.pooled([examples] * turns)
    classifier, found = Classifier.fit(saak, features, examples, count)
    dice = weighted_dice(found, examples.classes, examples.weights, count)

    if planes:
        filled = _fills([plane.of(image.voxels) for plane in planes], slices)
        tissue = _sort(layouts, dice, _confusion(found, examples.classes, count), filled, small)
    else:
        # A few strokes can be learned by heart, so they must differ in plain brightness.
        settled = classifier.screen(features[:, 0], features[:, 1])
        plain = weighted_dice(
            np.minimum(settled, count), examples.classes, examples.weights, count + 1
        )
        tissue = (plain[:count] >= 0.6) & (np.arange(count) > 0)
        tissue &= _strokes_fill(image, examples, classifier, tissue)
    return (
        Tissues(np.flatnonzero(tissue).tolist(), image, classifier, dice) if tissue.any() else None
    )


def _sort(
    layouts: Sequence[Layout], dice: Array, confusion: Array, filled: bool, small: bool
) -> Array:
    """Mark the tissue classes. `filled` says that nearly all of the body is painted."""
    bulky, scattered, spans, pieces = (
        np.array([getattr(layout, name) for layout in layouts])
        for name in ("bulky", "scattered", "span", "pieces")
    )
    # The only bright thing on its slices may also be one organ, or cells that are better followed.
    alone = np.count_nonzero(spans) == 1
    body = filled & ~(alone & ((spans < 0.5) | scattered & small))
    bulk = bulky & (body & (dice >= 0.9) | (spans >= 0.6) & (dice >= 0.97))
    tissue = bulk | scattered & (dice >= (0.97 if small else 0.9))
    if bulk.any():
        enough = np.where(bulky | (pieces >= 3), 0.5, 0.8) * spans[bulk].max()
        broad = (spans >= enough) & (dice >= 0.4)
        # Only place tells ribs from vertebrae. A large scan's lattice is too coarse for ribs.
        placed = ~(tissue | broad) & (spans > 0)
        mistaken = (confusion[placed] > 0.25).any(axis=0) & ~bulk
        tissue = (tissue | broad) & ~(mistaken & (small | (dice < 0.8)))
    return np.asarray(tissue)


def _confusion(found: Array, true: Array, count: int) -> Array:
    """The share of each class, by row, that was taken for each class."""
    confusion = np.zeros((count, count))
    np.add.at(confusion, (true, found), 1)
    return np.asarray(confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1))


def _strokes_fill(image: Volume, examples: Examples, classifier: Classifier, tissue: Array) -> bool:
    """Strokes show no extent, so look at what the classifier makes of their fullest slice."""
    counts = [np.bincount(column) for column in examples.indices.T]
    axis = int(np.argmax([count.max() for count in counts]))
    sheet = image.crop(Plane(axis, int(counts[axis].argmax())).box)
    guess = tissue[classifier.label(sheet)[0]]
    return _fills([sheet.voxels], [guess]) and guess.mean() >= BULK_SHARE


def _fills(values: Sequence[Array], labels: Sequence[Array]) -> bool:
    """Tell whether nearly everything brighter than the surroundings is painted."""
    from skimage.filters import threshold_otsu

    all_values = np.concatenate([each.ravel() for each in values])
    painted = np.concatenate([each.ravel() for each in labels]) > 0
    return bool(painted[all_values >= threshold_otsu(all_values)].mean() >= 0.8)
