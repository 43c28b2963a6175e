"""Run the command line in a child process, so that the window stays alive and Cancel works."""

import json
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from saakscope.cli.terminal import PROGRESS_PREFIX
from saakscope.errors import InputError
from SaakScopeLib.events import Event
from SaakScopeLib.processes import Launcher

Prepare = Callable[[Path], Sequence[object]]
"""Writes a job's inputs into its temporary folder, and returns the command's arguments."""
Finish = Callable[[dict[str, Any], Path], object]
"""Takes the command's JSON result, and its outputs from the temporary folder."""

_STOP_MILLISECONDS = 800
_KILL_MILLISECONDS = 150
_POLL_MILLISECONDS = 20
_LINES_KEPT = 40
_LAUNCHER_SAW_A_CRASH = "exit abnormally"
"""PythonSlicer writes this, and exits with status 1, when its interpreter is killed or crashes."""


class Job:
    """One run of ``saakscope``, with a temporary folder that lives no longer than the run."""

    def __init__(self, finish: Finish, allowed: Collection[int] = (0,)) -> None:
        self.progressed = Event()
        """Emitted with the fraction done and the present step."""
        self.ended = Event()
        self.running = False
        self.awaited = False
        """Whether a script is in `wait`, and so will hear of a failure itself."""
        self.status: int | None = None
        self.error: Exception | None = None
        self.log: deque[str] = deque(maxlen=_LINES_KEPT)
        self._finish = finish
        self._allowed = allowed
        self._partial_line = b""

    def start(self, prepare: Prepare, launcher: Launcher) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="saakscope-", dir=slicer.app.temporaryPath))
        try:
            self._process = launcher.launch([*map(str, prepare(self._folder)), "--json", "--job"])
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        self.running = True
        for sender, signal, slot in self._connections():
            sender.connect(signal, slot)

    def cancel(self) -> None:
        """Stop within a second. Nothing of the result is used."""
        if not self.running:
            return
        self._disconnect()
        # PythonSlicer is a launcher: killing it could leave the interpreter running, whereas the
        # end of its standard input reaches the command itself.
        self._process.closeWriteChannel()
        if not self._process.waitForFinished(_STOP_MILLISECONDS):
            self._process.kill()
            self._process.waitForFinished(_KILL_MILLISECONDS)
        self._end()

    def wait(self) -> None:
        """Keep the application running until the job ends. Raises what made it fail."""
        self.awaited = True
        while self.running:
            self._process.waitForFinished(_POLL_MILLISECONDS)
            slicer.app.processEvents()
        if self.error:
            raise self.error

    def _connections(self) -> list[tuple[Any, str, Callable[..., None]]]:
        return [
            (self._process, "readyReadStandardError()", self._read_messages),
            (self._process, "finished(int,QProcess::ExitStatus)", self._on_finished),
            (slicer.app, "aboutToQuit()", self.cancel),
        ]

    def _disconnect(self) -> None:
        for sender, signal, slot in self._connections():
            sender.disconnect(signal, slot)

    def _read_messages(self) -> None:
        received = self._partial_line + self._process.readAllStandardError().data()
        *lines, self._partial_line = received.split(b"\n")
        latest = None
        for line in (raw.decode("utf-8", "replace").strip() for raw in lines):
            if line.startswith(PROGRESS_PREFIX):
                latest = line.removeprefix(PROGRESS_PREFIX).partition(" ")
            elif line:
                self.log.append(line)
        if latest:
            self.progressed.emit(float(latest[0]), latest[2])

    def _on_finished(self) -> None:
        self._disconnect()
        self._read_messages()
        self.status = self._process.exitCode()
        crashed = self._process.exitStatus() != qt.QProcess.NormalExit
        try:
            if crashed or self.status not in self._allowed:
                raise InputError(self._own_message())
            printed = self._process.readAllStandardOutput().data().splitlines()
            # Native libraries print there too, some of them as the process exits.
            result = [line for line in printed if line.startswith(b"{")][-1]
            self._finish(json.loads(result), self._folder)
        except (InputError, OSError) as error:
            self.error = error
        except Exception as error:
            self.error = error
            raise
        finally:
            self._end()

    def _own_message(self) -> str:
        """The command's last line, without the names of files that the user never saw."""
        ours = [line for line in self.log if re.match("saakscope: (?!warning: )", line)]
        if not ours:
            killed = not self.log or _LAUNCHER_SAW_A_CRASH in self.log[-1]
            cause = _("It may have run out of memory.") if killed else self.log[-1]
            return _("The job ended unexpectedly. {cause}").format(cause=cause)
        folder = re.escape(f"{self._folder}{os.sep}")
        return re.sub(f"^saakscope: |{folder}[^ :]*: |{folder}", "", ours[-1])

    def _end(self) -> None:
        self.running = False
        self._process.deleteLater()
        shutil.rmtree(self._folder, ignore_errors=True)
        self.ended.emit(self)
