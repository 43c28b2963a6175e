"""Stand-ins for the CTK widgets that the modules use."""

import re

from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Property, Qt, Signal

from host.pythonqt import stand_in, stored_property

_BAR_HEIGHT = 24
_SLIDER_STEPS = 1000


def row_of(parent, *widgets):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)


@stand_in("CTK/Libs/Widgets/ctkCollapsibleButton.h")
class ctkCollapsibleButton(QtWidgets.QAbstractButton):
    contentsCollapsed = Signal(bool)
    collapsed = stored_property(bool, "collapsed", False)
    flat = stored_property(bool, "flat", False)

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setContentsMargins(0, _BAR_HEIGHT, 0, 0)
        policy = QtWidgets.QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred, policy.Preferred)
        self.clicked.connect(lambda: self.setProperty("collapsed", not self.collapsed))

    def _on_collapsed(self):
        self.setMaximumHeight(_BAR_HEIGHT if self.collapsed else 16_777_215)
        self.setMinimumHeight(_BAR_HEIGHT if self.collapsed else 0)
        self.contentsCollapsed.emit(self.collapsed)

    def hitButton(self, position):
        return position.y() < _BAR_HEIGHT

    def paintEvent(self, event):
        bar = QtWidgets.QStyleOptionButton()
        bar.initFrom(self)
        bar.rect = QtCore.QRect(0, 0, self.width(), _BAR_HEIGHT)
        painter = QtWidgets.QStylePainter(self)
        painter.drawControl(QtWidgets.QStyle.ControlElement.CE_PushButtonBevel, bar)
        text = f"  {'▸' if self.collapsed else '▾'} {self.text()}"
        painter.drawText(bar.rect, Qt.AlignVCenter | Qt.TextShowMnemonic, text)


@stand_in("CTK/Libs/Widgets/ctkSliderWidget.h")
class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = Signal(float)
    pageStep = stored_property(float, "pageStep", 10.0)
    tracking = stored_property(bool, "tracking", True)

    def _of_spin_box(kind, name):
        return Property(
            kind,
            lambda self: self._box.property(name),
            lambda self, value: self._box.setProperty(name, value),
        )

    decimals = _of_spin_box(int, "decimals")
    maximum = _of_spin_box(float, "maximum")
    minimum = _of_spin_box(float, "minimum")
    prefix = _of_spin_box(str, "prefix")
    singleStep = _of_spin_box(float, "singleStep")
    spinBoxVisible = _of_spin_box(bool, "visible")
    suffix = _of_spin_box(str, "suffix")
    value = _of_spin_box(float, "value")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider = QtWidgets.QSlider(Qt.Horizontal, maximum=_SLIDER_STEPS)
        self._box = QtWidgets.QDoubleSpinBox(maximum=99.0)
        self._box.valueChanged.connect(self.valueChanged)
        row_of(self, self._slider, self._box)

    def setValue(self, value):
        self._box.setValue(value)

    def paintEvent(self, event):
        span = (self.maximum - self.minimum) or 1
        self._slider.setValue(round(_SLIDER_STEPS * (self.value - self.minimum) / span))


@stand_in("CTK/Libs/Widgets/ctkPathLineEdit.h")
class ctkPathLineEdit(QtWidgets.QWidget):
    """Like the real one it reports only a path that has one of its filters' exact suffixes."""

    Dirs, Files, Drives, Readable, Writable = 0x01, 0x02, 0x04, 0x10, 0x20
    currentPathChanged = Signal(str)
    validInputChanged = Signal(bool)
    currentPath = Property(
        str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path)
    )
    filters = stored_property(int, "filters", 0)
    label = stored_property(str, "label", "")
    nameFilters = stored_property("QStringList", "nameFilters", [])
    settingKey = stored_property(str, "settingKey", "")
    showHistoryButton = stored_property(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        self._valid = False
        self._edit.textChanged.connect(self._validate)
        row_of(self, self._edit, QtWidgets.QToolButton(text="..."))

    def setCurrentPath(self, path):
        self._edit.setText(path)

    def addCurrentPathToHistory(self):
        pass

    def _validate(self, path):
        suffixes = re.findall(r"\*(\.\w+)", " ".join(self.nameFilters))
        was_valid, self._valid = self._valid, bool(path) and path.endswith(tuple(suffixes or [""]))
        if self._valid:
            self.currentPathChanged.emit(path)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)


@stand_in("CTK/Libs/Widgets/ctkMessageBox.h")
class ctkMessageBox(QtWidgets.QMessageBox):
    pass
