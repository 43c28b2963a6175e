"""A table that is refreshed often, and may have thousands of rows."""

from collections.abc import Sequence
from typing import Any

import qt

from SaakScopeLib.widgets import fill_table


class LiveTable:
    """Rewrites only the cells that have changed, which also keeps the scroll position."""

    def __init__(self, widget: Any, header: Sequence[str]) -> None:
        self.rows: Sequence[Sequence[str]] = []
        self._widget = widget
        self._longest = ""
        fill_table(widget, header, [])

    def show(self, rows: Sequence[Sequence[str]], current: int | None) -> None:
        if rows != self.rows:
            self._rewrite(rows)
        if current is None:
            self._widget.setCurrentCell(-1, -1)
        elif current != self._widget.currentRow():
            self._widget.setCurrentCell(current, 0)

    def _rewrite(self, rows: Sequence[Sequence[str]]) -> None:
        widget, shown = self._widget, list(self.rows)
        # Rows come and go in one run, at the first name that differs; those after it stay.
        pairs = enumerate(zip(rows, shown, strict=False))
        start = next((i for i, (new, old) in pairs if new[0] != old[0]), min(len(rows), len(shown)))
        if (added := len(rows) - len(shown)) > 0:
            widget.model().insertRows(start, added)
            shown[start:start] = [()] * added
        elif added:
            widget.model().removeRows(start, -added)
            del shown[start : start - added]
        for index, (new, old) in enumerate(zip(rows, shown, strict=True)):
            for column, text in enumerate(new) if new != old else ():
                widget.setItem(index, column, qt.QTableWidgetItem(text))
        self.rows = rows
        if (longest := max((row[0] for row in rows), key=len, default="")) != self._longest:
            self._longest = longest
            width = widget.fontMetrics().horizontalAdvance(f"{longest}MM")
            widget.setColumnWidth(0, max(width, widget.columnWidth(0)))
