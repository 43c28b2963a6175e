"""Generated scans to try each tab on."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.files.images import write_image
from saakscope.files.segmentations import write_segmentation
from saakscope.files.tables import write_table
from saakscope.segment.drafts import propose_planes
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume, bounding_box
from SaakScopeLib import nodes, views
from SaakSegmentLib.presets import PRESETS
from SaakSegmentLib.state import SegmentState

_HEAD_SPACING_MM, _CASE_SPACING_MM = 1.2, 3.0
_DRAWN_SLICES, _TRAINING_CASES = 6, 5
_AIRWAY_PRESET, _CORONAL = "airway", 1


def load_drawn_head(state: SegmentState) -> None:
    """A sinus CT with its airway drawn on a few coronal slices."""
    from saakscope.phantoms.head import generate_head

    head, segments = generate_head(spacing=_HEAD_SPACING_MM), PRESETS[_AIRWAY_PRESET].segments
    labels = np.zeros(head.image.shape, np.uint8)
    known = {segment.name: segment for segment in head.airway.segments}
    for segment in segments:
        labels[head.airway.mask(known[segment.name]).voxels] = segment.value
    drawn = np.zeros_like(labels)
    axis = head.image.world_axes.index(_CORONAL)
    for plane in propose_planes(head.image, axis, _DRAWN_SLICES, bounding_box(labels > 0)):
        drawn[plane.box] = labels[plane.box]
    truth, drawing = (
        Segmentation.from_labels(head.image.with_voxels(voxels), segments)
        for voxels in (labels, drawn)
    )
    _load_scan(state, _("Generated head"), head.image, truth)
    state.drawing = nodes.segmentation_to_node(drawing, _("Generated head drawing"), state.image)
    state.preset, state.plane, state.roi = _AIRWAY_PRESET, _CORONAL, None


def load_jaws(state: SegmentState) -> None:
    """Labelled cone-beam CTs to train an atlas on, and one more to segment."""
    from saakscope.phantoms.jaw import generate_jaw

    state.atlas_cases = _load_series(state, "jaw", _("Generated jaws"), generate_jaw)


def load_pelvis_series(state: SegmentState) -> None:
    """One patient's labelled CTs to train a shape model on, and one more to segment."""
    from saakscope.phantoms.pelvis import generate_pelvis

    state.shape_cases = _load_series(state, "pelvis", _("Generated pelvis"), generate_pelvis)


def _load_series(
    state: SegmentState, stem: str, name: str, generate: Callable[..., tuple[Volume, Segmentation]]
) -> str:
    folder = Path(slicer.app.cachePath, "SaakScope", stem)
    rows = [(f"{stem}-{n}.nrrd", f"{stem}-{n}.seg.nrrd") for n in range(_TRAINING_CASES)]
    for number, (image_file, labels_file) in enumerate(rows):
        image, labels = generate(number, spacing=_CASE_SPACING_MM)
        write_image(folder / image_file, image)
        write_segmentation(folder / labels_file, labels)
    write_table(folder / "cases.csv", ("image", "labels"), rows)
    _load_scan(state, name, *generate(_TRAINING_CASES, spacing=_CASE_SPACING_MM))
    return str(folder / "cases.csv")


def _load_scan(state: SegmentState, name: str, image: Volume, truth: Segmentation) -> None:
    state.image = nodes.volume_to_node(image, name)
    title = _("{scan} reference").format(scan=name)
    state.reference = nodes.segmentation_to_node(truth, title, state.image)
    state.reference.GetDisplayNode().SetVisibility(False)
    views.show_volume(state.image)
