"""Numbers as people type them and spreadsheets save them, in any locale."""

import math
import re

_SPELLINGS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_GROUP_SPACES = re.compile(r"(?<=\d)[\s'](?=\d{3}(?!\d))")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{group}]\d\d\d)+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def decimal_mark_in(cell: str) -> str | None:
    """The decimal mark that a cell proves, if it is a number that reads in one way only."""
    text = _tidied(cell)
    marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(text)]
    return marks[0] if len(marks) == 1 else None


def looks_like_number(cell: str) -> bool:
    """Tell whether a cell is a number with either decimal mark."""
    text = _tidied(cell)
    return any(number.fullmatch(text) for number in _NUMBER.values())


def parse_number(cell: str, mark: str | None = ".") -> float:
    """Read one finite number. `mark` is the file's decimal mark, or None if that is unknown.

    Raises `ValueError`, whose message goes on from the cell's text.
    """
    text = _tidied(cell)
    if _EITHER_MARK.fullmatch(text) and (mark is None or mark not in text):
        raise ValueError(
            "could have a decimal or a thousands separator; "
            "save with one decimal mark and no thousands separators"
        )
    mark = decimal_mark_in(text) or mark or "."
    if _NUMBER[mark].fullmatch(text):
        value = float(text.replace("." if mark == "," else ",", "").replace(",", "."))
        if math.isfinite(value):
            return value
    raise ValueError("is not a number")


def _tidied(cell: str) -> str:
    return _GROUP_SPACES.sub("", cell.strip().translate(_SPELLINGS))
