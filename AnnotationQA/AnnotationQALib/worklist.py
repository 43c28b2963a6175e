"""The masks of a study as one person sees them, and the queues among them."""

from collections.abc import Callable

from AnnotationQALib.state import Queue
from saakscope.annotation.study import Status, Study
from saakscope.annotation.tasks import Task
from saakscope.annotation.verdict import State

_IN_QUEUE: dict[int, Callable[[Status], bool]] = {
    Queue.ALL: lambda status: True,
    Queue.TO_ANNOTATE: lambda status: status.state in (State.NOT_STARTED, State.DRAFT),
    Queue.TO_GRADE: lambda status: status.to_grade,
    Queue.TO_REVISE: lambda status: status.to_revise,
    Queue.DISPUTED: lambda status: status.state == State.DISPUTED,
}


class Worklist:
    """Reads every state once; after that, only those of the masks that are visited."""

    def __init__(self, study: Study, person: str) -> None:
        self._study = study
        self._person = person
        self.statuses = {status.task.name: status for status in study.statuses(person)}

    def queue(self, queue: int) -> list[Status]:
        return list(filter(_IN_QUEUE[queue], self.statuses.values()))

    def update(self, task: Task) -> Status:
        self.statuses[task.name] = self._study.status(task, self._person)
        return self.statuses[task.name]

    def starting_point(self) -> tuple[Task, bool]:
        """Where the person left off, or else what waits for their grade; and whether it does."""
        last = self._study.resume(self._person)
        waiting = [status.task for status in self.queue(Queue.TO_GRADE)]
        if last and (not waiting or self.statuses[last.name].state == State.DRAFT):
            return last, False
        if waiting:
            return (last if last and last in waiting else waiting[0]), True
        return self._study.tasks[0], False

    def neighbour(self, queue: int, start: Task | None, step: int) -> Task | None:
        """The next (1) or previous (-1) mask of a queue, going round at the end."""
        tasks = self._study.tasks[::step]
        if start:
            index = tasks.index(start)
            tasks = tasks[index + 1 :] + tasks[:index]
        waits = _IN_QUEUE[queue]
        return next(
            (t for t in tasks if waits(self.statuses[t.name]) and waits(self.update(t))), None
        )
