"""The files behind an input: a DICOM series is many, and a detached header has its data."""

import hashlib
import re
from pathlib import Path

from saakscope.files.dicom.scan import dicom_files, looks_like_dicom
from saakscope.files.paths import PathLike, file_size, reading, suffix_of

DETACHED = (".nhdr", ".mhd")

_HEADER_BYTES = 1 << 20


def fingerprint(path: PathLike) -> str:
    """A SHA-256 digest of a file's content, or of all the files that an image is read from."""
    source, digests = Path(path), []
    with reading(path):
        if not source.is_dir():
            file_size(path)
        is_dicom = source.is_dir() or looks_like_dicom(source)
        for part in dicom_files(source) if is_dicom else _with_data_files(source):
            with part.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def is_part_of(file: Path, source: Path) -> bool:
    """Tell whether an existing file, given by its real path, is read as part of `source`."""
    folder = source if source.is_dir() else source.parent
    if folder.resolve() in file.parents and looks_like_dicom(file):
        return True
    return source.is_file() and any(map(file.samefile, _with_data_files(source)))


def _with_data_files(path: Path) -> list[Path]:
    if not suffix_of(path, DETACHED):
        return [path]
    with path.open(encoding="utf-8", errors="replace") as header:
        text = header.read(_HEADER_BYTES)
    named = re.search(r"^(?:data ?file:|ElementDataFile\s*=)(.*)", text, re.MULTILINE)
    data = path.parent / named[1].strip() if named else path
    # A list or pattern of data files: any of the header's neighbours may be one.
    return [path, data] if data.is_file() else [*filter(Path.is_file, path.parent.iterdir())]
