"""Tell which files are DICOM, by their first bytes: their names say nothing."""

import os
from pathlib import Path

from saakscope.errors import InputError

MAX_FILES = 200_000

_PREAMBLE_BYTES = 128
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")


def has_signature(path: Path) -> bool:
    """Tell whether a file has the mark that the standard puts after its preamble."""
    return _start(path)[_PREAMBLE_BYTES:] == b"DICM"


def looks_like_dicom(path: Path) -> bool:
    """Tell whether a file has DICOM's signature, or starts like an old one that has none."""
    return has_signature(path) or _start(path)[:2] in _FIRST_GROUPS


def dicom_files(path: Path) -> list[Path]:
    """The DICOM files in and below a folder, or those beside a file."""
    files: list[Path] = []
    closed: list[OSError] = []
    for folder, inner, names in os.walk(
        path if path.is_dir() else path.parent, onerror=closed.append
    ):
        inner[:] = [name for name in inner if path.is_dir() and not name.startswith(".")]
        files += [Path(folder, name) for name in names]
        if len(files) > MAX_FILES:
            raise InputError(f"holds over {MAX_FILES:,} files; give the folder of one scan")
    found = sorted(filter(looks_like_dicom, files))
    # Beside a scan, a closed folder is harmless: every memory stick has one.
    if closed and not found:
        raise closed[0]
    return found


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_PREAMBLE_BYTES + 4)
