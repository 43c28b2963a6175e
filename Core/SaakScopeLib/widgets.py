"""Small pieces of user interface that all panels use."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError
from SaakScopeLib.jobs import Job

ALARM = "#b71c1c"

_PROGRESS_STEPS = 1000
_ROW_PADDING = 6
_COLUMNS_THAT_FIT = 3

_last_folder: Path | None = None


def show_error(error: Exception, details: str = "") -> None:
    """Show an error's message as plain text, whatever names it quotes."""
    message = str(error)
    # Unlike errorDisplay, this keeps the message, which may name a patient's file, out of the log.
    slicer.util.messageBox(
        message[:1].upper() + message[1:] if message.split(" ")[0].isalpha() else message,
        windowTitle="SaakScope",
        icon=qt.QMessageBox.Critical,
        standardButtons=qt.QMessageBox.Ok,
        textFormat=qt.Qt.PlainText,
        **({"detailedText": details} if details else {}),
    )


@contextmanager
def showing_errors(working: bool = False) -> Iterator[None]:
    """Show a failure in a box. A fault of ours also goes on to Slicer's log."""
    try:
        with slicer.util.WaitCursor(working):
            yield
    except (InputError, OSError) as error:
        show_error(error)
    except Exception as error:
        show_error(error)
        raise


def sentence(message: str) -> str:
    """A message of the engine's, with a capital and a full stop."""
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def banner(colour: str) -> str:
    """The style sheet of a label that must catch the eye, in a light or a dark theme."""
    return f"color: white; background: {colour}; padding: 4px; font-weight: bold"


def show_text(edit: Any, text: str) -> None:
    """Rewriting an equal text would move the cursor of someone typing."""
    if edit.text != text:
        edit.text = text


def show_lines(label: Any, lines: Iterable[str]) -> None:
    """Show lines of text in a label, or hide it if there are none."""
    label.text = "\n".join(lines)
    label.visible = bool(label.text)


def fill_table(table: Any, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Show read-only rows in a QTableWidget. None is shown as a dash."""
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + _ROW_PADDING)
    table.setColumnCount(len(header))
    table.setHorizontalHeaderLabels(list(header))
    table.setRowCount(len(rows))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            table.setItem(row, column, qt.QTableWidgetItem("-" if cell is None else str(cell)))
    table.horizontalHeader().setStretchLastSection(False)
    table.resizeColumnsToContents()
    table.horizontalHeader().setStretchLastSection(True)


def fit_to_rows(table: Any, most: int = 8) -> None:
    """Make a filled table as tall as its rows; with more than `most`, it scrolls."""
    rows = min(table.rowCount, most) * table.verticalHeader().defaultSectionSize
    bars = table.horizontalHeader().sizeHint.height()
    if table.columnCount > _COLUMNS_THAT_FIT:
        bars += table.horizontalScrollBar().sizeHint.height()
    table.setFixedHeight(rows + bars + 2 * table.frameWidth)


def ask_open_path(title: str, name_filter: str) -> Path | None:
    return _chosen(qt.QFileDialog.getOpenFileName, title, "", name_filter)


def ask_save_path(title: str, name_filter: str, suggestion: str = "") -> Path | None:
    return _chosen(qt.QFileDialog.getSaveFileName, title, suggestion, name_filter)


def ask_folder(title: str) -> Path | None:
    return _chosen(qt.QFileDialog.getExistingDirectory, title)


def _chosen(dialog: Any, title: str, name: str = "", *name_filter: str) -> Path | None:
    global _last_folder
    # Qt would start in the working directory, which is Slicer's own folder.
    start = Path(_last_folder or slicer.app.defaultScenePath, name)
    # The action that asks may be showing the wait cursor.
    qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.ArrowCursor))
    try:
        path = dialog(slicer.util.mainWindow(), title, str(start), *name_filter)
    finally:
        qt.QApplication.restoreOverrideCursor()
    if not path:
        return None
    _last_folder = Path(path).parent
    return Path(path)


class JobBar:
    """A job's progress with a Cancel button; hidden while there is none."""

    def __init__(self) -> None:
        self.widget = qt.QWidget()
        self.progress = qt.QProgressBar()
        self.progress.setRange(0, _PROGRESS_STEPS)
        self.step = qt.QLabel()
        self.step.textFormat = qt.Qt.PlainText
        self.step.wordWrap = True
        self.cancel = qt.QPushButton(_("Cancel"))
        self.cancel.connect("clicked()", self._on_cancel)
        layout = qt.QGridLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.progress, 0, 0)
        layout.addWidget(self.cancel, 0, 1)
        layout.addWidget(self.step, 1, 0, 1, 2)
        self.widget.hide()
        self._job: Job | None = None

    def follow(self, job: Job) -> None:
        self._job = job
        job.progressed.connect(self._show_progress)
        job.ended.connect(self._on_ended)
        self._show_progress(0.0, _("Starting"))
        self.widget.show()

    def _show_progress(self, fraction: float, step: str) -> None:
        self.progress.value = round(fraction * _PROGRESS_STEPS)
        self.step.text = step

    def _on_cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _on_ended(self, job: Job) -> None:
        self._job = None
        self.widget.hide()
        if job.error and not job.awaited:
            show_error(job.error, "\n".join(job.log))
