"""Help with drawing: segments to start with, slices to draw, and the list of those drawn."""

from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.segment.drafts import propose_planes
from saakscope.segment.planes import Plane
from saakscope.segmentation import Segmentation
from SaakScopeLib import nodes, views
from SaakScopeLib.events import Event
from SaakScopeLib.logic import ModuleLogic
from SaakScopeLib.nodes import drawn_on
from SaakSegmentLib.presets import PRESETS, TISSUES, Preset
from SaakSegmentLib.proposals import planes_around
from SaakSegmentLib.scan import Scan, attribute
from SaakSegmentLib.state import SegmentState
from SaakSegmentLib.survey import EMPTY, PROPOSED, Survey, fingerprint, survey_drawing

DRAFT_ROLE, DRAFT_SLICES = "SaakScopeDraft", "DraftSlices"
"""A drawing's reference to its draft, and the key of the planes noted on that."""

DRAWN, NOTHING, DRAFT, TO_DRAW = _("drawn"), _("empty"), _("draft, not accepted"), _("to draw")


class SliceRow(NamedTuple):
    plane: Plane
    status: str


class DrawingAid:
    def __init__(self, logic: ModuleLogic[SegmentState]) -> None:
        self._logic, self._state = logic, logic.state
        self.opened = Event()
        """Emitted with the node and the plane, if any, that `edit` has opened."""
        self._surveyed: tuple[object, Survey] | None = None
        edits, moved = (
            slicer.vtkSegmentation,
            slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
        )
        painted = (edits.SourceRepresentationModified, edits.SegmentAdded, edits.SegmentRemoved)
        logic.watch("drawing", moved, *painted)
        logic.watch("image", moved, slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent)

    @property
    def scan(self) -> Scan:
        if not self._state.image:
            raise InputError(_("Choose a volume."))
        return Scan(self._state.image, self._state.drawing)

    @property
    def draft(self) -> Any:
        """The segmentation node of slices that wait to be accepted, or None."""
        return self._state.drawing and self._state.drawing.GetNodeReference(DRAFT_ROLE)

    @property
    def awaits_paint(self) -> bool:
        """Whether the drawing was started here, and nothing tells yet where its structures lie."""
        drawing = self._state.drawing
        started = self._state.image and drawing and drawing.GetAttribute(attribute(PROPOSED))
        return bool(started) and not self.scan.noted_planes(drawing, PROPOSED)

    @property
    def still_to_draw(self) -> list[Plane]:
        return [row.plane for row in self.rows() if row.status == TO_DRAW]

    def forget(self) -> None:
        self._surveyed = None

    def started_on(self, image: Any) -> Any:
        """The latest drawing that `start` was used on for a volume, or None."""
        found = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        ours = [n for n in found if drawn_on(n) is image and n.GetAttribute(attribute(PROPOSED))]
        return ours[-1] if ours else None

    def survey(self) -> Survey:
        image, drawing = self._state.image, self._state.drawing
        if not image:
            return Survey(problem=_("Choose a volume."))
        if not drawing:
            return Survey(problem=_("Start a drawing, or choose one."))
        if not self._surveyed or self._surveyed[0] != fingerprint(image, drawing):
            found = survey_drawing(self.scan, drawing)
            self._surveyed = fingerprint(image, drawing), found
        return self._surveyed[1]

    def rows(self) -> list[SliceRow]:
        """Every slice that is drawn, drafted or proposed."""
        drawing, image = self._state.drawing, self._state.image
        if not (image and drawing and image.GetImageData()):
            return []
        scan = self.scan
        status = dict.fromkeys(scan.noted_planes(drawing, PROPOSED), TO_DRAW)
        status |= dict.fromkeys(scan.noted_planes(drawing, EMPTY), NOTHING)
        status |= dict.fromkeys(self.survey().painted, DRAWN)
        if self.draft:
            status |= dict.fromkeys(scan.noted_planes(self.draft, DRAFT_SLICES), DRAFT)
        return [SliceRow(*row) for row in sorted(status.items())]

    def start(self) -> None:
        """Make the preset's segments, propose slices, and open the Segment Editor on the first.

        Structures that may lie anywhere get their proposals once one slice of them is painted.
        """
        state, preset = self._state, PRESETS[self._state.preset]
        if not self._suits(state.drawing, preset):
            scan = Scan(self.scan.image)
            blank = Segmentation((scan.grid.crop((slice(1),) * 3),), preset.segments)
            name = _("{scan} drawing").format(scan=state.image.GetName())
            state.drawing = scan.to_node(blank, name)
        if not nodes.segment_ids(state.drawing):
            state.drawing.GetSegmentation().AddEmptySegment()
        planes = self._proposals()
        self.scan.note_planes(state.drawing, PROPOSED, planes)
        # Someone who has found a small structure in the views must not lose it.
        if state.preset == TISSUES or views.shown_volume() is not state.image:
            views.show_volume(state.image)
        views.turn_slices_to(state.image)
        self.edit(next(iter(self.still_to_draw or planes), None))

    def propose_around_paint(self) -> None:
        """Make the proposals that `start` had to leave, if there is paint by now."""
        if self.awaits_paint:
            self.scan.note_planes(self._state.drawing, PROPOSED, self._around_paint())

    def edit(self, plane: Plane | None = None) -> None:
        """Open the Segment Editor on the draft if there is one, else on the drawing."""
        node = self.draft or self._state.drawing
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetVisibility(True)
        if self._state.result and self._state.result is not node:
            self._state.result.GetDisplayNode().SetVisibility2D(False)
            self._state.result_hidden = True
        drafted = [row.plane for row in self.rows() if row.status == DRAFT]
        if drafted and plane not in drafted:
            plane = drafted[0]
        if plane:
            self.go_to(plane)
        views.open_segment_editor(
            node, self._state.image, next(iter(nodes.segment_ids(node)), None)
        )
        self.opened.emit(node, plane)

    def stop_editing(self) -> None:
        """Bring back a result that `edit` took out of the slices, unless a draft lies there."""
        if self._state.result_hidden and not self.draft:
            self._state.result_hidden = False
            if self._state.result:
                self._state.result.GetDisplayNode().SetVisibility2D(True)

    def go_to(self, plane: Plane) -> None:
        views.turn_slices_to(self._state.image)
        views.jump_to(self.scan.middle_of(plane))

    def set_empty(self, plane: Plane, empty: bool) -> None:
        """Say that none of the structures is on a slice, which paint alone can't; or unsay it."""
        others = set(self.scan.noted_planes(self._state.drawing, EMPTY)) - {plane}
        self.scan.note_planes(self._state.drawing, EMPTY, others | {plane} if empty else others)
        self._logic.changed.emit()

    def fit_roi(self, roi: Any) -> None:
        """Give a new ROI node half the volume's size, so that its handles can be reached."""
        if self._state.image:
            corners = Scan(self._state.image).grid.corners()
            roi.SetCenter(*corners.mean(axis=0))
            roi.SetSize(*np.ptp(corners, axis=0) / 2)

    def _proposals(self) -> list[Plane]:
        scan, state = self.scan, self._state
        axis = scan.grid.world_axes.index(state.plane)
        if state.roi:
            within = scan.grid.box_around(scan.corners_of(state.roi))
            if not scan.grid.voxels[within].size:
                raise InputError(_("The region lies outside the volume."))
            return propose_planes(scan.grid, axis, state.slice_count, within)
        if state.preset == TISSUES:
            return propose_planes(scan.grid, axis, state.slice_count)
        return self._around_paint()

    def _around_paint(self) -> list[Plane]:
        scan, state = self.scan, self._state
        axis = scan.grid.world_axes.index(state.plane)
        paint = scan.labels(state.drawing, on_grid=True)
        return planes_around(paint, self.survey().painted, axis, state.slice_count)

    def _suits(self, drawing: Any, preset: Preset) -> bool:
        """Segments added to a drawing would count as absent from its slices: start another."""
        if not drawing:
            return False
        named = drawing.GetSegmentation().GetSegmentIdBySegmentName
        ours = drawn_on(drawing) in (None, self._state.image)
        return ours and all(named(segment.name) for segment in preset.segments)
