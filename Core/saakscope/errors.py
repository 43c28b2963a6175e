"""The errors and warnings that users are meant to read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the fix."""


class InputWarning(UserWarning):
    """An input was usable only after a repair that its user should know of."""


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather each different `InputWarning` of the block in a list. Others are shown as ever."""
    said: list[str] = []
    show = warnings.showwarning

    def collect(message: Warning | str, *where: Any, **more: Any) -> None:
        if not isinstance(message, InputWarning):
            show(message, *where, **more)
        elif str(message) not in said:
            said.append(str(message))

    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = collect
        yield said


@contextmanager
def blaming(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name before any `InputError` raised by code that only sees arrays."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}") from error
