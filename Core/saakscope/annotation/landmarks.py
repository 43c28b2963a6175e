"""Landmark pairs as an annotator works on them, and their revisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.annotation.methods import DEFAULT_METHOD, METHODS
from saakscope.annotation.records import now
from saakscope.annotation.registration import Registration, fit, register
from saakscope.annotation.revisions import History, Revision
from saakscope.annotation.tasks import Task
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.files.points import read_pairs
from saakscope.volume import Array

Positions = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Landmarks:
    """RAS points that pair up by position in their lists; one list may be ahead of the other."""

    mr: Positions = ()
    ultrasound: Positions = ()
    excluded: Sequence[int] = ()
    method: str = DEFAULT_METHOD

    def __post_init__(self) -> None:
        # Plain lists, so that landmarks from a file, a scene and JSON compare equal.
        for side in ("mr", "ultrasound"):
            points = np.asarray(getattr(self, side), float).reshape(-1, 3)
            object.__setattr__(self, side, points.round(6).tolist())
        object.__setattr__(self, "excluded", sorted(self.excluded))
        if self.method not in METHODS or not np.isfinite([*self.mr, *self.ultrasound]).all():
            raise InputError(f"landmarks need finite points and a fit: {', '.join(METHODS)}")

    @classmethod
    def read(cls, path: PathLike, second: PathLike | None = None) -> "Landmarks":
        """From one file with both sides, or from the MR's file and the ultrasound's."""
        mr, ultrasound = read_pairs(path, second)
        return cls(mr.positions.tolist(), ultrasound.positions.tolist())

    @property
    def pairs(self) -> tuple[Array, Array]:
        """The MR and ultrasound points of the complete pairs."""
        count = min(len(self.mr), len(self.ultrasound))
        return np.reshape(self.mr[:count], (-1, 3)), np.reshape(self.ultrasound[:count], (-1, 3))

    def register(self) -> Registration:
        return register(*self.pairs, self.method, self.excluded)

    def propose_partner(self) -> Array | None:
        """Where the other scan shows the first unpaired point; None until the pairs can tell."""
        count = len(self.pairs[0])
        try:
            if len(self.mr) > count:
                return self.fit(DEFAULT_METHOD).forward(self.mr[count])
            if len(self.ultrasound) > count:
                return self.fit(DEFAULT_METHOD).inverse(self.ultrasound[count])
        except InputError:
            pass
        return None

    def without(self, index: int) -> "Landmarks":
        """These landmarks less one pair."""
        return replace(
            self,
            mr=[point for i, point in enumerate(self.mr) if i != index],
            ultrasound=[point for i, point in enumerate(self.ultrasound) if i != index],
            excluded=[i - (i > index) for i in self.excluded if i != index],
        )

    def fit(self, method: str | None = None) -> Warp:
        """The warp alone, without the errors."""
        mr, ultrasound = self.pairs
        used = ~np.isin(np.arange(len(mr)), self.excluded)
        return fit(mr[used], ultrasound[used], method or self.method)


@dataclass(frozen=True)
class LandmarkRevision(Revision):
    landmarks: Landmarks

    def __post_init__(self) -> None:
        stored: Any = self.landmarks
        if not isinstance(stored, Landmarks):
            object.__setattr__(self, "landmarks", Landmarks(**stored))


class LandmarkStore:
    """Saves and loads the landmarks of one task's scan."""

    def __init__(self, folder: Path, task: Task) -> None:
        self.task = task
        self.history = History(folder, "landmarks", LandmarkRevision)

    def latest(self) -> LandmarkRevision:
        return self.history.latest() or self.read(0)

    def read(self, number: int) -> LandmarkRevision:
        """A saved revision, or as number 0 the landmarks that came with the case."""
        if number:
            return self.history.read(number)
        first, second = self.task.landmarks, self.task.ultrasound_landmarks
        return LandmarkRevision(0, "", "", Landmarks.read(first, second) if first else Landmarks())

    def save(self, landmarks: Landmarks, by: str, base: LandmarkRevision) -> LandmarkRevision:
        """Raises `NewerRevisionError` rather than save over someone else's work."""
        if landmarks == base.landmarks:
            return base
        return self.history.add(LandmarkRevision(base.number + 1, by, now(), landmarks))
