"""The paper's window of a real CT, labelled by thresholds and made noisy."""

import numpy as np
from scipy import ndimage

from benchmarks import protocol
from saakscope.files.images import write_image
from saakscope.segment.drafts import BONE_HU, SOFT_TISSUE_HU

WINDOW = np.s_[120:270, 40:390, 80:430]
SLICES = [25, 75, 125]
NOISE_HU = 115


def tissue_labels(ct):
    return (ct.voxels >= SOFT_TISSUE_HU).astype(np.uint8) + (ct.voxels >= BONE_HU)


def noisy(ct):
    noise = np.random.default_rng(0).standard_normal(ct.shape, np.float32)
    noise = ndimage.gaussian_filter(noise, 0.6)
    return ct.with_voxels(np.round(ct.voxels + noise * (NOISE_HU / noise.std())).astype(np.int16))


def write_drawn(path, image, truth, slices, axis=0):
    write_image(path, image.with_voxels(truth * protocol.slice_mask(truth.shape, axis, slices)))
    return path
