"""The grading form of the open mask, its pins, and what the raters have said."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from AnnotationQALib import marks
from AnnotationQALib.frames import Frame
from AnnotationQALib.rows import LOWER, UPPER, on_voxel
from saakscope.annotation.settings import Criterion
from saakscope.errors import InputError
from SaakScopeLib.grids import as_point

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic


class GradeSheet:
    """One person's answers, until `save` puts them on disk. A score of None is "cannot judge"."""

    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state

    @property
    def form(self) -> tuple[Criterion, ...]:
        study, case = self._logic.study, self._logic.case
        return study.form(case.task, case.base) if study and case else ()

    @property
    def next_criterion(self) -> Criterion | None:
        """The first without an answer: the one that a digit key answers."""
        return next((c for c in self.form if c.code not in self._state.answers), None)

    @property
    def barred(self) -> str:
        """Why this person can't judge this mask at all; "" if they can."""
        case = self._logic.case
        if not (case and case.intact):
            return _("Open a mask first.")
        if not case.base.submitted:
            return _("This mask has not been submitted for grading.")
        if case.base.has_author(self._state.person):
            return _("You are an author of this mask, so your grade would not count.")
        return f"{problem}." if (problem := case.frame.problem) else ""

    @property
    def missing(self) -> str:
        """Why the grade can't be saved yet; "" if it can."""
        if self.barred:
            return self.barred
        if not self._logic.require_study().settings.rater_named(self._state.person):
            return _("You are not on the study's list of raters.")
        criterion = self.next_criterion
        return _("{code} has no answer yet.").format(code=criterion.code) if criterion else ""

    @property
    def pins(self) -> list[list[float]]:
        """In the coordinates of the ultrasound's file."""
        node = self._state.pins
        return marks.places_of(node, self._frame).tolist() if node and self._logic.has_case else []

    @property
    def begun(self) -> bool:
        """Whether there is something on the form that going to another mask would lose."""
        return not self.barred and bool(self._state.answers or self._state.comment or self.pins)

    def clear(self) -> None:
        with slicer.util.NodeModify(self._state.node):
            self._state.answers, self._state.comment = {}, ""
            self._draw_pins([])

    def answer(self, code: str, score: int | None) -> None:
        self._state.answers = {**self._state.answers, code: score}
        self._logic.changed.emit()

    def answer_next(self, score: int | None) -> None:
        criterion = self.next_criterion
        if criterion and not self.barred and (score is None or score in criterion.scale):
            self.answer(criterion.code, score)

    def take_back(self) -> None:
        """Remove the form's last answer."""
        answers = self._state.answers
        given = [criterion.code for criterion in self.form if criterion.code in answers]
        self._state.answers = {code: answers[code] for code in given[:-1]}

    def pin(self, point: ArrayLike | None = None) -> None:
        """Mark a world point that needs a fix: by default where the three views cross."""
        point = self._logic.rows.crossing() if point is None else point
        self._draw_pins([*self.pins, as_point(self._frame.from_world(point))])

    def unpin(self) -> None:
        self._draw_pins(self.pins[:-1])

    def step_view(self, view: int, slices: int) -> None:
        """Move the red (0), green (1) or yellow (2) view by whole slices."""
        self._logic.rows.step(view, slices, self._frame.grid_in_world)

    def toggle_outline(self) -> None:
        self._logic.require_case()
        display = self._state.mask.GetDisplayNode()
        display.SetVisibility(not display.GetVisibility())

    def save(self) -> None:
        """Put the grade on disk, for the mask as it is shown."""
        self._logic.save()
        if self.missing:
            raise InputError(self.missing)
        state, case = self._state, self._logic.require_case()
        scores = {criterion.code: state.answers[criterion.code] for criterion in self.form}
        self._logic.require_study().grade(
            case.task, case.base, state.person, scores, state.comment.strip(), self.pins
        )
        self._saved()

    def adjudicate(self, passes: bool) -> None:
        """Settle a dispute, with the form's comment and pins."""
        self._logic.save()
        state, case = self._state, self._logic.require_case()
        self._logic.require_study().adjudicate(
            case.task, case.base, state.person, passes, state.comment.strip(), self.pins
        )
        self._saved()

    @property
    def raters_pins(self) -> list[tuple[str, Sequence[float]]]:
        """The label and place of each pin in the grades that this person may see."""
        grades = self._logic.status.grades if self._logic.status else ()
        return [(f"{g.rater} {n}", pin) for g in grades for n, pin in enumerate(g.pins, 1)]

    def show_raters_pins(self) -> None:
        pins = self.raters_pins
        labels, points = [label for label, _point in pins], [point for _label, point in pins]
        state, frame = self._state, self._frame
        state.raters_pins = marks.show_marks(
            state.raters_pins, "raters' pins", frame, points, labels, marks.PIN, locked=True
        )
        self._logic.rows.restrict(state.raters_pins, UPPER)

    def jump_to(self, point: ArrayLike) -> None:
        """Move the views to a pin."""
        frame = self._frame
        self._logic.rows.jump(UPPER, on_voxel(frame.grid_in_world, frame.to_world(point)))

    @property
    def _frame(self) -> Frame:
        return self._logic.require_case().frame

    def _saved(self) -> None:
        self._logic.notice = _("Saved what {person} said of {mask}.").format(
            person=self._state.person, mask=self._state.task
        )
        self.clear()
        self._logic.update_status()

    def _draw_pins(self, points: list[list[float]]) -> None:
        labels = [_("fix {number}").format(number=n + 1) for n in range(len(points))]
        self._state.pins = marks.show_marks(
            self._state.pins, "my pins", self._frame, points, labels, marks.PIN
        )
        self._logic.rows.restrict(self._state.pins, (*UPPER, *LOWER))
        self._logic.changed.emit()
