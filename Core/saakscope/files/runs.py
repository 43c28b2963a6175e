"""Practice runs: a CSV row for each tool and sample. See docs/formats/run.md."""

from __future__ import annotations

import csv
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.files.tables import Table, read_table
from saakscope.volume import Array

VERSION = 1
POSITION = ("r", "a", "s")
ORIENTATION = ("qw", "qx", "qy", "qz")
FLAGS = ("camera", "clutch", "shaver", "shaver_stopped", "wall_contact", "in_margin")
AMOUNTS = ("targets_seen", "route_mm")
LONGEST_HOURS = 6
MOST_TOOLS = 16

_VERSION_COLUMN = "run_version"
_FURTHEST_MM = 1e6
_FLAG_WORDS = {"true": 1, "yes": 1, "on": 1, "false": 0, "no": 0, "off": 0, "": 0}


@dataclass(frozen=True, eq=False)
class Track:
    """One tool's samples at rising times: RAS positions (n, 3), unit quaternions w, x, y, z."""

    time: Array
    positions: Array
    orientations: Array
    events: Mapping[str, Array]


Run = dict[str, Track]
"""The tracks by tool name."""


def read_run(path: PathLike) -> Run:
    """Read a run, passing over samples whose pose is blank, as when a tracker loses sight."""
    table = read_table(path, required=("time_s", "tool", *POSITION))
    if len(table) and not all(table.select([-1]).text(c)[0] for c in ("tool", *POSITION)):
        table = table.select(slice(-1))  # A recording that was cut off.
    if table.has(_VERSION_COLUMN) and (table.numbers(_VERSION_COLUMN, True) > VERSION).any():
        raise InputError(f"{path}: is a run of a later version; update SaakScope to open it")
    time, poses = table.numbers("time_s"), _read_poses(table)
    tracked = np.flatnonzero(np.isfinite(poses).all(axis=1))
    if not tracked.size:
        raise InputError(f"{path}: holds no poses")
    if np.ptp(time) > LONGEST_HOURS * 3600:
        raise InputError(f"{path}: lasts over {LONGEST_HOURS} hours; is time_s in seconds?")
    events = {name: _read_event(table, name) for name in (*FLAGS, *AMOUNTS) if table.has(name)}

    run = {}
    for tool, rows in _rows_by_tool(table, tracked).items():
        rows = rows[np.argsort(time[rows], kind="stable")]
        rows = rows[np.append(np.diff(time[rows]) > 1e-6, True)]
        own = {name: np.nan_to_num(values[rows]) for name, values in events.items()}
        run[tool] = Track(time[rows], poses[rows, :3], poses[rows, 3:], own)
    return run


class RunWriter:
    """Writes a new file row by row, so that a crash loses nothing that was recorded."""

    def __init__(self, path: PathLike, events: Sequence[str] = ()) -> None:
        self.path = Path(path)
        self._events = events
        self._file = self.path.open("x", encoding="utf-8", newline="", buffering=1)
        self._rows = csv.writer(self._file)
        self._rows.writerow(["time_s", "tool", *POSITION, *ORIENTATION, *events, _VERSION_COLUMN])

    def add(
        self, time: float, tool: str, position: Array, quaternion: Array, **events: float
    ) -> None:
        """Append a sample, with a value for each event column."""
        pose = [*(f"{x:.3f}" for x in position), *(f"{x:.6f}" for x in quaternion)]
        values = [f"{events[name]:g}" for name in self._events]
        self._rows.writerow([f"{time:.4f}", tool, *pose, *values, VERSION])

    def close(self) -> None:
        self._file.close()


def name_key(name: str) -> str:
    """What tells two tools or trainees apart: not case, spacing or how an accent is encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def _read_poses(table: Table) -> Array:
    columns = POSITION + ORIENTATION if any(map(table.has, ORIENTATION)) else POSITION
    poses = np.tile([0.0, 0, 0, 1, 0, 0, 0], (len(table), 1))
    for index, name in enumerate(columns):
        poses[:, index] = table.numbers(name, allow_blank=True)
    if (far := np.flatnonzero((np.abs(poses) > _FURTHEST_MM).any(axis=1))).size:
        raise table.error(far[0], "the pose is over a kilometre away; is it in millimetres?")
    size = np.linalg.norm(poses[:, 3:], axis=1)
    if (odd := np.flatnonzero(np.abs(size - 1) > 0.2)).size:
        raise table.error(odd[0], "qw, qx, qy and qz are not a unit quaternion")
    poses[:, 3:] /= size[:, None]
    return poses


def _read_event(table: Table, name: str) -> Array:
    if name in FLAGS:
        cells = table.text(name)
        words = {cell: _FLAG_WORDS.get(cell.casefold()) for cell in set(cells)}
        if None not in words.values():
            return np.array([words[cell] for cell in cells], float)
    return table.numbers(name, allow_blank=True)


def _rows_by_tool(table: Table, tracked: Array) -> dict[str, Array]:
    """Each tool's rows, under its name as it first appears."""
    names = table.text("tool")
    keys = {name: name_key(name) for name in set(names)}
    rows: dict[str, list[int]] = {}
    for row in tracked.tolist():
        rows.setdefault(keys[names[row]], []).append(row)
    if "" in rows:
        raise table.error(rows[""][0], "the tool has no name")
    if len(rows) > MOST_TOOLS:
        raise InputError(f"{table.path}: names {len(rows)} tools; the limit is {MOST_TOOLS}")
    return {names[own[0]]: np.array(own) for own in rows.values()}
