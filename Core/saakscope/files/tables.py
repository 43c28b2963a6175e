"""CSV tables: read as spreadsheets save them in any locale, written so that text stays text."""

from __future__ import annotations

import csv
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.files.atomic import write_text
from saakscope.files.csv_rows import body_rows, find_header, split_rows
from saakscope.files.csv_rows import column_key as column_key
from saakscope.files.numbers import decimal_mark_in, looks_like_number, parse_number
from saakscope.files.paths import MEGABYTE, PathLike, read_text
from saakscope.volume import Array

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 250 * MEGABYTE

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Table:
    """The cells below a header, as text. Every row is as long as `columns`."""

    path: Path
    columns: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    """Each row's line in the file."""
    preamble: tuple[str, ...] = ()
    """The rows above the header."""
    separator: str = ","
    thousands: bool = True
    """Whether a number such as 1.234 might be above a thousand."""

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, column: str) -> bool:
        """Tell whether there is such a column, whatever its letter case and punctuation."""
        return column_key(column) in self._positions

    def text(self, column: str) -> list[str]:
        """One column's cells, without the spaces around them."""
        return [cell.replace("\xa0", " ") for cell in self._cells(column)]

    def numbers(self, column: str, allow_blank: bool = False) -> Array:
        """One column's finite numbers. With `allow_blank`, an empty cell or ``NA`` is NaN."""
        position = self._position(column)
        cells = [row[position] for row in self.rows]
        mark = self._decimal_mark
        joined = "".join(cells)
        if "_" not in joined and ("," if mark != "," else ".") not in joined and mark:
            with suppress(ValueError):
                plain = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
                if np.isfinite(values := np.array(plain, float)).all():
                    return values
        parsed: dict[str, float] = {}
        for row, cell in enumerate(cells):
            if cell not in parsed:
                parsed[cell] = self._number(row, column, cell, allow_blank)
        return np.array([parsed[cell] for cell in cells], float)

    def is_numeric(self, column: str) -> bool:
        """Tell whether most of a column's filled cells are numbers; `numbers` names any other."""
        filled = [cell for cell in self.text(column) if cell.casefold() not in _BLANKS]
        return 2 * sum(map(looks_like_number, filled)) > len(filled)

    def paths(self, column: str) -> list[Path | None]:
        """One column's paths: absolute, or relative to the table; None for an empty cell."""
        cells = [cell.strip('"') for cell in self._cells(column)]
        return [_located(self.path.parent, cell) if cell else None for cell in cells]

    def select(self, rows: slice | Iterable[int]) -> Table:
        """The table of some of the rows."""
        kept = range(len(self))[rows] if isinstance(rows, slice) else list(rows)
        return replace(self, rows=[self.rows[n] for n in kept], lines=[self.lines[n] for n in kept])

    def error(self, row: int, cause: str) -> InputError:
        """The refusal of one row, naming its line."""
        return InputError(f"{self.path}: line {self.lines[row]}: {cause}")

    def _cells(self, column: str) -> list[str]:
        position = self._position(column)
        return [_unguarded(row[position].strip()) for row in self.rows]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.columns):
            positions.setdefault(column_key(name), []).append(position)
        return positions

    def _position(self, column: str) -> int:
        found = self._positions.get(column_key(column), [])
        if len(found) > 1:
            found = [position for position in found if self.columns[position] == column] or found
        if len(found) != 1:
            cause = "has more than one column" if found else "has no column"
            raise InputError(f'{self.path}: {cause} "{column}"')
        return found[0]

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the first telling cell shows. Failing that, the separator's usual one."""
        marks = set()
        for cell in itertools.chain.from_iterable(self.rows):
            if ("," in cell or "." in cell) and looks_like_number(cell):
                if proven := decimal_mark_in(cell):
                    return proven
                marks.add("," if "," in cell else ".")
        if len(marks) == 1 and not self.thousands:
            return marks.pop()
        return {";": ",", ",": "."}.get(self.separator, None if "," in marks else ".")

    def _number(self, row: int, column: str, cell: str, allow_blank: bool) -> float:
        if allow_blank and cell.strip().casefold() in _BLANKS:
            return math.nan
        try:
            return parse_number(cell, self._decimal_mark)
        except ValueError as error:
            cause = f'"{cell.strip()[:40]}" {error}' if cell.strip() else "the cell is empty"
            raise self.error(row, f'column "{column}": {cause}') from error


def read_table(path: PathLike, required: Sequence[str] = ()) -> Table:
    """Read a table whose header has the `required` columns, passing over titles and empty rows."""
    return parse_table(path, read_text(path, MAX_BYTES), required)


def parse_table(path: PathLike, text: str, required: Sequence[str] = ()) -> Table:
    """Like `read_table`, for the text of the file at `path`."""
    with blaming(path):
        separator, header_line = find_header(text, required)
        preamble: list[str] = []
        records = split_rows(text, separator)
        for line, header in records:
            if line == header_line:
                break
            preamble.append(separator.join(header).rstrip(separator))
        columns = [_unguarded(name.strip()) for name in header]
        while not columns[-1]:
            columns.pop()
        rows, lines = body_rows(records, header, len(columns))
    return Table(Path(path), tuple(columns), rows, lines, tuple(preamble), separator)


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a comma-separated table. None and NaN become empty cells."""
    text = table_text(header, rows)
    # Excel takes a file without the mark for the local code page.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The text of a table in which no cell can be taken for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_guarded, row) for row in itertools.chain([header], rows))
    return text.getvalue()


def _located(folder: Path, cell: str) -> Path:
    """macOS writes an accent as a character of its own, and other systems tell the two apart."""
    typed = PureWindowsPath(cell).as_posix()
    spellings = [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, (folder / name for name in spellings)), folder / typed)


def _guarded(cell: object) -> object:
    if isinstance(cell, float | np.floating):
        return None if math.isnan(cell) else str(cell)
    if cell is None or isinstance(cell, int | np.integer):
        return cell
    text = str(cell)
    return "'" + text if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
