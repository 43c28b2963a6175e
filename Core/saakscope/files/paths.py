"""What every reader does first: find the file, tell its format, and bound what is read."""

import json
import locale
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from saakscope.errors import InputError, blaming

PathLike = str | os.PathLike[str]

MEGABYTE = 10**6


def suffix_of(path: PathLike, suffixes: Iterable[str]) -> str | None:
    """The longest of the lower-case `suffixes` that the name ends in, in any letter case."""
    name = Path(path).name.lower()
    return max((suffix for suffix in suffixes if name.endswith(suffix)), key=len, default=None)


def require_suffix(path: PathLike, suffixes: Iterable[str]) -> str:
    """Like `suffix_of`, but refuse a name that ends in none of them."""
    if suffix := suffix_of(path, suffixes):
        return suffix
    raise InputError(f"{path}: unknown format; the name must end in {', '.join(suffixes)}")


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn whatever stops a file from being read into one line that names it."""
    with blaming(path):
        try:
            yield
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error


def file_size(path: PathLike) -> int:
    """The size of a file that has content. Pipes and devices are refused: they may never end."""
    with reading(path):
        size = Path(path).stat().st_size
        if not Path(path).is_file():
            raise InputError("is a folder, not a file" if Path(path).is_dir() else "is not a file")
        if not size:
            raise InputError("the file is empty")
    return size


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Read a whole file of at most `limit` bytes."""
    with reading(path):
        if file_size(path) > limit:
            raise InputError(f"the file is over the limit of {limit / MEGABYTE:g} MB")
        return Path(path).read_bytes()


def read_text(path: PathLike, limit: int) -> str:
    """Read text as editors and spreadsheets save it, with every kind of line end as ``\\n``."""
    from bs4 import UnicodeDammit

    encodings = ["utf-8", locale.getencoding(), "cp1252", "latin-1"]
    text = UnicodeDammit(read_bytes(path, limit), user_encodings=encodings).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: is not a text file; save it as UTF-8 text, such as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: PathLike, limit: int) -> Any:
    """Read a JSON file."""
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON, or is cut short ({error})") from error
