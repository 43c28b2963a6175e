"""A small plot of one value over a trainee's runs, for the panel."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

_WIDTH, _HEIGHT = 340, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, _WIDTH - 16, 28, _HEIGHT - 30


def progress_chart(title: str, values: Mapping[int, float]) -> Any:
    """A QPixmap of the values by run number."""
    first, last, low, high = min(values), max(values), min(values.values()), max(values.values())

    def place(run: float, value: float) -> Any:
        across = (run - first) / (last - first) if last > first else 0.5
        up = (value - low) / (high - low) if high > low else 0.5
        return qt.QPointF(_LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP))

    def write(text: str, x: float, y: float, width: float) -> None:
        painter.drawText(qt.QRectF(x - width / 2, y - 9, width, 18), qt.Qt.AlignCenter, text)

    picture = qt.QPixmap(_WIDTH, _HEIGHT)
    picture.fill(qt.QColor("white"))
    painter = qt.QPainter(picture)
    painter.setRenderHint(qt.QPainter.Antialiasing)
    for value in {low, (low + high) / 2, high}:
        y = place(first, value).y()
        painter.setPen(qt.QColor("#d0d0d0"))
        painter.drawLine(qt.QPointF(_LEFT, y), qt.QPointF(_RIGHT, y))
        painter.setPen(qt.QColor("black"))
        write(f"{value:.4g}", _LEFT / 2, y, _LEFT)
    write(title, _WIDTH / 2, 11, _WIDTH)
    for run in {first, last}:
        x = min(place(run, low).x(), _WIDTH - 30)
        write(_("run {number}").format(number=run), x, _HEIGHT - 13, 60)
    painter.setPen(qt.QColor("#1a4da6"))
    painter.setBrush(qt.QBrush(qt.QColor("#1a4da6")))
    points = [place(*each) for each in values.items()]
    for before, point in zip([points[0], *points], points, strict=False):
        painter.drawLine(before, point)
        painter.drawEllipse(point, 3.0, 3.0)
    painter.end()
    return picture
