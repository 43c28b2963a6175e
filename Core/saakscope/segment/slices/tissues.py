"""Tell tissue classes, which fill the scan, from structures that have one place in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.saak import Saak
from saakscope.segment.slices.appearance import map_features, sample_examples, weighted_dice
from saakscope.segment.slices.classifier import REACHES, Classifier
from saakscope.volume import Array, Volume, bounding_box

_EXAMPLES = 70_000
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
    examples = sample_examples(classes, planes, _EXAMPLES)
    # Counted from a value that the scan has, so that an offset changes not even the rounding.
    zero = np.quantile(image.voxels[tuple(examples.indices.T)], 0.5, method="nearest")
    image = image.with_voxels(np.subtract(image.voxels, zero, dtype=np.float32))
    middle = examples.indices[np.argmin(examples.weights)]
    saak = Saak.learn(
        [image.crop(tuple(slice(max(m - 20, 0), m + 20) for m in middle))], reaches=REACHES
    )
    features = map_features(saak, image, examples.indices)
    classifier, found = Classifier.fit(saak, features, examples, count)
    dice = weighted_dice(found, examples.classes, examples.weights, count)

    if layout:
        filled = _fills([plane.of(image.voxels) for plane in planes], layout.slices)
        bulk = layout.bulky & (dice >= (0.9 if filled else 0.97))
        tissue = bulk | layout.scattered & (dice >= 0.85)
        if bulk.any():
            broad = (layout.spans >= 0.5 * layout.spans[bulk].max()) & (dice >= 0.4)
            tissue |= broad & (layout.bulky | (layout.pieces >= 3))
    else:
        # Strokes show no extent, so look at what the forest makes of their fullest slice.
        fullest = max(
            ((axis, np.bincount(column)) for axis, column in enumerate(examples.indices.T)),
            key=lambda counted: counted[1].max(),
        )
        sheet = image.crop(Plane(fullest[0], int(fullest[1].argmax())).box)
        guess = classifier.label(sheet)[0]
        tissue = (
            (dice >= 0.85) & _fills([sheet.voxels], [guess]) & (np.mean(guess > 0) >= _BULK_SHARE)
        )
        tissue[0] = False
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


def _fills(values: Sequence[Array], labels: Sequence[Array]) -> bool:
    """Tell whether nearly everything brighter than the surroundings is painted."""
    from skimage.filters import threshold_otsu

    all_values = np.concatenate([each.ravel() for each in values])
    painted = np.concatenate([each.ravel() for each in labels]) > 0
    return bool(painted[all_values >= threshold_otsu(all_values)].mean() >= 0.8)
