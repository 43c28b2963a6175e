"""The rater's tab, and the box that shows what raters have said."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from AnnotationQALib.state import Tab
from saakscope.annotation.grades import Grade
from saakscope.annotation.settings import EMPTINESS, Criterion
from saakscope.annotation.verdict import State
from SaakScopeLib.panel import Panel

_CHOSEN_LOOK = "QPushButton:checked { background: #2166ac; color: white; font-weight: bold; }"


class GradeTab:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui, self._logic = panel, panel.ui, panel.logic
        ui, logic, sheet = panel.ui, panel.logic, panel.logic.sheet
        self._form: tuple[Criterion, ...] = ()
        self._questions: dict[str, Any] = {}
        self._lines: Any = None
        self.buttons: dict[tuple[str, int | None], Any] = {}
        self._area = qt.QVBoxLayout(ui.formArea)
        self._area.setContentsMargins(0, 0, 0, 0)

        panel.bind(ui.comment, "comment")
        panel.on_click(ui.placePin, lambda: logic.display.set_placing(not logic.display.placing))
        panel.on_click(ui.unpin, sheet.unpin)
        panel.on_click(ui.outline, sheet.toggle_outline)
        panel.on_click(ui.saveGrade, self._save)
        panel.on_click(ui.rulePass, partial(sheet.adjudicate, True))
        panel.on_click(ui.ruleRevise, partial(sheet.adjudicate, False))
        self._shortcuts = {key: panel.shortcut(key, action) for key, action in self._keys().items()}
        for key, shortcut in self._shortcuts.items():
            # A digit that is held a moment too long would answer every criterion.
            shortcut.autoRepeat = "Pg" in key

    def refresh(self) -> None:
        ui, logic, sheet = self._ui, self._logic, self._logic.sheet
        if sheet.form != self._form:
            self._build_form(sheet.form)
        answers, awaited = logic.state.answers, sheet.next_criterion
        for (code, score), button in self.buttons.items():
            button.checked = code in answers and answers[code] == score
        for criterion in self._form:
            pointer = "> " if criterion == awaited else ""
            self._questions[
                criterion.code
            ].text = f"{pointer}{criterion.code}: {criterion.question}"
        for widget in (ui.formArea, ui.comment, ui.placePin, ui.unpin):
            widget.enabled = not sheet.barred
        ui.placePin.checked = logic.display.placing
        self._panel.require(ui.saveGrade, ui.gradeMissing, sheet.missing)
        disputed = bool(logic.status) and logic.status.state == State.DISPUTED
        ui.disputeGroup.visible = disputed and not sheet.barred
        grading = logic.has_case and logic.state.tab == Tab.GRADE
        for shortcut in self._shortcuts.values():
            shortcut.enabled = grading and bool(self._panel.parent.isEntered)

    def _keys(self) -> dict[str, Callable[[], object]]:
        sheet, ui = self._logic.sheet, self._ui
        keys: dict[str, Callable[[], object]] = {
            "Backspace": sheet.take_back,
            "O": sheet.toggle_outline,
            "P": sheet.pin,
            "Shift+P": sheet.unpin,
            "C": ui.comment.setFocus,
            "Esc": ui.comment.clearFocus,
            "Return": self._save,
            "Enter": self._save,
        }
        for digit in range(6):
            keys[str(digit)] = partial(sheet.answer_next, digit or None)
        for view, modifier in enumerate(("", "Shift+", "Alt+")):
            keys[f"{modifier}PgUp"] = partial(sheet.step_view, view, 1)
            keys[f"{modifier}PgDown"] = partial(sheet.step_view, view, -1)
        return keys

    def _save(self) -> None:
        # Otherwise the next mask's digits would be typed into its comment.
        self._ui.comment.clearFocus()
        self._logic.save_grade_and_go_on()

    def _build_form(self, form: tuple[Criterion, ...]) -> None:
        if self._lines is not None:
            self._lines.hide()
            self._lines.deleteLater()
        self._form, self._lines, self._questions, self.buttons = form, qt.QWidget(), {}, {}
        column = qt.QVBoxLayout(self._lines)
        column.setContentsMargins(0, 0, 0, 0)
        for criterion in form:
            label = self._questions[criterion.code] = qt.QLabel()
            label.textFormat, label.wordWrap = qt.Qt.PlainText, True
            row = qt.QHBoxLayout()
            column.addWidget(label)
            column.addLayout(row)
            for score in (*criterion.scale, None):
                row.addWidget(self._button(criterion, score), 1 if score else 2)
        self._area.addWidget(self._lines)
        scale = form[0].scale if form else {}
        self._ui.scaleWords.text = "; ".join(f"{score} {words}" for score, words in scale.items())

    def _button(self, criterion: Criterion, score: int | None) -> Any:
        text = _("Cannot judge") if score is None else str(score)
        if criterion == EMPTINESS and score:
            text += " " + criterion.scale[score].partition(",")[0]
        button = self.buttons[criterion.code, score] = qt.QPushButton(text)
        button.checkable, button.styleSheet = True, _CHOSEN_LOOK
        if score:
            button.toolTip, button.minimumWidth = criterion.scale[score], 30
        self._panel.on_click(
            button, partial(self._logic.sheet.answer, criterion.code, score), False
        )
        return button


class Feedback:
    def __init__(self, panel: Panel) -> None:
        self._ui, self._logic = panel.ui, panel.logic
        self._pins: list[tuple[str, Any]] = []
        self._ui.pinList.connect("clicked(QModelIndex)", panel.guarded(self._go_to_pin))

    def refresh(self) -> None:
        ui, status = self._ui, self._logic.status
        grades = status.grades if status else ()
        ui.feedbackGroup.visible = bool(grades)
        ui.feedback.text = "\n".join(map(_describe, grades))
        if (pins := self._logic.sheet.raters_pins) != self._pins:
            self._pins = pins
            ui.pinList.clear()
            ui.pinList.addItems([_("Go to pin: {}").format(label) for label, _place in pins])
        ui.pinList.visible = bool(pins)

    def _go_to_pin(self, index: Any) -> None:
        self._logic.sheet.jump_to(self._pins[index.row()][1])


def _describe(grade: Grade) -> str:
    if grade.is_ruling:
        said = _("ruled that it passes") if grade.passes else _("ruled that it needs revision")
    else:
        said = ", ".join(f"{c} {score or _('cannot judge')}" for c, score in grade.scores.items())
    return f"{grade.rater}: {said}. {grade.comment}".strip()
