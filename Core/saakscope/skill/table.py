"""Tables of scored runs: each row has metrics in its columns, or names a run file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from saakscope.errors import InputError
from saakscope.files.runs import name_key, read_run
from saakscope.files.tables import Table, column_key
from saakscope.progress import Progress, silent
from saakscope.skill.metrics import TIME, Metrics, run_metrics
from saakscope.volume import Array

MOST_RUNS = 20_000
MOST_METRICS = 100

_LARGEST_VALUE = 1e12
_NO_METRIC = re.compile(r"trainee|score|run|predicted\w+|prediction\w+")
_LABEL = re.compile(
    r"((run|row|trainee|user|subject|case|session|attempt|trial)(id|no|nr|number)?|id|index|date)?"
)
_TOTAL_TIME = re.compile(
    r"(total|task|completion|elapsed)?(time|duration)(taken)?(in)?(s|secs?|seconds|min|minutes|ms)?"
)


@dataclass(frozen=True, eq=False)
class ScoredRuns:
    """`metrics` has shape (runs, names), with time first."""

    names: list[str]
    metrics: Array
    scores: Array
    trainees: list[str]
    warnings: list[str]


def run_files(table: Table) -> list[Path]:
    """The files that the `run` column names, if it names any."""
    if not table.has("run") or table.is_numeric("run"):
        return []
    return [path for path in table.paths("run") if path]


def scored_runs(table: Table, time: str | None = None, progress: Progress = silent) -> ScoredRuns:
    """Collect what a model is fitted to. `time` names the time column where its name doesn't."""
    _check_size(table)
    scored = np.flatnonzero(np.isfinite(table.numbers("score", allow_blank=True)))
    warnings = []
    if len(scored) < len(table):
        warnings.append(f"rows without a score were left out: {len(table) - len(scored)}")
    table = table.select(scored.tolist())
    if not len(table):
        raise InputError(f"{table.path}: no row has a score")
    trainees = list(map(name_key, table.text("trainee")))
    if "" in trainees:
        raise table.error(trainees.index(""), "the trainee is blank")

    columns = [name for name in table.columns if not _NO_METRIC.fullmatch(column_key(name))]
    names = [c for c in columns if not _LABEL.fullmatch(column_key(c)) and table.is_numeric(c)]
    time_column = _time_column(table, names, time)
    if time_column:
        names = [time_column, *(name for name in names if name != time_column)]
        rows = _column_metrics(table, names)
    else:
        rows = _file_metrics(table, progress)
        names = [name for name in rows[0] if all(name in row for row in rows)]
        columns += [name for row in rows for name in row]
    if unused := [name for name in dict.fromkeys(columns) if name and name not in names]:
        warnings.append(f"not used, being text, a label or not in every run: {', '.join(unused)}")
    metrics = np.array([[row[name] for name in names] for row in rows])
    if (instant := np.flatnonzero(metrics[:, 0] <= 0)).size:
        raise table.error(instant[0], f'"{names[0]}" must be above zero')
    return ScoredRuns(names, metrics, _bounded(table, "score"), trainees, warnings)


def metrics_to_score(
    table: Table, names: Sequence[str], progress: Progress = silent
) -> list[Metrics]:
    """Each row's metrics: from its columns if the table has all of `names`, else from its run."""
    _check_size(table)
    missing = [name for name in names if not table.has(name)]
    if not missing:
        return _column_metrics(table, names)
    if run_files(table):
        return _file_metrics(table, progress)
    raise InputError(f"{table.path}: has no column {', '.join(missing)}, which the model needs")


def _check_size(table: Table) -> None:
    if not len(table):
        raise InputError(f"{table.path}: has no rows")
    if len(table) > MOST_RUNS or len(table.columns) > MOST_METRICS:
        raise InputError(
            f"{table.path}: is over the limit of {MOST_RUNS:,} rows and {MOST_METRICS} columns"
        )


def _time_column(table: Table, names: list[str], chosen: str | None) -> str | None:
    """The metric column that holds the total time, or None to measure the run files instead."""
    if chosen:
        table.numbers(chosen)
        found = [name for name in names if column_key(name) == column_key(chosen)]
    else:
        named = [name for name in table.columns if _TOTAL_TIME.fullmatch(column_key(name))]
        found = [name for name in named if name in names]
        if not found and run_files(table):
            return None
        if named and not found:
            table.numbers(named[0])  # Names the cell that is no number.
        found = found or [name for name in names if re.search("time|duration", name, re.I)]
        found = [name for name in found if "idle" not in name.casefold()]
    if len(found) != 1:
        raise InputError(
            f"{table.path}: can't tell which column is the time taken, which the baseline needs; "
            f'call it "{TIME}", name it with --time, or list run files in a column "run"'
        )
    return found[0]


def _bounded(table: Table, column: str) -> Array:
    values = table.numbers(column)
    if (huge := np.flatnonzero(np.abs(values) > _LARGEST_VALUE)).size:
        raise table.error(huge[0], f'"{column}" is over the limit of {_LARGEST_VALUE:g}')
    return values


def _column_metrics(table: Table, names: Sequence[str]) -> list[Metrics]:
    columns = {name: _bounded(table, name) for name in names}
    return [{name: columns[name][row] for name in names} for row in range(len(table))]


def _file_metrics(table: Table, progress: Progress) -> list[Metrics]:
    rows = []
    for row, path in enumerate(table.paths("run")):
        progress(row / len(table), "Measuring the runs")
        if path is None:
            raise table.error(row, "the run is blank")
        rows.append(run_metrics(read_run(path))[0])
    return rows
