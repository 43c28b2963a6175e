"""What the views show on each tab, and what a click in them does."""

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from AnnotationQALib.pairs import SIDES
from AnnotationQALib.rows import LOWER, UPPER
from AnnotationQALib.state import Tab
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib.widgets import showing_errors

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic


class Display:
    """Below the ultrasound is the MR: as it is while pairing landmarks, else registered."""

    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state
        self._rows = logic.rows
        self.overlay_is_stale = False
        """Whether the landmarks have changed since the MR was last registered."""

    @property
    def placing(self) -> bool:
        return self._rows.on_click is not None

    def set_placing(self, placing: bool) -> None:
        """Let clicks in the views place landmarks or, on the Grade tab, a pin."""
        self._rows.on_click = self._place if placing and self._logic.has_case else None
        self._logic.changed.emit()

    def show_tab(self, tab: int) -> None:
        self._state.tab = int(tab)
        if self._logic.has_case:
            if tab in (Tab.LANDMARKS, Tab.MASK, Tab.GRADE):
                self._rows.arrange()
            self.show_layers()
            self._rows.align_lower()
            self.set_placing(False)

    def show_layers(self) -> None:
        if not self._logic.has_case:
            return
        state, rows = self._state, self._rows
        pairing = state.tab == Tab.LANDMARKS
        if self.overlay_is_stale and not pairing:
            self._register_mr()
        opacity = state.overlay_opacity / 100 if state.tab == Tab.MASK else 0
        rows.show(UPPER, state.ultrasound, state.registered_mr if opacity else None, opacity)
        rows.show(LOWER, state.mr if pairing else state.registered_mr)
        rows.restrict(state.mask, UPPER if pairing else UPPER + LOWER)
        rows.two_way, rows.to_lower = not pairing, np.eye(4)
        if pairing:
            rows.to_lower = self._logic.pairs.to_mr() if state.linked else None
        for node in filter(None, (state.ultrasound_points, state.mr_points, state.proposal)):
            node.GetDisplayNode().SetVisibility(pairing)

    def follow_transforms(self, *event: Any) -> None:
        """A scan's parent has changed, or has moved."""
        logic = self._logic
        if logic.has_case and not slicer.mrmlScene.IsBatchProcessing():
            for frame in logic.require_case().frames.values():
                frame.take_companions_along()
                if problem := frame.problem:
                    logic.notice = f"{problem}."
            logic.pairs.look_at_views()
            self.show_layers()
            logic.changed.emit()

    def _register_mr(self) -> None:
        self.overlay_is_stale = False
        case, pairs = self._logic.require_case(), self._logic.pairs
        try:
            if (warp := pairs.guide()) is None:
                raise InputError(pairs.problem)
            case.register_mr(warp)
        except InputError as error:
            case.register_mr(Warp(np.eye(4)))
            if self._state.mr:
                self._logic.notice = _("The MR is shown unregistered: {}.").format(error)

    def _place(self, row: tuple[str, ...], point: Array) -> None:
        with showing_errors():
            if self._state.tab == Tab.GRADE:
                self._logic.sheet.pin(point)
                self.set_placing(False)
            else:
                self._logic.pairs.place(next(side for side in SIDES if SIDES[side] == row), point)
