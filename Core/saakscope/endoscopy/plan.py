"""What the surgeon keeps of a case: the route, bookmarks and the CLOSE checklist."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.endoscopy.proximity import DEFAULT_MARGIN_MM
from saakscope.endoscopy.route import BLOCKED, CROSSED, UNCERTAIN, Route, Stretch
from saakscope.errors import InputError, blaming
from saakscope.files.atomic import write_text
from saakscope.files.paths import MEGABYTE, PathLike, read_text
from saakscope.volume import Array

FORMAT = "saakscope-plan"
VERSION = 1
MAX_BOOKMARKS = 200
MAX_ROUTE_MM = 10_000.0
_LARGEST_FILE = 20 * MEGABYTE

CLOSE_ITEMS = (
    "Cribriform plate",
    "Lamina papyracea",
    "Onodi cell",
    "Sphenoid sinus",
    "Ethmoidal artery",
)
SIDES = ("right", "left")
NOT_REVIEWED = "not reviewed"
FINDINGS = (NOT_REVIEWED, "reviewed, nothing to note", "reviewed, take care", "can't be judged")


@dataclass
class Check:
    """One line of the checklist, as the surgeon filled it in."""

    finding: str = NOT_REVIEWED
    note: str = ""


@dataclass
class Bookmark:
    """A named view: the camera's RAS position, its direction and up, and its angle in degrees."""

    name: str
    note: str
    position: Any
    direction: Any
    up: Any
    view_angle: float = 90.0


def blank_checklist() -> dict[str, dict[str, Check]]:
    return {side: {item: Check() for item in CLOSE_ITEMS} for side in SIDES}


@dataclass
class Plan:
    route: Route | None = None
    label: str = ""
    """What the user calls the case. Nothing is ever taken from the scan's header."""
    bookmarks: list[Bookmark] = field(default_factory=list)
    checklist: dict[str, dict[str, Check]] = field(default_factory=blank_checklist)
    margin: float = DEFAULT_MARGIN_MM

    def to_json(self) -> str:
        header = {"format": FORMAT, "version": VERSION, "frame": "RAS", "units": "mm"}
        return json.dumps({**header, **asdict(self)}, default=lambda array: array.tolist())

    @classmethod
    def from_json(cls, text: str) -> Plan:
        try:
            stored = json.loads(text)
            if stored["format"] != FORMAT:
                raise ValueError("it is of another format")
            newer = stored["version"] > VERSION
            if not newer:
                return _plan(stored)
        except KeyError as error:
            raise InputError(f"not a whole SaakScope plan: it has no {error}") from error
        except (
            AttributeError,
            LookupError,
            OverflowError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(f"not a whole SaakScope plan ({error})") from error
        raise InputError("this plan was written by a newer SaakScope; update this one")

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_json() + "\n")

    @classmethod
    def load(cls, path: PathLike) -> Plan:
        with blaming(path):
            return cls.from_json(read_text(path, _LARGEST_FILE))


def check_replaceable(path: Path, plan: Plan) -> None:
    """Refuse to save a plan over a file that has, or may have, notes which the plan lacks."""
    if not path.exists():
        return
    try:
        earlier = Plan.load(path)
    except InputError as error:
        raise InputError(f"{error}; move it away, or choose another folder") from error
    lost_checks = earlier.checklist not in (blank_checklist(), plan.checklist)
    if lost_checks or any(mark not in plan.bookmarks for mark in earlier.bookmarks):
        raise InputError(f"{path}: holds bookmarks or a checklist; choose another folder")


def _plan(stored: dict[str, Any]) -> Plan:
    checklist = blank_checklist()
    for side, checks in checklist.items():
        for item in checks:
            check = stored["checklist"][side][item]
            checks[item] = Check(str(check["finding"]), str(check["note"]))
    if len(stored["bookmarks"]) > MAX_BOOKMARKS:
        raise ValueError(f"more than {MAX_BOOKMARKS} bookmarks")
    return Plan(
        None if stored["route"] is None else _route(stored["route"]),
        str(stored["label"] or ""),
        [_bookmark(each) for each in stored["bookmarks"]],
        checklist,
        float(_numbers(stored["margin"], ())),
    )


def _numbers(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float).reshape(shape)
    if not array.size or not (np.abs(array) < 1e6).all():
        raise ValueError("a number is missing or out of range")
    return array


def _bookmark(stored: dict[str, Any]) -> Bookmark:
    vectors = (
        tuple(_numbers(stored[key], (3,)).tolist()) for key in ("position", "direction", "up")
    )
    position, direction, up = vectors
    angle = float(_numbers(stored["view_angle"], ()))
    if not np.cross(direction, up).any() or not 0 < angle < 180:
        raise ValueError("a bookmark has no view")
    return Bookmark(str(stored["name"]), str(stored["note"]), position, direction, up, angle)


def _route(stored: dict[str, Any]) -> Route:
    stretches = tuple(_stretch(each) for each in stored["stretches"])
    route = Route(_numbers(stored["points"], (-1, 3)), _numbers(stored["target"], (3,)), stretches)
    if route.length > MAX_ROUTE_MM:
        raise ValueError(f"the route is longer than {MAX_ROUTE_MM:g} mm")
    return route


def _stretch(stored: dict[str, Any]) -> Stretch:
    if stored["kind"] not in (UNCERTAIN, CROSSED, BLOCKED):
        raise ValueError("an unknown kind of stretch")
    start, end, peak = _numbers([stored[key] for key in ("start", "end", "peak")], (3,)).tolist()
    position = tuple(_numbers(stored["position"], (3,)).tolist())
    slices = {plane: (int(first), int(last)) for plane, (first, last) in stored["slices"].items()}
    return Stretch(stored["kind"], start, end, peak, position, slices, str(stored["through"]))
