"""NIfTI and MINC files, through nibabel.

ITK reads a cut NIfTI file without complaint, refuses a slightly skewed one, takes MINC's RAS for
LPS and can't read MINC 1.
"""

import gzip
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.externals.netcdf import netcdf_file

from saakscope.errors import InputError
from saakscope.files.limits import CUT_SHORT, check_size, not_scalar, spatial_shape
from saakscope.volume import Array, Volume

_REVERSED_AXES = [2, 1, 0, 3]
_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_SCANNER_FRAME = 1
_SAME_FORM_VOXELS = 0.05
_LONGEST_NIFTI1_AXIS = 32767
_SLAB_VOXELS = 1 << 22


def read_nifti(path: Path) -> Volume:
    """Read a NIfTI 1 or 2 file, compressed or not, whatever its name says."""
    with _opened(path) as stream:
        with _calling_nibabel("is not a NIfTI file, or is cut short"):
            start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
            second = nibabel.Nifti2Header.may_contain_header(start)
            kind: Any = nibabel.Nifti2Header if second else nibabel.Nifti1Header
            header = kind(start[: kind.sizeof_hdr])
            stored = nibabel.arrayproxy.ArrayProxy(stream, header, mmap=False)
            affine = _nifti_affine(header)
        if stored.dtype.kind not in "iuf" or max(stored.shape[4:], default=1) > 1:
            raise not_scalar()
        shape = spatial_shape(stored.shape)
        check_size(shape, stored.dtype.itemsize, path.stat().st_size)
        with _calling_nibabel(CUT_SHORT):
            voxels = _read_in_slabs(stored.reshape(shape))
            stream.read(1)  # Reaching the end makes gzip compare its checksum.
    return Volume(voxels, affine[:, _REVERSED_AXES])


def read_minc(path: Path) -> Volume:
    """Read a MINC 1 or 2 file."""
    with _opened(path) as stream:
        with _calling_nibabel("is not a MINC file, or is cut short"):
            first = stream.read(3) == b"CDF"
            stream.seek(0)
            if first:
                minc: Any = nibabel.minc1.Minc1File(_CheckedNetcdf(stream, path.stat().st_size))
            else:
                import h5py

                minc = nibabel.minc2.Minc2File(h5py.File(stream, "r"))
            shape, affine = minc.get_data_shape(), minc.get_affine()
        shape = spatial_shape(shape[::-1])[::-1]
        check_size(shape, np.dtype(np.float64).itemsize)
        with _calling_nibabel(CUT_SHORT):
            voxels = minc.get_scaled_data().reshape(shape).astype(np.float32)
    return Volume(voxels, affine)


def write_nifti(path: Path, volume: Volume, compress: bool) -> None:
    """Write NIfTI with the volume's exact affine, in millimetres."""
    affine = volume.affine[:, _REVERSED_AXES]
    long = max(volume.shape) > _LONGEST_NIFTI1_AXIS
    kind: Any = nibabel.Nifti2Image if long else nibabel.Nifti1Image
    image = kind(volume.voxels.T, affine, dtype=volume.voxels.dtype)
    image.set_qform(affine, _SCANNER_FRAME)
    image.set_sform(affine, _SCANNER_FRAME)
    image.header.set_xyzt_units("mm")
    # No name or time in the gzip header, so that equal voxels give equal files.
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else file as stream,
    ):
        image.to_stream(stream)


def _nifti_affine(header: Any) -> Array:
    """Choose between the header's two affines as Slicer does, so that drawn labels fit."""
    sform, sform_code = header.get_sform(coded=True)
    if sform_code and not np.linalg.det(sform):
        sform_code = 0
    if sform_code == _SCANNER_FRAME or (sform_code and not header["qform_code"]):
        affine = sform
    elif header["qform_code"]:
        affine = header.get_qform()
        tolerance = _SAME_FORM_VOXELS * max(header.get_zooms()[:3])
        if sform_code and np.allclose(sform, affine, atol=tolerance):
            affine = sform
    else:
        affine = np.diag([*header["pixdim"][1:4] * (-1, -1, 1), 1.0])
    scale = _MILLIMETRES_BY_UNIT_CODE.get(int(header["xyzt_units"]) & 0b111, 1.0)
    return np.asarray(np.diag([scale, scale, scale, 1.0]) @ affine)


def _read_in_slabs(stored: Any) -> Array:
    """Read as ``[k, j, i]``, a few slices at a time: nibabel scales whole arrays in float64."""
    scaled = (stored.slope, stored.inter) != (1, 0)
    voxels = np.empty(stored.shape[::-1], np.float32 if scaled else stored.dtype.newbyteorder("="))
    step = max(_SLAB_VOXELS // voxels[0].size, 1)
    for start in range(0, len(voxels), step):
        voxels[start : start + step] = stored[..., start : start + step].T
    return voxels


class _CheckedNetcdf(netcdf_file):
    """MINC 1's container loads its voxels on opening, so this checks their number before that."""

    _stored: int

    def __init__(self, stream: Any, stored: int) -> None:
        self._stored = stored
        super().__init__(stream)

    def _read_var_array(self) -> None:
        sizes = [size for axis, size in self.dimensions.items() if axis.endswith("space")]
        frames = self.dimensions.get("time") or 1
        check_size(spatial_shape([*sizes, frames]), 1, self._stored)
        super()._read_var_array()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield gzip.GzipFile(fileobj=file) if zipped else file


@contextmanager
def _calling_nibabel(cause: str) -> Iterator[None]:
    """On a damaged file nibabel, h5py and zlib raise errors of a dozen kinds, and log more."""
    log = logging.getLogger("nibabel.global")
    was_disabled, log.disabled = log.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise InputError(cause) from error
    finally:
        log.disabled = was_disabled
