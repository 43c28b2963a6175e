"""The table of scans that training and a cohort run are given."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from saakscope.errors import InputError
from saakscope.files.images import READABLE
from saakscope.files.paths import PathLike, suffix_of
from saakscope.files.tables import read_table

MAX_CASES = 100_000

_LONGEST_NAME = 80
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class CaseFiles:
    """One row of a case table."""

    image: Path
    labels: Path | None
    series: str | None
    name: str
    """Unique in the table, whatever the letter case, and safe as a file name."""
    line: int


def read_case_table(path: PathLike, with_labels: bool = True) -> list[CaseFiles]:
    """Read the columns ``image``, ``labels`` if wanted, and optional ``case`` and ``series``."""
    table = read_table(path, ("image", "labels") if with_labels else ("image",))
    if not 0 < len(table) <= MAX_CASES:
        raise InputError(f"{path}: lists {len(table):,} cases; it needs 1 to {MAX_CASES:,}")
    blank = [""] * len(table)
    labels = table.paths("labels") if table.has("labels") else [None] * len(table)
    series = table.text("series") if table.has("series") else blank
    given = table.text("case") if table.has("case") else blank
    images = []
    for row, image in enumerate(table.paths("image")):
        if image is None or (with_labels and labels[row] is None):
            raise table.error(row, f"the {'labels' if image else 'image'} cell is empty")
        images.append(image)
    sources = [*zip(table.text("image"), series, strict=True)]
    stems = [
        _file_name(name or _stem(image, source))
        for name, image, source in zip(given, images, sources, strict=True)
    ]
    names = _told_apart(stems, sources)
    return [
        CaseFiles(image, labels[row], series[row] or None, names[row], table.lines[row])
        for row, image in enumerate(images)
    ]


def _stem(image: Path, source: tuple[str, str]) -> str:
    """Scanners and archives name DICOM folders and files after the patient or the study."""
    suffix = suffix_of(image, READABLE)
    return image.name[: -len(suffix)] if suffix else f"dicom-{_digest(source)}"


def _digest(source: tuple[str, str]) -> str:
    return hashlib.sha256(repr(source).encode()).hexdigest()[:6]


def _file_name(name: str) -> str:
    name = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", name)
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip(". ") or "case"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _told_apart(stems: list[str], sources: list[tuple[str, str]]) -> list[str]:
    """Equal names get a digest of their path, which stays the same when rows are reordered."""
    counts = Counter(stem.casefold() for stem in stems)
    taken: Counter[str] = Counter()
    names = []
    for stem, source in zip(stems, sources, strict=True):
        name = stem
        if counts[stem.casefold()] > 1:
            name += f"-{_digest(source)}"
        while taken[name.casefold()]:
            taken[name.casefold()] += 1
            name += f"-{taken[name.casefold()]}"
        taken[name.casefold()] = 1
        names.append(name)
    return names
