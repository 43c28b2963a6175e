"""Which slices of a drawing count as drawn, and what keeps it from being segmented."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.segment.drawing import BACKGROUND_NAME, UNKNOWN, find_drawing
from saakscope.segment.planes import Plane, find_planes
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume
from SaakScopeLib.nodes import drawn_on
from SaakScopeLib.widgets import sentence
from SaakSegmentLib.scan import Scan

PROPOSED, ACCEPTED, EMPTY = "ProposedSlices", "AcceptedSlices", "EmptySlices"
"""Keys of the planes that are noted on a drawing's node."""

_COMMAND_LINE_ADVICE = "name the slices with --slices, "


@dataclass(frozen=True)
class Survey:
    painted: tuple[Plane, ...] = ()
    """There are none in a drawing of scribbles."""
    declared: tuple[Plane, ...] = ()
    """All drawn planes, if the engine must be told them since paint alone may not show them."""
    warnings: tuple[str, ...] = ()
    problem: str = ""


def survey_drawing(scan: Scan, node: Any) -> Survey:
    try:
        grid, labels = scan.grid, scan.labels(node)
        accepted, empty = scan.noted_planes(node, ACCEPTED), scan.noted_planes(node, EMPTY)
        painted = _painted_planes(grid, labels, accepted) if accepted or empty else []
        declared = tuple(sorted({*painted, *empty}))
        drawing = find_drawing(grid, labels, declared or None)
    except InputError as error:
        return Survey(problem=sentence(str(error).replace(_COMMAND_LINE_ADVICE, "")))
    warnings = tuple(map(sentence, drawing.warnings))
    if (other := drawn_on(node)) not in (None, scan.image):
        warnings += (_('This drawing was made on "{name}".').format(name=other.GetName()),)
    return Survey(tuple(painted) if declared else drawing.planes, declared, warnings)


def fingerprint(image: Any, node: Any) -> tuple[object, ...]:
    """Changes whenever the survey might."""
    segmentation = node.GetSegmentation()
    parts = [
        *map(segmentation.GetLayerDataObject, range(segmentation.GetNumberOfLayers())),
        *map(segmentation.GetSegment, segmentation.GetSegmentIDs()),
        *(image, image.GetImageData(), node, segmentation),
    ]
    parents = [image.GetParentTransformNode(), node.GetParentTransformNode()]
    return (
        *(part and part.GetMTime() for part in parts),
        *(parent and parent.GetTransformToWorldMTime() for parent in parents),
    )


def _painted_planes(grid: Volume, labels: Segmentation, accepted: list[Plane]) -> list[Plane]:
    """An accepted slice counts for as long as it has paint, even if that is a mere speck."""
    classes = find_drawing(grid, labels, accepted).classes.voxels
    paint = (classes != UNKNOWN) & (classes != 0)
    planes = [plane for plane in accepted if plane.of(paint).any()]
    if any(segment.name.strip().lower() == BACKGROUND_NAME for segment in labels.segments):
        return planes
    for plane in planes:
        plane.of(paint)[...] = False
    return planes + (find_planes(grid.with_voxels(paint)) if np.any(paint) else [])
