"""Progress and cancellation, for a person at a terminal or a program that runs us as a job."""

import _thread
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from saakscope.progress import Progress, silent

PROGRESS_PREFIX = "progress: "
"""With --job, standard error has lines such as ``progress: 0.250 Training the forest``."""

_SECONDS_BETWEEN_REPORTS = 0.1
_SECONDS_TO_TIDY_UP = 0.5


@contextmanager
def progress_display(as_job: bool) -> Iterator[Progress]:
    """Yield a reporter that writes a few times a second at most."""
    if not (as_job or sys.stderr.isatty()):
        yield silent
        return
    width = shutil.get_terminal_size().columns - 1
    last_report = 0.0

    def report(fraction: float, step: str) -> None:
        nonlocal last_report
        if time.monotonic() - last_report < _SECONDS_BETWEEN_REPORTS:
            return
        last_report = time.monotonic()
        if as_job:
            sys.stderr.write(f"{PROGRESS_PREFIX}{fraction:.3f} {step}\n")
        else:
            sys.stderr.write("\r" + f"{fraction:4.0%} {step}".ljust(width)[:width])
        sys.stderr.flush()

    try:
        yield report
    finally:
        if not as_job:
            sys.stderr.write("\r" + " " * width + "\r")


@contextmanager
def stop_when_asked(as_job: bool) -> Iterator[None]:
    """Treat a request to terminate, or the end of a job's standard input, as Ctrl-C."""
    if as_job:
        # On Windows, loading numpy waits for ever while descriptor 0 is being read, so move it.
        pipe = os.dup(sys.stdin.fileno())
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())
        threading.Thread(target=_stop_at_end_of_input, args=(pipe,), daemon=True).start()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _stop_at_end_of_input(pipe: int) -> None:
    # Slicer starts us through a launcher, and killing that would leave this process running.
    while os.read(pipe, 1024):
        pass
    _thread.interrupt_main()
    time.sleep(_SECONDS_TO_TIDY_UP)
    os._exit(130)
