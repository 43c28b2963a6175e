"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the fix."""


@contextmanager
def blaming(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name before any `InputError` raised by code that only sees arrays."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}") from error
