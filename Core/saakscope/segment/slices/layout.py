"""How a class lies on the drawn slices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from saakscope.volume import Array, bounding_box

BULK_SHARE = 0.08


@dataclass(frozen=True)
class Layout:
    """Its mean `share` of a slice and number of `pieces`, and its greatest `span` across one."""

    share: float
    pieces: float
    span: float

    @classmethod
    def of(cls, masks: Sequence[Array]) -> Layout:
        share = pieces = span = 0.0
        for mask in filter(np.any, masks):
            part = mask[bounding_box(mask)]
            sizes = np.bincount(ndimage.label(part, np.ones((3, 3)))[0].ravel())[1:]
            share += sizes.sum() / mask.size / len(masks)
            pieces += np.count_nonzero(sizes >= 4) / len(masks)
            span = max(span, min(np.divide(part.shape, mask.shape)))
        return cls(share, pieces, span)

    @property
    def bulky(self) -> bool:
        return self.share >= BULK_SHARE

    @property
    def scattered(self) -> bool:
        """Cells, vessels or membranes, which go on beyond the drawn slices."""
        return (self.pieces >= 6 and self.span >= 0.35) or (self.pieces >= 3 and self.span >= 0.75)
