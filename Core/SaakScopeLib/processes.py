"""Start Slicer's Python as a child process that can import our packages."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError


def _start_standby(modules: Sequence[str] = ()) -> Any:
    environment = qt.QProcessEnvironment.systemEnvironment()
    search = [str(Path(__file__).parents[1]), environment.value("PYTHONPATH")]
    environment.insert("PYTHONPATH", os.pathsep.join(filter(None, search)))
    environment.insert("PYTHONIOENCODING", "utf-8")
    # With a parent it outlives its Python owner, which may end within one of its signals.
    process = qt.QProcess(slicer.app)
    process.setProcessEnvironment(environment)
    program = shutil.which("PythonSlicer") or "PythonSlicer"
    process.start(program, ["-P", "-m", "SaakScopeLib.standby", *modules])
    if not process.waitForStarted():
        process.deleteLater()
        cause = process.errorString()
        raise InputError(_("Could not start PythonSlicer: {cause}").format(cause=cause))
    return process


class Launcher:
    """Starts ``saakscope``, in a process that has been got ready if there is one."""

    def __init__(self) -> None:
        self._ready: Any = None

    def get_ready(self, *modules: str) -> None:
        """A command is about to come that needs these modules."""
        if self._ready is None:
            self._ready = _start_standby(modules)

    def launch(self, arguments: Sequence[str]) -> Any:
        """The running QProcess, for the caller to delete."""
        if self._ready is None or self._ready.state() != qt.QProcess.Running:
            self.stand_down()
            self.get_ready()
        process, self._ready = self._ready, None
        # As arguments, paths would pass through the launcher's own parser and code page.
        process.write(f"{json.dumps(list(arguments))}\n".encode())
        return process

    def stand_down(self) -> None:
        """Let a waiting process end, which it does when its standard input closes."""
        if self._ready is not None:
            process, self._ready = self._ready, None
            process.closeWriteChannel()
            process.kill()
            process.waitForFinished()
            process.deleteLater()
