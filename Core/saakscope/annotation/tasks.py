"""The masks that a study is to make, found by RESECT's file names or listed in a table."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from saakscope.annotation.settings import CAVITY, TUMOUR, structure_named
from saakscope.errors import InputError
from saakscope.files.tables import read_table

STAGES = ("before", "during", "after")
OWN_FOLDERS = ("grades", "revisions", "positions", "export")

_FORMATS = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha", ".mnc", ".tag", ".csv")
"""In order of preference: RESECT holds every scan both as NIfTI and as MINC."""
_RESECT_NAME = re.compile(
    r"(?P<case>.+?)[-_](?P<role>"
    r"US[-_](?:before|during|after)(?:[-_](?:tumou?r|resection))?"
    r"|MRI[-_](?:before|during|after)US|(?:FLAIR|MRI?|T1)(?:[-_]tumou?r)?"
    rf")(?P<format>{'|'.join(map(re.escape, _FORMATS))})",
    re.IGNORECASE,
)
_FILE_COLUMNS = ("ultrasound", "mr", "mr_labels", "landmarks", "ultrasound_landmarks", "mask")
_TEXT_COLUMNS = ("case", "stage", "structure", "author")
_UNFIT_FOR_A_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|\.$|^$|.{81}')


@dataclass(frozen=True)
class Task:
    """One mask to make: a structure in one ultrasound scan of a case, and the files that help."""

    case: str
    stage: str
    structure: str
    ultrasound: Path
    mr: Path | None = None
    mr_labels: Path | None = None
    landmarks: Path | None = None
    """Both sides' points, or the MR's alone if `ultrasound_landmarks` has the others."""
    ultrasound_landmarks: Path | None = None
    mask: Path | None = None
    """A mask made elsewhere, by `author`."""
    author: str = ""

    @property
    def scan(self) -> str:
        return _composed(f"{self.case}-US-{self.stage}")

    @cached_property
    def name(self) -> str:
        """The paper's name for the mask, such as Case1-US-before-tumor."""
        return f"{self.scan}-{_composed(self.structure)}"


def find_tasks(folder: Path) -> list[Task]:
    """A task for each ultrasound with a RESECT name anywhere under `folder`."""
    cases: dict[str, dict[str, Path]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    ranks: dict[Path, int] = {}
    for rank, name, case, role in sorted(_resect_files(folder)):
        path = Path(name)
        first = cases[spellings.setdefault(case.casefold(), case)].setdefault(role, path)
        is_twin = path != first and rank == ranks[first] and path.suffix.lower() != ".tag"
        if is_twin and not filecmp.cmp(first, path):
            raise InputError(
                f"{first} and {path} differ, but have the same case and role; move one out of "
                "the study, or list the cases in a CSV"
            )
        ranks[path] = rank
    tasks = []
    for case, files in sorted(cases.items(), key=lambda item: _natural_order(item[0])):
        for stage in (stage for stage in STAGES if f"us-{stage}" in files):
            structure = _usual_structure(stage)
            tasks.append(
                Task(
                    case,
                    stage,
                    structure,
                    files[f"us-{stage}"],
                    mr=_first_of(files, "flair", "mri", "mr", "t1"),
                    mr_labels=_first_of(files, "flair-tumor", "mri-tumor", "mr-tumor", "t1-tumor"),
                    landmarks=files.get(f"mri-{stage}us"),
                    mask=files.get(f"us-{stage}-{structure}"),
                )
            )
    if not tasks:
        raise InputError(
            f"{folder}: no ultrasound named like Case1-US-before.nii.gz is in it; for another "
            "layout, open a CSV with the columns case and ultrasound"
        )
    return tasks


def read_tasks(path: Path) -> list[Task]:
    """A task for each row of a table. Paths are absolute, or relative to the table."""
    table = read_table(path, required=("case", "ultrasound"))
    texts = {name: table.text(name) for name in _TEXT_COLUMNS if table.has(name)}
    files = {name: table.paths(name) for name in _FILE_COLUMNS if table.has(name)}
    tasks: dict[str, Task] = {}
    for row in range(len(table)):
        try:
            task = _task_of_row(**{name: cells[row] for name, cells in (texts | files).items()})
        except InputError as error:
            raise table.error(row, str(error)) from error
        if tasks.setdefault(task.name.casefold(), task) is not task:
            raise table.error(row, f"{task.name} is listed twice; tell the rows apart by stage")
    if not tasks:
        raise InputError(f"{path}: lists no case")
    return list(tasks.values())


def _task_of_row(case: Any, stage: Any = "", structure: Any = "", **others: Any) -> Task:
    stage = stage.lower() or STAGES[0]
    structure = structure_named(structure) or _usual_structure(stage)
    for word in (case, stage, structure):
        if _UNFIT_FOR_A_FILE_NAME.search(word):
            raise InputError(f'"{word}" names a case, stage or structure, but can\'t name a file')
    if not others["ultrasound"]:
        raise InputError(f"case {case} has no ultrasound")
    return Task(case, stage, structure, **others)


def _resect_files(folder: Path) -> list[tuple[int, str, str, str]]:
    """The format's rank, path, case and role of each file with a RESECT name."""
    found = []
    for parent, children, names in os.walk(folder):
        children[:] = [c for c in children if c not in OWN_FOLDERS and not c.startswith(".")]
        for name in names:
            if not name.startswith(".") and (match := _RESECT_NAME.fullmatch(name)):
                role = match["role"].lower().replace("_", "-").replace("tumour", TUMOUR)
                rank = _FORMATS.index(match["format"].lower())
                found.append((rank, f"{parent}{os.sep}{name}", match["case"], role))
    return found


def _composed(name: str) -> str:
    """macOS spells accents in file names apart, but a mask's name must be the same everywhere."""
    return unicodedata.normalize("NFC", name)


def _usual_structure(stage: str) -> str:
    return CAVITY if stage in STAGES[1:] else TUMOUR


def _first_of(files: dict[str, Path], *roles: str) -> Path | None:
    return next((files[role] for role in roles if role in files), None)


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
