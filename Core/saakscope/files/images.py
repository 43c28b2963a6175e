"""Read and write scalar 3D images. Each format's library is imported only when it is needed."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from saakscope.errors import InputError
from saakscope.files.atomic import atomic_path
from saakscope.files.dicom.scan import looks_like_dicom
from saakscope.files.limits import check_affine
from saakscope.files.paths import PathLike, file_size, reading, require_suffix, suffix_of
from saakscope.progress import Progress, silent
from saakscope.volume import Array, Volume

NRRD = (".nrrd", ".nhdr")
_META = (".mha", ".mhd")
_NIFTI = (".nii", ".nii.gz")
_MINC = (".mnc", ".mnc.gz", ".mnc2")
WRITABLE = NRRD + _NIFTI + _META
READABLE = WRITABLE + _MINC

_LARGEST_VALUE = float(np.finfo(np.float32).max)


def read_image(path: PathLike, series: str | None = None, progress: Progress = silent) -> Volume:
    """Read a NIfTI, NRRD, MetaImage or MINC file, or a DICOM folder or one of its files.

    `series` chooses among a DICOM folder's series, by the number that the refusal lists.
    """
    return read_layers(path, series, progress, layered=False)[0][0]


def write_image(path: PathLike, volume: Volume, compress: bool = False) -> None:
    """Write an image in the format that its extension names."""
    write_layers(path, [volume], {}, compress)


def read_layers(
    path: PathLike, series: str | None = None, progress: Progress = silent, layered: bool = True
) -> tuple[list[Volume], dict[str, str]]:
    """Read a file's volumes, of which only a ``.seg.nrrd`` has several, and its header fields."""
    source, fields = Path(path), dict[str, str]()
    suffix = suffix_of(path, READABLE)
    with reading(path):
        if not source.is_dir():
            file_size(path)
        if source.is_dir() or not suffix:
            layers = [_read_dicom(source, series, progress)]
        elif suffix in _NIFTI + _MINC:
            from saakscope.files.nibabel_formats import read_minc, read_nifti

            layers = [read_nifti(source) if suffix in _NIFTI else read_minc(source)]
        else:
            from saakscope.files import itk_formats

            layers, fields = itk_formats.read(source, suffix, layered)
        for layer in layers:
            check_affine(layer.affine)
            _check_values(layer.voxels)
    return layers, fields


def write_layers(
    path: PathLike, layers: list[Volume], fields: Mapping[str, str], compress: bool
) -> None:
    """Write volumes of one grid. Only NRRD takes more than one, or header fields."""
    suffix = require_suffix(path, WRITABLE)
    layers = [layer.with_voxels(_storable(layer.voxels)) for layer in layers]
    with atomic_path(path) as scratch:
        if suffix in _NIFTI:
            from saakscope.files.nibabel_formats import write_nifti

            write_nifti(scratch, layers[0], suffix.endswith(".gz"))
        else:
            from saakscope.files import itk_formats

            itk_formats.write(scratch, suffix, layers, fields, compress)


def _read_dicom(path: Path, series: str | None, progress: Progress) -> Volume:
    if not (path.is_dir() or looks_like_dicom(path)):
        raise InputError(
            f"unknown format; give a DICOM folder or a file ending in {', '.join(READABLE)}"
        )
    from saakscope.files.dicom.volume import read_dicom

    return read_dicom(path, series, progress)


def _check_values(voxels: Array) -> None:
    if voxels.dtype.kind == "c":
        raise InputError("holds complex numbers; save their magnitude")
    limit = _LARGEST_VALUE
    if (
        voxels.dtype.kind == "f"
        and not -limit <= float(voxels.min()) <= float(voxels.max()) <= limit
    ):
        count = sum(np.count_nonzero(~(np.abs(plane) <= limit)) for plane in voxels)
        raise InputError(
            f"{count:,} of its voxels are NaN or infinite; replace them with the background value"
        )


def _storable(voxels: Array) -> Array:
    if voxels.dtype == bool:
        return voxels.view(np.uint8)
    kind = np.dtype(np.float32) if voxels.dtype == np.float16 else voxels.dtype
    return voxels.astype(kind.newbyteorder("="), copy=False)
