"""What a test does to the application: only what a user at the window could."""

import re
import time
from pathlib import Path

import numpy as np
import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from host import ROOT, ctk_widgets, dialogs, faults, mrml_widgets, namespace
from host.application import WINDOW_SIZE
from host.pythonqt import unwrap
from host.view_user import ViewUser, key_of, settle
from host.views import ctkVTKAbstractView


class User:
    """The `app` fixture."""

    opened_urls = dialogs.opened_urls
    pip_calls = namespace.pip_calls

    def __init__(self, application):
        self._application = application
        self._window = application._window

    @property
    def module(self):
        return self._window.moduleSelector().selectedModule

    @property
    def editor(self):
        return slicer.util.getModuleWidget("SegmentEditor").editor

    def open(self, name):
        slicer.util.selectModule(name)
        self._window._check_shortcuts()
        settle()
        return slicer.util.getModuleWidget(name)

    def click(self, widget):
        button = self._reach(widget)
        is_box = isinstance(button, QtWidgets.QCheckBox | QtWidgets.QRadioButton)
        spot = QtCore.QPoint(8, button.height() // 2) if is_box else button.rect().center()
        if button.focusPolicy() == Qt.StrongFocus:  # On macOS, a click gives a button no focus.
            button.setFocusPolicy(Qt.TabFocus)
        QTest.mouseClick(button, Qt.LeftButton, pos=spot)
        settle()

    def choose(self, widget, choice):
        """Pick a node, or an item by its text or index."""
        target = self._reach(widget)
        if isinstance(target, mrml_widgets.qMRMLNodeComboBox):
            assert choice in target._nodes or (choice is None and target.noneEnabled), "not offered"
            target._select(choice)
            target._activated.emit(choice)
        elif isinstance(target, QtWidgets.QAbstractItemView):
            self.click_row(widget, _index([row[0] for row in self.rows(widget)], choice))
        else:
            is_tabs = isinstance(target, QtWidgets.QTabWidget)
            text_of = target.tabText if is_tabs else target.itemText
            target.setCurrentIndex(_index(list(map(text_of, range(target.count()))), choice))
            if not is_tabs:
                target.activated.emit(target.currentIndex())
        settle()

    def enter(self, widget, value):
        """Type a text, or set a number."""
        target = self._reach(widget)
        if isinstance(target, ctk_widgets.ctkPathLineEdit):
            target = target._edit
        if isinstance(target, QtWidgets.QLineEdit):
            target.selectAll()
            target.insert(str(value))
            target.editingFinished.emit()
        elif isinstance(target, QtWidgets.QPlainTextEdit | QtWidgets.QTextEdit):
            target.setPlainText(value)
        else:
            target.setValue(value)
        settle()

    def rows(self, widget):
        model = unwrap(widget).model()
        columns = 1 if isinstance(unwrap(widget), QtWidgets.QListView) else model.columnCount()
        return [
            [model.index(row, column).data() or "" for column in range(columns)]
            for row in range(model.rowCount())
        ]

    def click_row(self, widget, row, column=0, double=False):
        """Click a cell; on its check box, if it shows one."""
        view = self._reach(widget)
        index = view.model().index(row, column)
        assert index.isValid(), f"there is no row {row}"
        view.scrollTo(index)
        cell = view.visualRect(index) & view.viewport().rect()
        spot = cell.center()
        if index.data(Qt.CheckStateRole) is not None:
            spot.setX(cell.left() + 10)
        QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=spot)
        if double:
            QTest.mouseDClick(view.viewport(), Qt.LeftButton, pos=spot)
        settle()

    def press(self, keys, widget=None):
        target = self._reach(widget) if widget else self._window.focusWidget() or self._window
        target.setFocus()
        self._window._check_shortcuts()
        QTest.keyClick(target, *key_of(keys))
        settle()

    def view(self, name):
        widgets = self._application.layoutManager()._widgets
        shown = {node.GetLayoutName(): w for node, w in widgets.items() if w.isVisible()}
        return ViewUser(shown[name]._view)

    def wait(self, seconds):
        loop = QtCore.QEventLoop()
        QtCore.QTimer.singleShot(round(seconds * 1000), loop.quit)
        loop.exec()
        faults.raise_any()

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"still waiting after {seconds} s"
            self.wait(0.02)

    def wait_for_job(self, panel, seconds=600):
        self.wait_until(lambda: not panel.logic.busy, seconds)

    def answer(self, answer):
        dialogs.answers.append(answer)

    def take_message(self):
        assert dialogs.messages, "no message box was shown"
        return dialogs.messages.popleft().text

    def load_volume(self, path):
        return slicer.util.loadVolume(str(path), {})

    def load_segmentation(self, path):
        return slicer.util.loadSegmentation(str(path), {})

    def load_sample(self, name):
        source = namespace.samples[name]
        source.customDownloader(source)
        settle()

    def paint(self, mask, segment, erase=False):
        """Paint a `Volume`, or an array on the source volume's grid, into a named segment."""
        from SaakScopeLib import grids, nodes

        assert self.module == "SegmentEditor", "the Segment Editor is not open"
        editor = unwrap(self.editor)
        if isinstance(mask, np.ndarray):
            mask = nodes.grid_from_node(editor.sourceVolumeNode()).with_voxels(mask)
        stroke = grids.fill_image(slicer.vtkOrientedImageData(), mask.voxels > 0)
        stroke.SetImageToWorldMatrix(grids.ijk_to_ras_matrix(mask))
        segment_id = editor.segmentationNode().GetSegmentation().GetSegmentIdBySegmentName(segment)
        assert segment_id, f"there is no segment {segment}"
        editor._paint(segment_id, stroke, erase)
        settle()

    def close_scene(self):
        slicer.mrmlScene.Clear(0)
        settle()

    def save_and_reopen(self, folder):
        path = str(Path(folder, "scene.mrb"))
        assert slicer.util.saveScene(path, {})
        self.close_scene()
        slicer.util.loadScene(path, {})
        settle()

    def quit(self):
        """Unload the modules' panels, as Slicer does on its way out."""
        self._window.moduleSelector().selectModule("")
        for module in self._application.moduleManager()._scripted():
            module._drop_widget()
        self._application.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)

    def self_test(self, name):
        self.open(name)
        slicer.selfTests[name]()
        settle()

    def run_snippets(self, page):
        """Run a page's `python slicer` blocks as in Slicer's console, and return their names."""
        text = (ROOT / page).read_text(encoding="utf-8")
        blocks = re.findall(r"^```python slicer\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        assert blocks, f"{page} has no snippets for Slicer"
        names = {name: __import__(name) for name in ("ctk", "qt", "slicer", "vtk")}
        for block in blocks:
            exec(compile(block, page, "exec"), names)
            settle()
        return names

    def screenshot(self, path, size=(1400, 900)):
        self._window.resize(*size)
        self.wait(0.05)
        for view in self._window.findChildren(ctkVTKAbstractView):
            if view.isVisible():
                view._render()
        assert self._window.grab().save(str(path))
        faults.raise_any()

    def reset(self):
        """Return to how the application starts, and fail if the test left a fault behind."""
        try:
            self.quit()
        finally:
            slicer.mrmlScene.Clear(0)
            self._window.resize(*WINDOW_SIZE)
            self._application.layoutManager().setLayout(
                slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
            )
            QtCore.QSettings().clear()
            self.pip_calls.clear()
            dialogs.reset()
        if self._application._pauses or QtGui.QGuiApplication.overrideCursor():
            faults.report("rendering was left paused, or the wait cursor showing")
            self._application._pauses = 0
            self._application.restoreOverrideCursor()
        self._window.activateWindow()
        settle()

    def _reach(self, widget):
        """Open the tabs and sections around a widget, which must then be usable."""
        target = child = unwrap(widget)
        while parent := child.parentWidget():
            if isinstance(parent, ctk_widgets.ctkCollapsibleButton):
                parent.setProperty("collapsed", False)
            elif isinstance(parent.parentWidget(), QtWidgets.QTabWidget):
                parent.parentWidget().setCurrentWidget(child)
            child = parent
        settle()
        assert target.isVisible(), f"{target.objectName()} is hidden"
        assert target.isEnabled(), f"{target.objectName()} is disabled"
        return target


def _index(texts, choice):
    index = choice if isinstance(choice, int) else texts.index(choice)
    assert 0 <= index < len(texts), f"there is no item {choice} in {texts}"
    return index
