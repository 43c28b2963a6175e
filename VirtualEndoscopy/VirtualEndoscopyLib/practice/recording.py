"""One run in progress: samples the scope, whatever moves it, and writes each sample at once."""

from __future__ import annotations

import itertools
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation
from slicer.i18n import tr as _

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.measures import first_wall, snap_to_air
from saakscope.endoscopy.proximity import WITHIN_MARGIN
from saakscope.errors import InputError
from saakscope.files.runs import AMOUNTS, FLAGS, RunWriter
from saakscope.skill.task import Task, planned_lengths
from saakscope.volume import Array

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

TOOL = "endoscope"


def plan_task(anatomy: Anatomy, start: Array, targets: Array) -> tuple[Array, Array]:
    """The targets, moved into air where there is some, and the planned lengths to them."""
    from saakscope.endoscopy.planner import plan_route

    stops = [start]
    for number, target in enumerate(targets, 1):
        if not anatomy.field.contains(target):
            raise InputError(
                _(
                    "Target {number} lies beyond the walls. Move it, or plan a route to it first."
                ).format(number=number)
            )
        # A target deep in tissue stays there, to be reached with the shaver.
        in_air = snap_to_air(anatomy, target)
        stops.append(target if in_air is None else in_air)
    legs = []
    for here, there in itertools.pairwise(stops):
        both_in_air = anatomy.in_air([here, there]).all()
        way = plan_route(anatomy, [here, there]).points if both_in_air else [here]
        legs.append(np.vstack([way, there]))
    return np.array(stops[1:]), planned_lengths(legs)


class Recording:
    def __init__(
        self, logic: VirtualEndoscopyLogic, path: Path, targets: Array, planned: Array
    ) -> None:
        assert logic.anatomy
        self._logic, self._planned = logic, planned
        self.task = Task(targets, self._in_sight)
        # Without segments at risk, a column of zeros would say "never near one".
        flags = [flag for flag in FLAGS if flag != "in_margin" or logic.anatomy.risks]
        self.writer = RunWriter(path, (*flags, *AMOUNTS))
        self.seconds = 0.0
        self._began = time.monotonic()
        self._before = self._counters()

    def sample(self) -> None:
        logic, scope = self._logic, self._logic.scope
        pose, view = scope.pose, scope.view
        if not (pose and view and logic.anatomy):
            return
        self.seconds = time.monotonic() - self._began
        self.task.look(self.seconds, view.position, view.forward, logic.optics.field_of_view)
        seen = int(self.task.seen.sum())
        before, self._before = self._before, self._counters()
        camera, touched, stopped = (a != b for a, b in zip(before, self._before, strict=True))
        self.writer.add(
            self.seconds,
            TOOL,
            pose.position,
            np.roll(Rotation.from_matrix(pose.matrix[:3, :3]).as_quat(), 1),
            camera=camera,
            clutch=logic.headset.clutched,
            shaver=logic.rehearsal.cutting,
            shaver_stopped=stopped,
            # No wall stops a tracker, so being in one is its contact.
            wall_contact=touched or scope.touching or not logic.anatomy.in_air(pose.position),
            in_margin=logic.readings.proximity_at(pose.position).state == WITHIN_MARGIN,
            targets_seen=seen,
            route_mm=self._planned[seen],
        )

    def _counters(self) -> tuple[object, ...]:
        """What shows, by changing, that something happened between two samples."""
        optics, shaver = self._logic.optics, self._logic.rehearsal.shaver
        lens = (optics.angle, optics.rotation, optics.field_of_view)
        return lens, self._logic.scope.contacts, shaver.attempts.total() if shaver else 0

    def _in_sight(self, tip: Array, target: Array) -> bool:
        return bool(self._logic.anatomy and first_wall(self._logic.anatomy, tip, target) is None)
