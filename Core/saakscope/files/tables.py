"""CSV tables: read as spreadsheets save them in any locale, written so that text stays text."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.files.atomic import write_text
from saakscope.files.numbers import decimal_mark_in, looks_like_number, parse_number
from saakscope.files.paths import MEGABYTE, PathLike, read_text
from saakscope.volume import Array

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 250 * MEGABYTE
MAX_CELLS = 25_000_000

_SEPARATORS = "\t;,|"
_HEADER_WITHIN_ROWS = 60
_HEADER_WITHIN_CHARACTERS = 1_000_000
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def column_key(name: str) -> str:
    """What a column is matched by: ``Time (s)`` and ``time_s`` are the same column."""
    return re.sub(r"[\W_]+", "", name.casefold())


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

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, column: str) -> bool:
        """Tell whether there is such a column, whatever its letter case and punctuation."""
        return column_key(column) in self._positions

    def text(self, column: str) -> list[str]:
        """One column's cells, without the spaces around them."""
        position = self._position(column)
        return [_unguarded(row[position].strip()) for row in self.rows]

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
        cells = [cell.strip('"') for cell in self.text(column)]
        if any("\0" in cell for cell in cells):
            raise InputError(f'{self.path}: the column "{column}" holds no paths')
        return [
            self.path.parent / PureWindowsPath(cell).as_posix() if cell else None for cell in cells
        ]

    def select(self, rows: slice | Iterable[int]) -> Table:
        """The table of some of the rows."""
        kept = range(len(self))[rows] if isinstance(rows, slice) else list(rows)
        return replace(self, rows=[self.rows[n] for n in kept], lines=[self.lines[n] for n in kept])

    def error(self, row: int, cause: str) -> InputError:
        """The refusal of one row, naming its line."""
        return InputError(f"{self.path}: line {self.lines[row]}: {cause}")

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
        cells = itertools.chain.from_iterable(self.rows)
        marked = (cell for cell in cells if "," in cell or "." in cell)
        if proven := next(filter(None, map(decimal_mark_in, marked)), None):
            return proven
        return {";": ",", ",": "."}.get(self.separator)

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
        separator, header_line = _find_header(text, required)
        preamble: list[str] = []
        records = split_rows(text, separator)
        for line, header in records:
            if line == header_line:
                break
            preamble.append(separator.join(header).rstrip(separator))
        columns = [_unguarded(name.strip()) for name in header]
        while not columns[-1]:
            columns.pop()
        rows, lines = _body(records, header, len(columns))
    return Table(Path(path), tuple(columns), rows, lines, tuple(preamble), separator)


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row that holds anything."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: is not valid CSV ({error})") from error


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


def _find_header(text: str, required: Sequence[str]) -> tuple[str, int]:
    """The separator and line of the first row with most of `required`, and most cells."""
    wanted = {column_key(name) for name in required}
    best: tuple[tuple[int, ...], str, int, list[str]] | None = None
    for separator in _SEPARATORS:
        rows: list[tuple[int, list[str]]] = []
        with suppress(InputError):
            start = split_rows(text[:_HEADER_WITHIN_CHARACTERS], separator)
            rows.extend(itertools.islice(start, _HEADER_WITHIN_ROWS))
        for line, cells in rows:
            names = [cell for cell in cells if cell.strip()]
            found = len(wanted & {column_key(name) for name in names})
            comment = len(rows) > 1 and names[0].startswith("# ")
            words = sum(not looks_like_number(name) for name in names[:_HEADER_WITHIN_ROWS])
            rank = (found, not comment, 0 if found else words, -line, len(names))
            if best is None or rank > best[0]:
                best = rank, separator, line, names
    if best is None:
        raise InputError("holds no table")
    _, separator, line, names = best
    present = {column_key(name) for name in names}
    if missing := [name for name in required if column_key(name) not in present]:
        raise InputError(
            f"has no column {', '.join(missing)}; the header needs {', '.join(required)}"
        )
    return separator, line


def _body(
    records: Iterator[tuple[int, list[str]]], header: list[str], width: int
) -> tuple[list[list[str]], list[int]]:
    rows, lines = [], []
    most_rows = MAX_CELLS // max(width, 5)
    for line, cells in records:
        if cells == header:  # Tables joined end to end repeat it.
            continue
        if len(cells) != width:
            if cells[0].startswith("# "):
                continue
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"line {line}: has {len(cells)} cells, but the header has {width}; "
                    "put quotes around cells that hold the separator"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        rows.append(cells)
        lines.append(line)
        if len(rows) > most_rows:
            raise InputError(f"is over the limit of {most_rows:,} rows of {width} cells")
    return rows, lines


def _guarded(cell: object) -> object:
    if isinstance(cell, float | np.floating):
        return None if math.isnan(cell) else str(cell)
    if cell is None or isinstance(cell, int | np.integer):
        return cell
    text = str(cell)
    return "'" + text if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
