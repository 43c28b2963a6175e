"""The annotator's tabs: landmarks, and the mask."""

from collections.abc import Callable

from slicer.i18n import tr as _

from AnnotationQALib.tables import LiveTable
from saakscope.annotation.methods import METHODS
from saakscope.annotation.settings import CAVITY
from saakscope.errors import InputError
from saakscope.files.points import read_sides
from SaakScopeLib.editor import EditorGuide
from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import ask_open_path

_LANDMARK_FILES = "Landmarks (*.tag *.json *.fcsv *.csv *.tsv *.txt)"


class LandmarksTab:
    def __init__(self, panel: Panel) -> None:
        self._ui, self._logic = ui, logic = panel.ui, panel.logic
        pairs = logic.pairs
        self._table = LiveTable(ui.pairTable, [_("Pair"), _("Before"), _("Leave-one-out"), ""])
        ui.method.addItems(list(METHODS))
        panel.bind(ui.linked, "linked")
        panel.on_click(ui.linked, lambda: logic.display.show_tab(logic.state.tab))
        panel.on_click(ui.placePairs, lambda: logic.display.set_placing(not logic.display.placing))
        panel.on_click(ui.acceptProposal, pairs.accept_proposal)
        panel.on_click(ui.loadPairs, self._load)
        panel.on_click(ui.worstPair, self._go_to_worst)
        panel.on_click(ui.excludePair, lambda: self._with_chosen(pairs.toggle_excluded))
        panel.on_click(ui.removePair, lambda: self._with_chosen(pairs.remove))
        ui.method.connect(
            "activated(int)", panel.guarded(lambda i: pairs.set_method(list(METHODS)[i]))
        )
        ui.pairTable.connect(
            "cellClicked(int,int)", panel.guarded(lambda row, _: pairs.jump_to(row))
        )

    def refresh(self) -> None:
        ui, pairs = self._ui, self._logic.pairs
        landmarks, registration = pairs.landmarks, pairs.registration
        count = max(len(landmarks.mr), len(landmarks.ultrasound)) if self._logic.case else 0
        notes = [_("excluded") if index in landmarks.excluded else "" for index in range(count)]
        rows = [(str(index + 1), "", "", note) for index, note in enumerate(notes)]
        if registration:
            figures = zip(
                registration.error_before, registration.error, registration.notes, strict=True
            )
            for index, (before, error, note) in enumerate(figures):
                rows[index] = (str(index + 1), f"{before:.2f} mm", f"{error:.2f} mm", note)
        chosen = ui.pairTable.currentRow()
        self._table.show(rows, chosen if 0 <= chosen < len(rows) else None)

        lines = [registration.summary, *registration.warnings] if registration else [pairs.problem]
        ui.fitSummary.text = "\n".join(f"{line[0].upper()}{line[1:]}." for line in lines if line)
        ui.method.currentIndex = list(METHODS).index(landmarks.method)
        ui.method.toolTip = METHODS[landmarks.method]
        ui.worstPair.enabled = bool(registration)
        ui.acceptProposal.enabled = pairs.proposal is not None
        ui.placePairs.checked = ui.placingHint.visible = self._logic.display.placing
        ui.placingHint.text = {
            "": _("Click a spot that you can find in both rows."),
            "mr": _("Now click the same spot in the MR, in the lower row."),
            "ultrasound": _("Now click the same spot in the ultrasound, in the upper row."),
        }[pairs.awaited_side]

    def _load(self) -> None:
        first = ask_open_path(_("Landmark pairs, or the MR's points"), _LANDMARK_FILES)
        if first and len(read_sides(first)) == 2:
            self._logic.pairs.load(first)
        elif first and (second := ask_open_path(_("The ultrasound's points"), _LANDMARK_FILES)):
            self._logic.pairs.load(first, second)

    def _go_to_worst(self) -> None:
        worst = self._logic.pairs.registration.worst
        self._ui.pairTable.setCurrentCell(worst, 0)
        self._logic.pairs.jump_to(worst)

    def _with_chosen(self, action: Callable[[int], None]) -> None:
        if (row := self._ui.pairTable.currentRow()) < 0:
            raise InputError(_("Choose a pair in the table first."))
        action(row)


class MaskTab:
    def __init__(self, panel: Panel) -> None:
        self.guide = EditorGuide(panel)
        self._panel, self._ui, self._logic = panel, panel.ui, panel.logic
        ui, logic, drafting = panel.ui, panel.logic, panel.logic.drafting
        panel.bind(ui.smooth, "smooth")
        panel.bind(ui.trim, "trim")
        panel.bind(ui.overlay, "overlay_opacity")
        ui.overlay.connect(
            "valueChanged(int)", panel.guarded(lambda value: logic.display.show_layers())
        )
        panel.on_click(ui.carry, drafting.carry)
        panel.on_click(ui.edit, self._edit)
        panel.on_click(ui.fillByShape, drafting.fill_by_interpolation)
        panel.on_click(ui.fillByImage, drafting.fill_from_image)
        panel.on_click(ui.restore, lambda: drafting.restore(ui.revision.value))
        panel.on_click(ui.clear, drafting.clear)
        panel.on_click(ui.submit, logic.submit)
        panel.on_click(ui.declareEmpty, lambda: logic.submit(empty=True))
        ui.revision.connect("valueChanged(int)", panel.guarded(lambda n: self._describe_revision()))
        self._described: object = None

    def refresh(self) -> None:
        ui, case = self._ui, self._logic.case
        if not (case and case.intact):
            return
        ui.carryGroup.visible = case.task.structure != CAVITY
        self._panel.require(ui.carry, ui.carryMissing, self._logic.drafting.missing_for_carry)
        for widget in (ui.fillGroup, ui.clear, ui.submit, ui.declareEmpty):
            widget.enabled = not self._logic.busy
        ui.revision.enabled = ui.restore.enabled = case.base.number > 1 and not self._logic.busy
        if case.base is not self._described:
            self._described = case.base
            ui.revision.maximum = ui.revision.value = max(case.base.number, 1)
            self._describe_revision()

    def _edit(self) -> None:
        self._logic.drafting.edit()
        if self._logic.case.task.structure == CAVITY:
            note = _("Paint the cavity on about every fifth slice of one view. Go back to fill it.")
        else:
            note = _("Correct the mask, then go back to submit it. Drafts save themselves.")
        self.guide.show(self._logic.state.mask, note)

    def _describe_revision(self) -> None:
        case, number = self._logic.case, self._ui.revision.value
        if not (case and number <= case.base.number):
            self._ui.revisionInfo.text = _("Nothing is saved yet. Drafts save themselves.")
            return
        revision = case.base if number == case.base.number else case.masks.history.read(number)
        self._ui.revisionInfo.text = _("Saved by {by} on {day} UTC, {ml:.2f} ml.").format(
            by=revision.by, day=revision.time[:16].replace("T", " "), ml=revision.volume_ml
        )
