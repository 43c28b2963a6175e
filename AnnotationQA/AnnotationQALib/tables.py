"""A table that is refreshed often, and may have thousands of rows."""

from collections.abc import Sequence
from typing import Any

from SaakScopeLib.widgets import fill_table


class LiveTable:
    """Rewrites only the cells that have changed, which also keeps the scroll position."""

    def __init__(self, widget: Any, header: Sequence[str]) -> None:
        self.rows: Sequence[Sequence[str]] = []
        self._widget = widget
        self._header = header
        fill_table(widget, header, [])
        widget.verticalHeader().setDefaultSectionSize(widget.fontMetrics().height() + 6)

    def show(self, rows: Sequence[Sequence[str]], current: int | None) -> None:
        if [row[0] for row in rows] != [row[0] for row in self.rows]:
            fill_table(self._widget, self._header, rows)
        else:
            for index, (new, old) in enumerate(zip(rows, self.rows, strict=True)):
                for column in range(len(new)) if new != old else ():
                    self._widget.item(index, column).setText(new[column])
        self.rows = rows
        if current is None:
            self._widget.setCurrentCell(-1, -1)
        elif current != self._widget.currentRow():
            self._widget.setCurrentCell(current, 0)
