"""The container of every model: a ZIP file of JSON and plain arrays, which can't run code."""

import json
import math
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from saakscope.errors import InputError
from saakscope.files.atomic import atomic_path
from saakscope.files.paths import MEGABYTE, PathLike, file_size, reading
from saakscope.volume import Array

FORMAT = "saakscope-model"
VERSION = 1
MAX_BYTES = 1000 * MEGABYTE
MAX_DESCRIPTION_BYTES = 16 * MEGABYTE
MAX_ARRAYS = 20_000

_DESCRIPTION = "model.json"
_PLAIN_KINDS = "biuf"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model of one `kind`: settings that JSON can hold, and arrays of plain numbers."""

    kind: str
    info: dict[str, Any]
    arrays: dict[str, Array]

    def array(self, name: str, shape: Sequence[int | None], kinds: str = "f") -> Array:
        """An array that is finite, of that shape (None: any size) and of a NumPy dtype kind."""
        array = self.arrays.get(name)
        if (
            array is None
            or array.dtype.kind not in kinds
            or array.ndim != len(shape)
            or any(want not in (None, size) for want, size in zip(shape, array.shape, strict=True))
            or not np.isfinite(array).all()
        ):
            raise InputError(f'the model is damaged: its array "{name}" is missing or not valid')
        return array


def write_model(path: PathLike, model: ModelFile) -> None:
    """Write a model under exactly the name given. Equal models give equal files."""
    description = {"format": FORMAT, "version": VERSION, "kind": model.kind, "info": model.info}
    text = json.dumps(description, indent=1, allow_nan=False, default=lambda x: x.tolist())
    arrays = {name: np.asarray(array) for name, array in model.arrays.items()}
    if odd := [name for name, array in arrays.items() if array.dtype.kind not in _PLAIN_KINDS]:
        raise TypeError(f"not plain numbers: {odd}")
    with atomic_path(path) as scratch:
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(_DESCRIPTION, "w") as member:
                member.write(text.encode())
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
        try:
            _check_sizes(archive.infolist())
        except InputError as error:
            raise InputError(f"{path}: {error}; train on fewer or smaller scans") from error


def read_model(path: PathLike) -> ModelFile:
    """Read a model, checking every size before memory is taken for it."""
    with reading(path):
        if file_size(path) > MAX_BYTES:
            raise _too_large()
        with Path(path).open("rb") as file, warnings.catch_warnings(action="ignore"):
            try:
                return _read_archive(zipfile.ZipFile(file))
            except InputError:
                raise
            except _DAMAGE as error:
                raise InputError("is not a SaakScope model, or is cut short or damaged") from error


def _read_archive(archive: zipfile.ZipFile) -> ModelFile:
    members = archive.infolist()
    _check_sizes(members)
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("zipfile doesn't bound what other methods expand to")
    with archive.open(_DESCRIPTION) as member:
        text = member.read(MAX_DESCRIPTION_BYTES)
    description = json.loads(text, parse_constant=_not_finite, parse_float=_finite)
    version, kind, info = description["version"], description["kind"], description["info"]
    if description["format"] == FORMAT and isinstance(version, int) and version > VERSION:
        raise InputError(f"is a model of format version {version}; update SaakScope to open it")
    if (description["format"], version, type(kind), type(info)) != (FORMAT, VERSION, str, dict):
        raise ValueError("not our description")
    arrays = {
        member.filename.removesuffix(".npy"): _read_array(archive, member)
        for member in members
        if member.filename != _DESCRIPTION
    }
    return ModelFile(kind, info, arrays)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError("later versions have headers of any length")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        size = stream.tell() + math.prod(shape) * dtype.itemsize
        plain = dtype.kind in _PLAIN_KINDS and dtype.itemsize <= 8
        if not plain or size != member.file_size or not all(0 <= n <= MAX_BYTES for n in shape):
            raise ValueError("not the plain array that the member has room for")
        stream.seek(0)
        array = np.lib.format.read_array(stream, allow_pickle=False)
    return np.asarray(array, dtype.newbyteorder("="), order="C")


def _check_sizes(members: Sequence[zipfile.ZipInfo]) -> None:
    described = sum(member.file_size for member in members if member.filename == _DESCRIPTION)
    total = sum(member.file_size for member in members)
    if total > MAX_BYTES or described > MAX_DESCRIPTION_BYTES or len(members) > MAX_ARRAYS:
        raise _too_large()


def _too_large() -> InputError:
    return InputError(
        f"the model is over the limit of {MAX_BYTES // MEGABYTE} MB in {MAX_ARRAYS:,} arrays, "
        f"and {MAX_DESCRIPTION_BYTES // MEGABYTE} MB of settings"
    )


def _finite(text: str) -> float:
    return value if math.isfinite(value := float(text)) else _not_finite(text)


def _not_finite(text: str) -> NoReturn:
    raise ValueError(text)
