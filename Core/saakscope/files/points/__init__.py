"""Landmark files: Slicer's markups JSON and ``.fcsv``, MNI ``.tag``, and plain tables."""

import numpy as np
from numpy.typing import ArrayLike

from saakscope.errors import InputError
from saakscope.files import tables
from saakscope.files.atomic import write_text
from saakscope.files.paths import MEGABYTE, PathLike, read_json, read_text, reading, require_suffix
from saakscope.files.points import markups, plain, tag
from saakscope.files.points.points import Points as Points

SUFFIXES = (".json", ".fcsv", ".tag", *tables.SUFFIXES)
PAIR_SUFFIXES = (".tag", ".csv")
MAX_BYTES = 50 * MEGABYTE

_FARTHEST_MM = 1e9


def read_points(path: PathLike, side: int | None = None) -> Points:
    """Read one set of points. From a file of pairs, `side` (0 or 1) chooses which."""
    sides = read_sides(path)
    if len(sides) > 1 and side is None:
        raise InputError(f"{path}: holds {len(sides)} sets of points, where one is needed")
    return sides[min(side or 0, len(sides) - 1)]


def read_pairs(path: PathLike, second: PathLike | None = None) -> tuple[Points, Points]:
    """Read matching points from one file with two sides, or from a file for each side.

    Two lists are matched by name if they have the same distinct names, and otherwise in order.
    """
    sides = read_sides(path) if second is None else [read_points(path), read_points(second)]
    if len(sides) != 2:
        raise InputError(f"{path}: holds no pairs; give a file with both sides, or two files")
    first, other = sides
    if len(first) != len(other):
        raise InputError(
            f"{path}: {len(first)} points can't be paired with the {len(other)} "
            f"of {second or 'its second list'}"
        )
    rows = {name: row for row, name in enumerate(other.names)}
    if len(rows) == len(first) and set(rows) == set(first.names) and first.names != other.names:
        return first, Points(other.positions[[rows[name] for name in first.names]], first.names)
    if lone := _placed(first) ^ _placed(other):
        raise InputError(f"{path}: point {min(lone) + 1} is not placed on both sides")
    return first, other


def read_sides(path: PathLike) -> list[Points]:
    """Read every set of points in a file: one, or the two sides of its pairs."""
    suffix = require_suffix(path, SUFFIXES)
    with reading(path):
        if suffix == ".json":
            sides = markups.parse_json(read_json(path, MAX_BYTES))
        elif suffix == ".tag":
            sides = tag.parse(read_text(path, MAX_BYTES))
        else:
            parse = markups.parse_fcsv if suffix == ".fcsv" else plain.parse
            sides = parse(path, read_text(path, MAX_BYTES))
        if not all(np.all(np.abs(side.positions) < _FARTHEST_MM) for side in sides):
            raise InputError("a coordinate is not a finite number of millimetres")
    return sides


def write_points(path: PathLike, points: Points) -> None:
    """Write points in the format that the extension names, stating their frame."""
    suffix = require_suffix(path, (".json", ".fcsv", *PAIR_SUFFIXES))
    if suffix == ".json":
        write_text(path, markups.json_text(points, "Fiducial"))
    elif suffix == ".fcsv":
        write_text(path, markups.fcsv_text(points))
    else:
        _write_sides(path, [points])


def write_pairs(path: PathLike, first: Points, second: Points) -> None:
    """Write matching points, under the names of `first`, as ``.tag`` or ``.csv``."""
    _write_sides(path, [first, second])


def write_curve(path: PathLike, positions: ArrayLike) -> None:
    """Write a Slicer curve through RAS positions."""
    write_text(path, markups.json_text(Points.numbered(positions), "Curve"))


def _placed(points: Points) -> set[int]:
    return set(range(len(points) + len(points.unplaced))) - set(points.unplaced)


def _write_sides(path: PathLike, sides: list[Points]) -> None:
    if require_suffix(path, PAIR_SUFFIXES) == ".tag":
        write_text(path, tag.text(sides))
    else:
        plain.write(path, sides)
