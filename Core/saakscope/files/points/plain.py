"""Points in plain tables: three coordinate columns for one side, six for pairs."""

import re
from pathlib import Path

import numpy as np

from saakscope.errors import InputError
from saakscope.files.numbers import looks_like_number
from saakscope.files.paths import PathLike
from saakscope.files.points.points import LPS_SIGNS, Points
from saakscope.files.tables import Table, column_key, parse_table, write_table

_NAME_COLUMNS = ("name", "label", "landmark", "point", "id")
_AXIS = re.compile(r"(?<![a-z])[xyzraslp](?![a-z])")
_FRAMES = ("ras", "lps", "xyz")
_MILLIMETRES = {"cm": 10.0, "m": 1000.0, "um": 0.001, "µm": 0.001}
_UNIT = re.compile(r"[\s_(\[](mm|cm|m|um|µm)[)\]]?$")


def parse(path: PathLike, text: str) -> list[Points]:
    """Read one side or two. Columns l, p, s are LPS, as is a table that says so; all else is RAS."""
    table = _without_header(path, text) or parse_table(path, text)
    sides = _named_sides(table) or _numeric_sides(table)
    used = {column for _, columns in sides for column in columns}
    naming = [name for name in _NAME_COLUMNS if table.has(name)] or [
        name for name in table.columns if name not in used and not table.is_numeric(name)
    ]
    names = table.text(naming[0]) if naming else []
    found = []
    for frame, columns in sides:
        positions = np.column_stack([table.numbers(name) * _scale(name) for name in columns])
        is_lps = frame == "lps" or (frame == "xyz" and _says_lps(table, columns))
        found.append(Points.numbered(positions * LPS_SIGNS if is_lps else positions, names))
    return found


def write(path: PathLike, sides: list[Points]) -> None:
    """Write a table that Slicer also opens as markups, if it has one side."""
    prefixes = [""] if len(sides) == 1 else ["first_", "second_"]
    positions = np.hstack([side.positions for side in sides]).tolist()
    write_table(
        path,
        ["label", *(prefix + axis for prefix in prefixes for axis in "ras")],
        [[name, *row] for name, row in zip(sides[0].names, positions, strict=True)],
    )


def _without_header(path: PathLike, text: str) -> Table | None:
    """The table of a file whose first row already holds a point."""
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip(" \t,;") and not line.startswith("#")
    ]
    for separator in ("\t", ";", " ", ","):
        rows = [
            line.split() if separator == " " else line.split(separator) for _, line in lines[:1]
        ]
        if rows and sum(looks_like_number(cell.strip('"')) for cell in rows[0]) >= 3:
            break
    else:
        return None
    header = [f"column {n}" for n in range(1, len(rows[0]) + 1)]
    if separator == " ":
        lines, separator = [(n, "\t".join(line.split())) for n, line in lines], "\t"
    body = "\n".join([separator.join(header), *(line for _, line in lines)])
    table = parse_table(path, body, header)
    numbers = [lines[min(line - 2, len(lines) - 1)][0] for line in table.lines]
    # A spreadsheet's tabs may go with decimal commas, but a list of numbers has no thousands.
    usual = "," if separator == "\t" and "," not in body else separator
    return Table(Path(path), table.columns, table.rows, numbers, (), usual)


def _named_sides(table: Table) -> list[tuple[str, list[str]]]:
    """Group columns such as ``MR x``, ``mr_y`` and ``z1`` by what surrounds their axis letter."""
    groups: dict[str, dict[str, str]] = {}
    for column in table.columns:
        name = _UNIT.sub("", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
        if letters := list(_AXIS.finditer(name)):
            letter = letters[-1]
            rest = column_key(name[: letter.start()] + name[letter.end() :])
            if letter[0] in groups.setdefault(rest, {}):
                raise InputError(f'has more than one column "{column}"; name each side\'s columns')
            groups[rest][letter[0]] = column
    sides = [
        (frame, [axes[letter] for letter in frame])
        for axes in groups.values()
        for frame in _FRAMES
        if set(frame) <= set(axes)
    ]
    if len(sides) > 2:
        raise InputError(f"has {len(sides)} sets of coordinate columns; keep one or two")
    # The MR side comes first, unless the names say outright that it is the second.
    first_names = [columns[0].lower() for _, columns in sides]
    if len(sides) == 2 and re.match(r"i?us(?![a-z])|ultra", first_names[0]):
        return sides[::-1] if first_names[1].startswith("mr") else sides
    return sides


def _numeric_sides(table: Table) -> list[tuple[str, list[str]]]:
    columns = [
        name
        for name in table.columns
        if column_key(name) not in _NAME_COLUMNS and table.is_numeric(name)
    ]
    if len(columns) in (4, 7) and np.all(np.diff(table.numbers(columns[0])) == 1):
        columns = columns[1:]
    if len(columns) not in (3, 6):
        raise InputError(
            "needs the columns r, a, s (or x, y, z, or l, p, s) for each set of points"
        )
    return [("xyz", columns[start : start + 3]) for start in range(0, len(columns), 3)]


def _scale(column: str) -> float:
    unit = _UNIT.search(column.lower())
    return _MILLIMETRES.get(unit[1], 1.0) if unit else 1.0


def _says_lps(table: Table, columns: list[str]) -> bool:
    said = " ".join([*table.preamble, *columns]).lower()
    frames = set(re.findall(r"(?<![a-z])(?:lps|ras)(?![a-z])", said))
    if len(frames) > 1:
        raise InputError("mentions both RAS and LPS; name the columns r, a, s or l, p, s")
    return "lps" in frames
