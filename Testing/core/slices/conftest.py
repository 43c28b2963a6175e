import numpy as np
import pytest

from benchmarks import protocol
from saakscope.files.images import write_image
from saakscope.files.segmentations import write_segmentation
from saakscope.phantoms.head import generate_head
from saakscope.segmentation import Segmentation


@pytest.fixture(scope="session")
def head():
    return generate_head(spacing=(1.8, 1.5, 1.5))


@pytest.fixture
def draw(tmp_path):
    """Save an image and the protocol's slices of its labels: (image file, drawing file, slices)."""

    def save(image, truth, count=3, axis=0):
        labels = truth.labels.voxels
        slices = protocol.drawn_slices(labels, axis, count)
        paint = np.where(protocol.slice_mask(labels.shape, axis, slices), labels, 0)
        write_image(tmp_path / "scan.nrrd", image)
        drawn = Segmentation.from_labels(image.with_voxels(paint), truth.segments)
        write_segmentation(tmp_path / "drawn.seg.nrrd", drawn)
        return tmp_path / "scan.nrrd", tmp_path / "drawn.seg.nrrd", slices

    return save
