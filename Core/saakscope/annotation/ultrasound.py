"""The part of an ultrasound volume that the probe swept."""

import numpy as np
from scipy import ndimage

from saakscope.volume import Volume


def scanned_region(ultrasound: Volume) -> Volume:
    """All voxels but the padding: the lowest value, where it connects to the volume's border.

    Black pockets inside the sweep, such as saline in a cavity, count as scanned. So does the whole
    of a blank volume, which only serves as a grid.
    """
    blank = ultrasound.voxels == ultrasound.voxels.min()
    if blank.all():
        return ultrasound.with_voxels(blank)
    parts = ndimage.label(np.pad(blank, 1, constant_values=True))[0]
    return ultrasound.with_voxels(parts[1:-1, 1:-1, 1:-1] != parts[0, 0, 0])
