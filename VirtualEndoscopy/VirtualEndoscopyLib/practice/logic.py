"""Running a task, and looking back at a trainee's runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.skill.model import Score, ScoreModel
from saakscope.volume import Array
from SaakScopeLib.events import Event
from SaakScopeLib.nodes import points_from_node, points_to_node
from SaakScopeLib.views import place_points
from SaakScopeLib.widgets import showing_errors
from VirtualEndoscopyLib.clocks import FRAME_MS, timer
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.practice import logbook
from VirtualEndoscopyLib.practice.recording import Recording, plan_task
from VirtualEndoscopyLib.practice.replay import Replay

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class Practice(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.sampled = Event()
        self.replay = Replay(logic)
        self.recording: Recording | None = None
        self.model: ScoreModel | None = None
        self.history: list[logbook.Result] = []
        """The trainee's runs, oldest first."""
        self.shown: logbook.Result | None = None
        # Not in the state: a scene that is passed on shouldn't carry names or paths.
        self.folder: Path | None = None
        self.trainee = ""
        self._timer = timer(FRAME_MS, self._tick)
        logic.forgetting.connect(self._close_run)
        logic.leaving_scan.connect(self._leave_scan)

    def choose(self, folder: PathLike | None, trainee: str) -> None:
        """Say where runs go and whose they are, and show the last one."""
        self.folder, self.trainee = Path(folder) if folder else None, trainee
        self._read_history()
        self.logic.changed.emit()

    def place_targets(self) -> None:
        """Let each click in a slice add a target."""
        if not self.state.targets:
            self.state.targets = points_to_node(np.empty((0, 3)), _("Targets"))
            self.state.targets.SetControlPointLabelFormat("%d")
        place_points(self.state.targets, persistent=True)

    def targets(self) -> Array:
        """The task's points or, without any, the route's target."""
        if self.state.targets and len(points := points_from_node(self.state.targets)):
            return points
        return np.reshape([self.logic.route.target] if self.logic.route else [], (-1, 3))

    def missing(self) -> str:
        """What the user must still do before a run can start."""
        if not self.logic.anatomy:
            return _("Plan a route or build the walls first.")
        if not len(self.targets()):
            return _("Place the targets to visit.")
        if self.folder is None:
            return _("Choose a folder for the runs.")
        return logbook.name_problem(self.trainee)

    def start(self) -> None:
        """Put the scope at the nostril, and record until all targets are seen or `finish`."""
        self.finish()
        if missing := self.missing():
            raise InputError(missing)
        logic, start = self.logic, self.logic.scope.start
        assert logic.anatomy
        assert self.folder
        assert start
        targets, planned = plan_task(logic.anatomy, start.position, self.targets())
        self.replay.stop()
        logic.scope.pause()
        if not self.state.tracker:
            logic.scope.go_to_start()
        logic.trace.clear()
        path = logbook.new_run(self.folder, self.trainee)
        self.recording = Recording(logic, path, targets, planned)
        self._timer.start()
        self.sample()
        logic.changed.emit()

    def sample(self) -> None:
        """Record the present moment."""
        if not self.recording:
            return
        try:
            self.recording.sample()
        except OSError:
            self.finish()
            raise
        self.sampled.emit()
        if self.recording.task.seen.all():
            self.finish()

    def finish(self) -> None:
        """End the run, and show its metrics."""
        try:
            self._close_run()
        finally:
            self.logic.changed.emit()

    def show(self, path: PathLike) -> None:
        """Show the metrics of any run."""
        result = logbook.measure(Path(path))
        if result.problem:
            raise InputError(result.problem)
        self.shown = result
        self.logic.changed.emit()

    def use_model(self, path: PathLike | None) -> None:
        """Score with a model from ``saakscope skill fit``, or with none."""
        self.model = ScoreModel.load(path) if path else None
        self.logic.changed.emit()

    def score(self, result: logbook.Result) -> Score | None:
        """None without a model. Raises `InputError` if the model needs what the run lacks."""
        return self.model.score(result.metrics) if self.model else None

    def write_score_sheet(self) -> Path:
        if self.folder is None:
            raise InputError(_("Choose a folder for the runs."))
        return logbook.write_score_sheet(self.folder)

    def _close_run(self) -> None:
        recording, self.recording = self.recording, None
        if recording:
            self._timer.stop()
            recording.writer.close()
            self._read_history()

    def _read_history(self) -> None:
        usable = not logbook.name_problem(self.trainee)
        runs = logbook.runs_of(self.folder, self.trainee) if self.folder and usable else []
        self.history = [logbook.measure(path) for path in runs]
        self.shown = self.history[-1] if self.history else None

    def _tick(self) -> None:
        with showing_errors():
            self.sample()

    def _leave_scan(self) -> None:
        self.state.targets = None
