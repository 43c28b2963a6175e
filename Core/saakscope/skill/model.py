"""A fitted score model: what it says of a run, and its file. It knows no trainee by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.files.models import ModelFile, read_model, write_model
from saakscope.files.paths import PathLike
from saakscope.files.tables import column_key
from saakscope.skill.levels import LEVELS, to_levels
from saakscope.skill.lines import SCALES, Line
from saakscope.volume import Array

KIND = "skill"
NOT_PREDICTIVE = "not predictive: on new trainees this model did not clearly beat the average score"

_FACTS = {"method": str, "predictive": bool, "rmse": float, "runs": int, "trainees": int}
_RANGE_SLACK = 0.5


@dataclass(frozen=True)
class Score:
    """`effects` says what each metric added to the average score, largest first."""

    value: float
    level: str
    effects: dict[str, float]
    note: str


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """A line through the metrics `names`, and how well it did on trainees left out."""

    names: tuple[str, ...]
    line: Line
    ranges: Array
    """The least and greatest value of each metric in the table, shape (2, names)."""
    level_edges: Array
    method: str
    predictive: bool
    rmse: float
    runs: int
    trainees: int

    @classmethod
    def of_line(cls, line: Line, names: Sequence[str], metrics: Array, **facts: Any) -> ScoreModel:
        """Keep only the metrics that the line uses."""
        used = metrics[:, line.columns]
        return cls(
            tuple(names[column] for column in line.columns),
            Line(np.arange(used.shape[1]), line.scale, line.centre, line.weights, line.mean),
            np.array([used.min(axis=0), used.max(axis=0)]),
            **facts,
        )

    def score(self, metrics: Mapping[str, float]) -> Score:
        """Score one run. Raises `InputError` if it lacks a metric that the model uses."""
        known = {column_key(name): value for name, value in metrics.items()}
        for name in self.names:
            if column_key(name) not in known:
                raise InputError(f'the model needs the metric "{name}", which this run lacks')
        values = np.array([known[column_key(name)] for name in self.names], float)
        if self.line.scale == "log" and not values[0] > 0:
            raise InputError(f'"{self.names[0]}" must be above zero')
        effects = self.line.effects(values[None])[0]
        value = self.line.mean + effects.sum()
        if not np.isfinite(value):
            raise InputError("the model gives no finite score for these metrics")
        return Score(
            float(value),
            LEVELS[int(to_levels(value, self.level_edges))],
            {self.names[i]: float(effects[i]) for i in np.argsort(-np.abs(effects))},
            self._note(values),
        )

    def _note(self, values: Array) -> str:
        if not self.predictive:
            return NOT_PREDICTIVE
        low, high = self.ranges
        outside = np.maximum(low - values, values - high) > _RANGE_SLACK * (high - low)
        names = ", ".join(self.names[i] for i in np.flatnonzero(outside))
        return f"far outside the runs that the model was fitted to: {names}" if names else ""

    def save(self, path: PathLike) -> None:
        info = {name: getattr(self, name) for name in _FACTS}
        info |= {"names": list(self.names), "scale": self.line.scale, "mean": self.line.mean}
        arrays = {
            "centre": self.line.centre,
            "weights": self.line.weights,
            "ranges": self.ranges,
            "level_edges": self.level_edges,
        }
        write_model(path, ModelFile(KIND, info, arrays))

    @classmethod
    def load(cls, path: PathLike) -> ScoreModel:
        stored = read_model(path)
        with blaming(path):
            if stored.kind != KIND:
                raise InputError("not a score model; make one with 'saakscope skill fit'")
            try:
                return cls._from_file(stored)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise InputError("the score model is damaged; fit it again") from error

    @classmethod
    def _from_file(cls, stored: ModelFile) -> ScoreModel:
        info = stored.info
        names = tuple(map(str, info["names"]))
        count = len(names)
        centre, weights = (stored.array(name, (count,)) for name in ("centre", "weights"))
        ranges, edges = stored.array("ranges", (2, count)), stored.array("level_edges", (4,))
        mean, _ = np.asarray_chkfinite([info["mean"], info["rmse"]], float)
        if info["scale"] not in SCALES or (info["scale"] == "log" and count != 1):
            raise ValueError(info["scale"])
        line = Line(np.arange(count), info["scale"], centre, weights, float(mean))
        facts = {name: kind(info[name]) for name, kind in _FACTS.items()}
        return cls(names, line, ranges, edges, **facts)
