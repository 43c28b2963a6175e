"""The base of the panel's sections."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic
    from VirtualEndoscopyLib.panel import VirtualEndoscopyWidget


class Section:
    """A part of the panel, from a file of Resources/UI or, without one, from the panel's own."""

    ui_file = ""

    def __init__(self, panel: VirtualEndoscopyWidget) -> None:
        self.panel = panel
        self.logic: VirtualEndoscopyLogic = panel.logic
        self.ui = panel.ui
        if self.ui_file:
            self.widget, self.ui = panel.load_ui(self.ui_file)
            panel.layout.addWidget(self.widget)

    def build(self) -> None:
        """Connect the widgets of `ui` to `logic`."""

    def refresh(self) -> None:
        """Show what the logic holds."""

    def cleanup(self) -> None:
        """Let go of whatever would outlive the panel."""

    def bind(self, **fields: str) -> None:
        """Keep fields of the state equal to the widgets named for them."""
        for field, widget in fields.items():
            self.panel.bind(getattr(self.ui, widget), field)
