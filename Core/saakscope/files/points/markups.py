"""Slicer's markups: ``.mrk.json`` and the older ``.fcsv``."""

import itertools
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.files.points.points import LPS_SIGNS, Points
from saakscope.files.tables import parse_table, table_text
from saakscope.volume import Array

# Slicer takes the version from this name and refuses a file without it. Nothing fetches it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_MILLIMETRES = {"mm": 1.0, "um": 0.001, "cm": 10.0, "m": 1000.0}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SLICER3_COLUMNS = "label,x,y,z,sel,vis"


def parse_json(document: Any) -> list[Points]:
    """Read the placed control points of each markup."""
    try:
        sides = [_markup_points(markup) for markup in document["markups"]]
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError("is not a Slicer markups file, or is damaged") from error
    if not sides:
        raise InputError("holds no markups")
    return sides


def parse_fcsv(path: PathLike, text: str) -> list[Points]:
    """Read a ``.fcsv`` file of Slicer 3, 4 or 5, also after a spreadsheet has saved it."""
    settings, rows = {}, []
    for line in text.split("\n"):
        comment = re.match(r'\s*"?#([^=]*)=?(.*)', line)
        if comment:
            settings[comment[1].strip().lower()] = comment[2].replace('"', "").strip(" \t,;")
        rows.append("" if comment else line)
    modern = "markups fiducial file version" in settings
    columns = settings.get("columns", _FCSV_COLUMNS if modern else _SLICER3_COLUMNS)
    names = re.split(r"\s*[,;\t]\s*", columns)
    first = next((row for row in rows if row.strip(" \t,;")), "")
    separator = next((mark for mark in "\t;" if first.count(mark) >= 3), ",")
    # Slicer 5 appends two columns that its header doesn't name.
    header = separator.join([*names, "status", "automatic"])
    body = "\n".join(rows[1:] if not rows[0] else rows)
    table = parse_table(path, f"{header}\n{body}", ("x", "y", "z"))
    table = replace(table, thousands=False)
    unplaced = [n for n, state in enumerate(table.text("status")) if state in ("0", "1", "3")]
    table = table.select(sorted(set(range(len(table))) - set(unplaced)))
    positions = np.column_stack([table.numbers(axis) for axis in "xyz"])
    signs = _signs(settings.get("coordinatesystem", "RAS"))
    labels = table.text("label") if table.has("label") else ()
    return [Points.numbered(positions * signs, labels, unplaced)]


def json_text(points: Points, kind: str) -> str:
    """A markups file of one ``Fiducial`` list or ``Curve``."""
    positions = (np.reshape(points.positions, (-1, 3)) * LPS_SIGNS + 0.0).tolist()
    markup: dict[str, Any] = {"type": kind, "coordinateSystem": "LPS", "coordinateUnits": "mm"}
    if kind == "Curve":
        markup |= {"locked": True, "display": {"pointLabelsVisibility": False, "glyphScale": 0.5}}
    markup["controlPoints"] = [
        {"id": str(number), "label": name, "position": position, "positionStatus": "defined"}
        for number, (name, position) in enumerate(zip(points.names, positions, strict=True), 1)
    ]
    document = {"@schema": _SCHEMA, "markups": [markup]}
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def fcsv_text(points: Points) -> str:
    """A ``.fcsv`` file. Slicer reads it line by line, so a name stays on one."""
    positions = (np.reshape(points.positions, (-1, 3)) * LPS_SIGNS + 0.0).tolist()
    rows = [
        [number, *position, 0, 0, 0, 1, 1, 1, 0, " ".join(name.split()), "", ""]
        for number, (name, position) in enumerate(zip(points.names, positions, strict=True), 1)
    ]
    table = table_text(_FCSV_COLUMNS.split(","), rows).replace("\r\n", "\n")
    return f"# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n# columns = {table}"


def _markup_points(markup: Any) -> Points:
    units = markup.get("coordinateUnits", "mm")
    unit = units if isinstance(units, str) else units[0]
    if unit not in _MILLIMETRES:
        raise InputError(f'its coordinates are in "{unit}", not in {", ".join(_MILLIMETRES)}')
    points = markup.get("controlPoints", [])
    states = [point.get("positionStatus", "defined").strip().lower() for point in points]
    if unknown := set(states) - {"defined", "undefined", "preview", "missing"}:
        raise InputError(f'a point has the unknown positionStatus "{min(unknown)[:20]}"')
    defined = [state == "defined" for state in states]
    placed = list(itertools.compress(points, defined))
    positions = np.array([point["position"] for point in placed], float).reshape(len(placed), 3)
    positions *= _signs(markup.get("coordinateSystem", "LPS")) * _MILLIMETRES[unit]
    labels = [str(point.get("label") or "") for point in placed]
    return Points.numbered(positions, labels, np.flatnonzero(np.logical_not(defined)).tolist())


def _signs(frame: str) -> Array:
    if frame.upper() in ("RAS", "0"):
        return np.ones(3)
    if frame.upper() in ("LPS", "1"):
        return LPS_SIGNS
    raise InputError(f'its coordinate system is "{frame[:20]}"; only RAS and LPS can be read')
