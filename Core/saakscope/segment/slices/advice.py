"""What to tell the user about a result: how good it probably is, and what to draw next."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from saakscope.segment.planes import Plane
from saakscope.segment.slices.scene import usual_gap
from saakscope.volume import Array


def cautious_dice(likely: float, showing: int) -> float:
    """Enlarge the error that the engine sees by what it tends to overlook.

    That is most where few slices, `showing`, have the structure.
    """
    return max(1 - (1 - likely) * (1.2 + 0.6 / max(showing, 1) ** 2), 0.0)


def next_plane(doubt: Array, planes: Sequence[Plane]) -> Plane | None:
    """The undrawn slice with most doubt on and around it, along an axis that the user draws on."""
    best, most = None, 0.0
    for axis in sorted({plane.axis for plane in planes}) or [0]:
        others = tuple(other for other in range(3) if other != axis)
        errors = doubt.sum(axis=others, dtype=np.uint64).astype(float)
        drawn = [plane.index for plane in planes if plane.axis == axis]
        # A drawn slice mends its neighbours too, but none that lie past another drawn one.
        width = usual_gap(planes, axis, len(errors) / 4) / 4
        worth = np.concatenate(
            [
                ndimage.gaussian_filter1d(stretch, width, mode="constant")
                for stretch in np.split(errors, drawn)
            ]
        )
        worth[drawn] = 0
        if worth.max() > most:
            best, most = Plane(axis, int(worth.argmax())), worth.max()
    return best
