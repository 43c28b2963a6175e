"""The SaakSegment panel: the volume above the three tabs, and their result below."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import fill_table, fit_to_rows, sentence, show_lines
from SaakSegmentLib.guide import DrawingGuide
from SaakSegmentLib.logic import SaakSegmentLogic
from SaakSegmentLib.slices_tab import SlicesTab
from SaakSegmentLib.training_tab import AtlasTab, ShapeTab, TrainingTab


class SaakSegmentWidget(Panel):
    logic_class = SaakSegmentLogic

    def build(self) -> None:
        ui, logic = self.ui, self.logic
        self.slices, self.atlas, self.shape = SlicesTab(self), AtlasTab(self), ShapeTab(self)
        self._tabs: list[SlicesTab | TrainingTab] = [self.slices, self.atlas, self.shape]
        for tab in self._tabs:
            layout = qt.QVBoxLayout(page := qt.QWidget())
            layout.setContentsMargins(0, 0, 0, 0)
            layout.addWidget(tab.widget)
            ui.tabs.addTab(page, tab.title)
        self.guide = DrawingGuide(self)
        logic.adopt_shown_volume()
        self.bind(ui.imageSelector, "image", logic.choose_image)
        self.bind(ui.tabs, "tab")
        self.bind(ui.referenceSelector, "reference")
        self.on_click(ui.exampleButton, lambda: logic.load_example(logic.state.tab))
        self.on_click(ui.compareButton, logic.results.compare)
        self.on_click(ui.surfacesButton, logic.results.show_in_3d, packages=False)
        self.on_click(ui.endoscopyButton, logic.results.open_endoscopy)
        ui.uncertaintyBox.connect("clicked(bool)", self.guarded(logic.results.show_uncertainty))

    def enter(self) -> None:
        self.logic.adopt_shown_volume()
        self.logic.drawing.stop_editing()
        self.logic.drawing.propose_around_paint()
        super().enter()

    def cleanup(self) -> None:
        self.guide.remove()
        super().cleanup()

    def refresh(self) -> None:
        # Finding the drawn slices after every stroke would slow the Segment Editor down.
        if not self.parent.isEntered:
            return
        ui, logic, state = self.ui, self.logic, self.logic.state
        for tab in self._tabs:
            # Otherwise the tallest tab pushes the progress bar and the result out of sight.
            tab.widget.visible = tab.kind == state.tab
            if tab.kind == state.tab:
                tab.refresh()
        ui.exampleButton.enabled = not logic.busy
        ui.resultSection.visible = bool(state.result)
        ui.surfacesButton.visible = logic.results.lacks_surfaces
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
        fit_to_rows(self.ui.resultTable)
        warnings = [*report["warnings"], *report.get("comparison_warnings", ())]
        show_lines(self.ui.resultWarnings, map(sentence, warnings))
