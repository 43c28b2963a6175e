"""The module's panel: its sections, main steps first."""

from typing import TypeVar

from SaakScopeLib.panel import Panel
from VirtualEndoscopyLib.clocks import timer
from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic
from VirtualEndoscopyLib.section import Section
from VirtualEndoscopyLib.sections.export import ExportSection
from VirtualEndoscopyLib.sections.flight import FlightSection
from VirtualEndoscopyLib.sections.headset import HeadsetSection
from VirtualEndoscopyLib.sections.notes import BookmarkSection, ChecklistSection
from VirtualEndoscopyLib.sections.practice import PracticeSection
from VirtualEndoscopyLib.sections.rehearsal import RehearsalSection
from VirtualEndoscopyLib.sections.route import RouteSection
from VirtualEndoscopyLib.sections.settings import OpticsSection, RiskSection

Wanted = TypeVar("Wanted", bound=Section)

SECTIONS: list[type[Section]] = [
    RouteSection,
    FlightSection,
    OpticsSection,
    RiskSection,
    BookmarkSection,
    ChecklistSection,
    ExportSection,
    HeadsetSection,
    RehearsalSection,
    PracticeSection,
]


class VirtualEndoscopyWidget(Panel):
    logic_class = VirtualEndoscopyLogic

    def section(self, kind: type[Wanted]) -> Wanted:
        return next(section for section in self._sections if isinstance(section, kind))

    def build(self) -> None:
        self._sections = [kind(self) for kind in SECTIONS]
        self.layout.addStretch(1)
        for section in self._sections:
            section.build()
        # Not at once: a scene that has just been read is still being put into the views.
        self._resume = timer(0, self.guarded(self.logic.resume), once=True)
        self.logic.loaded.connect(self._resume_if_shown)

    def refresh(self) -> None:
        for section in self._sections:
            section.refresh()

    def enter(self) -> None:
        super().enter()
        self.logic.controls.enable(True)
        self._resume.start()

    def exit(self) -> None:
        super().exit()
        self._resume.stop()
        self.logic.controls.enable(False)
        self.logic.scope.pause()

    def cleanup(self) -> None:
        self._resume.stop()
        for section in self._sections:
            section.cleanup()
        super().cleanup()

    def _resume_if_shown(self) -> None:
        if self.parent.isEntered:
            self._resume.start()
