"""The case being flown: its prepared anatomy and route, and the parts that work on them."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.plan import Plan
from saakscope.endoscopy.profile import Profile, measure_route
from saakscope.endoscopy.route import Route, Stretch
from saakscope.errors import InputError
from SaakScopeLib.events import Event
from SaakScopeLib.jobs import Job
from SaakScopeLib.logic import ModuleLogic
from SaakScopeLib.views import jump_to
from VirtualEndoscopyLib import example, inputs
from VirtualEndoscopyLib.controls import Controls
from VirtualEndoscopyLib.export import Export
from VirtualEndoscopyLib.headset.logic import Headset
from VirtualEndoscopyLib.models import Models
from VirtualEndoscopyLib.notes import Notes
from VirtualEndoscopyLib.pilot import Pilot
from VirtualEndoscopyLib.plot import ClearancePlot
from VirtualEndoscopyLib.points import RoutePoints
from VirtualEndoscopyLib.practice.logic import Practice
from VirtualEndoscopyLib.readings import Readings
from VirtualEndoscopyLib.rehearsal import Rehearsal
from VirtualEndoscopyLib.risks import Risks
from VirtualEndoscopyLib.slice_clicks import SliceClicks
from VirtualEndoscopyLib.state import EndoscopyState
from VirtualEndoscopyLib.trace import Trace
from VirtualEndoscopyLib.tracking import PoseNode
from VirtualEndoscopyLib.views import Views

if TYPE_CHECKING:
    from saakscope.endoscopy.walls import Walls

CROSSING_MM = 5.0
_LOOK_FROM_MM = 6.0


class VirtualEndoscopyLogic(ModuleLogic[EndoscopyState]):
    state_class = EndoscopyState

    def __init__(self) -> None:
        super().__init__()
        self.anatomy: Anatomy | None = None
        self.route: Route | None = None
        self.profile: Profile | None = None
        self.optics = Optics()
        self.rebuilt = Event()
        """There is a new anatomy, route or wall."""
        self.measured = Event()
        """`profile` is new, or the segments at risk or their margin are."""
        self.forgetting = Event()
        """The case is being put away: drop all that was computed from it."""
        self.leaving_scan = Event()
        """The user has chosen another scan: take what shows the last one out of the scene."""
        self.loaded = Event()
        self._scan = self.scan
        self._prepared_from: object = None
        self._margin = self.state.margin
        self.changed.connect(self._apply_state)

        self.notes = Notes(self)
        self.points = RoutePoints(self)
        self.risks = Risks(self)
        self.scope = Pilot(self)
        self.pose_node = PoseNode(self)
        self.readings = Readings(self)
        self.views = Views(self)
        self.models = Models(self)
        self.trace = Trace(self)
        self.plot = ClearancePlot(self)
        self.controls = Controls(self)
        self.slice_clicks = SliceClicks(self)
        self.export = Export(self)
        self.rehearsal = Rehearsal(self)
        self.headset = Headset(self)
        self.practice = Practice(self)

    @property
    def scan(self) -> Any:
        """The node that stands for the patient: the CT or, without one, the segmentation."""
        return self.state.image or self.state.segmentation

    @property
    def outdated(self) -> bool:
        """Whether the scan or its segmentation is no longer what the walls were made from."""
        return self._prepared_from != inputs.fingerprint(self.state.image, self.state.segmentation)

    def use_scan(self, image: Any, segmentation: Any = None) -> None:
        """Choose a CT, a segmentation or both, and show them."""
        self.state.image = image
        self.state.segmentation = segmentation
        self.views.show()

    def load_example(self, spacing: ArrayLike = example.SPACING) -> Job | None:
        """Plan a route through a generated head, with its orbits and skull base at risk."""
        image, at_risk, points = example.add_to_scene(spacing)
        self.use_scan(image)
        self.state.risk_segmentation = at_risk
        self.set_points(points)
        return self.plan_route()

    def set_points(self, points: ArrayLike) -> None:
        """Give the route's start, any waypoints and its target, in RAS."""
        self.points.assign(points)

    def plan_route(self) -> Job | None:
        """Plan between the points or along the curve. Returns the job, if the scan needs one."""
        if missing := self.missing_for_route():
            raise InputError(missing)
        points = self.points.positions()
        if self.anatomy is None or self.outdated or not self.anatomy.covers(points):
            return self._prepare(points)
        self._show(self.anatomy, self._route_through(self.anatomy, points))
        self.scope.seek(0)
        return None

    def explore(self) -> Job:
        """Build the walls without a route, for free flight."""
        return self._prepare(None)

    def resume(self) -> Job | None:
        """Prepare again after a saved scene was opened, or the inputs were edited elsewhere."""
        self.risks.update()
        if self.busy or not (self.scan and self.models.soft_tissue and self.outdated):
            return None
        self.views.attach()
        routed = self.notes.plan.route is not None and not self.missing_for_route()
        return self._prepare(self.points.positions() if routed else None, keep_pose=True)

    def missing_for_route(self) -> str:
        """What the user must still do before a route can be planned."""
        if not self.scan:
            return _("Choose a CT or a segmentation, or load the example.")
        if len(self.points.positions()) < 2:
            return _("Pick a start and a target, or draw a curve.")
        return ""

    def replace_route(self) -> None:
        """The route no longer fits the anatomy: plan it again or, failing that, drop it."""
        assert self.anatomy
        route = None
        if not self.missing_for_route():
            with suppress(InputError):
                route = self._route_through(self.anatomy, self.points.positions())
        self._show(self.anatomy, route)

    def use_optics(self, optics: Optics) -> None:
        """Look through these optics until the state next changes; set its fields to keep them."""
        if optics != self.optics:
            self.optics = optics
            self.views.aim()
            self.models.show_scope()

    def measure(self) -> None:
        """Measure along the route again, after the anatomy or the segments at risk changed."""
        anatomy, route = self.anatomy, self.route
        self.profile = measure_route(anatomy, route) if anatomy and route else None
        self.measured.emit()

    def show_stretch(self, stretch: Stretch) -> None:
        """Put the scope just before a doubtful or blocked stretch, and the slices through it."""
        self.scope.pause()
        self.scope.seek(stretch.start - _LOOK_FROM_MM)
        jump_to(stretch.position)

    def show_case(
        self, anatomy: Anatomy, route: Route | None = None, walls: Walls | None = None
    ) -> None:
        """Fly an anatomy that was prepared elsewhere from the chosen scan."""
        self._prepared_from = inputs.fingerprint(self.state.image, self.state.segmentation)
        self._show(anatomy, route, walls)
        self.scope.go_to_start()

    def forget(self) -> None:
        self.anatomy = self.route = self.profile = self._scan = self._prepared_from = None
        self.forgetting.emit()

    def scene_loaded(self) -> None:
        if self.scan is not self._scan:
            self._put_case_away()
        self.loaded.emit()

    def _prepare(self, points: Any, keep_pose: bool = False) -> Job:
        if not self.scan:
            raise InputError(self.missing_for_route())
        state = self.state
        source = inputs.fingerprint(state.image, state.segmentation)
        pose = self.pose_node.read() if keep_pose else None

        def prepare(folder: Path) -> list[object]:
            scan = inputs.write_scan(folder, state.image, state.segmentation)
            way = [] if points is None else inputs.write_way(folder, points, bool(state.curve))
            if way and state.image:
                way += inputs.room_for_further_routes(state.image, points)
            return ["fly", *scan, *way, "--prepare", "-o", folder / "case"]

        def finish(result: dict[str, Any], folder: Path) -> None:
            from saakscope.endoscopy.walls import Walls

            anatomy = Anatomy.load(folder / "case" / "anatomy.npz")
            walls: Walls | None = Walls.load(folder / "case" / "walls.npz")
            route = None if points is None else Plan.load(folder / "case" / "plan.json").route
            if route and route.status != "open" and state.cross:
                # Only here are the segments at risk known, which a crossing must spare.
                route, walls = self._route_through(anatomy, points), None
            self._prepared_from = source
            self._show(anatomy, route, walls)
            if route and self.rehearsal.shaved:  # The job knew only the nose as scanned.
                self.replace_route()
            self.scope.restore(pose) if pose else self.scope.go_to_start()

        return self.start_job(prepare, finish, allowed=(0, 3))

    def _route_through(self, anatomy: Anatomy, points: Any) -> Route:
        from saakscope.endoscopy.planner import follow_curve, plan_route

        plan = follow_curve if self.state.curve else plan_route
        crossing = CROSSING_MM if self.state.cross else 0.0
        return plan(anatomy.with_risks(self.risks.structures()), np.asarray(points), cross=crossing)

    def _show(self, anatomy: Anatomy, route: Route | None, walls: Walls | None = None) -> None:
        first = self.anatomy is None
        self.scope.pause()
        self.anatomy, self.route = anatomy.with_risks(self.risks.structures()), route
        self.scope.use_route(route)
        with ThreadPoolExecutor(1) as second_core:
            measuring = second_core.submit(measure_route, self.anatomy, route) if route else None
            self.views.show(frame=first)
            self.models.show_walls(walls)
        self.profile = measuring.result() if measuring else None
        self.measured.emit()
        self.rebuilt.emit()
        self.notes.keep_route(route)

    def _put_case_away(self) -> None:
        if self.job:
            self.job.cancel()
        self.forget()
        self._scan = self.scan

    def _apply_state(self) -> None:
        state = self.state
        if self.scan is not self._scan:
            left, self._scan = self._scan, self.scan
            if left:
                self._put_case_away()
                if state.image and inputs.left_behind(state.segmentation, left, state.image):
                    state.segmentation = None
                self.leaving_scan.emit()
        lens = (state.lens, state.rotation, state.field_of_view)
        self.use_optics(Optics(*lens, state.round_image, state.brightness))
        if state.margin != self._margin:
            self._margin = state.margin
            self.measured.emit()
