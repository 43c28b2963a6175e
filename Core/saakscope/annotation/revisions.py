"""Numbered revisions on a shared drive, without locks."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Generic, TypeVar

from saakscope.annotation.records import decode, encode, require_folder, sync_folder
from saakscope.errors import InputError
from saakscope.files.atomic import write_text

_RECORD = "record.json"


class NewerRevisionError(InputError):
    """Someone else has saved since this work began."""


class DamagedRevisionError(InputError):
    """A revision can't be read. The message has no path above the study, so reports may show it."""


@dataclass(frozen=True)
class Revision:
    """Who saved what when. The first has number 1."""

    number: int
    by: str
    time: str


Saved = TypeVar("Saved", bound=Revision)


@dataclass(frozen=True)
class History(Generic[Saved]):
    """``STUDY/revisions/NAME``: each revision is a folder that appears whole and never changes."""

    folder: Path
    kind: str
    record_type: type[Saved]

    def latest(self) -> Saved | None:
        """The newest revision. If it is damaged, no earlier one stands in for it."""
        number = self.newest_number()
        return self.read(number) if number else None

    def read(self, number: int) -> Saved:
        try:
            text = (self.place(number) / _RECORD).read_bytes()
            revision = decode(self.kind, text, self._from_fields)
            if revision.number != number:
                raise InputError("it is that of another revision")
        except OSError as error:
            raise self.damaged(number, _RECORD, error.strerror or "can't be read") from error
        except InputError as error:
            cause = "cut or damaged" if error.__cause__ else str(error)
            raise self.damaged(number, _RECORD, cause) from error
        return revision

    def damaged(self, number: int, file: str, cause: str) -> DamagedRevisionError:
        return DamagedRevisionError(
            f"revisions/{self.folder.name}/{number:04}/{file}: {cause}; let the drive finish "
            "copying it, or restore it from a backup"
        )

    def place(self, number: int) -> Path:
        return self.folder / f"{number:04}"

    def add(self, revision: Saved, write_files: Callable[[Path], None] | None = None) -> Saved:
        """Store a revision. Raises `NewerRevisionError` if its number is taken."""
        require_folder(self.folder.parents[1])
        self.refuse_if_newer(revision.number - 1)
        staged = self.folder / f".unfinished-{uuid.uuid4().hex[:8]}"
        try:
            write_text(staged / _RECORD, encode(self.kind, asdict(revision)))
            if write_files:
                write_files(staged)
            # No system renames a folder onto one that holds files, so only one saver wins.
            staged.rename(self.place(revision.number))
        except OSError:
            self.refuse_if_newer(revision.number - 1)
            raise
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        sync_folder(self.folder)
        return revision

    def refuse_if_newer(self, number: int) -> None:
        if (newest := self.newest_number()) <= number:
            return
        try:
            by = self.read(newest).by
        except DamagedRevisionError as error:
            raise NewerRevisionError(f"{error}. Your changes were not saved over it") from error
        raise NewerRevisionError(
            f"{self.folder.name}: {by} saved revision {newest} after you opened it, so your "
            "changes were not saved over it"
        )

    def newest_number(self) -> int:
        try:
            names = [path.name for path in self.folder.iterdir()]
        except FileNotFoundError:
            return 0
        return max((int(name) for name in names if name.isdecimal()), default=0)

    def _from_fields(self, **stored: Any) -> Saved:
        # A default in place of a lost field would turn a submitted mask into a draft.
        return self.record_type(**{f.name: stored[f.name] for f in fields(self.record_type)})
