"""Find the separator, the header and the rows in the text of a table."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import mode

from saakscope.errors import InputError
from saakscope.files.numbers import looks_like_number

MAX_CELLS = 25_000_000
MAX_COLUMNS = 5000

Rows = Iterator[tuple[int, list[str]]]

_SEPARATORS = "\t;,|"
_HEADER_WITHIN_ROWS = 60
_HEADER_WITHIN_CHARACTERS = 500_000
_FOOTER = re.compile(r"\s*(grand total|total|sum|mean|average)s?:?\s*", re.IGNORECASE)


def column_key(name: str) -> str:
    """What a column is matched by: ``Time (s)`` and ``time_s`` are the same column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def split_rows(text: str, separator: str) -> Rows:
    """Yield the line number and cells of each row that holds anything."""
    # StringIO would keep a copy at four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: is not valid CSV ({error})") from error


def find_header(text: str, required: Sequence[str]) -> tuple[str, int]:
    """The separator and line of the row with the `required` names, or most like a header."""
    wanted = {column_key(name) for name in required}
    ranked = []
    for separator in _SEPARATORS:
        rows: list[tuple[int, list[str]]] = []
        with suppress(InputError):
            start = split_rows(text[:_HEADER_WITHIN_CHARACTERS], separator)
            rows.extend(itertools.islice(start, _HEADER_WITHIN_ROWS))
        usual_width = mode([len(cells) for _, cells in reversed(rows)] or [0])
        for line, cells in rows:
            names = [cell for cell in cells if cell.strip()]
            found = wanted & {column_key(name) for name in names}
            plausible = not names[0].startswith("# "), len(cells) == usual_width > 1
            words = sum(not looks_like_number(name) for name in names)
            rank = (len(found), *((True, True) if found else plausible), words, -line, len(cells))
            ranked.append((rank, separator, line, found))
    if not ranked:
        raise InputError("holds no table")
    _, separator, line, found = max(ranked, key=lambda entry: entry[0])
    if missing := [name for name in required if column_key(name) not in found]:
        raise InputError(
            f"has no column {', '.join(missing)}; the header needs {', '.join(required)}"
        )
    return separator, line


def body_rows(records: Rows, header: list[str], width: int) -> tuple[list[list[str]], list[int]]:
    """The rows below a header, each of `width` cells, and their line numbers."""
    if width > MAX_COLUMNS:
        raise InputError(f"is over the limit of {MAX_COLUMNS:,} columns")
    rows, lines = [], []
    most_rows = MAX_CELLS // max(width, 10)
    for line, cells in records:
        if cells == header:  # Tables joined end to end repeat it.
            continue
        if len(cells) != width:
            if cells[0].startswith(("# ", "```")):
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
    while len(rows) > 1 and _FOOTER.fullmatch(rows[-1][0]):
        del rows[-1], lines[-1]
    return rows, lines
