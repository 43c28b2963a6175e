"""Moving the scope: along the route, freely, or to a place."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from slicer.i18n import tr as _

from saakscope.endoscopy.levels import SURE_AIR, WALL
from saakscope.endoscopy.measures import snap_to_air
from saakscope.endoscopy.route import Route
from saakscope.endoscopy.scope import Pose, Track, slide
from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib.events import Event
from VirtualEndoscopyLib.clocks import FrameClock, timer
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_FOLLOW_MS = 100
_DEFERRED_FOLLOW_MS = 200
_SETTLE_MS = 250
_STANDOFF_HU = 40
"""The tip stops this far short of the wall's level, which keeps the wall beyond the near plane."""


class Pilot(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.moved = Event()
        self.followed = Event()
        """After moves, at most 10 times a second: for what needn't keep up with every frame."""
        self.settled = Event()
        self._clock = FrameClock(self.step)
        self._follow_timer = timer(_FOLLOW_MS, self.catch_up, once=True)
        self._settle_timer = timer(_SETTLE_MS, self.settled.emit, once=True)
        self._forget()
        logic.forgetting.connect(self._forget)

    def _forget(self) -> None:
        self.pose: Pose | None = None
        """The shaft's pose; `view` is where the lens looks."""
        self.track: Track | None = None
        self.distance = 0.0
        """Millimetres along the route at which the scope is, or was last."""
        self.on_route = False
        self.touching = False
        self.contacts = 0
        self.under_way = False
        """True while `followed` is emitted in the midst of a movement."""
        self._following = False
        self.defer(False)
        for running in (self._clock, self._follow_timer, self._settle_timer):
            running.stop()

    @property
    def view(self) -> Pose | None:
        return self.pose and self.logic.optics.view(self.pose)

    @property
    def section_pose(self) -> Pose:
        """Faces the cross-section: along the route when on it, else along the shaft."""
        assert self.pose
        if self.on_route and self.track:
            return self.pose.facing(self.track.direction_at(self.distance))
        return self.pose

    @property
    def playing(self) -> bool:
        return self._clock.running

    @property
    def start(self) -> Pose | None:
        """The route's first pose; without a route, the foremost air inside the head."""
        if self.track:
            return self.track.pose_at(0)
        anatomy = self.logic.anatomy
        if anatomy is None:
            return None
        every_other = (slice(None, None, 2),) * 3
        field = anatomy.field.crop(every_other)
        elsewhere = anatomy.outside.voxels[every_other] | anatomy.blanked.voxels[every_other]
        air = field.to_world(np.argwhere((field.voxels < SURE_AIR - 200) & ~elsewhere))
        if not len(air):
            return Pose.upright(field.corners().mean(axis=0))
        front = air[air[:, 1] >= np.quantile(air[:, 1], 0.995)]
        return Pose.upright(front[np.linalg.norm(front - np.median(front, 0), axis=1).argmin()])

    def use_route(self, route: Route | None) -> None:
        self.track = Track(route.points) if route else None
        self.on_route = False

    def set_pose(self, pose: Pose) -> None:
        """Put the scope anywhere, whatever walls there are."""
        self.on_route = False
        self._move(pose)

    def steer(self, pose: Pose) -> bool:
        """Turn as `pose` does and slide the tip towards it. Tells whether a wall was touched."""
        self.pause()
        if self.pose is None or self.logic.anatomy is None:
            raise InputError(_("There are no walls to fly in yet. Plan a route first."))
        here = self.pose.position
        position, touched = slide(self._depth, here, pose.position - here)
        self.contacts += touched and not self.touching
        self.touching = touched
        self.set_pose(pose.at(position))
        return touched

    def jump(self, pose: Pose) -> None:
        """Stop, and show a pose in all views at once."""
        self.pause()
        self.set_pose(pose)
        self.follow()

    def restore(self, pose: Pose) -> None:
        """Take up a saved pose, and the route too if the pose is on it."""
        self.jump(pose)
        if self.track:
            self.distance = self.track.nearest(pose.position)
            self.follow()

    def go_to(self, point: ArrayLike) -> None:
        """Move to a RAS point, or to the air nearest to it, looking the same way."""
        anatomy = self.logic.anatomy
        position = snap_to_air(anatomy, point) if anatomy else None
        if position is None or self.pose is None:
            raise InputError(_("There is no air within 3 mm of that point, or no walls near it."))
        self.jump(self.pose.at(position))

    def go_to_start(self) -> None:
        if self.track:
            self.seek(0)
        elif start := self.start:
            self.jump(start)

    def seek(self, distance: float) -> None:
        """Go to a place along the route. Playing goes on from there."""
        self._ride(distance)
        self.follow()

    def play(self) -> None:
        if self.track is None:
            raise InputError(_("There is no route to play yet."))
        first, last = (self.track.length, 0.0) if self.state.backwards else (0.0, self.track.length)
        self._ride(first if self.distance == last else self.distance)
        self._clock.start()
        self.logic.changed.emit()

    def pause(self) -> None:
        if self.playing:
            self._clock.stop()
            self.logic.changed.emit()

    def toggle(self) -> None:
        self.pause() if self.playing else self.play()

    def advance(self) -> None:
        """If playing, move on by the time since the last frame; for a headset's own rate."""
        if self.playing:
            self._clock.tick()

    def step(self, seconds: float) -> None:
        """Play for so long, in one frame."""
        wanted = self.distance + seconds * self.state.speed * (-1 if self.state.backwards else 1)
        self._ride(wanted)
        if self.distance != wanted:
            self.pause()

    def follow(self) -> None:
        """Bring the slices and the read-outs to the tip now."""
        self._following = False
        self._follow_timer.stop()
        self._settle_timer.start()
        if self._deferred:
            self.moved.emit()
        self.followed.emit()

    def catch_up(self) -> None:
        """Like `follow`, but near enough will do, as the scope will move on."""
        self.under_way = True
        try:
            self.follow()
        finally:
            self.under_way = False

    def defer(self, deferred: bool) -> None:
        """Update the desktop's views only five times a second, to leave a headset the time."""
        self._deferred = deferred
        self._follow_timer.setInterval(_DEFERRED_FOLLOW_MS if deferred else _FOLLOW_MS)

    def _ride(self, distance: float) -> None:
        if self.track is None:
            raise InputError(_("There is no route to play yet."))
        self.distance = min(max(float(distance), 0.0), self.track.length)
        self.on_route, self.touching = True, False
        self._move(self.track.pose_at(self.distance))

    def _move(self, pose: Pose) -> None:
        self.pose = pose
        if not self._deferred:
            self.moved.emit()
        if not self._following:
            self._following = True
            self._follow_timer.start()

    def _depth(self, points: Array) -> Array:
        assert self.logic.anatomy
        field = self.logic.anatomy.field
        # All on one grid, and with the indices found once: this runs several times in a frame.
        index = field.to_index(points).T
        values, blanked = np.empty((2, len(points)))
        ndimage.map_coordinates(field.voxels, index, values, order=1, cval=0, prefilter=False)
        ndimage.map_coordinates(self.logic.anatomy.blanked.voxels, index, blanked, order=0)
        return np.where(blanked, WALL, WALL - _STANDOFF_HU - values)
