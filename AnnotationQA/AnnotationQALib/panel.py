"""AnnotationQA's panel: the study, the person and the list of masks, above five tabs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AnnotationQALib.annotate_tabs import LandmarksTab, MaskTab
from AnnotationQALib.grade_tab import Feedback, GradeTab
from AnnotationQALib.logic import AnnotationQALogic
from AnnotationQALib.state import Tab
from AnnotationQALib.study_tabs import ReportTab, SettingsTab
from AnnotationQALib.tables import LiveTable
from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import ask_folder, ask_open_path, show_lines

_LAST_STUDY, _LAST_PERSON = "AnnotationQA/Study", "AnnotationQA/Person"
_TABLES = "Tables (*.csv *.tsv *.txt)"


class _OnlyByList(qt.QObject):
    """The wheel or a key that was meant for a slice must not make one rater another."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.KeyPress:
            return event.key() not in (qt.Qt.Key_Space, qt.Qt.Key_Tab, qt.Qt.Key_Backtab)
        return bool(event.type() == qt.QEvent.Wheel)


class AnnotationQAWidget(Panel):
    logic_class = AnnotationQALogic

    def build(self) -> None:
        ui, logic = self.ui, self.logic
        self._people: list[str] = []
        self._masks = LiveTable(ui.maskTable, [_("Mask"), _("State")])
        self.mask_tab, self.grade_tab = MaskTab(self), GradeTab(self)
        others = (SettingsTab, LandmarksTab, ReportTab, Feedback)
        self._parts: list[Any] = [self.mask_tab, self.grade_tab, *(part(self) for part in others)]

        ask_table = partial(ask_open_path, _("Open a table of cases"), _TABLES)
        for button, action in (
            (ui.openFolder, lambda: self._open(ask_folder(_("Open a study")))),
            (ui.openTable, lambda: self._open(ask_table())),
            (ui.resume, self._resume),
            (ui.loadExample, logic.load_example),
            (ui.reload, logic.reload),
        ):
            self.on_click(button, partial(self._leave_form, action))
        for button, keys, direction in ((ui.previous, "Ctrl+B", -1), (ui.next, "Ctrl+N", 1)):
            step = partial(self._leave_form, partial(logic.worklist.step, direction))
            self.on_click(button, step)
            self.shortcut(keys, step)
        self.bind(ui.queue, "queue")
        self._only_by_list = _OnlyByList(ui.person)
        ui.person.installEventFilter(self._only_by_list)
        ui.person.connect("activated(int)", self.guarded(self._on_person))
        ui.maskTable.connect("cellClicked(int,int)", self.guarded(self._on_mask))
        ui.tabs.connect("currentChanged(int)", self.guarded(self._on_tab))

    def enter(self) -> None:
        super().enter()
        self.guarded(self.logic.come_back)()

    def exit(self) -> None:
        self.logic.display.set_placing(False)
        super().exit()

    def cleanup(self) -> None:
        self.mask_tab.guide.remove()
        super().cleanup()

    def refresh(self) -> None:
        ui, logic, state = self.ui, self.logic, self.logic.state
        last, person = _remembered(_LAST_STUDY), _remembered(_LAST_PERSON)
        ui.resume.visible = bool(last and person) and not logic.study
        resume = _("Resume {study} as {person}").format(study=Path(last).name, person=person)
        ui.resume.text = resume.replace("&", "&&")
        ui.studyName.text = self._describe_study()
        self._show_people()

        listed = logic.worklist.queue()
        names = [status.task.name for status in listed]
        current = names.index(state.task) if state.task in names else None
        self._masks.show([(status.task.name, str(status.state)) for status in listed], current)
        for widget in (ui.queue, ui.previous, ui.next, ui.reload, ui.tabs):
            widget.enabled = bool(logic.study)
        if status := logic.status:
            reason = f" ({status.reason})" if status.reason else ""
            ui.openMask.text = f"{status.task.name}: {status.state}{reason}"
        ui.openMask.visible = bool(status)
        warnings = logic.worklist.warnings
        if len(warnings) > 1:
            warnings[1:] = [_("The report lists {} more faults.").format(len(warnings) - 1)]
        show_lines(ui.notice, filter(None, [logic.notice, *warnings]))

        ui.tabs.currentIndex = state.tab
        for tab in (Tab.LANDMARKS, Tab.MASK, Tab.GRADE):
            ui.tabs.widget(int(tab)).enabled = logic.has_case
        for part in self._parts:
            part.refresh()

    def _describe_study(self) -> str:
        logic = self.logic
        if not logic.study:
            return _("Open a study, or load the example.")
        summary = _("{study}: {count} masks.").format(
            study=logic.study.folder.name, count=len(logic.study.tasks)
        )
        if unread := len(logic.worklist.unread):
            summary += " " + _("Still reading {count}.").format(count=unread)
        return summary if logic.state.person else summary + " " + _("Say who you are to begin.")

    def _show_people(self) -> None:
        person, combo = self.logic.state.person, self.ui.person
        raters = self.logic.study.settings.raters if self.logic.study else ()
        people = list(dict.fromkeys([*raters, *filter(None, [person])]))
        if people != self._people or not combo.count:
            self._people = people
            combo.clear()
            combo.addItems([*people, _("Someone else...")])
        combo.currentIndex = people.index(person) if person else -1

    def _leave_form(self, action: Callable[[], object]) -> None:
        question = _("Your grade of this mask is not saved. Discard it?")
        if not self.logic.sheet.begun or slicer.util.confirmYesNoDisplay(question):
            action()

    def _open(self, path: Path | None) -> None:
        if path:
            self.logic.open_study(path)
            qt.QSettings().setValue(_LAST_STUDY, str(path))

    def _resume(self) -> None:
        self.logic.set_person(_remembered(_LAST_PERSON))
        self.logic.open_study(_remembered(_LAST_STUDY))

    def _on_person(self, index: int) -> None:
        try:
            name = self._people[index] if index < len(self._people) else _ask_name()
            if name and name != self.logic.state.person:
                self._leave_form(partial(self.logic.set_person, name))
            qt.QSettings().setValue(_LAST_PERSON, self.logic.state.person)
        finally:
            self._show_people()

    def _on_mask(self, row: int, column: int) -> None:
        name = self._masks.rows[row][0]
        try:
            if not (name == self.logic.state.task and self.logic.has_case):
                self._leave_form(partial(self._open_mask, name))
        finally:
            self.logic.changed.emit()

    def _open_mask(self, name: str) -> None:
        with slicer.util.WaitCursor():
            self.logic.open_task(name)

    def _on_tab(self, index: int) -> None:
        if index != self.logic.state.tab:
            self.logic.display.show_tab(index)


def _remembered(key: str) -> str:
    return str(qt.QSettings().value(key) or "")


def _ask_name() -> str:
    question = _("Your name, as the study's records will show it:")
    return str(
        qt.QInputDialog.getText(slicer.util.mainWindow(), _("Who are you?"), question)
    ).strip()
