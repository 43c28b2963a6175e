"""The tabs that concern the whole study: its settings and its report."""

import qt
from slicer.i18n import tr as _

from saakscope.annotation.report import TABLES
from saakscope.annotation.settings import Settings, criterion_from
from SaakScopeLib.panel import Panel
from SaakScopeLib.views import show_table
from SaakScopeLib.widgets import ask_save_path, fill_table


class SettingsTab:
    def __init__(self, panel: Panel) -> None:
        self._ui, self._logic = panel.ui, panel.logic
        self._shown: Settings | None = None
        panel.on_click(self._ui.saveSettings, self._save)

    def refresh(self) -> None:
        ui, study = self._ui, self._logic.study
        # Only new settings are shown, so that other changes don't undo someone's typing.
        if not study or study.settings is self._shown:
            return
        self._shown = settings = study.settings
        has_commas = any("," in name for name in settings.raters)
        ui.raters.text = ("; " if has_commas else ", ").join(settings.raters)
        ui.ratersNeeded.value = settings.raters_needed
        rows = [(c.code, c.question, ", ".join(c.applies_to)) for c in settings.criteria]
        fill_table(ui.criteria, [_("Code"), _("Question"), _("Only for")], [*rows, ("", "", "")])
        ui.criteria.setEditTriggers(qt.QAbstractItemView.AllEditTriggers)

    def _save(self) -> None:
        ui = self._ui
        # On macOS a button takes no focus, so a cell that is being typed in would be left out.
        ui.criteria.setCurrentCell(-1, -1)
        rows = [
            [ui.criteria.item(r, c).text() for c in range(3)] for r in range(ui.criteria.rowCount)
        ]
        names = ui.raters.text.split(";" if ";" in ui.raters.text else ",")
        self._logic.configure(
            raters=[name.strip() for name in names if name.strip()],
            raters_needed=ui.ratersNeeded.value,
            criteria=[criterion_from(*row) for row in rows if row[0].strip()],
        )


class ReportTab:
    def __init__(self, panel: Panel) -> None:
        self._ui, self._logic = ui, logic = panel.ui, panel.logic
        panel.bind(ui.onlyPassed, "only_passed")
        panel.on_click(ui.showReport, lambda: logic.reporting.make_tables(self._chosen()))
        panel.on_click(ui.saveReport, self._save)
        panel.on_click(ui.exportMasks, logic.reporting.export)
        ui.reportTable.connect("activated(int)", panel.guarded(self._switch))

    def refresh(self) -> None:
        for button in (self._ui.showReport, self._ui.saveReport, self._ui.exportMasks):
            button.enabled = not self._logic.busy

    def _chosen(self) -> str:
        return TABLES[int(self._ui.reportTable.currentIndex)]

    def _switch(self, index: int) -> None:
        if table := self._logic.reporting.table(self._chosen()):
            show_table(table)

    def _save(self) -> None:
        suggestion = str(self._logic.require_study().folder / "report.html")
        if path := ask_save_path(_("Save the report"), "HTML (*.html);;CSV (*.csv)", suggestion):
            self._logic.reporting.save(path)
