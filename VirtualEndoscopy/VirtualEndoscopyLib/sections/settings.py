"""The scope's optics, and the segments at risk."""

from typing import Any

import qt
from slicer.i18n import tr as _

from saakscope.endoscopy.optics import ANGLES
from VirtualEndoscopyLib.section import Section


class OpticsSection(Section):
    ui_file = "VirtualEndoscopyOptics.ui"

    def build(self) -> None:
        self.ui.lensBox.addItems([f"{angle}\N{DEGREE SIGN}" for angle in ANGLES])
        self.bind(lens="lensBox", rotation="rotationSlider", field_of_view="fieldSlider")
        self.bind(round_image="roundBox", brightness="brightnessSlider", tracker="trackerSelector")

    def refresh(self) -> None:
        self.ui.rotationSlider.enabled = self.logic.optics.angle > 0


class RiskSection(Section):
    ui_file = "VirtualEndoscopyRisks.ui"

    def build(self) -> None:
        self._listed: dict[str, bool] = {}
        self.bind(risk_segmentation="riskSelector", margin="marginBox")
        self.ui.riskList.connect("itemChanged(QListWidgetItem*)", self.panel.guarded(self._on_tick))

    def refresh(self) -> None:
        ui, choices = self.ui, self.logic.risks.choices()
        ui.riskList.blockSignals(True)
        if list(choices) != list(self._listed):
            ui.riskList.clear()
            ui.riskList.addItems(list(choices))
        for row, chosen in enumerate(choices.values()):
            ui.riskList.item(row).setCheckState(qt.Qt.Checked if chosen else qt.Qt.Unchecked)
        ui.riskList.blockSignals(False)
        ui.riskList.visible = bool(choices)
        self._listed = choices
        ui.legendLabel.text = self._legend()

    def _legend(self) -> str:
        anatomy, empty = self.logic.anatomy, self.logic.risks.empty()
        if anatomy.risks if anatomy else any(self._listed.values()):
            text = _("Route and trace show the distance to the nearest ticked segment.")
        else:
            text = _("Nothing at risk is assessed. Route and trace show the distance to bone.")
        text += " " + _("Red is within the margin, amber just beyond it, blue far from it.")
        if empty:
            text += "\n" + _("Empty, so not assessed: {names}").format(names=", ".join(empty))
        return text

    def _on_tick(self, item: Any) -> None:
        self.logic.risks.choose(item.text(), item.checkState() == qt.Qt.Checked)
