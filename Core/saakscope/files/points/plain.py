"""Points in plain tables: three coordinate columns for one side, six for pairs."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from saakscope.errors import InputError
from saakscope.files.numbers import looks_like_number
from saakscope.files.paths import PathLike
from saakscope.files.points.points import LPS_SIGNS, Points
from saakscope.files.tables import Table, column_key, parse_table, write_table

_NAME_COLUMNS = ("name", "label", "landmark", "point", "id")
_AXIS = re.compile(r"(?<![a-z])[xyzraslp](?![a-z])")
_POINT_WITHIN_LINES = 100
_FRAMES = ("ras", "lps", "xyz")
_MILLIMETRES = {"cm": 10.0, "m": 1000.0, "um": 0.001, "µm": 0.001}
_UNIT = re.compile(r"[\s_(\[](mm|cm|m|um|µm)[)\]]?$")


def parse(path: PathLike, text: str) -> list[Points]:
    """Read one side or two: RAS, unless the columns are l, p, s or the table says LPS."""
    table = _table(path, text)
    if all(map(table.has, "ijk")) and not _named_sides(table):
        raise InputError("holds voxel indices; give millimetres, in the columns r, a, s")
    sides = _named_sides(table) or _numeric_sides(table)
    used = {column for _, columns in sides for column in columns}
    naming = [name for name in _NAME_COLUMNS if table.has(name)] or [
        name for name in table.columns if name and name not in used and not table.is_numeric(name)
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


def _table(path: PathLike, text: str) -> Table:
    """Like any table, but it may have spaces for separators, no header, or columns twice."""
    lines = text.split("\n")
    start, separator = _first_point(lines)
    if separator == " ":
        lines, separator = [x if x.startswith("#") else "\t".join(x.split()) for x in lines], "\t"
    above = [n for n in range(start or 0) if lines[n].strip(" \t,;") and lines[n][0] != "#"]
    if above and _count_numbers(lines[above[-1]], separator) >= 2:
        start = above.pop()  # A point with a typing error.
    if start is None or (above and len(lines[above[-1]].strip(separator).split(separator)) >= 3):
        table = parse_table(path, "\n".join(lines))
    else:
        header = [f"column {n + 1}" for n in range(lines[start].count(separator) + 1)]
        lines.insert(start, separator.join(header))
        table = parse_table(path, "\n".join(lines), header)
        table = replace(table, lines=[line - 1 for line in table.lines])
    seen: Counter[str] = Counter()
    columns = []
    for name in table.columns:
        seen[name] += 1
        columns.append(name if seen[name] == 1 else f"{seen[name]} {name}")
    return replace(table, columns=tuple(columns), thousands=False)


def _first_point(lines: list[str]) -> tuple[int | None, str]:
    """The first line that has three numbers, and what separates them."""
    for number, line in enumerate(lines[:_POINT_WITHIN_LINES]):
        counts = {separator: _count_numbers(line, separator) for separator in "\t;, "}
        if max(counts.values()) >= 3 and not line.startswith("#"):
            return number, max(counts, key=counts.__getitem__)
    return None, ","


def _count_numbers(line: str, separator: str) -> int:
    return sum(looks_like_number(cell.strip('" ')) for cell in line[:10_000].split(separator))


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
    for axes in groups.values():
        absent = min((set(frame) - set(axes) for frame in _FRAMES), key=len)
        if len(absent) == 1:
            raise InputError(f"needs the column {absent.pop()} beside {', '.join(axes.values())}")
    if len(sides) > 2:
        raise InputError(f"has {len(sides)} sets of coordinate columns; keep one or two")
    # The MR side comes first, unless the names say outright that it is the second.
    first_names = [columns[0].lower() for _, columns in sides]
    if len(sides) == 2 and re.match(r"i?us(?![a-w])|ultra", first_names[0]):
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
