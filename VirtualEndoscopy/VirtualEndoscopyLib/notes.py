"""The surgeon's plan for one scan: case label, bookmarks and checklist.

It lives in a text node that points at its scan, so it is saved with the scene and can never be
shown, or exported, with another patient.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.endoscopy.plan import MAX_BOOKMARKS, Bookmark, Check, Plan
from saakscope.endoscopy.route import Route
from saakscope.endoscopy.scope import Pose
from saakscope.errors import InputError
from SaakScopeLib.nodes import new_node
from VirtualEndoscopyLib.part import Part

_SCAN_ROLE = "VirtualEndoscopyScan"
_UNREADABLE_ROLE = "UnreadablePlan"


class Notes(Part):
    @property
    def node(self) -> Any:
        """The chosen scan's text node, or None while it has none."""
        scan = self.logic.scan
        nodes = slicer.util.getNodesByClass("vtkMRMLTextNode") if scan else []
        return next((node for node in nodes if node.GetNodeReference(_SCAN_ROLE) is scan), None)

    def made_node(self) -> Any:
        if not self.logic.scan:
            raise InputError(self.logic.missing_for_route())
        node = self.node
        if node is None:
            node = new_node("vtkMRMLTextNode", _("Endoscopy plan"))
            node.SetNodeReferenceID(_SCAN_ROLE, self.logic.scan.GetID())
        return node

    @property
    def plan(self) -> Plan:
        """A copy of the chosen scan's plan; a blank one if there is a `problem` in reading it."""
        with suppress(InputError):
            return _read(self.node)
        return Plan()

    @property
    def problem(self) -> str:
        """What to tell the user while a plan that can't be read is in the scene."""
        node = self.node
        for holder in (node, node and node.GetNodeReference(_UNREADABLE_ROLE)):
            try:
                _read(holder)
            except InputError as error:
                return _(
                    'The bookmarks and checklist in the text node "{name}" are not shown: {cause}.'
                ).format(name=holder.GetName(), cause=error)
        return ""

    def keep_route(self, route: Route | None) -> None:
        with self._editing() as plan:
            plan.route = route

    def set_label(self, label: str) -> None:
        with self._editing() as plan:
            plan.label = label

    def set_check(self, side: str, item: str, finding: str, note: str = "") -> None:
        with self._editing() as plan:
            plan.checklist[side][item] = Check(finding, note)

    def add_bookmark(self, name: str = "", note: str = "", view: Pose | None = None) -> None:
        """Keep a view; by default the endoscope's."""
        view = view or self.logic.scope.view
        if view is None:
            raise InputError(_("There is no view to keep yet. Plan a route first."))
        with self._editing() as plan:
            if len(plan.bookmarks) >= MAX_BOOKMARKS:
                raise InputError(_("A plan holds {count} bookmarks.").format(count=MAX_BOOKMARKS))
            name = name.strip() or _("View {number}").format(number=len(plan.bookmarks) + 1)
            angle = self.logic.optics.field_of_view
            plan.bookmarks.append(Bookmark(name, note, view.position, view.forward, view.up, angle))

    def edit_bookmark(self, index: int, name: str, note: str) -> None:
        with self._editing() as plan:
            plan.bookmarks[index].name, plan.bookmarks[index].note = name, note

    def remove_bookmark(self, index: int) -> None:
        with self._editing() as plan:
            del plan.bookmarks[index]

    def go_to_bookmark(self, index: int) -> None:
        """Show the same picture again, through a straight lens."""
        mark = self.plan.bookmarks[index]
        self.state.lens, self.state.field_of_view = 0, mark.view_angle
        self.logic.scope.jump(Pose(*np.array([mark.position, mark.direction, mark.up])))

    @contextmanager
    def _editing(self) -> Iterator[Plan]:
        node = self.made_node()
        try:
            plan, unreadable = _read(node), ""
        except InputError:
            plan, unreadable = Plan(), node.GetText()
        yield plan
        if unreadable:  # It may still be mended by hand, or be read by a newer version.
            kept = new_node("vtkMRMLTextNode", _("Unreadable endoscopy plan"))
            kept.SetText(unreadable)
            node.SetNodeReferenceID(_UNREADABLE_ROLE, kept.GetID())
        node.SetText(plan.to_json())
        self.logic.changed.emit()


def _read(node: Any) -> Plan:
    return Plan.from_json(node.GetText()) if node and node.GetText() else Plan()
