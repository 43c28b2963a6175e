"""Prefilled slices. They live in a segmentation of their own until the user accepts them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.segment.drafts import threshold_draft
from saakscope.segment.planes import Plane
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume
from SaakScopeLib import grids, nodes
from SaakScopeLib.logic import ModuleLogic
from SaakSegmentLib.drawing import DRAFT_ROLE, DRAFT_SLICES, TO_DRAW, DrawingAid
from SaakSegmentLib.presets import BONE, SOFT_TISSUE
from SaakSegmentLib.results import is_from_drawing
from SaakSegmentLib.state import SegmentState
from SaakSegmentLib.survey import ACCEPTED, EMPTY

_ENGINE = ("saakscope.files.itk_formats", "saakscope.segment.slices.engine", "sklearn.ensemble")
WAITING = _("Accept or discard the draft first.")


class Drafts:
    def __init__(self, logic: ModuleLogic[SegmentState], aid: DrawingAid) -> None:
        self._state, self._launcher, self._aid = logic.state, logic.launcher, aid

    @property
    def offers_thresholds(self) -> bool:
        """Whether the drawing has the CT tissue classes, and slices that are still to draw."""
        return bool(self._aid.still_to_draw) and {SOFT_TISSUE, BONE} <= self._drawn_names()

    @property
    def next_slice_needs(self) -> str:
        """Why there is no next slice to go to, or nothing."""
        if self._aid.draft:
            return str(WAITING)
        if not is_from_drawing(self._state):
            return str(_("Segment first."))
        if not self._state.report.get("next_slice"):
            return str(_("No further slice would help."))
        if any(row.plane == self._next and row.status != TO_DRAW for row in self._aid.rows()):
            return str(_("Update the result first."))
        return ""

    def from_thresholds(self) -> None:
        """Draft soft tissue and bone on the proposed slices, and open them for correction."""
        if self._aid.draft:
            raise InputError(WAITING)
        image, planes = self._aid.scan.volume(), self._aid.still_to_draw
        segments = [Segment(1, SOFT_TISSUE, (0, 0, 0)), Segment(2, BONE, (0, 0, 0))]
        labels = image.with_voxels(threshold_draft(image, planes))
        self._open(Segmentation.from_labels(labels, segments), planes)

    def next_slice(self) -> None:
        """Draft the slice most worth drawing from the result, and open it for correction."""
        if missing := self.next_slice_needs:
            raise InputError(missing)
        self._open(self._aid.scan.labels(self._state.result, on_grid=True), [self._next])

    def accept(self) -> None:
        """Move the draft into the drawing, with whatever else was painted in it."""
        scan, draft, drawing = self._aid.scan, self._aid.draft, self._state.drawing
        if not draft:
            raise InputError(_("There is no draft."))
        planes = scan.noted_planes(draft, DRAFT_SLICES)
        drafted = scan.labels(draft, on_grid=True)
        blank = [p for p in planes if not any(p.of(x.voxels).any() for x in drafted.layers)]
        with slicer.util.RenderBlocker(), slicer.util.NodeModify(drawing):
            self._merge(draft, planes)
            for key, more in ((ACCEPTED, planes), (EMPTY, blank)):
                scan.note_planes(drawing, key, [*scan.noted_planes(drawing, key), *more])
        self._close()

    def discard(self) -> None:
        self._launcher.stand_down()
        self._close()

    def _close(self) -> None:
        slicer.mrmlScene.RemoveNode(self._aid.draft)
        self._aid.stop_editing()

    @property
    def _next(self) -> Plane:
        found = self._state.report["next_slice"]
        return Plane(found["axis"], found["index"])

    def _drawn_names(self) -> set[str]:
        return {_key(segment.name) for segment in nodes.describe_segments(self._state.drawing)}

    def _open(self, source: Segmentation, planes: Sequence[Plane]) -> None:
        """Start a draft that has the drawing's segments, filled on `planes` from `source`."""
        scan, drawing = self._aid.scan, self._state.drawing
        segments = [
            replace(segment, value=value, layer=0)
            for value, segment in enumerate(nodes.describe_segments(drawing), 1)
        ]
        voxels = np.zeros(scan.grid.shape, np.min_scalar_type(len(segments)))
        for segment, found in _pairs(segments, source.segments):
            for plane in planes if segment and found else ():
                filled = plane.of(source.layers[found.layer].voxels) == found.value
                plane.of(voxels)[filled] = segment.value
        draft = scan.to_node(
            Segmentation.from_labels(scan.grid.with_voxels(voxels), segments),
            _("{drawing} draft").format(drawing=drawing.GetName()),
        )
        scan.note_planes(draft, DRAFT_SLICES, planes)
        drawing.SetNodeReferenceID(DRAFT_ROLE, draft.GetID())
        self._aid.edit()
        self._launcher.get_ready(*_ENGINE)

    def _merge(self, draft: Any, planes: Sequence[Plane]) -> None:
        scan, drawing = self._aid.scan, self._state.drawing
        frame = drawing.GetParentTransformNode()
        on_planes = np.zeros(scan.grid.shape, np.uint8)
        for plane in planes:
            plane.of(on_planes)[...] = 1
        redrawn = grids.placed(scan.grid.with_voxels(on_planes), draft, 0, frame=frame)
        grid = _finer_grid(nodes.segmentation_from_node(drawing, frame=frame), redrawn)
        old = nodes.segmentation_from_node(drawing, grid, frame)
        new = nodes.segmentation_from_node(draft, grid, frame)
        kept = redrawn.resampled(grid, 0).voxels == 0
        for layer in new.layers:
            kept &= layer.voxels == 0
        ids = dict(zip(map(id, old.segments), nodes.segment_ids(drawing), strict=True))
        for before, after in _pairs(old.segments, new.segments):
            mask = old.mask(before).voxels & kept if before else np.zeros(grid.shape, bool)
            if after:
                mask |= new.mask(after).voxels
            segment_id = ids[id(before)] if before else _add_segment(drawing, after)
            nodes.set_segment(drawing, segment_id, grid.with_voxels(mask))


def _key(name: str) -> str:
    return name.strip().lower()


def _pairs(ours: Sequence[Segment], theirs: Sequence[Segment]) -> list[tuple[Any, Any]]:
    """Match segments by name, in order where names repeat. One without a match gets None."""
    left, pairs = list(theirs), []
    for segment in ours:
        match = next((other for other in left if _key(other.name) == _key(segment.name)), None)
        left = [other for other in left if other is not match]
        pairs.append((segment, match))
    return [*pairs, *((None, other) for other in left)]


def _finer_grid(drawing: Segmentation, scan: Volume) -> Volume:
    """A grid that holds both and loses nothing of an oversampled drawing."""
    own = drawing.layers[0]
    painted = any(layer.voxels.any() for layer in drawing.layers)
    if not painted:
        return scan
    lattice = own if own.voxel_volume <= scan.voxel_volume * 1.001 else scan
    return grids.covering(lattice, np.concatenate([own.corners(), scan.corners()]))


def _add_segment(node: Any, segment: Segment) -> str:
    return str(node.GetSegmentation().AddEmptySegment("", segment.name, list(segment.colour)))
