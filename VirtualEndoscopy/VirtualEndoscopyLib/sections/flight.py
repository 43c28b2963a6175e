"""Playing the route, what is shown, and what is measured at the tip."""

from slicer.i18n import tr as _

from saakscope.endoscopy.measures import MAX_CLEARANCE_MM
from saakscope.endoscopy.reach import SCOPE_DIAMETERS
from SaakScopeLib.widgets import ALARM, banner
from VirtualEndoscopyLib.section import Section

_NOTHING = "\N{EN DASH}"


class FlightSection(Section):
    ui_file = "VirtualEndoscopyFlight.ui"

    def build(self) -> None:
        ui, logic = self.ui, self.logic
        self._warning = False
        self._texts: dict[str, str] = {}
        self._distance = -1.0
        self.bind(speed="speedBox", backwards="reverseButton", show_trace="traceBox")
        self.bind(scope_soft_tissue="scopeTissueBox", scope_bone="scopeBoneBox")
        self.bind(overview_soft_tissue="overviewTissueBox", overview_bone="overviewBoneBox")
        self.panel.on_click(ui.playButton, logic.scope.toggle, packages=False)
        self.panel.on_click(ui.startButton, logic.scope.go_to_start, packages=False)
        self.panel.on_click(ui.narrowestButton, self._go_to_narrowest, packages=False)
        self.panel.on_click(ui.clearTraceButton, logic.trace.clear, packages=False)
        ui.positionSlider.connect("valueChanged(double)", self.panel.guarded(logic.scope.seek))
        logic.readings.updated.connect(self._show_readings)
        logic.controls.refused.connect(self._show_refusal)
        logic.scope.followed.connect(lambda: self._show_refusal(""))

    def refresh(self) -> None:
        ui, scope = self.ui, self.logic.scope
        for widget in (ui.playButton, ui.reverseButton, ui.positionSlider, ui.narrowestButton):
            widget.enabled = scope.track is not None
        ui.startButton.enabled = self.logic.anatomy is not None
        ui.playButton.text = _("Pause") if scope.playing else _("Play")
        ui.positionSlider.blockSignals(True)
        ui.positionSlider.maximum = max(scope.track.length if scope.track else 0.0, 1.0)
        ui.positionSlider.blockSignals(False)
        self._distance = -1.0
        self._show_refusal("" if self.logic.anatomy else _("Plan a route first."))
        self._show_readings()

    def _go_to_narrowest(self) -> None:
        if profile := self.logic.profile:
            self.logic.scope.pause()
            self.logic.scope.seek(float(profile.distance[profile.narrowest]))

    def _show_refusal(self, reason: str) -> None:
        if self._write("refusalLabel", reason):
            self.ui.refusalLabel.visible = bool(reason)

    def _write(self, label: str, text: str) -> bool:
        """Set a label's text and tell whether it is new. In flight, most are not."""
        if new := self._texts.get(label) != text:
            self._texts[label] = getattr(self.ui, label).text = text
        return new

    def _show_readings(self) -> None:
        ui, readings = self.ui, self.logic.readings
        if self._distance != self.logic.scope.distance:
            ui.positionSlider.blockSignals(True)
            self._distance = ui.positionSlider.value = self.logic.scope.distance
            ui.positionSlider.blockSignals(False)
        near = readings.proximity
        self._write("proximityLabel", near.text if near else _("not assessed"))
        if (warning := readings.within_margin) != self._warning:
            self._warning = warning
            ui.proximityLabel.styleSheet = banner(ALARM) if warning else ""
        self._write("clearanceLabel", self._clearance_text())
        self._write("reachLabel", self._reach_text())

    def _clearance_text(self) -> str:
        radius, section = self.logic.readings.clearance, self.logic.readings.section
        if radius is None:
            return _NOTHING
        text = _("radius {r:.1f} mm") if radius < MAX_CLEARANCE_MM else _("radius over {r:.0f} mm")
        text = text.format(r=radius)
        if section is None:
            return text
        area = (
            _("cross-section {a:.0f} mm²")
            if section.closed
            else _("cross-section over {a:.0f} mm²")
        )
        return f"{text}, {area.format(a=section.area)}"

    def _reach_text(self) -> str:
        reach = self.logic.readings.reach
        if reach is None:
            return _NOTHING
        return ", ".join(
            (_("{size:g} mm reaches") if reach.admits(size) else _("{size:g} mm doesn't")).format(
                size=size
            )
            for size in SCOPE_DIAMETERS
        )
