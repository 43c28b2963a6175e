"""The shaver."""

from slicer.i18n import tr as _

from SaakScopeLib.widgets import showing_errors
from VirtualEndoscopyLib.section import Section


class RehearsalSection(Section):
    ui_file = "VirtualEndoscopyRehearsal.ui"

    def build(self) -> None:
        ui, rehearsal, on_click = self.ui, self.logic.rehearsal, self.panel.on_click
        self.bind(shaver_diameter="diameterBox")
        ui.shaveButton.connect("pressed()", self._start_shaving)
        ui.shaveButton.connect("released()", lambda: rehearsal.switch(False))
        on_click(ui.undoButton, rehearsal.undo)
        on_click(ui.resetButton, rehearsal.start_again)
        on_click(ui.replanButton, self.logic.plan_route)
        on_click(ui.keepButton, rehearsal.keep_segmentation)
        rehearsal.bitten.connect(self._show_totals)

    def refresh(self) -> None:
        ui, shaver = self.ui, self.logic.rehearsal.shaver
        self.panel.require(ui.shaveButton, ui.missingLabel, self.logic.rehearsal.missing())
        shaved = self.logic.rehearsal.shaved and not self.logic.busy
        ui.undoButton.enabled = ui.keepButton.enabled = shaved
        ui.replanButton.enabled = shaved and not self.logic.missing_for_route()
        ui.resetButton.enabled = shaved or bool(shaver and shaver.attempts)
        self._show_totals()

    def _start_shaving(self) -> None:
        with showing_errors():
            self.logic.rehearsal.switch(True)

    def _show_totals(self) -> None:
        rehearsal = self.logic.rehearsal
        shaver, lines = rehearsal.shaver, []
        if shaver:
            lines.append(_("Removed: {ml:.3f} mL").format(ml=shaver.removed_ml))
            lines += [
                _("Attempts on {name}: {count}").format(name=name, count=count)
                for name, count in shaver.attempts.most_common()
            ]
        if rehearsal.stopped_at:
            lines.append(_("Stopped at {names}.").format(names=", ".join(rehearsal.stopped_at)))
        if self.logic.anatomy and not self.logic.anatomy.risks:
            lines.append(_("No segment is chosen as at risk, so only bone stops the shaver."))
        self.ui.totalsLabel.text = "\n".join(lines)
