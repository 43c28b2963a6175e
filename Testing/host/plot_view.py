"""A plot view that draws a chart node's series plainly."""

import numpy as np
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import QPointF, QRectF, Qt

from host.mrml_widgets import WIDGETS
from host.pythonqt import stand_in

_TICKS = 5


def series_points(series):
    """The (x, y) rows that Slicer would draw for a plot series node."""
    table = series.GetTableNode().GetTable()

    def values(name):
        column = table.GetColumnByName(name)
        if column is None:
            raise KeyError(f"the table of {series.GetName()} has no column {name}")
        return [column.GetValue(row) for row in range(table.GetNumberOfRows())]

    y = values(series.GetYColumnName())
    x = values(series.GetXColumnName()) if series.IsXColumnRequired() else range(len(y))
    points = np.column_stack([x, y])
    return points[np.isfinite(points).all(axis=1)]


@stand_in(f"{WIDGETS}/qMRMLPlotView.h")
class qMRMLPlotView(QtWidgets.QWidget):
    def __init__(self, node, application_logic):
        super().__init__()
        self._node = node

    def fitToContent(self):
        self.update()

    def paintEvent(self, event):
        with QtGui.QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.white)
            if chart := self._node.GetPlotChartNode():
                painter.setRenderHint(QtGui.QPainter.Antialiasing)
                self._draw(painter, chart)

    def _draw(self, painter, chart):
        nodes = [chart.GetNthPlotSeriesNode(i) for i in range(chart.GetNumberOfPlotSeriesNodes())]
        drawn = [(series, series_points(series)) for series in nodes if series.GetTableNode()]
        everything = np.concatenate([points for _, points in drawn] or [np.empty((0, 2))])
        if not len(everything):
            return
        low, span = everything.min(0), np.ptp(everything, axis=0) + 1e-9
        if not chart.GetYAxisRangeAuto():
            low[1], span[1] = chart.GetYAxisRange()[0], np.ptp(chart.GetYAxisRange())
        frame = QRectF(self.rect()).adjusted(45, 22, -15, -36)
        self._draw_axes(painter, frame, chart, low, span)
        for number, (series, points) in enumerate(drawn):
            places = (points - low) / span * (frame.width(), -frame.height())
            line = [frame.bottomLeft() + QPointF(*place) for place in places]
            painter.setPen(QtGui.QPen(QtGui.QColor.fromRgbF(*series.GetColor()), 2))
            if chart.GetLegendVisibility():
                legend = frame.adjusted(0, 14 * number, -4, 0)
                painter.drawText(legend, Qt.AlignRight, series.GetName())
            if series.GetLineStyle() != series.LineStyleNone:
                painter.drawPolyline(line)
            for point in line if series.GetMarkerStyle() != series.MarkerStyleNone else ():
                painter.drawEllipse(point, 3, 3)

    def _draw_axes(self, painter, frame, chart, low, span):
        painter.drawRect(frame)
        painter.drawText(self.rect(), Qt.AlignHCenter, chart.GetTitle() or "")
        painter.drawText(self.rect(), Qt.AlignLeft, chart.GetYAxisTitle() or "")
        painter.drawText(self.rect(), Qt.AlignHCenter | Qt.AlignBottom, chart.GetXAxisTitle() or "")
        for part in np.linspace(0, 1, _TICKS):
            x, y = low + part * span
            across, up = frame.left() + part * frame.width(), frame.bottom() - part * frame.height()
            painter.drawText(QPointF(across - 12, frame.bottom() + 15), f"{x:.3g}")
            painter.drawText(QPointF(6, up + 4), f"{y:.3g}")
