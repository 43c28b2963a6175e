"""What is measured at the tip."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

from saakscope.endoscopy.measures import CrossSection, clearance, cross_section
from saakscope.endoscopy.proximity import WITHIN_MARGIN, Proximity
from saakscope.endoscopy.reach import Reach, straight_reach
from saakscope.endoscopy.structures import Structure
from saakscope.volume import Array
from SaakScopeLib.events import Event
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_ROUGHNESS_MM = 1.5
"""How much more than the tip has moved a distance may change, as a segment is made of voxels."""


class Readings(Part):
    """Each reading is of the present position, or None. Slow ones wait for the scope to rest."""

    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self.updated = Event()
        self._forget()
        logic.scope.followed.connect(self._measure_live)
        logic.scope.settled.connect(self.measure_at_rest)
        logic.measured.connect(self._measure_again)
        logic.forgetting.connect(self._forget)

    def _forget(self) -> None:
        self._known: dict[Structure, tuple[list[float], float]] = {}
        """For each segment at risk, where its distance was last measured, and that distance."""
        self._clear()

    def _clear(self) -> None:
        self.proximity: Proximity | None = None
        self.clearance: float | None = None
        self.section: CrossSection | None = None
        self.reach: Reach | None = None

    @property
    def caption(self) -> str:
        """The distances, one to a line."""
        near = self.proximity
        return near.text.replace("; ", "\n") if near else str(_("Not assessed here"))

    @property
    def within_margin(self) -> bool:
        return self.proximity is not None and self.proximity.state == WITHIN_MARGIN

    def clearance_on_route(self) -> float | None:
        """From the route's profile, so it never lags; None while the scope is off the route."""
        scope, profile = self.logic.scope, self.logic.profile
        if not (scope.on_route and profile):
            return None
        return float(np.interp(scope.distance, profile.distance, profile.clearance))

    def measure_at_rest(self) -> None:
        anatomy, route = self.logic.anatomy, self.logic.route
        if anatomy and self.logic.scope.pose:
            pose = self.logic.scope.section_pose
            self.section = cross_section(anatomy, pose.position, pose.forward)
            self.reach = straight_reach(anatomy, pose.position, route.points[0]) if route else None
            self.updated.emit()

    def proximity_at(self, point: Array) -> Proximity:
        """Bone, and those segments at risk that can be the nearest, given where they last were."""
        anatomy, here = self.logic.anatomy, point.tolist()
        assert anatomy
        least = {}
        for risk in anatomy.risks:
            there, distance = self._known.get(risk, (here, 0.0))
            least[risk] = distance - math.dist(here, there) - _ROUGHNESS_MM
        found: dict[str, float] = {}
        for risk in sorted(least, key=least.__getitem__):
            if least[risk] <= min(found.values(), default=math.inf):
                distance = float(risk.distance(point))
                self._known[risk] = (here, distance)
                found[risk.name] = min(distance, found.get(risk.name, math.inf))
        return Proximity(float(anatomy.skeleton.distance(point)), found, self.state.margin)

    def _measure_again(self) -> None:
        self._known.clear()
        if self.logic.scope.pose:
            self.logic.scope.follow()

    def _measure_live(self) -> None:
        anatomy, scope = self.logic.anatomy, self.logic.scope
        self._clear()
        # Beyond the prepared part of the scan, the nearest bone is unknown.
        if anatomy and scope.pose and anatomy.field.contains(scope.pose.position):
            self.proximity = self.proximity_at(scope.pose.position)
            self.clearance = self.clearance_on_route()
            if self.clearance is None:
                self.clearance = float(clearance(anatomy, scope.pose.position))
        self.updated.emit()
