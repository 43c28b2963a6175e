"""Keys and mouse in the endoscope's view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from saakscope.errors import InputError
from SaakScopeLib.events import Event, Observers
from VirtualEndoscopyLib.clocks import FRAME_MS, FrameClock, timer
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

Action = Callable[[], object]

# Each held key's share of: move right, up, forward; turn right, up; rotate the shaft.
_HELD_KEYS = {
    "d": (0, 1), "a": (0, -1), "r": (1, 1), "f": (1, -1), "w": (2, 1), "s": (2, -1),
    "right": (3, 1), "left": (3, -1), "up": (4, 1), "down": (4, -1), "e": (5, 1), "q": (5, -1),
}  # fmt: skip
_DEGREES_PER_SECOND = 60.0
_WHEEL_MM = 1.0
_FIRST = 1.0
# Slicer would turn, zoom or reset the camera on these.
_IGNORED = (
    "CharEvent MiddleButtonPressEvent MiddleButtonDoubleClickEvent "
    "RightButtonDoubleClickEvent StartPinchEvent PinchEvent StartRotateEvent RotateEvent "
    "StartPanEvent PanEvent"
)


class Controls(Part):
    """Listens only while `enabled`, which is while the module is shown."""

    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.refused = Event()
        """Emitted with the reason why a key or click did nothing."""
        self.enabled = False
        self._observers = Observers()
        self._clock = FrameClock(self._fly)
        self._rotation: float | None = None
        self._held: set[str] = set()
        self._lifted: set[str] = set()
        # A held key repeats as a release and a press in one go, which VTK can't tell from others.
        self._after_release = timer(0, self._release_lifted, once=True)
        self._keys: dict[str, tuple[Action, Action | None]] = {}
        self._drag: tuple[str, int, int] | None = None
        self.bind_key("space", logic.scope.toggle)
        self.bind_key("home", logic.scope.go_to_start)
        self.bind_key("b", logic.notes.add_bookmark)
        logic.views.attached.connect(self._listen)
        logic.forgetting.connect(self._stop_listening)

    def bind_key(self, key: str, on_press: Action, on_release: Action | None = None) -> None:
        """Act on a key of the endoscope's view, named by its VTK symbol in lower case."""
        self._keys[key] = (on_press, on_release)

    def enable(self, enabled: bool) -> None:
        self.enabled = enabled
        self._let_go()

    def attempt(self, action: Action) -> None:
        """Do what a key or click asks for, or emit `refused`."""
        try:
            action()
        except InputError as error:
            self.refused.emit(str(error))

    def _listen(self) -> None:
        self._stop_listening()
        handlers: dict[str, Callable[[Any], object]] = {
            "KeyPressEvent": self._on_key_press,
            "KeyReleaseEvent": self._on_key_release,
            "LeftButtonPressEvent": partial(self._start_drag, "turn"),
            "LeftButtonDoubleClickEvent": partial(self._start_drag, "turn"),
            "RightButtonPressEvent": partial(self._start_drag, "shift"),
            "LeftButtonReleaseEvent": self._end_drag,
            "RightButtonReleaseEvent": self._end_drag,
            "MouseMoveEvent": self._on_drag,
            "MouseWheelForwardEvent": lambda interactor: self._steer(forward=_WHEEL_MM),
            "MouseWheelBackwardEvent": lambda interactor: self._steer(forward=-_WHEEL_MM),
            "LeaveEvent": lambda interactor: self._let_go(),
            **dict.fromkeys(_IGNORED.split(), lambda interactor: None),
        }
        interactor = self.logic.views.endoscope.interactor()
        for event, handler in handlers.items():
            self._observers.add(interactor, event, self._in_endoscope(handler), _FIRST)

    def _stop_listening(self) -> None:
        self._observers.clear()
        self._let_go()

    def _let_go(self) -> None:
        """A key that is released outside the view is never heard of."""
        self._clock.stop()
        self._drag = None
        self._lifted = set(self._held)
        self._release_lifted()

    def _in_endoscope(self, handler: Callable[[Any], object]) -> Callable[[Any, str], bool]:
        def handle(interactor: Any, event: str) -> bool:
            if self.enabled and self.logic.scope.pose:
                self.attempt(partial(handler, interactor))
            return True

        return handle

    def _on_key_press(self, interactor: Any) -> None:
        key = (interactor.GetKeySym() or "").lower()
        self._lifted.discard(key)
        if key in self._held or interactor.GetControlKey():
            return
        self._held.add(key)
        if key in self._keys:
            self._keys[key][0]()
        elif key in _HELD_KEYS and not self._clock.running:
            self._clock.start()
            self._fly(FRAME_MS / 1000)

    def _on_key_release(self, interactor: Any) -> None:
        key = (interactor.GetKeySym() or "").lower()
        if key in self._held:
            self._lifted.add(key)
            self._after_release.start()

    def _release_lifted(self) -> None:
        lifted, self._lifted = self._lifted, set()
        self._held -= lifted
        # Stored only now, as each change of the state redraws the whole panel.
        rotation, self._rotation = self._rotation, None
        if rotation is not None:
            self.state.rotation = rotation
        for key in lifted & self._keys.keys():
            if on_release := self._keys[key][1]:
                on_release()

    def _fly(self, seconds: float) -> None:
        keys = self._held & _HELD_KEYS.keys()
        if not keys:
            self._clock.stop()
            return
        rates = np.zeros(6)
        for axis, sign in map(_HELD_KEYS.__getitem__, keys):
            rates[axis] += sign * seconds
        right, up, forward = rates[:3] * self.state.speed
        turn_right, turn_up, rotation = rates[3:] * _DEGREES_PER_SECOND
        if rotation:
            optics = self.logic.optics
            self._rotation = float((optics.rotation + 2 * rotation + 180) % 360 - 180)
            self.logic.use_optics(replace(optics, rotation=self._rotation))
        if rates[:5].any():
            self._steer(right, up, forward, turn_right, turn_up)

    def _steer(
        self,
        right: float = 0,
        up: float = 0,
        forward: float = 0,
        turn_right: float = 0,
        turn_up: float = 0,
    ) -> None:
        """Move along the shaft's own axes, as a real scope is pushed, whatever its lens."""
        if pose := self.logic.scope.pose:
            if turn_right or turn_up:
                pose = pose.turned(turn_right, turn_up)
            step = right * pose.right + up * pose.up + forward * pose.forward
            self.logic.scope.steer(pose.at(pose.position + step))

    def _start_drag(self, kind: str, interactor: Any) -> None:
        x, y = interactor.GetEventPosition()
        self._drag = (kind, x, y)

    def _end_drag(self, interactor: Any) -> None:
        self._drag = None

    def _on_drag(self, interactor: Any) -> None:
        if self._drag is None:
            return
        (kind, last_x, last_y), (x, y) = self._drag, interactor.GetEventPosition()
        self._drag = (kind, x, y)
        across = max(min(interactor.GetRenderWindow().GetSize()), 1)
        right, up = (x - last_x) / across, (y - last_y) / across
        if kind == "turn":
            field = self.logic.optics.field_of_view
            self._steer(turn_right=right * field, turn_up=up * field)
        else:
            self._steer(right=10 * right, up=10 * up)
