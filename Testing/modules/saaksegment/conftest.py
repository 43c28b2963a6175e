"""A small generated scan of two balls, open in the SaakSegment panel."""

from dataclasses import dataclass

import numpy as np
import pytest

from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume
from SaakScopeLib import nodes

SEGMENTS = (
    Segment(3, "soft tissue", (0.8, 0.4, 0.2), tags={"TerminologyEntry": "list~A^1^a~B^2^b"}),
    Segment(40, "bone", (0.9, 0.9, 0.5)),
)


@dataclass
class Balls:
    """A ball of bone in a ball of soft tissue, in air."""

    image: Volume
    truth: np.ndarray

    def drawn(self, indices=(8, 16, 24), axis=0):
        voxels = np.zeros_like(self.truth)
        np.moveaxis(voxels, axis, 0)[[*indices]] = np.moveaxis(self.truth, axis, 0)[[*indices]]
        return Segmentation.from_labels(self.image.with_voxels(voxels), SEGMENTS)

    def labels_of(self, node):
        """A node's segments on our grid, with our values."""
        found = nodes.segmentation_from_node(node, self.image)
        values = {segment.name: segment.value for segment in SEGMENTS}
        return sum(found.mask(s).voxels * values.get(s.name, 99) for s in found.segments)


@pytest.fixture(scope="session")
def balls():
    radius = np.linalg.norm(np.moveaxis(np.indices((32, 40, 48)), 0, -1) - (16, 20, 24), axis=-1)
    truth = np.select([radius < 9.5, radius < 14], [40, 3]).astype(np.uint8)
    values = np.select([truth == 40, truth == 3], [900, 40], -1000)
    noisy = values + np.random.default_rng(0).normal(0, 20, truth.shape)
    return Balls(Volume.from_spacing(noisy.astype(np.int16), (1.5, 1, 1), (-20, -10, -30)), truth)


@pytest.fixture
def panel(app, balls):
    panel = app.open("SaakSegment")
    app.choose(panel.ui.imageSelector, nodes.volume_to_node(balls.image, "balls"))
    return panel


@pytest.fixture
def drawn(app, panel, balls):
    """The panel with three axial slices drawn."""
    node = nodes.segmentation_to_node(balls.drawn(), "drawing", panel.logic.state.image)
    app.choose(panel.slices.ui.drawingSelector, node)
    return panel
