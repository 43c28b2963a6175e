"""A study folder: its masks, their states, and the saving of grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saakscope.annotation.grades import Grade, GradeBook
from saakscope.annotation.masks import NOTHING, MaskRevision, MaskStore
from saakscope.annotation.records import encode, file_stem, read_record, require_folder
from saakscope.annotation.revisions import DamagedRevisionError
from saakscope.annotation.settings import SETTINGS_FILE, Criterion, Settings, same_person
from saakscope.annotation.tasks import Task, find_tasks, read_tasks
from saakscope.annotation.verdict import State, Verdict, judge
from saakscope.errors import InputError
from saakscope.files.atomic import write_text
from saakscope.files.paths import PathLike

if TYPE_CHECKING:
    from saakscope.annotation.landmarks import LandmarkStore

HIDDEN = "hidden until you have graded it"


@dataclass(frozen=True)
class Status:
    """One mask as one viewer may see it."""

    task: Task
    revision: MaskRevision
    state: State
    reason: str = ""
    grades: Sequence[Grade] = ()
    """The grades that count for the last submission, one a rater, then any ruling."""
    history: Sequence[Grade] = ()
    """Every grade and ruling, stale and replaced ones too."""
    to_grade: bool = False
    """Whether it waits for the viewer's grade."""
    to_revise: bool = False
    """Whether the last submission failed, even if a new draft is under way."""
    behind: bool = False
    """Whether someone has graded a version that is not in this copy of the study."""

    @property
    def warning(self) -> str:
        """Why this may not be how the mask really stands; "" if all is well."""
        if self.state == State.DAMAGED:
            return f"{self.task.name} can't be read: {self.reason}"
        lag = "has grades of a version that is not in this folder; a newer revision may be missing"
        return f"{self.task.name} {lag}" if self.behind else ""


class Study:
    """Open a folder in RESECT's naming, or a table of cases, whose folder then holds the study.

    States are read afresh, so what others have saved on a shared drive shows at once.
    """

    def __init__(self, path: PathLike) -> None:
        path = Path(path).absolute()
        if not path.exists():
            raise InputError(f"{path}: no such folder or file")
        self.folder = path if path.is_dir() else path.parent
        self.settings = self._stored_settings = Settings.load(self.folder)
        if path.is_file() and path.name != SETTINGS_FILE:
            self.settings = replace(self.settings, cases=path.name)
        table = self.folder / (self.settings.cases or "cases.csv")
        listed = self.settings.cases or table.exists()
        self.tasks = read_tasks(table) if listed else find_tasks(self.folder)
        self.grade_book = GradeBook(self.folder / "grades")
        self._by_name = {task.name: task for task in self.tasks}

    def task(self, name: str) -> Task:
        if name not in self._by_name:
            raise InputError(f"the study has no mask named {name}")
        return self._by_name[name]

    def inputs(self) -> list[Path | None]:
        """The tables that the study reads, which no output may replace."""
        landmarks = [path for t in self.tasks for path in (t.landmarks, t.ultrasound_landmarks)]
        return [self.folder / (self.settings.cases or "cases.csv"), *landmarks]

    def configure(self, **changes: Any) -> None:
        """Change and save fields of `Settings`: ``configure(raters=["rater-a", "rater-b"])``."""
        if self._take_up_settings():
            raise InputError("someone else has changed the study's settings; look at theirs first")
        settings = replace(self.settings, **changes)
        for structure in {task.structure for task in self.tasks}:
            if "criteria" in changes and not settings.criteria_for(structure):
                raise InputError(f'no criterion applies to the structure "{structure}"')
        settings.save(self.folder)
        self.settings = settings
        self._stored_settings = Settings.load(self.folder)

    def masks(self, task: Task) -> MaskStore:
        return MaskStore(self.folder / "revisions" / task.name, task)

    def landmarks(self, task: Task) -> "LandmarkStore":
        from saakscope.annotation.landmarks import LandmarkStore  # A report needs no scipy.spatial.

        return LandmarkStore(self.folder / "revisions" / f"{task.scan}.landmarks", task)

    def form(self, task: Task, revision: MaskRevision) -> tuple[Criterion, ...]:
        """The criteria on which a mask's last submission is graded."""
        empty = bool(revision.submissions) and revision.submissions[-1]["empty"]
        return self.settings.criteria_for(task.structure, empty)

    def status(self, task: Task, viewer: str | None = None) -> Status:
        """A mask's state. A `viewer` who is a rater sees no grades on what they haven't graded."""
        return self.statuses(viewer, [task])[0]

    def statuses(self, viewer: str | None = None, tasks: Sequence[Task] = ()) -> list[Status]:
        """The `status` of these masks, or of all."""
        self._take_up_settings()
        self.grade_book.refresh()
        return [self._status(task, viewer) for task in tasks or self.tasks]

    def grade(
        self,
        task: Task,
        revision: MaskRevision,
        rater: str,
        scores: Mapping[str, int | None],
        comment: str = "",
        pins: Sequence[Sequence[float]] = (),
    ) -> Grade:
        """Save a rater's grade of the revision that they looked at. None is "cannot judge"."""
        self._take_up_settings()
        listed = self.settings.rater_named(rater)
        if listed is None:
            raise InputError(f'"{rater}" is not on the study\'s list of raters')
        form = self.form(task, revision)
        if not form or set(scores) != {criterion.code for criterion in form}:
            codes = ", ".join(criterion.code for criterion in form) or "which the study lacks"
            raise InputError(f"a grade needs one answer for each of this mask's criteria: {codes}")
        return self._append(task, revision, listed, scores=dict(scores), comment=comment, pins=pins)

    def adjudicate(
        self,
        task: Task,
        revision: MaskRevision,
        by: str,
        passes: bool,
        comment: str = "",
        pins: Sequence[Sequence[float]] = (),
    ) -> Grade:
        """Settle a dispute. Anyone but an author may; a rater grades the mask first."""
        status = self.status(task, by)
        if status.state != State.DISPUTED:
            raise InputError(f"{task.name} is not disputed, but {status.state}")
        settles = [grade.id for grade in status.grades]
        return self._append(
            task, revision, by, passes=passes, settles=settles, comment=comment, pins=pins
        )

    def remember(self, person: str, task: Task) -> None:
        """Note where someone is, for `resume`."""
        require_folder(self.folder)
        write_text(self._position_file(person), encode("position", {"mask": task.name}))

    def resume(self, person: str) -> Task | None:
        """The task that someone had open last."""
        try:
            name = read_record("position", self._position_file(person), lambda mask: str(mask))
        except (InputError, OSError):  # A lost bookmark must keep nobody out.
            return None
        return self._by_name.get(name)

    def _take_up_settings(self) -> bool:
        """Follow someone else's change of raters or criteria, and say whether there was one."""
        if not self.folder.is_dir() or (new := Settings.load(self.folder)) == self._stored_settings:
            return False
        self.settings, self._stored_settings = replace(new, cases=self.settings.cases), new
        return True

    def _position_file(self, person: str) -> Path:
        return self.folder / "positions" / f"{file_stem(person)}.json"

    def _append(self, task: Task, revision: MaskRevision, by: str, **fields: Any) -> Grade:
        require_folder(self.folder)
        latest = self.masks(task).latest()
        if not revision.submitted:
            raise InputError(f"{task.name} has not been submitted for grading")
        if latest.submissions[-1]["hash"] != revision.hash:
            raise InputError(f"{task.name} was revised after you opened it; open it again")
        if latest.has_author(by):
            raise InputError(f"{by} is an author of {task.name}, so their judgement doesn't count")
        return self.grade_book.append(Grade(mask=task.name, hash=revision.hash, rater=by, **fields))

    def _status(self, task: Task, viewer: str | None) -> Status:
        try:
            revision = self.masks(task).latest(take_in=False)
        except DamagedRevisionError as error:
            return Status(task, NOTHING, State.DAMAGED, str(error))
        except (InputError, OSError):  # Their messages hold paths, which a report must not.
            cause = "its supplied file or its revisions can't be used; opening it tells why"
            return Status(task, NOTHING, State.DAMAGED, cause)
        history = self.grade_book.of(task.name)
        status = self._as_seen_by(viewer, task, revision, history)
        known = {submission["hash"] for submission in revision.submissions}
        return replace(status, behind=True) if {g.hash for g in history} - known else status

    def _as_seen_by(
        self, viewer: str | None, task: Task, revision: MaskRevision, history: Sequence[Grade]
    ) -> Status:
        is_rater = viewer is not None and self.settings.rater_named(viewer) is not None
        if not revision.submissions:
            if revision.number or not task.mask:
                return Status(task, revision, State.DRAFT if revision.number else State.NOT_STARTED)
            if not task.mask.exists():
                return Status(task, revision, State.NOT_STARTED, "its supplied file is missing")
            to_grade = is_rater and not same_person(task.author, viewer or "")
            return Status(task, revision, State.AWAITING, "supplied as a file", to_grade=to_grade)

        grades, verdict = self._judge(task, revision, history)
        to_grade = False
        if viewer is not None and (is_rater or not viewer) and not revision.has_author(viewer):
            seen = {grade.hash for grade in history if same_person(grade.rater, viewer)}
            history = [grade for grade in history if grade.hash in seen]
            if not any(same_person(grade.rater, viewer) for grade in grades):
                to_grade = is_rater and verdict.state in (State.AWAITING, State.DISPUTED)
                hidden = HIDDEN if grades else ""
                grades, verdict = [], Verdict(State.AWAITING, hidden)

        state = verdict.state if revision.submitted else State.DRAFT
        return Status(
            task,
            revision,
            State.EMPTY if state == State.AWAITING and not revision.volume_ml else state,
            verdict.reason if revision.submitted else "changed since it was submitted",
            [*grades, verdict.ruling] if verdict.ruling else grades,
            history,
            to_grade and revision.submitted,
            verdict.state == State.NEEDS_REVISION,
        )

    def _judge(
        self, task: Task, revision: MaskRevision, history: Sequence[Grade]
    ) -> tuple[list[Grade], Verdict]:
        form = self.form(task, revision)
        fresh = [
            grade
            for grade in history
            if grade.hash == revision.submissions[-1]["hash"]
            and not revision.has_author(grade.rater)
        ]
        latest = {self.settings.rater_named(g.rater): g for g in fresh if not g.is_ruling}
        grades = [
            grade
            for rater, grade in latest.items()
            if rater and form and all(criterion.code in grade.scores for criterion in form)
        ]
        rulings = [grade for grade in fresh if grade.is_ruling]
        return grades, judge(form, grades, rulings, self.settings.raters_needed)
