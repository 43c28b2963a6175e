"""Bookmarks, and the CLOSE checklist."""

from typing import Any

import qt
from slicer.i18n import tr as _

from saakscope.endoscopy.plan import CLOSE_ITEMS, FINDINGS, SIDES
from SaakScopeLib.widgets import show_text
from VirtualEndoscopyLib.section import Section


class BookmarkSection(Section):
    ui_file = "VirtualEndoscopyBookmarks.ui"

    def build(self) -> None:
        ui, panel = self.ui, self.panel
        panel.on_click(ui.addBookmarkButton, self._add, packages=False)
        panel.on_click(ui.removeBookmarkButton, self._remove, packages=False)
        ui.bookmarkList.connect("itemClicked(QListWidgetItem*)", panel.guarded(self._go))
        ui.bookmarkList.connect("currentRowChanged(int)", self._show_chosen)
        for edit in (ui.nameEdit, ui.noteEdit):
            edit.connect("textEdited(QString)", panel.guarded(self._edit))

    def refresh(self) -> None:
        listed, marks = self.ui.bookmarkList, self.logic.notes.plan.bookmarks
        if listed.count != len(marks):
            listed.blockSignals(True)
            listed.clear()
            listed.addItems([""] * len(marks))
            listed.currentRow = len(marks) - 1
            listed.blockSignals(False)
        for row, mark in enumerate(marks):
            listed.item(row).setText(mark.name)
        self.ui.addBookmarkButton.enabled = self.logic.anatomy is not None
        self._show_chosen()

    def _show_chosen(self) -> None:
        ui, row = self.ui, self.ui.bookmarkList.currentRow
        mark = self.logic.notes.plan.bookmarks[row] if row >= 0 else None
        for widget in (ui.nameEdit, ui.noteEdit, ui.removeBookmarkButton):
            widget.enabled = mark is not None
        show_text(ui.nameEdit, mark.name if mark else "")
        show_text(ui.noteEdit, mark.note if mark else "")

    def _add(self) -> None:
        self.logic.notes.add_bookmark()
        self.ui.nameEdit.setFocus()
        self.ui.nameEdit.selectAll()

    def _remove(self) -> None:
        self.logic.notes.remove_bookmark(self.ui.bookmarkList.currentRow)

    def _go(self, item: Any) -> None:
        self.logic.notes.go_to_bookmark(self.ui.bookmarkList.currentRow)

    def _edit(self, text: str) -> None:
        ui = self.ui
        self.logic.notes.edit_bookmark(
            ui.bookmarkList.currentRow, ui.nameEdit.text, ui.noteEdit.text
        )


class ChecklistSection(Section):
    ui_file = "VirtualEndoscopyChecklist.ui"

    def build(self) -> None:
        self.rows: dict[tuple[str, str], tuple[Any, Any]] = {}
        """The finding's box and the note's line, by side and item."""
        for side, title in zip(SIDES, (_("Right"), _("Left")), strict=True):
            page = qt.QWidget()
            form = qt.QFormLayout(page)
            for item in CLOSE_ITEMS:
                finding, note = self._add_row(side, item)
                form.addRow(item, finding)
                form.addRow("", note)
            self.ui.sideTabs.addTab(page, title)

    def refresh(self) -> None:
        checklist = self.logic.notes.plan.checklist
        self.ui.sideTabs.enabled = bool(self.logic.scan)
        for (side, item), (finding, note) in self.rows.items():
            check = checklist[side][item]
            finding.blockSignals(True)
            finding.currentIndex = finding.findText(check.finding)
            finding.blockSignals(False)
            show_text(note, check.note)

    def _add_row(self, side: str, item: str) -> tuple[Any, Any]:
        finding, note = self.rows[side, item] = qt.QComboBox(), qt.QLineEdit()
        finding.addItems(list(FINDINGS))
        note.placeholderText = _("Note")

        def store(changed: object) -> None:
            self.logic.notes.set_check(side, item, finding.currentText, note.text)

        finding.connect("currentIndexChanged(int)", self.panel.guarded(store))
        note.connect("textEdited(QString)", self.panel.guarded(store))
        return finding, note
