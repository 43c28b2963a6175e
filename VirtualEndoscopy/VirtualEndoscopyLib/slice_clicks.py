"""A plain click in a slice moves the scope there."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import slicer

from SaakScopeLib.events import Observers
from VirtualEndoscopyLib import layout
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_CLICK_PIXELS = 3
_FIRST = 1.0


class SliceClicks(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._observers = Observers()
        self._pressed_at: tuple[int, int] | None = None
        logic.views.attached.connect(self._listen)
        logic.forgetting.connect(self._observers.clear)

    def _listen(self) -> None:
        for name in layout.ALL_SLICES:
            widget = slicer.app.layoutManager().sliceWidget(name)
            interactor = widget.sliceView().interactor()
            self._observers.add(interactor, "LeftButtonPressEvent", self._on_press, _FIRST)
            on_release = partial(self._on_release, widget.mrmlSliceNode())
            self._observers.add(interactor, "LeftButtonReleaseEvent", on_release, _FIRST)

    def _on_press(self, interactor: Any, event: str) -> None:
        mode = slicer.app.applicationLogic().GetInteractionNode()
        plain = not (interactor.GetShiftKey() or interactor.GetControlKey())
        ours = plain and mode.GetCurrentInteractionMode() == mode.ViewTransform
        listening = self.logic.controls.enabled
        self._pressed_at = interactor.GetEventPosition() if ours and listening else None

    def _on_release(self, slice_node: Any, interactor: Any, event: str) -> None:
        pressed, self._pressed_at = self._pressed_at, None
        x, y = interactor.GetEventPosition()
        if pressed and self.logic.anatomy and math.dist(pressed, (x, y)) <= _CLICK_PIXELS:
            point = slice_node.GetXYToRAS().MultiplyPoint((x, y, 0, 1))[:3]
            self.logic.controls.attempt(partial(self.logic.scope.go_to, point))
