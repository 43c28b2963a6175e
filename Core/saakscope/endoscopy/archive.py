"""The uncompressed array files in which a job hands a prepared case to its caller."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from saakscope.errors import InputError
from saakscope.files.atomic import atomic_path
from saakscope.files.paths import PathLike
from saakscope.volume import Array

VERSION = 1


def write_arrays(path: PathLike, kind: str, arrays: Mapping[str, Any]) -> None:
    """Write named arrays, with their kind and the format's version."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, format=f"saakscope-{kind}", version=VERSION, **arrays)


@contextmanager
def reading_arrays(path: PathLike, kind: str) -> Iterator[Mapping[str, Array]]:
    """Yield a file's arrays. One that is missing or misshapen becomes an `InputError`."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if arrays["format"] != f"saakscope-{kind}":
                raise KeyError(kind)
            if arrays["version"] > VERSION:
                raise InputError(f"{path}: written by a newer SaakScope; update this one")
            yield arrays
    except InputError:
        raise
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a whole {kind} file from 'fly --prepare'") from error
