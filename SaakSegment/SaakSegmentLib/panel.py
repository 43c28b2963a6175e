"""The SaakSegment panel: the volume above the three tabs, and their result below."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import fill_table, show_lines
from SaakSegmentLib.logic import SaakSegmentLogic
from SaakSegmentLib.slices_tab import SlicesTab
from SaakSegmentLib.state import TABS
from SaakSegmentLib.survey import sentence
from SaakSegmentLib.training_tab import AtlasTab, ShapeTab


class SaakSegmentWidget(Panel):
    logic_class = SaakSegmentLogic

    def build(self) -> None:
        ui, logic = self.ui, self.logic
        self.slices, self.atlas, self.shape = SlicesTab(self), AtlasTab(self), ShapeTab(self)
        self.bind(ui.imageSelector, "image")
        self.bind(ui.tabs, "tab")
        self.bind(ui.referenceSelector, "reference")
        self.on_click(ui.exampleButton, lambda: logic.load_example(TABS[logic.state.tab]))
        self.on_click(ui.compareButton, logic.results.compare)
        self.on_click(ui.endoscopyButton, logic.results.open_endoscopy)
        ui.uncertaintyBox.connect("clicked(bool)", self.guarded(logic.results.show_uncertainty))

    def refresh(self) -> None:
        # Finding the drawn slices after every stroke would slow the Segment Editor down.
        if not self.parent.isEntered:
            return
        ui, logic, state = self.ui, self.logic, self.logic.state
        (self.slices, self.atlas, self.shape)[state.tab].refresh()
        ui.exampleButton.enabled = not logic.busy
        ui.resultSection.visible = bool(state.result)
        ui.uncertaintyBox.enabled = bool(state.uncertainty)
        ui.uncertaintyBox.checked = bool(state.uncertainty and state.show_uncertainty)
        ui.endoscopyButton.enabled = hasattr(slicer.modules, "virtualendoscopy")
        self.require(ui.compareButton, ui.compareNeeds, logic.results.comparison_needs)
        if state.result:
            self._show_report(state.result.GetName(), state.report)

    def _show_report(self, name: str, report: dict[str, Any]) -> None:
        header = [_("Structure"), _("Volume (ml)")]
        rows = [[entry["name"], f"{entry['volume_ml']:.4g}"] for entry in report["segments"]]
        if report.get("expected_dice") is not None:
            name = _("{name}: expected Dice {dice:.2f}").format(
                name=name, dice=report["expected_dice"]
            )
            header.append(_("Expected Dice"))
            for row, entry in zip(rows, report["segments"], strict=True):
                row.append("-" if (dice := entry["expected_dice"]) is None else f"{dice:.2f}")
        self.ui.resultSummary.text = name
        fill_table(self.ui.resultTable, header, rows)
        warnings = [*report["warnings"], *report.get("comparison_warnings", ())]
        show_lines(self.ui.resultWarnings, map(sentence, warnings))
