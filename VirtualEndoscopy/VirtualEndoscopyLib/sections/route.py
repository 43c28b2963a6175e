"""Choosing the scan, and picking and planning the route."""

from functools import partial
from typing import Any

from saakscope.endoscopy.route import BLOCKED, OPEN, UNCERTAIN
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.widgets import ALARM, banner, sentence, show_lines, showing_errors
from VirtualEndoscopyLib.section import Section

_BANNERS = {OPEN: "#2a6fb8", UNCERTAIN: "#9a6a00", BLOCKED: ALARM}


class RouteSection(Section):
    def build(self) -> None:
        ui, logic, on_click = self.ui, self.logic, self.panel.on_click
        self._listed: Any = None
        self.bind(image="imageSelector", segmentation="segmentationSelector", cross="crossBox")
        self.bind(curve="curveSelector")
        on_click(ui.exampleButton, logic.load_example)
        on_click(ui.layoutButton, partial(logic.views.show, frame=True), packages=False)
        on_click(ui.pickButton, logic.points.pick_ends)
        on_click(ui.targetButton, partial(logic.points.pick_ends, keep_start=True))
        on_click(ui.waypointButton, logic.points.pick_waypoint)
        on_click(ui.curveButton, logic.points.draw_curve)
        on_click(ui.planButton, logic.plan_route)
        on_click(ui.exploreButton, logic.explore)
        ui.crossBox.connect("clicked()", self._plan_if_ready)
        ui.stretchList.connect("itemClicked(QListWidgetItem*)", self._show_stretch)
        logic.points.picked.connect(self._plan_if_ready)

    def refresh(self) -> None:
        ui, logic = self.ui, self.logic
        route, missing, idle = logic.route, logic.missing_for_route(), not logic.busy
        for button in (ui.pickButton, ui.curveButton, ui.exploreButton):
            button.enabled = idle and bool(logic.scan)
        for button in (ui.targetButton, ui.waypointButton):
            button.enabled = idle and not missing and not logic.state.curve
        for widget in (ui.exampleButton, ui.crossBox):
            widget.enabled = idle
        self.panel.require(ui.planButton, ui.promptLabel, logic.points.prompt or missing)

        ui.statusLabel.visible = route is not None
        ui.statusLabel.text = route.summary if route else ""
        ui.statusLabel.styleSheet = banner(_BANNERS[route.status]) if route else ""
        warnings = [sentence(text) for text in logic.anatomy.warnings] if logic.anatomy else []
        if logic.anatomy and logic.outdated and idle:
            warnings.insert(0, logic.export.missing())
        show_lines(ui.warningLabel, filter(None, [*warnings, logic.notes.problem]))
        ui.stretchList.visible = bool(route and route.stretches)
        if route is not self._listed:
            self._listed = route
            ui.stretchList.clear()
            for stretch in route.stretches if route else ():
                ui.stretchList.addItem(sentence(stretch.text))

    def _plan_if_ready(self) -> None:
        if not self.logic.missing_for_route():
            with showing_errors(working=True):
                ensure_packages()
                self.logic.plan_route()

    def _show_stretch(self) -> None:
        if self.logic.route:
            self.logic.show_stretch(self.logic.route.stretches[self.ui.stretchList.currentRow])
