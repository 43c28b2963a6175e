"""Keep compiled libraries from printing beside our one-line messages."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

_STANDARD_ERROR = 2
_one_at_a_time = threading.RLock()


@contextmanager
def captured_complaints() -> Iterator[IO[bytes]]:
    """Divert the process's standard error to a file: MetaIO and the JPEG codecs print there."""
    with _one_at_a_time, tempfile.TemporaryFile(buffering=0) as complaints, ExitStack() as restore:
        with suppress(OSError):  # A windowed program may have no standard error.
            original = os.dup(_STANDARD_ERROR)
            restore.callback(os.close, original)
            restore.callback(os.dup2, original, _STANDARD_ERROR)
            os.dup2(complaints.fileno(), _STANDARD_ERROR)
        yield complaints
