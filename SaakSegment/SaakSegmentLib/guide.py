"""Lead from slice to slice inside the Segment Editor, so that drawing needs no trips back."""

from typing import Any

from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.segment.planes import Plane
from SaakScopeLib.editor import EditorGuide
from SaakScopeLib.panel import Panel
from SaakSegmentLib.drawing import DRAFT


class DrawingGuide(EditorGuide):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._logic = panel.logic
        self._planes: list[Plane] = []
        self._at = -1
        self.previous, self.next = self.add_buttons(
            (_("Previous slice"), lambda: self._step(-1)), (_("Next slice"), self._go_on)
        )
        self.threshold, self.segment = self.add_buttons(
            (_("Draft by threshold"), self._logic.drafts.from_thresholds), ("", self._segment)
        )
        self._inputs: tuple[Any, ...] = ()
        self._logic.drawing.opened.connect(self._on_opened)
        self._logic.changed.connect(self._hide_if_stale)

    def _hide_if_stale(self) -> None:
        if self._inputs and self._inputs != (self._logic.state.image, self._logic.state.drawing):
            self._inputs = ()
            self.hide()

    def _on_opened(self, node: Any, plane: Plane | None) -> None:
        aid = self._logic.drawing
        self._inputs = self._logic.state.image, self._logic.state.drawing
        self._planes = [row.plane for row in aid.rows() if row.status == DRAFT or not aid.draft]
        self._at = self._planes.index(plane) if plane in self._planes else -1
        self.previous.visible = self.next.visible = len(self._planes) > 1 or aid.awaits_paint
        self.threshold.visible = not aid.draft and self._logic.drafts.offers_thresholds
        self.segment.text = _("Accept and segment") if aid.draft else _("Segment")
        self._enable_steps()
        self.show(node, self._advice())

    def _go_on(self) -> None:
        aid = self._logic.drawing
        if not aid.awaits_paint:
            self._step(1)
            return
        aid.propose_around_paint()
        if aid.awaits_paint:
            raise InputError(_("Paint one slice first. The next ones are proposed around it."))
        aid.edit(next(iter(aid.still_to_draw), None))

    def _step(self, by: int) -> None:
        self._at += by
        self._logic.drawing.go_to(self._planes[self._at])
        self._enable_steps()
        self.note.text = self._advice()

    def _enable_steps(self) -> None:
        self.previous.enabled = self._at > 0
        self.next.enabled = self._at < len(self._planes) - 1 or self._logic.drawing.awaits_paint

    def _advice(self) -> str:
        if self._logic.drawing.draft:
            task = _("Correct what is wrong. The draft counts once you accept it.")
        else:
            task = _(
                "Paint every structure on a slice, or leave that slice alone: "
                "what you don't paint there is taken as background."
            )
        if self._logic.drawing.awaits_paint:
            first = _(
                "Scroll to the middle of what you want to segment, and paint that {plane} slice. "
                "Next slice then leads to others around it."
            )
            grid = self._logic.drawing.scan.grid
            plane = grid.plane_name(grid.world_axes.index(self._logic.state.plane))
            return f"{first.format(plane=plane)}\n{task}"
        if self._at < 0:
            return str(task)
        where = self._planes[self._at].name(self._logic.drawing.scan.grid).capitalize()
        if (count := len(self._planes)) > 1:
            where += _(" ({number} of {count})").format(number=self._at + 1, count=count)
        return f"{where}\n{task}"

    def _segment(self) -> None:
        self.leave()
        if self._logic.drawing.draft:
            self._logic.drafts.accept()
        self._logic.segment()
