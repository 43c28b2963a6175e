"""Starting, running and leaving VR."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from saakscope.endoscopy.scope import Pose
from saakscope.errors import InputError
from saakscope.volume import Array
from VirtualEndoscopyLib.clocks import timer
from VirtualEndoscopyLib.headset.buttons import Action, Buttons
from VirtualEndoscopyLib.headset.link import Link, missing_extension
from VirtualEndoscopyLib.headset.modes import Holding, Riding
from VirtualEndoscopyLib.headset.stage import Stage
from VirtualEndoscopyLib.part import Part
from VirtualEndoscopyLib.state import IN_HAND

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_PICTURE_MS = 33
_WATCH_MS = 1500
_NOTICE_S = 2.0
_LONGEST_FRAME_S = 0.1


class Headset(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.status = ""
        """What the panel tells the user."""
        self.clutched = False
        self._gaze: Pose | None = None
        """Where the wearer is and looks, on a ride."""
        self._link: Link | None = None
        self._buttons: Buttons | None = None
        self._stage: Stage | None = None
        self._mode: Riding | Holding | None = None
        self._in_hand = False
        self._last_frame = 0.0
        self._drawn = False
        self._notice = ("", 0.0)
        self._watch_timer = timer(_WATCH_MS, self.check_frames)
        self._picture_timer = timer(_PICTURE_MS, self.copy_picture, once=True)
        logic.changed.connect(self._apply_state)
        logic.rebuilt.connect(self._restage)
        logic.readings.updated.connect(self._update_monitor)
        logic.forgetting.connect(self.stop)

    @property
    def running(self) -> bool:
        return self._link is not None

    def missing(self) -> str:
        """What stands in the way of starting."""
        no_walls = _("Plan a route or build the walls first.")
        return missing_extension() or ("" if self.logic.anatomy else no_walls)

    def start(self) -> None:
        """Enter VR at the nostril. Raises `InputError`, saying what to do, if that can't be."""
        if self.running:
            return
        try:
            if missing := self.missing():
                raise InputError(missing)
            self._link = Link(self._on_frame, self._on_lost)
        except InputError as error:
            self._report(str(error))
            raise
        self._buttons = Buttons(self._link.interactor, self.act)
        self.logic.views.show()
        self.logic.scope.defer(True)
        self._restage()
        self.go_home()
        self._watch_timer.start()
        self._report(_("Connected. Put the headset on."))

    def stop(self) -> None:
        """Leave VR, and put SlicerVR's settings and the scene back as they were."""
        link, self._link = self._link, None
        self.status = ""
        if link is None:
            return
        self._let_go()
        self.logic.scope.defer(False)
        self._watch_timer.stop()
        self._picture_timer.stop()
        assert self._buttons
        assert self._stage
        self._buttons.close()
        self._stage.remove()
        self._buttons = self._stage = self._gaze = None
        link.close()
        if self.logic.anatomy:  # Otherwise the case is being put away, and that is announced.
            self.logic.changed.emit()

    def toggle(self) -> None:
        self.stop() if self.running else self.start()

    def go_home(self) -> None:
        """Back to the nostril, facing in, however the wearer stands."""
        self._mode = None
        self.logic.scope.pause()
        self.logic.scope.go_to_start()

    def act(self, action: Action, pressed: bool) -> None:
        """Do what a controller's button stands for. A refusal is shown in the headset."""
        try:
            if action is Action.CLUTCH:
                self.clutched = pressed and self._in_hand
            elif action is Action.USE and self._in_hand:
                self.logic.rehearsal.switch(pressed)
            elif pressed:
                self._click(action)
        except InputError as error:
            self._tell_wearer(str(error))

    def check_frames(self) -> None:
        """Notice a headset that has gone quiet; SlicerVR doesn't."""
        drawn, self._drawn = self._drawn, False
        if not drawn:
            self._let_go()
            self._report(
                _(
                    "The headset is showing nothing: it is off the head, asleep or unplugged. Put "
                    "it on to go on. If that doesn't help, check its cable and software, leave VR "
                    "and start again."
                )
            )

    def copy_picture(self) -> None:
        """Show the desktop's endoscope view on the headset's monitor."""
        view = self.logic.views.endoscope
        if self._stage and self._in_hand and view and view.visible:
            self.logic.views.aim()
            view.forceRender()
            self._stage.monitor.show_picture(view.renderWindow())

    def _click(self, action: Action) -> None:
        if action is Action.USE:
            self.logic.scope.toggle()
        elif action is Action.HOME:
            self.go_home()
        elif action is Action.BOOKMARK:
            self.logic.notes.add_bookmark(view=self._gaze)
            self._tell_wearer(_("Bookmarked"))
        else:
            to_bone = self.state.scope_soft_tissue
            self.state.scope_soft_tissue, self.state.scope_bone = not to_bone, to_bone

    def _on_frame(self, head: Array, hands: dict[str, Array]) -> None:
        scope = self.logic.scope
        if not (self._link and self._stage and scope.pose):
            return
        before, self._last_frame, self._drawn = self._last_frame, time.monotonic(), True
        if self._mode is None:
            if self._in_hand:
                self._mode = Holding(self.logic, head, scope.start or scope.pose)
            else:
                self._mode = Riding(self.logic, head, scope.pose)
            self._link.prepare(self._mode.magnification, show_controllers=self._in_hand)
            self._report(_("In the headset."))
        first, second = ("left", "right") if self.state.left_handed else ("right", "left")
        hand = None if self.clutched else hands.get(first, hands.get(second))
        placement = self._mode.frame(head, hand, min(self._last_frame - before, _LONGEST_FRAME_S))
        self._gaze = None if self._in_hand else Pose.from_matrix(placement @ head)
        self._link.place(placement)
        if self._in_hand and not self._picture_timer.isActive():
            self._picture_timer.start()
        self._stage.show(placement @ self._mode.seat, self._gaze, scope.pose)

    def _on_lost(self) -> None:
        self.stop()
        self._report(
            _(
                "The connection to the headset ended: Virtual Reality was switched off, changed or "
                "failed, or a scene was loaded. Check the headset, then start again."
            )
        )

    def _let_go(self) -> None:
        """No release is heard from a controller that has gone."""
        if self._mode:
            self._mode, self.clutched = None, False
            self.logic.scope.pause()
            self.logic.rehearsal.switch(False)

    def _restage(self) -> None:
        if not self._link:
            return
        if self._stage:
            self._stage.remove()
        self._in_hand = self.state.headset_mode == IN_HAND
        self._stage = Stage(self.logic, self._link.renderer, inside=not self._in_hand)
        self._let_go()
        self._update_monitor()

    def _apply_state(self) -> None:
        if self._link and self._stage:
            if self._in_hand != (self.state.headset_mode == IN_HAND):
                self._restage()
            self._stage.apply_state()
            self._link.keep_scene_out()

    def _update_monitor(self) -> None:
        pose, reading = self.logic.scope.pose, self.logic.readings.caption
        if self._stage and pose:
            notice, until = self._notice
            self._stage.monitor.show_tip(pose.position)
            self._stage.monitor.say(f"{notice}\n{reading}" if time.monotonic() < until else reading)

    def _tell_wearer(self, text: str) -> None:
        self._notice = (text, time.monotonic() + _NOTICE_S)
        self._update_monitor()

    def _report(self, status: str) -> None:
        if status != self.status:
            self.status = status
            self.logic.changed.emit()
