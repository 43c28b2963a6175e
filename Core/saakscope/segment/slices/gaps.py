"""Close the gap that opens where one structure ends, and its look-alike begins, between slices.

Each structure is judged alone, and each may stop short of a border that no slice shows.
"""

import numpy as np
from scipy import ndimage

from saakscope.volume import Array

_LEAST_ENCLOSED = 0.5
_LEAST_FROM_SECOND = 0.2


def gap_owners(labels: Array, alike: Array, known: Array, spacing: Array) -> Array:
    """The nearest structure for nodes in such a gap, else 0.

    A gap is unlabelled and `alike` the structures, has no `known` node, and is mostly bordered
    by two or more of them.
    """
    owners = np.zeros_like(labels)
    free = alike & (labels == 0)
    # Opened, as the thin rim of doubt round a structure would join every gap to every other.
    cores, _ = ndimage.label(ndimage.binary_opening(free))
    for number, box in enumerate(ndimage.find_objects(cores), 1):
        around = tuple(slice(max(part.start - 3, 0), part.stop + 3) for part in box)
        gap = ndimage.binary_dilation(cores[around] == number, iterations=2, mask=free[around])
        border = labels[around][ndimage.binary_dilation(gap) & ~gap]
        contacts = np.sort(np.bincount(border, minlength=3)[1:])
        enclosed = contacts.sum() > _LEAST_ENCLOSED * len(border)
        shared = contacts[:-1].sum() > _LEAST_FROM_SECOND * contacts.sum()
        if enclosed and shared and not known[around][cores[around] == number].any():
            nearest = ndimage.distance_transform_edt(labels[around] == 0, spacing, False, True)
            owners[around][gap] = labels[around][tuple(nearest)][gap]
    return owners
