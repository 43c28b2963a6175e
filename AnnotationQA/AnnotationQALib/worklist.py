"""The masks of a study as one person sees them, and the queues among them."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from AnnotationQALib.state import Queue, Tab
from saakscope.annotation.settings import same_person
from saakscope.annotation.study import Status
from saakscope.annotation.tasks import Task
from saakscope.annotation.verdict import State
from saakscope.errors import InputError
from SaakScopeLib.widgets import showing_errors

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic

_SECONDS_AT_A_TIME = 0.1
_MASKS_AT_A_TIME = 20

_IN_QUEUE: dict[int, Callable[[Status], bool]] = {
    Queue.ALL: lambda status: True,
    Queue.TO_ANNOTATE: lambda status: status.state in (State.NOT_STARTED, State.DRAFT),
    Queue.TO_GRADE: lambda status: status.to_grade,
    Queue.TO_REVISE: lambda status: status.to_revise,
    Queue.DISPUTED: lambda status: status.state == State.DISPUTED,
}


class Worklist:
    """Reads every state once, between the user's events; after that, those of visited masks."""

    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state
        self._reader = qt.QTimer()
        self._reader.setSingleShot(True)
        self._reader.connect("timeout()", self._read_unasked)
        self.forget()

    def forget(self) -> None:
        self._reader.stop()
        self.statuses: dict[str, Status] = {}
        self.unread: list[Task] = []
        self.here: Task | None = None
        """The mask last tried, from which Next goes on even if it would not open."""
        self._resuming = False

    def start(self) -> None:
        """Begin to read the study, as the present person may see it."""
        self.statuses, self.unread, self._resuming = {}, self._from_bookmark(), False
        self._read_for_a_moment()

    def queue(self) -> list[Status]:
        """The chosen queue, as far as it has been read."""
        tasks = self._logic.study.tasks if self._logic.study else ()
        read = filter(None, (self.statuses.get(task.name) for task in tasks))
        return list(filter(_IN_QUEUE[self._state.queue], read))

    @property
    def warnings(self) -> list[str]:
        of_grades = self._logic.study.grade_book.warnings if self._logic.study else []
        return [*filter(None, (status.warning for status in self.statuses.values())), *of_grades]

    def update(self, *tasks: Task) -> Status:
        """Read these masks' states afresh, and return the first."""
        statuses = self._logic.require_study().statuses(self._state.person, tasks)
        self.statuses.update((status.task.name, status) for status in statuses)
        return statuses[0]

    def resume(self, mask: str = "") -> None:
        """Open `mask`, or else where the person should go on, once the list has told where."""
        is_listed = any(task.name == mask for task in self._logic.require_study().tasks)
        name = mask if is_listed else self._starting_point()
        self._resuming = not name
        try:
            if name:
                self._logic.open_task(name)
        except (InputError, OSError) as error:  # It must not look as if the study had failed.
            self._logic.notice = _("The mask can't be opened. {cause}").format(cause=error)

    def step(self, direction: int = 1) -> None:
        """Open the next (1) or previous (-1) mask of the chosen queue, going round at the end."""
        tasks = self._logic.require_study().tasks[::direction]
        if self.here:
            index = tasks.index(self.here)
            tasks = tasks[index + 1 :] + tasks[:index]
        if task := self._first(self._state.queue, tasks):
            self._logic.open_task(task.name)
        else:
            self._logic.notice = _("No other mask is in this list.")
            self._logic.changed.emit()

    def _from_bookmark(self) -> list[Task]:
        """All masks, beginning with the one that the person had open last."""
        study = self._logic.require_study()
        last = study.resume(self._state.person)
        start = study.tasks.index(last) if last else 0
        return study.tasks[start:] + study.tasks[:start]

    def _starting_point(self) -> str:
        """One's own draft, a mask to grade, or where one left off; "" while that is unknown."""
        tasks, person = self._from_bookmark(), self._state.person
        last = self.update(tasks[0])
        drafting = last.state == State.DRAFT and same_person(last.revision.by, person)
        if self._logic.require_study().settings.rater_named(person) and not drafting:
            for task in tasks:
                if task.name not in self.statuses:
                    return ""
                if self.statuses[task.name].to_grade:
                    self._state.queue, self._state.tab = Queue.TO_GRADE, Tab.GRADE
                    return task.name
        return (self._first(Queue.ALL, tasks) or tasks[0]).name

    def _first(self, queue: int, tasks: list[Task]) -> Task | None:
        def waits(status: Status) -> bool:
            return status.state != State.DAMAGED and _IN_QUEUE[queue](status)

        for index, task in enumerate(tasks):
            if task.name not in self.statuses:
                self.update(*tasks[index : index + _MASKS_AT_A_TIME])
            if waits(self.statuses[task.name]) and waits(self.update(task)):
                return task
        return None

    def _read_for_a_moment(self) -> None:
        end = time.monotonic() + _SECONDS_AT_A_TIME
        self.unread = [task for task in self.unread if task.name not in self.statuses]
        while self.unread:
            self.update(*self.unread[:_MASKS_AT_A_TIME])
            del self.unread[:_MASKS_AT_A_TIME]
            if time.monotonic() >= end:
                self._reader.start(0)
                return

    def _read_unasked(self) -> None:
        with showing_errors():
            self._read_for_a_moment()
            if self._resuming and not self._logic.case:
                self.resume()
            self._logic.changed.emit()
