"""Grades and adjudications, in one append-only JSON Lines file for each person."""

import heapq
import os
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.annotation.records import decode, encode, file_stem, now, sync_folder
from saakscope.annotation.settings import SCALE
from saakscope.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Grade:
    """What one person said of one state of a mask: scores, or a ruling on a dispute."""

    mask: str
    hash: str
    rater: str
    scores: Mapping[str, int | None] = field(default_factory=dict)
    """By criterion; None is "cannot judge"."""
    comment: str = ""
    pins: Sequence[Sequence[float]] = ()
    """RAS points where a fix is needed."""
    passes: bool | None = None
    """An adjudicator's ruling; None in a rater's grade."""
    settles: Sequence[str] = ()
    """The ids of the grades that the adjudicator saw."""
    time: str = field(default_factory=now)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        texts = (self.mask, self.hash, self.rater, self.comment, self.time, self.id, *self.settles)
        if not all(isinstance(text, str) for text in texts):
            raise InputError("a grade's names and comment must be text")
        if not isinstance(self.passes, bool | None):
            raise InputError("a ruling is true or false")
        if any(score is not None and score not in SCALE for score in self.scores.values()):
            raise InputError('a score is a whole number from 1 to 5, or "cannot judge"')
        if any(len(pin) != 3 or not np.isfinite(pin).all() for pin in self.pins):
            raise InputError("a pin is three numbers")
        object.__setattr__(self, "pins", [[round(float(x), 3) for x in pin] for pin in self.pins])
        object.__setattr__(self, "scores", {c: s and int(s) for c, s in self.scores.items()})

    @property
    def is_ruling(self) -> bool:
        return self.passes is not None


class GradeBook:
    """All grades of a study. `refresh` reads only what has been appended since last time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_mask: dict[str, dict[Path, list[Grade]]] = defaultdict(dict)
        self._read: dict[Path, tuple[int, int]] = {}
        self.warnings: list[str] = []

    def of(self, mask: str) -> Sequence[Grade]:
        """Everything ever said of a mask, each person's in the order that they said it."""
        # A synchronised folder may split one person's file into copies that overlap.
        merged = heapq.merge(*self._by_mask[mask].values(), key=lambda grade: grade.time)
        return list({grade.id: grade for grade in merged}.values())

    def refresh(self) -> None:
        for path in sorted(self.folder.glob("[!.]*.jsonl")):
            offset, number = self._read.get(path, (0, 0))
            with path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    grade = self._parse(line, f"{path.name}, line {number + 1}")
                    if grade:
                        self._by_mask[grade.mask].setdefault(path, []).append(grade)
                    elif not line.endswith(b"\n"):
                        break
                    offset, number = offset + len(line), number + line.endswith(b"\n")
            self._read[path] = offset, number

    def append(self, grade: Grade) -> Grade:
        """Return only once the grade is on disk. Earlier bytes are never touched."""
        path = self.folder / f"{file_stem(grade.rater)}.jsonl"
        try:
            self.folder.mkdir(exist_ok=True)
            _append_line(path, encode("grade", asdict(grade), indent=None).encode())
        except OSError as error:
            raise InputError(f"{path}: the grade was not saved: {error.strerror}") from error
        return grade

    def _parse(self, line: bytes, where: str) -> Grade | None:
        try:
            return decode("grade", line, _grade_from) if line.strip() else None
        except InputError as error:
            # A last line without its end may still be being written.
            if line.endswith(b"\n"):
                self.warnings.append(f"{where} was passed over: {error}")
            return None


def _append_line(path: Path, line: bytes) -> None:
    with path.open("ab+") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            # A save that was cut short left half a line, which must not swallow this one.
            line = line if file.read(1) == b"\n" else b"\n" + line
        file.write(line)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
    sync_folder(path.parent.parent)


def _grade_from(*, time: str, id: str, **fields: Any) -> Grade:
    return Grade(time=time, id=id, **fields)
