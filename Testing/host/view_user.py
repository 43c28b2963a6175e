"""A test's mouse, keyboard and eyes in one view."""

import numpy as np
from PySide6 import QtCore, QtGui
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from host import faults
from host.views import qMRMLThreeDView

_BUTTONS = {"left": Qt.LeftButton, "middle": Qt.MiddleButton, "right": Qt.RightButton}
_DRAG_STEPS = 4


def settle():
    """Let the application catch up, and fail at once if something went wrong."""
    __tracebackhide__ = True
    QtCore.QCoreApplication.processEvents()
    faults.raise_any()


def key_of(keys):
    """The key and the modifiers of a text such as "Ctrl+K"."""
    combination = QtGui.QKeySequence(keys)[0]
    assert combination.key() != Qt.Key_unknown, f"there is no key {keys}"
    return combination.key(), combination.keyboardModifiers()


class ViewUser:
    """Pixels count from the top left, as in `image`."""

    def __init__(self, view):
        self._view = view
        self.node = view._node

    @property
    def size(self):
        return self._view.width(), self._view.height()

    def image(self):
        image = self._view._render()
        faults.raise_any()
        return image

    def pixel_of(self, ras):
        x, y = self._view._display_position(list(map(float, ras)))
        return round(x), self._view.height() - 1 - round(y)

    def click(self, ras, button="left", modifiers=""):
        """Click on a RAS point, first scrolling a slice to it."""
        if self.node.IsA("vtkMRMLSliceNode"):
            self.node.JumpSliceByOffsetting(*ras)
        self.click_pixel(*self.pixel_of(ras), button, modifiers)

    def click_pixel(self, x, y, button="left", modifiers=""):
        self.drag((x, y), (x, y), button, modifiers)

    def drag(self, start, end, button="left", modifiers=""):
        assert self._view.rect().contains(*start), f"{start} lies outside the view"
        if isinstance(self._view, qMRMLThreeDView):
            self._view._render()  # Picking reads what was drawn.
        pressed, held, kinds = (
            _BUTTONS[button],
            key_of(f"{modifiers}+A".lstrip("+"))[1],
            QtCore.QEvent,
        )
        self._view._surface.setFocus()
        self._mouse(kinds.MouseMove, start, Qt.NoButton, Qt.NoButton, held)
        self._mouse(kinds.MouseButtonPress, start, pressed, pressed, held)
        for place in np.linspace(start, end, _DRAG_STEPS + 1)[1:] if start != end else ():
            self._mouse(kinds.MouseMove, place, Qt.NoButton, pressed, held)
        self._mouse(kinds.MouseButtonRelease, end, pressed, Qt.NoButton, held)
        settle()

    def wheel(self, steps):
        centre, turn = QPointF(self._view.rect().center()), QtCore.QPoint(0, 120 * np.sign(steps))
        for _ in range(abs(steps)):
            state = (Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False)
            self._send(QtGui.QWheelEvent(centre, centre, QtCore.QPoint(), turn, *state))
        settle()

    def key_down(self, keys):
        self._view._surface.setFocus()
        QTest.keyPress(self._view._surface, *key_of(keys))
        settle()

    def key_up(self, keys):
        QTest.keyRelease(self._view._surface, *key_of(keys))
        settle()

    def repeat(self, keys):
        """A held key repeats: on Linux and Windows, as a release and a press in one go."""
        for kind in (QtCore.QEvent.KeyRelease, QtCore.QEvent.KeyPress):
            self._send(QtGui.QKeyEvent(kind, *key_of(keys), "", True))
        settle()

    def press(self, keys):
        self.key_down(keys)
        self.key_up(keys)

    def _mouse(self, kind, place, button, buttons, modifiers):
        self._send(
            QtGui.QMouseEvent(kind, QPointF(*place), QPointF(*place), button, buttons, modifiers)
        )

    def _send(self, event):
        QtCore.QCoreApplication.sendEvent(self._view._surface, event)
