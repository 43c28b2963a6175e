"""Timers on Qt's event loop."""

import time
from collections.abc import Callable
from typing import Any

import qt

FRAME_MS = 33
_LONGEST_FRAME_S = 0.25


def timer(milliseconds: int, action: Callable[[], object], once: bool = False) -> Any:
    made = qt.QTimer()
    made.setInterval(milliseconds)
    made.setSingleShot(once)
    made.connect("timeout()", action)
    return made


class FrameClock:
    """Calls `step(seconds)` for each frame, so that speeds hold however slowly the views render."""

    def __init__(self, step: Callable[[float], object]) -> None:
        self._step = step
        self._last = 0.0
        self._timer = timer(FRAME_MS, self.tick)
        self.running = False

    def start(self) -> None:
        self.running, self._last = True, time.monotonic()
        self._timer.start()

    def stop(self) -> None:
        self.running = False
        self._timer.stop()

    def tick(self) -> None:
        before, self._last = self._last, time.monotonic()
        self._step(min(self._last - before, _LONGEST_FRAME_S))
