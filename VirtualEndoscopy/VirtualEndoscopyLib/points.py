"""What the user picks for a route: start and target, waypoints, or a drawn curve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib.events import Event, Observers
from SaakScopeLib.nodes import new_node, points_from_node, points_to_node
from SaakScopeLib.views import place_points
from VirtualEndoscopyLib.clocks import timer
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_ENDS, _WAYPOINTS = "RouteEnds", "RouteWaypoints"


class RoutePoints(Part):
    """The point lists hang on the scan's plan, so each scan keeps its own."""

    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.picked = Event()
        """The user has finished placing or moving points, and there are enough for a route."""
        self._watched: list[Any] = []
        self._left: list[Any] = []
        self._seen: Array = np.empty((0, 3))
        self._observers = Observers()
        self._assigning = False
        # Markups must finish with the click before its points may be touched.
        self._after_click = timer(0, self._on_picked, once=True)
        logic.changed.connect(self._watch)
        logic.forgetting.connect(self._forget)
        logic.leaving_scan.connect(self._leave_scan)

    @property
    def ends(self) -> Any:
        return self._stored(_ENDS)

    @property
    def waypoints(self) -> Any:
        return self._stored(_WAYPOINTS)

    @property
    def nodes(self) -> list[Any]:
        return [node for node in (self.ends, self.waypoints, self.state.curve) if node]

    @property
    def prompt(self) -> str:
        """What the next click in a slice is for, while points are being placed."""
        node = self._placing()
        if node is None:
            return ""
        if node is self.state.curve:
            return _("Click along the way in the slices. Right-click to finish.")
        if node is self.waypoints:
            return _("Click a point that the route must pass.")
        if node.GetNumberOfDefinedControlPoints():
            return _("Now click the target in a slice.")
        return _("Click the start in a slice, in the air of a nostril.")

    def positions(self) -> Array:
        """The curve's points or else start, waypoints and target; none while an end is missing."""
        if curve := self.state.curve:
            if curve.GetNumberOfDefinedControlPoints() >= 2:
                return np.array(slicer.util.arrayFromMarkupsCurvePoints(curve, True), float)
        elif self.ends and len(ends := points_from_node(self.ends)) >= 2:
            between = points_from_node(self.waypoints) if self.waypoints else np.empty((0, 3))
            return np.vstack([ends[0], between, ends[-1]])
        return np.empty((0, 3))

    def assign(self, points: ArrayLike) -> None:
        positions = np.reshape(points, (-1, 3))
        ends = positions[[0, -1]] if len(positions) > 1 else positions
        self._drop_curve()
        self._assigning = True
        try:
            points_to_node(ends, "", self._labels()[: len(ends)], self._made(_ENDS))
            if len(positions) > 2 or self.waypoints:
                points_to_node(positions[1:-1], "", node=self._made(_WAYPOINTS))
        finally:
            self._assigning = False
        self._seen = self.positions()
        self.logic.changed.emit()

    def pick_ends(self, keep_start: bool = False) -> None:
        """Let the next two clicks give start and target, or the next one a new target."""
        start = points_from_node(self.ends)[:1] if keep_start and self.ends else np.empty(0)
        self.assign(start)
        self._place(self.ends, persistent=True)

    def pick_waypoint(self) -> None:
        if self.state.curve or not len(self.positions()):
            raise InputError(_("Pick a start and a target first."))
        self._place(self._made(_WAYPOINTS), persistent=False)

    def draw_curve(self) -> None:
        self.assign([])
        curve = new_node("vtkMRMLMarkupsCurveNode", _("Drawn route"))
        curve.CreateDefaultDisplayNodes()
        self.state.curve = curve
        self._place(curve, persistent=True)

    def _labels(self) -> list[str]:
        return [_("Start"), _("Target")]

    def _stored(self, role: str) -> Any:
        holder = self.logic.notes.node
        return holder and holder.GetNodeReference(role)

    def _made(self, role: str) -> Any:
        holder = self.logic.notes.made_node()
        if holder.GetNodeReference(role) is None:
            name = _("Start and target") if role == _ENDS else _("Waypoints")
            node = new_node("vtkMRMLMarkupsFiducialNode", name)
            node.CreateDefaultDisplayNodes()
            node.SetControlPointLabelFormat("%d")
            node.GetDisplayNode().SetSelectedColor(0.3, 0.9, 1.0)
            holder.SetNodeReferenceID(role, node.GetID())
        return holder.GetNodeReference(role)

    def _drop_curve(self) -> None:
        if curve := self.state.curve:
            curve.SetDisplayVisibility(False)
            self.state.curve = None

    def _place(self, node: Any, persistent: bool) -> None:
        self.logic.scope.pause()
        self.logic.views.show()
        place_points(node, persistent)
        self.logic.changed.emit()

    def _placing(self) -> Any:
        application = slicer.app.applicationLogic()
        interaction = application.GetInteractionNode()
        if interaction.GetCurrentInteractionMode() != interaction.Place:
            return None
        active = application.GetSelectionNode().GetActivePlaceNodeID()
        return next((node for node in self._watched if node.GetID() == active), None)

    def _watch(self) -> None:
        nodes = self.nodes
        if nodes == self._watched:
            return
        self._observers.clear()
        self._watched = nodes
        for node in nodes:
            node.SetDisplayVisibility(True)
            self._observers.add(node, node.PointPositionDefinedEvent, self._on_point)
            self._observers.add(node, node.PointEndInteractionEvent, self._on_point)
            self._observers.add(node, node.PointRemovedEvent, self._on_point)
        if nodes:
            mode = slicer.app.applicationLogic().GetInteractionNode()
            self._observers.add(mode, mode.InteractionModeChangedEvent, self._on_point)
        self._seen = self.positions()

    def _on_point(self, *event: Any) -> None:
        if not self._assigning:
            self._after_click.start()

    def _on_picked(self) -> None:
        placing, ends = self._placing(), self.ends
        if placing and placing is ends:
            count = ends.GetNumberOfDefinedControlPoints()
            for index, label in enumerate(self._labels()[:count]):
                ends.SetNthControlPointLabel(index, label)
            if count >= 2:
                slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        self.logic.changed.emit()
        if self._placing() or self.logic.busy:
            return
        before, self._seen = self._seen, self.positions()
        if len(self._seen) and not np.array_equal(before, self._seen):
            self.picked.emit()

    def _forget(self) -> None:
        self._after_click.stop()
        self._observers.clear()
        if self._placing():
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        self._left, self._watched = self._watched, []

    def _leave_scan(self) -> None:
        left, self._left = self._left, []
        self._drop_curve()
        for node in left:
            node.SetDisplayVisibility(False)
