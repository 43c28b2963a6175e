"""MNI tag point files, which hold one or two RAS positions for each point."""

import re

import numpy as np

from saakscope.errors import InputError
from saakscope.files.numbers import looks_like_number, parse_number
from saakscope.files.points.points import Points

_SIGNATURE = "MNI Tag Point File"
_TOKEN = re.compile(r'"[^"\n]*"|[%#].*|[;=\n]|[^\s;="]+|"')
_EXTRA_NUMBERS = 3
"""A weight, a structure's number and a patient's may stand between position and label."""


def parse(text: str) -> list[Points]:
    """Read the points of each volume."""
    tokens = [token for token in _TOKEN.findall(text) if token[0] not in "%#"]
    expected = f"{_SIGNATURE} Volumes = ([12]) ; Points =".lower()
    words = [(n, token) for n, token in enumerate(tokens) if token != "\n"][:10]
    header = re.fullmatch(expected, " ".join(token.lower() for _, token in words))
    if not header:
        raise InputError("is not an MNI tag point file of one or two volumes")
    start, width = words[-1][0] + 1, 3 * int(header[1])
    if ";" not in tokens[start:]:
        raise InputError("the file is cut short: no semicolon ends its points")
    end = tokens.index(";", start)
    if any(token not in "\n;" for token in tokens[end:]):
        raise InputError("has text after the semicolon that ends its points")
    rows, names = [], []
    line, record = tokens[:start].count("\n") + 1, list[str]()
    for token in [*tokens[start:end], "\n"]:
        if token != "\n":
            record.append(token)
        if record and token[0] in '\n"':
            position, name = _record(record, width, line)
            rows.append(position)
            names.append(name)
            record = []
        line += token == "\n"
    table = np.reshape(rows, (-1, width))
    return [Points.numbered(table[:, n : n + 3], names) for n in range(0, width, 3)]


def text(sides: list[Points]) -> str:
    """The file for one set of points or two."""
    positions = np.hstack([side.positions for side in sides]).tolist()
    labels = [re.sub(r"\s", " ", name).replace('"', "'") for name in sides[0].names]
    rows = "".join(
        f'\n {" ".join(map(repr, row))} "{label}"'
        for row, label in zip(positions, labels, strict=True)
    )
    return f"{_SIGNATURE}\nVolumes = {len(sides)};\n% RAS millimetres\n\nPoints ={rows};\n"


def _record(tokens: list[str], width: int, line: int) -> tuple[list[float], str]:
    name = "" if looks_like_number(tokens[-1]) else tokens.pop().strip('"')
    if len(tokens) - width not in (0, _EXTRA_NUMBERS):
        raise InputError(f"line {line}: has {len(tokens)} numbers, where a point needs {width}")
    try:
        return [parse_number(token.replace(",", ".")) for token in tokens[:width]], name
    except ValueError as error:
        raise InputError(f"line {line}: a coordinate {error}") from error
