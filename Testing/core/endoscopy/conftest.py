"""Small generated scans whose geometry is known exactly."""

import numpy as np
import pytest
from scipy.special import ndtr

from saakscope.volume import Volume


class Block:
    """A block of soft tissue, 32 x 48 x 32 mm round the origin, into which shapes are put."""

    def __init__(self, spacing=(0.8, 0.6, 0.6), blur=0.45):
        shape = np.round(np.array([32, 48, 32]) / spacing).astype(int)
        origin = -((shape - 1) / 2 * spacing)[::-1] + 0.13
        self.grid = Volume.from_spacing(np.full(shape, 40.0), spacing, origin)
        self.r, self.a, self.s = np.moveaxis(
            self.grid.to_world(np.moveaxis(np.indices(shape), 0, -1)), -1, 0
        )
        self.blur = blur

    def from_axis(self, r=0.0, s=0.0):
        """Each voxel's distance from a line that runs from back to front."""
        return np.hypot(self.r - r, self.s - s)

    def fill(self, depth, value):
        """Put `value` where `depth`, in millimetres, is positive."""
        self.grid.voxels[...] += (value - self.grid.voxels) * ndtr(depth / self.blur)
        return self

    def tube(self, radius, r=0.0, s=0.0, value=-1000):
        return self.fill(radius - self.from_axis(r, s), value)

    def plug(self, thickness, value=40):
        """A slab across the whole block at A = 0."""
        return self.fill(thickness / 2 - np.abs(self.a), value)

    def image(self, noise=0.0):
        values = self.grid.voxels + np.random.default_rng(0).normal(0, noise, self.grid.shape)
        return self.grid.with_voxels(np.rint(values).astype(np.int16))

    def mask(self, voxels):
        return self.grid.with_voxels(voxels)


@pytest.fixture(scope="session")
def block():
    return Block


@pytest.fixture(scope="session")
def ends():
    """Two points on the block's axis, 36 mm apart."""
    return np.array([[0.0, 18, 0], [0, -18, 0]])
