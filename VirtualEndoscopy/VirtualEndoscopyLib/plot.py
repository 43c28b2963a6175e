"""The plot of clearance along the route."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from SaakScopeLib.nodes import new_node, table_to_node
from VirtualEndoscopyLib import layout
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic

_ALONG, _RADIUS = "Distance (mm)", "Clearance (mm)"
_LOW, _HIGH = "Wall 100 HU lower (mm)", "Wall 100 HU higher (mm)"
_MARKER_COLUMNS = ("Narrowest at", "Narrowest", "Scope at", "Scope")
_SERIES_COUNT = 5
_MARKER_STEP = 0.01
"""The share of the route that a moving scope must cover before its line follows."""
_LINE, _RANGE = (0.1, 0.3, 0.65), (0.62, 0.72, 0.86)


class ClearancePlot(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        logic.measured.connect(self._draw)
        logic.scope.followed.connect(self._mark_scope)
        logic.scope.settled.connect(self._mark_scope)
        logic.leaving_scan.connect(self._remove)

    def _draw(self) -> None:
        profile = self.logic.profile
        if not self.logic.anatomy:
            return
        if profile is None:
            self._remove()
            return
        columns = {
            _ALONG: profile.distance,
            _RADIUS: profile.clearance,
            _LOW: profile.clearance_low,
            _HIGH: profile.clearance_high,
            "To bone (mm)": profile.bone,
        }
        if profile.risk is not None:
            columns["To segments at risk (mm)"] = profile.risk
        table = self.own_node("profile_table", "vtkMRMLTableNode", _("Route figures"))
        table_to_node(list(columns), np.array(list(columns.values())).T.tolist(), "", table)
        at, radius = profile.distance[profile.narrowest], profile.clearance[profile.narrowest]
        markers = self.own_node("marker_table", "vtkMRMLTableNode", _("Clearance markers"))
        # A series needs two rows to be drawn; the scope's is a line from the axis up.
        table_to_node(
            _MARKER_COLUMNS, [(at, radius, 0.0, 0.0), (at, radius, 0.0, 0.0)], "", markers
        )

        chart = self.own_node("chart", "vtkMRMLPlotChartNode", _("Clearance"))
        if chart.GetNumberOfPlotSeriesNodes() != _SERIES_COUNT:
            self._remove_series()
            _add_all_series(chart)
        for index in range(_SERIES_COUNT):
            series = chart.GetNthPlotSeriesNode(index)
            source = markers if series.GetYColumnName() in _MARKER_COLUMNS else table
            series.SetAndObserveTableNodeID(source.GetID())
        with slicer.util.NodeModify(chart):
            chart.SetTitle(_("Narrowest: {r:.1f} mm, {at:.0f} mm along").format(r=radius, at=at))
            chart.SetTitleFontSize(13)
            chart.SetAxisTitleFontSize(11)
            chart.SetAxisLabelFontSize(10)
            chart.SetXAxisTitle(_("Along the route (mm)"))
            chart.SetYAxisTitle(_("Radius (mm)"))
            chart.SetLegendVisibility(False)
        if view := slicer.mrmlScene.GetSingletonNode(layout.PLOT, "vtkMRMLPlotViewNode"):
            view.SetPlotChartNodeID(chart.GetID())
        self._mark_scope()

    def _mark_scope(self) -> None:
        node, profile, scope = self.state.marker_table, self.logic.profile, self.logic.scope
        if not (node and profile):
            return
        table = node.GetTable()
        height = float(profile.clearance_high.max()) if scope.on_route else 0.0
        # Slicer sets up the whole plot again on each change.
        slack = _MARKER_STEP * profile.distance[-1] if scope.under_way else 0.0
        moved = abs(table.GetColumn(2).GetValue(0) - scope.distance)
        if moved < slack and bool(table.GetColumn(3).GetValue(1)) == scope.on_route:
            return
        for column, values in ((2, (scope.distance, scope.distance)), (3, (0.0, height))):
            array = table.GetColumn(column)
            for row, value in enumerate(values):
                array.SetValue(row, value)
            array.Modified()
        table.Modified()

    def _remove_series(self) -> None:
        chart = self.state.chart
        count = chart.GetNumberOfPlotSeriesNodes() if chart else 0
        for series in [chart.GetNthPlotSeriesNode(index) for index in range(count)]:
            slicer.mrmlScene.RemoveNode(series)

    def _remove(self) -> None:
        self._remove_series()
        self.remove_nodes("chart", "profile_table", "marker_table")


def _add_all_series(chart: Any) -> None:
    _add_series(chart, _ALONG, _LOW, _RANGE, 1)
    _add_series(chart, _ALONG, _HIGH, _RANGE, 1)
    _add_series(chart, _ALONG, _RADIUS, _LINE, 2)
    narrowest = _add_series(chart, *_MARKER_COLUMNS[:2], (0.85, 0.15, 0.15), 1)
    narrowest.SetMarkerStyle(narrowest.MarkerStyleCircle)
    narrowest.SetMarkerSize(9)
    _add_series(chart, *_MARKER_COLUMNS[2:], (0.1, 0.65, 0.3), 3)


def _add_series(chart: Any, x: str, y: str, colour: Any, width: float) -> Any:
    series = new_node("vtkMRMLPlotSeriesNode", y)
    series.SetName(y)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetXColumnName(x)
    series.SetYColumnName(y)
    series.SetMarkerStyle(series.MarkerStyleNone)
    series.SetColor(colour)
    series.SetLineWidth(width)
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series
