"""Write finished masks under the paper's names, each with a record of how it was made."""

import filecmp
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from saakscope.annotation.records import encode
from saakscope.annotation.revisions import DamagedRevisionError
from saakscope.annotation.study import HIDDEN, Status, Study
from saakscope.annotation.verdict import State
from saakscope.errors import InputError
from saakscope.files.atomic import atomic_path, together, write_text
from saakscope.files.paths import PathLike
from saakscope.progress import Progress, silent

_HANDED_IN = (State.AWAITING, State.EMPTY, State.PASSED, State.DISPUTED, State.NEEDS_REVISION)


@dataclass(frozen=True)
class Exported:
    names: list[str]
    warnings: list[str]


def export_masks(
    study: Study,
    folder: PathLike,
    *,
    only_passed: bool = True,
    viewer: str | None = None,
    progress: Progress = silent,
) -> Exported:
    """Write ``CASE/NAME.nii.gz`` and ``CASE/NAME.json`` for each passed or submitted mask.

    The earlier export of any other mask is taken back, if the study has the same file.
    """
    wanted = (State.PASSED,) if only_passed else _HANDED_IN
    targets = [
        (status, Path(folder, status.task.case, f"{status.task.name}.nii.gz"))
        for status in study.statuses(viewer)
    ]
    _refuse_inputs(study, Path(folder), [path for _, path in targets])
    names, warnings = [], []
    for done, (status, path) in enumerate(targets):
        progress(done / len(targets), "Exporting masks")
        if status.reason == HIDDEN and (only_passed or path.exists()):
            continue  # This viewer can't tell whether it has passed.
        try:
            if status.state in wanted:
                _write(study, status, path)
                names.append(status.task.name)
            elif status.state == State.DAMAGED and path.exists():
                warnings.append(f"the earlier export of {status.task.name} may be out of date")
            elif path.exists():
                removed = _take_back(study, status, path)
                fate = "removed" if removed else "kept, as it has been changed"
                warnings.append(
                    f"{status.task.name} is now {status.state}; its earlier export was {fate}"
                )
        except DamagedRevisionError as error:
            earlier = ", and its earlier export may be out of date" if path.exists() else ""
            warnings.append(f"{status.task.name} was not exported{earlier}: {error}")
    return Exported(names, warnings)


def _refuse_inputs(study: Study, folder: Path, targets: list[Path]) -> None:
    """Masks exported among the scans would be read back as supplied ones, or replace them."""
    supplied = {task.mask.resolve() for task in study.tasks if task.mask}
    home, folder = study.folder.resolve(), folder.resolve()
    among_scans = folder.is_relative_to(home) and not folder.is_relative_to(home / "export")
    if among_scans or any(target.resolve() in supplied for target in targets):
        raise InputError(
            f"{folder}: holds the study's inputs; export to {home / 'export'} or outside the study"
        )


def _take_back(study: Study, status: Status, path: Path) -> bool:
    """A mask that has since failed would otherwise be published among the passed ones."""
    masks, record = study.masks(status.task), _record_file(status, path)
    submitted = (masks.history.read(entry["revision"]) for entry in status.revision.submissions)
    files = filter(Path.exists, map(masks.file, submitted))
    if not any(filecmp.cmp(path, file, shallow=False) for file in files):
        return False
    record.unlink(missing_ok=True)
    path.unlink()
    return True


def _record_file(status: Status, path: Path) -> Path:
    return path.with_name(f"{status.task.name}.json")


def _write(study: Study, status: Status, path: Path) -> None:
    masks = study.masks(status.task)
    revision = status.revision if status.revision.number else masks.latest()
    masks.load(revision)  # The record must not vouch for a file that was overwritten.
    record = {
        "mask": status.task.name,
        "state": status.state,
        "revision": revision.number,
        "time": revision.time,
        "hash": revision.hash,
        "volume_ml": revision.volume_ml,
        "authors": revision.authors,
        "steps": revision.steps,
        "grades": [asdict(grade) for grade in status.grades],
    }
    with together(), atomic_path(path) as scratch:
        shutil.copyfile(masks.file(revision), scratch)
        write_text(_record_file(status, path), encode("export", record))
