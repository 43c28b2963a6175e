"""The tab "From a few slices"."""

import slicer
from slicer.i18n import tr as _

from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import ask_save_path, fill_table, fit_to_rows, show_lines
from SaakSegmentLib.drawing import NOTHING, TO_DRAW, SliceRow
from SaakSegmentLib.presets import PRESETS
from SaakSegmentLib.results import is_from_drawing

MODEL_FILES = _("SaakScope models (*.saak *.model);;All files (*)")


class SlicesTab:
    kind, title = "slices", _("From a few slices")

    def __init__(self, panel: Panel) -> None:
        self._panel, self._logic = panel, panel.logic
        self.widget, self.ui = panel.load_ui("SaakSegmentSlices.ui")
        self._rows: list[SliceRow] = []
        ui, logic = self.ui, self._logic
        ui.presetBox.addItems([preset.title for preset in PRESETS.values()])
        panel.bind(ui.drawingSelector, "drawing")
        panel.bind(ui.roiSelector, "roi")
        panel.bind(ui.presetBox, "preset")
        panel.bind(ui.countBox, "slice_count")
        panel.bind(ui.planeBox, "plane")
        panel.bind(ui.modelPath, "slices_model")
        # Drawing needs nothing but what Slicer bundles.
        for button, action in (
            (ui.startButton, logic.drawing.start),
            (ui.editButton, self._edit),
            (ui.emptyButton, self._toggle_empty),
            (ui.thresholdButton, logic.drafts.from_thresholds),
            (ui.nextButton, logic.drafts.next_slice),
            (ui.acceptButton, logic.drafts.accept),
            (ui.discardButton, self._discard),
        ):
            panel.on_click(button, action, packages=False)
        panel.on_click(ui.segmentButton, logic.segment)
        panel.on_click(ui.saveButton, self._save_model)
        panel.on_click(ui.applyButton, lambda: logic.apply_model("slices"))
        ui.slicesTable.connect("cellClicked(int,int)", panel.guarded(self._on_row_clicked))
        ui.roiSelector.connect(
            "nodeAddedByUser(vtkMRMLNode*)", panel.guarded(logic.drawing.fit_roi)
        )

    def refresh(self) -> None:
        ui, logic, state = self.ui, self._logic, self._logic.state
        survey, draft = logic.drawing.survey(), logic.drawing.draft
        self._show_rows(logic.drawing.rows())
        ui.startButton.enabled = bool(state.image)
        ui.editButton.enabled = bool(state.image and state.drawing)
        ui.thresholdButton.visible = not draft and logic.drafts.offers_thresholds
        ui.draftRow.visible = bool(draft)
        show_lines(ui.drawingWarnings, survey.warnings)
        updating = is_from_drawing(state)
        ui.segmentButton.text = _("Update") if updating else _("Segment")
        self._panel.require(ui.segmentButton, ui.segmentNeeds, logic.segmenting_needs)
        ui.saveButton.enabled = ui.segmentButton.enabled
        ui.nextButton.visible = updating and not draft
        next_needs = logic.drafts.next_slice_needs if updating and not draft else ""
        self._panel.require(ui.nextButton, ui.nextNeeds, next_needs)
        self._panel.require(ui.applyButton, ui.applyNeeds, logic.applying_needs("slices"))

    @property
    def _selected(self) -> SliceRow | None:
        return dict(enumerate(self._rows)).get(self.ui.slicesTable.currentRow())

    def _show_rows(self, rows: list[SliceRow]) -> None:
        if [row.plane for row in rows] != [row.plane for row in self._rows]:
            self.ui.slicesTable.setCurrentCell(-1, -1)
        self._rows = rows
        grid = self._logic.drawing.scan.grid if rows else None
        cells = [(row.plane.name(grid), row.status) for row in rows] if grid else []
        fill_table(self.ui.slicesTable, [_("Slice"), _("State")], cells)
        fit_to_rows(self.ui.slicesTable)
        self.ui.slicesTable.visible = bool(rows)
        self._offer_empty()

    def _offer_empty(self) -> None:
        row = self._selected
        self.ui.emptyButton.visible = bool(row and row.status in (TO_DRAW, NOTHING))
        is_empty = row and row.status == NOTHING
        self.ui.emptyButton.text = _("Slice is not empty") if is_empty else _("Slice is empty")

    def _on_row_clicked(self, row: int, column: int) -> None:
        self._logic.drawing.go_to(self._rows[row].plane)
        self._offer_empty()

    def _edit(self) -> None:
        self._logic.drawing.edit(self._selected.plane if self._selected else None)

    def _discard(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Delete the draft and your corrections to it?")):
            self._logic.drafts.discard()

    def _toggle_empty(self) -> None:
        if row := self._selected:
            self._logic.drawing.set_empty(row.plane, row.status != NOTHING)

    def _save_model(self) -> None:
        if path := ask_save_path(_("Save the model"), MODEL_FILES, "slices.saak"):
            self._logic.segment(save_model=path)
