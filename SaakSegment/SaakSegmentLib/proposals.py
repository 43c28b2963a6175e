"""Which slices to propose for structures of which one slice, or a few, have been drawn."""

from collections.abc import Sequence

import numpy as np

from saakscope.segment.drafts import propose_planes
from saakscope.segment.planes import Plane
from saakscope.segmentation import Segmentation
from saakscope.volume import bounding_box


def planes_around(
    paint: Segmentation, drawn: Sequence[Plane], axis: int, count: int
) -> list[Plane]:
    """Spread planes over a body that is as long as the paint is wide; none without paint.

    Each `drawn` plane across `axis` takes the place of the proposal that is nearest to it.
    """
    grid = paint.layers[0]
    box = list(bounding_box(np.any([layer.voxels != 0 for layer in paint.layers], axis=0)))
    sizes = np.array([side.stop - side.start for side in box]) * grid.spacing
    if not sizes.all():
        return []
    width = np.sqrt(np.sort(sizes)[1:].prod())
    extra = round(max(width - sizes[axis], 0) / 2 / grid.spacing[axis])
    box[axis] = slice(max(box[axis].start - extra, 0), box[axis].stop + extra)
    planes = propose_planes(grid, axis, count, tuple(box))
    kept = [plane for plane in drawn if plane.axis == axis]
    for done in kept[: len(planes)]:
        del planes[np.argmin([abs(plane.index - done.index) for plane in planes])]
    return sorted({*kept, *planes})
