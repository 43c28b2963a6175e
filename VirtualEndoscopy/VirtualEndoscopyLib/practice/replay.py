"""Playing a recorded run back in the views."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation
from slicer.i18n import tr as _

from saakscope.endoscopy.scope import Pose
from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.files.runs import Track, read_run
from VirtualEndoscopyLib.clocks import FrameClock
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.practice.recording import TOOL

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class Replay(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._clock = FrameClock(self.step)
        self._track: Track | None = None
        self._seconds = 0.0
        logic.forgetting.connect(self._clock.stop)

    @property
    def playing(self) -> bool:
        return self._clock.running

    def start(self, path: PathLike) -> None:
        """Move the scope as a run's endoscope, or else its first tool, moved."""
        run = read_run(path)
        track = run.get(TOOL) or next(iter(run.values()))
        if not (self.logic.anatomy and self.logic.anatomy.field.contains(track.positions).any()):
            raise InputError(_("That run didn't take place in these walls. Open its scan first."))
        self._track, self._seconds = track, track.time[0]
        self.logic.scope.pause()
        self.logic.trace.clear()
        self._clock.start()
        self.step(0.0)
        self.logic.changed.emit()

    def stop(self) -> None:
        if self.playing:
            self._clock.stop()
            self.logic.changed.emit()

    def step(self, seconds: float) -> None:
        track = self._track
        assert track
        self._seconds += seconds
        index = np.searchsorted(track.time, self._seconds, side="right") - 1
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat(np.roll(track.orientations[index], -1)).as_matrix()
        matrix[:3, 3] = track.positions[index]
        self.logic.scope.set_pose(Pose.from_matrix(matrix))
        if self._seconds >= track.time[-1]:
            self.stop()
