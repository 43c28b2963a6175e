"""The folder of a task's runs: a subfolder for each trainee, with ``run-001.csv`` and so on."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.runs import name_key, read_run
from saakscope.files.tables import write_table
from saakscope.skill.metrics import Metrics, run_metrics

SCORE_SHEET = "scores.csv"

_RUN = re.compile(r"run-(\d+)\.csv")
_FOLDER_NAME = re.compile(r'[^<>:"/\\|?*\x00-\x1f]{1,80}(?<![. ])')


@dataclass(frozen=True)
class Result:
    """A run's metrics or, if its file can't be read, the `problem`."""

    path: Path
    metrics: Metrics
    tools: dict[str, Metrics]
    problem: str = ""


def name_problem(trainee: str) -> str:
    """Why a trainee's name can't be that of a folder, or ""."""
    if not trainee.strip():
        return _("Type the trainee's name or code.")
    if not _FOLDER_NAME.fullmatch(trainee.strip()):
        return _('The name becomes a folder: leave out < > : " / \\ | ? * and a final dot.')
    return ""


def runs_of(folder: Path, trainee: str) -> list[Path]:
    """A trainee's runs, oldest first."""
    return _runs_in(_own_folder(folder, trainee))


def new_run(folder: Path, trainee: str) -> Path:
    """The name of a trainee's next run, in a folder that exists."""
    own = _own_folder(folder, trainee)
    own.mkdir(parents=True, exist_ok=True)
    return own / f"run-{max(map(_number, _runs_in(own)), default=0) + 1:03}.csv"


def measure(path: Path) -> Result:
    return _measured(path, path.stat().st_mtime_ns if path.exists() else 0)


def write_score_sheet(folder: Path) -> Path:
    """List everyone's runs for ``saakscope skill fit``, in a new file with blank scores."""
    rows = [
        (own.name, None, run.relative_to(folder).as_posix())
        for own in sorted(folder.glob("*"))
        for run in _runs_in(own)
    ]
    if not rows:
        raise InputError(_("There are no runs in that folder yet."))
    sheet, copies = folder / SCORE_SHEET, 1
    while sheet.exists():  # It may hold an instructor's scores.
        copies += 1
        sheet = folder / f"{Path(SCORE_SHEET).stem}-{copies}.csv"
    write_table(sheet, ("trainee", "score", "run"), rows)
    return sheet


@lru_cache(maxsize=1000)
def _measured(path: Path, modified: int) -> Result:
    try:
        return Result(path, *run_metrics(read_run(path)))
    except InputError as error:
        return Result(path, {}, {}, str(error))


def _own_folder(folder: Path, trainee: str) -> Path:
    known = (own for own in folder.glob("*") if name_key(own.name) == name_key(trainee))
    return next(known, folder / trainee.strip())


def _runs_in(own: Path) -> list[Path]:
    return sorted((run for run in own.glob("run-*") if _number(run)), key=_number)


def _number(run: Path) -> int:
    return int(match[1]) if (match := _RUN.fullmatch(run.name)) else 0
