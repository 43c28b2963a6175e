"""NRRD and MetaImage files, through SimpleITK."""

import locale
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from saakscope.errors import InputError, blaming
from saakscope.files.itk import from_itk, to_itk
from saakscope.files.limits import CUT_SHORT, check_size, not_scalar, spatial_shape
from saakscope.files.native import captured_complaints
from saakscope.files.sources import DETACHED
from saakscope.volume import Volume

_FORMATS = {".nrrd": "NRRD", ".nhdr": "NRRD", ".mha": "MetaImage", ".mhd": "MetaImage"}
_READERS = {"NRRD": "NrrdImageIO", "MetaImage": "MetaImageIO"}
_FASTEST_COMPRESSION = 1
_PROBE_BYTES = 1 << 16


def read(path: Path, suffix: str, layered: bool) -> tuple[list[Volume], dict[str, str]]:
    """Read the voxels and the header's fields. With `layered`, a segmentation may have layers."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_READERS[_FORMATS[suffix]])
    reader.SetFileName(itk_name(path))
    with calling_itk(f"is not a {_FORMATS[suffix]} file, or is damaged"):
        reader.ReadImageInformation()
    fields = {
        key: reader.GetMetaData(key).encode(errors="surrogateescape").decode(errors="replace")
        for key in reader.GetMetaDataKeys()
        if key.isascii()
    }
    layers = reader.GetNumberOfComponents()
    if layers > 1 and not (layered and any(key.startswith("Segment") for key in fields)):
        raise not_scalar()
    shape = spatial_shape(reader.GetSize())
    if reader.GetPixelID() == sitk.sitkUnknown:
        raise not_scalar()
    voxel_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(shape, voxel_bytes * layers, None if suffix in DETACHED else path.stat().st_size)
    if reader.GetDimension() > 3:
        reader.SetExtractSize([*shape] + [0] * (reader.GetDimension() - 3))
    missing_data = "its data file is missing, cut short or damaged"
    with calling_itk(missing_data if suffix in DETACHED else CUT_SHORT):
        volume = from_itk(reader.Execute())
    if layers == 1:
        return [volume], fields
    return [volume.with_voxels(volume.voxels[..., n].copy()) for n in range(layers)], fields


def write(
    path: Path, suffix: str, layers: list[Volume], fields: Mapping[str, str], compress: bool
) -> None:
    """Write one volume, or several on one grid as the components of each voxel."""
    volume = layers[0]
    if len(layers) > 1:
        volume = volume.with_voxels(np.stack([layer.voxels for layer in layers], axis=-1))
    image = to_itk(volume)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    # ITK knows lower-case extensions only, and would give a.mhd and a.nhdr the same data file.
    spelled = path.with_name(path.name + suffix)
    try:
        with blaming(path.name), calling_itk("can't be written"):
            sitk.WriteImage(image, itk_name(spelled), compress, _FASTEST_COMPRESSION)
    finally:
        for file in path.parent.iterdir():
            _raise_if_disk_is_full(file)
    spelled.replace(path)


def itk_name(path: Path) -> str:
    """A path as SimpleITK takes it: one that isn't UTF-8 would abort the process."""
    try:
        return os.fsencode(path).decode()
    except UnicodeError as error:
        raise InputError("its path is in a legacy encoding; rename the file or folder") from error


@contextmanager
def calling_itk(cause: str) -> Iterator[None]:
    """Turn ITK's page of complaints, raised or only printed, into one `cause`."""
    with captured_complaints() as complaints, _utf8_file_names():
        try:
            yield
        except RuntimeError as error:
            if re.search("bad_alloc|bad allocation|Failed to allocate", str(error)):
                raise MemoryError from error
            raise InputError(cause) from error
        complaints.seek(0)
        if re.search(rb"Uncompress failed|not read completely", complaints.read()):
            raise InputError(cause)


@contextmanager
def _utf8_file_names() -> Iterator[None]:
    """ITK hands UTF-8 names to the C library, which on Windows expects a legacy code page."""
    before = locale.setlocale(locale.LC_CTYPE)
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, before)


def _raise_if_disk_is_full(file: Path) -> None:
    """ITK overlooks some failed writes, and names the cause of none, so try to write on."""
    with file.open("ab") as written:
        size = written.tell()
        written.write(bytes(_PROBE_BYTES))
        written.truncate(size)
