"""Modal dialogs, answered from a queue that the test fills."""

from collections import deque
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from host import faults
from host.pythonqt import REPLACED, wrap

Button = QMessageBox.StandardButton


class Message(NamedTuple):
    text: str
    is_complaint: bool
    is_plain_text: bool


answers = deque()
messages = deque()
opened_urls = []


def reset():
    """Forget everything, and report what the test should have dealt with."""
    for message in messages:
        if message.is_complaint:
            faults.report(f"an error box that the test didn't take: {message.text}")
    if answers:
        faults.report(f"no dialog asked for the answers {list(answers)}")
    for queue in (answers, messages, opened_urls):
        queue.clear()


def _answer(question):
    if answers:
        return answers.popleft()
    faults.report(f"a dialog that nobody answered: {question}")
    return False


def _ask_text(dialog, parent=None, title="", *others):
    """PythonQt returns the string alone, empty if cancelled."""
    return str(_answer(title) or "")


def _run_message_box(box):
    complains = box.icon() in (QMessageBox.Icon.Critical, QMessageBox.Icon.Warning)
    offered = box.standardButtons()
    asks = bool(offered & (Button.Cancel | Button.No))
    messages.append(Message(box.text(), complains and not asks, box.textFormat() == Qt.PlainText))
    if not asks:
        return Button.Ok
    choices = (Button.Ok, Button.Yes) if _answer(box.text()) else (Button.Cancel, Button.No)
    return next(button for button in choices if offered & button)


def _run_dialog(dialog):
    """The answer is whether to accept it, or a function that fills it in and says so."""
    answer = _answer(dialog.windowTitle())
    return int(answer(wrap(dialog)) if callable(answer) else answer)


def _open_url(services, url):
    opened_urls.append(url.toString())
    return True


def _refuse(owner, *arguments):
    raise AttributeError("use slicer.util's message boxes, which respect Slicer's testing mode")


def install():
    for name in ("getOpenFileName", "getSaveFileName", "getExistingDirectory"):
        REPLACED["QFileDialog", name] = _ask_text
    for name in ("getText", "getItem", "getMultiLineText"):
        REPLACED["QInputDialog", name] = _ask_text
    for name in ("exec", "exec_"):
        REPLACED["QMessageBox", name] = _run_message_box
        REPLACED["QDialog", name] = _run_dialog
    for name in ("critical", "information", "question", "warning"):
        REPLACED["QMessageBox", name] = _refuse
    REPLACED["QDesktopServices", "openUrl"] = _open_url
