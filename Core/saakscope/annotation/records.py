"""What all of a study's stored records share: a format, a version, a time and a safe name."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from saakscope.errors import InputError, blaming

VERSION = 1
COORDINATES = "RAS mm"
_WITH_COORDINATES = ("grade", "landmarks", "mask-revision", "export")
Parsed = TypeVar("Parsed")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def encode(kind: str, fields: Mapping[str, Any], indent: int | None = 1) -> str:
    """One record as JSON, ending in a newline."""
    record = {"format": f"saakscope-{kind}", "version": VERSION}
    if kind in _WITH_COORDINATES:
        record["coordinates"] = COORDINATES
    return json.dumps({**record, **fields}, indent=indent, allow_nan=False) + "\n"


def decode(kind: str, text: bytes, build: Callable[..., Parsed]) -> Parsed:
    """Pass a record's fields to `build`. Raises `InputError` if it is foreign or malformed."""
    try:
        fields = json.loads(text)
        if fields.pop("format") != f"saakscope-{kind}":
            raise InputError(f"not a SaakScope {kind} record")
        if fields.pop("version") != VERSION:
            raise InputError("written by another version of SaakScope; update it")
        if kind in _WITH_COORDINATES and fields.pop("coordinates") != COORDINATES:
            raise InputError(f"its coordinates are not {COORDINATES}")
        return build(**fields)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"damaged {kind} record ({error})") from error


def read_record(kind: str, path: Path, build: Callable[..., Parsed]) -> Parsed:
    with blaming(path):
        return decode(kind, path.read_bytes(), build)


def folded(name: str) -> str:
    """A name without what spellings of it differ in: case, and how accents are typed."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def file_stem(name: str) -> str:
    """A file name for a person that is legal everywhere, and differs wherever the names do."""
    name = folded(name)
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{re.sub('[^a-z0-9]+', '-', name)[:40].strip('-') or 'name'}-{digest}"


def require_folder(study: Path) -> None:
    """Saving would make a missing folder anew, and so put work where nobody looks for it."""
    if not study.is_dir():
        raise InputError(
            f"{study}: the study's folder is gone, so nothing was saved; reconnect its drive or "
            "give it its old name back"
        )


def sync_folder(folder: Path) -> None:
    """Make a new entry survive a power cut. Windows and some network drives can't do this."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
