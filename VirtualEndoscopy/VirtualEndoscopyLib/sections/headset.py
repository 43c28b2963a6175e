"""Entering and leaving VR."""

from contextlib import suppress

from slicer.i18n import tr as _

from saakscope.errors import InputError
from SaakScopeLib.widgets import show_lines
from VirtualEndoscopyLib.section import Section
from VirtualEndoscopyLib.state import IN_HAND


class HeadsetSection(Section):
    ui_file = "VirtualEndoscopyHeadset.ui"

    def build(self) -> None:
        self.bind(headset_mode="modeBox", left_handed="leftHandBox")
        self.panel.on_click(self.ui.startButton, self._toggle, packages=False)
        self.panel.on_click(self.ui.homeButton, self.logic.headset.go_home, packages=False)

    def refresh(self) -> None:
        ui, headset = self.ui, self.logic.headset
        missing = "" if headset.running else headset.missing()
        self.panel.require(ui.startButton, ui.statusLabel, missing)
        ui.startButton.text = _("Leave VR") if headset.running else _("Start VR")
        ui.startButton.enabled = headset.running or ui.startButton.enabled
        show_lines(ui.statusLabel, [missing or headset.status])
        ui.homeButton.enabled = headset.running
        ui.leftHandBox.enabled = self.logic.state.headset_mode == IN_HAND

    def _toggle(self) -> None:
        with suppress(InputError):  # The status beside the button says why.
            self.logic.headset.toggle()
