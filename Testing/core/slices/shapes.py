"""Simple shapes on one small grid, and noisy scans of them."""

import numpy as np
from scipy import ndimage

from saakscope.volume import Volume

Z, Y, X = np.indices((36, 40, 60))


def ball(z, y, x, radius):
    return (Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2 < radius**2


def scan_of(brightness, noise=15):
    blurred = ndimage.gaussian_filter(100.0 * brightness, 0.6)
    voxels = np.round(np.random.default_rng(0).normal(blurred, noise)).astype(np.int16)
    return Volume.from_spacing(voxels)
