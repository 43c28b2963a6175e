"""Numbered revisions on a shared drive, without locks."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Generic, TypeVar

from saakscope.annotation.records import encode, read_record, require_folder, sync_folder
from saakscope.errors import InputError
from saakscope.files.atomic import write_text

_RECORD = "record.json"


class NewerRevisionError(InputError):
    """Someone else has saved since this work began."""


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
    build: Callable[..., Saved]

    def latest(self) -> Saved | None:
        try:
            numbers = [int(path.name) for path in self.folder.iterdir() if path.name.isdecimal()]
        except FileNotFoundError:
            return None
        return self.read(max(numbers)) if numbers else None

    def read(self, number: int) -> Saved:
        return read_record(self.kind, self.place(number) / _RECORD, self.build)

    def place(self, number: int) -> Path:
        return self.folder / f"{number:04}"

    def add(self, revision: Saved, write_files: Callable[[Path], None] | None = None) -> Saved:
        """Store a revision. Raises `NewerRevisionError` if its number is taken."""
        require_folder(self.folder.parents[1])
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
        if (latest := self.latest()) and latest.number > number:
            raise NewerRevisionError(
                f"{self.folder.name}: {latest.by} saved revision {latest.number} after you opened "
                "it, so your changes were not saved over it"
            )
