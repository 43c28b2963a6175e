"""Write files so that a reader sees the old content or the new, never a part."""

import os
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from saakscope.errors import InputError
from saakscope.files.paths import PathLike, require_suffix
from saakscope.files.sources import is_part_of

_WRITE_PERMISSIONS = 0o222
_STARTED = time.time()


@dataclass
class _Batch:
    """Finished files that wait in scratch folders, by their destination."""

    tidying: ExitStack
    waiting: dict[Path, Path] = field(default_factory=dict)


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def together() -> Iterator[None]:
    """Hold back all that this thread writes in the block, then land all of it or none."""
    if _batch.get():
        yield
        return
    with ExitStack() as tidying:
        batch = _Batch(tidying)
        tidying.callback(_batch.reset, _batch.set(batch))
        yield
        _land(batch.waiting)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move what was written there into place.

    Files written beside the scratch path, such as a detached header's data, move with it.
    """
    target = Path(os.path.realpath(path))
    with together(), _writing(path):
        batch = _batch.get()
        assert batch
        _check_replaceable(path)
        folder = batch.tidying.enter_context(_scratch_folder(target))
        scratch = folder / Path(path).name
        yield scratch
        finished = {target.with_name(file.name): file for file in folder.iterdir()}
        finished.pop(target.with_name(scratch.name), None)
        finished[target] = scratch
        for file in finished.values():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        batch.waiting.update(finished)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def check_output(
    path: PathLike, suffixes: Sequence[str] = (), inputs: Iterable[PathLike | None] = ()
) -> None:
    """Before long work, refuse an output that is an input, of no known format, or unwritable."""
    target = Path(os.path.realpath(path))
    with _writing(path):
        if target.exists() and any(is_part_of(target, Path(item)) for item in inputs if item):
            raise InputError(f"{path}: is also an input; choose another name for the output")
        _check_replaceable(path)
        if suffixes:
            require_suffix(path, suffixes)
        with _scratch_folder(target) as folder:
            (folder / target.name).write_bytes(b"\0")


def check_output_folder(path: PathLike) -> None:
    """Before long work, refuse a folder that can't be made or written to."""
    with _writing(path), _scratch_folder(Path(os.path.realpath(path), "probe")):
        pass


def _check_replaceable(path: PathLike) -> None:
    if not Path(path).exists():
        return
    if not Path(path).is_file():
        raise InputError(f"{path}: is a folder or a device; give the name of a file")
    if not Path(path).stat().st_mode & _WRITE_PERMISSIONS:
        raise InputError(f"{path}: is write-protected; choose another name for the output")


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    """Name the user's path, not the scratch one, when the disk is full or read-only."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise InputError(f"{path}: can't be written: {error.strerror}") from error


@contextmanager
def _scratch_folder(target: Path) -> Iterator[Path]:
    """A hidden folder beside `target`. Parents made for it go again if they stay empty."""
    made = [folder for folder in target.parents if not folder.exists()]
    prefix = f".saakscope-{zlib.crc32(os.fsencode(target.name)):08x}"
    _remove_leftovers(target.parent, prefix)
    # Not tempfile's: on Windows, files moved out of those stay readable by their owner alone.
    scratch = target.with_name(prefix + os.urandom(3).hex())
    try:
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _remove_leftovers(parent: Path, prefix: str) -> None:
    """Remove what killed writers of one file left. Newer folders may belong to a live one."""
    with suppress(OSError):
        for folder in parent.glob(f"{prefix}*"):
            if folder.stat().st_mtime < _STARTED:
                shutil.rmtree(folder, ignore_errors=True)


def _land(waiting: dict[Path, Path]) -> None:
    """Move the files into place, and put the earlier ones back if one of the moves fails."""
    with ExitStack() as undo:
        for target, scratch in waiting.items():
            with _writing(target):
                earlier = scratch.with_name(f".earlier-{os.urandom(4).hex()}")
                existed = target.exists()
                if existed and len(waiting) > 1:
                    shutil.copyfile(target, earlier)
                with suppress(OSError):  # The target may be new, and FAT has no permissions.
                    shutil.copymode(target, scratch)
                    shutil.copymode(target, earlier)
                scratch.replace(target)
            if not existed:
                undo.callback(target.unlink)
            elif len(waiting) > 1:
                undo.callback(earlier.replace, target)
        undo.pop_all()
