"""Decode a DICOM series and put it on a rectangular, evenly spaced grid."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from saakscope.errors import InputError, InputWarning
from saakscope.files.dicom.headers import Header, Slice, read_header
from saakscope.files.dicom.scan import dicom_files
from saakscope.files.dicom.series import Stack, choose_stack
from saakscope.files.itk import RAS_TO_LPS
from saakscope.files.itk_formats import calling_itk, itk_name
from saakscope.files.limits import check_size
from saakscope.parallel import thread_map
from saakscope.progress import Progress, part
from saakscope.volume import Array, Volume

_ON_GRID_VOXELS = 0.1
_WIDEST_GAP_MM = 10.0
_WIDEST_GAP_STEPS = 4.5
_NOTED_GAP_STEPS = 1.5
_FILES_PER_REPORT = 64
_STEP = "Reading DICOM"


def read_dicom(path: Path, series: str | None, progress: Progress) -> Volume:
    """Read the scan in and below a folder, or the one that a file belongs to."""
    files = dicom_files(path)
    headers = []
    for number, file in enumerate(files):
        progress(0.2 * number / len(files), _STEP)
        headers.append(read_header(file))
    stack = choose_stack(headers, series, None if path.is_dir() else path)
    check_size((*stack.header.shape[::-1], len(stack.slices)), 2)
    lps, shape = _grid(stack)
    check_size(shape[::-1], 2)
    # Where each slice's first pixel lies on the grid, in voxels.
    places = Volume(np.zeros(0), lps).to_index([one.origin for one in stack.slices])
    voxels = _decode(stack, part(progress, 0.2, 1))
    regular = np.outer(range(len(places)), (1, 0, 0))
    if voxels.shape != shape or np.abs(places - regular).max() > _ON_GRID_VOXELS:
        voxels = _regridded(voxels, places, shape)
    volume = Volume(voxels, RAS_TO_LPS @ lps)
    if (widest := stack.gaps.max()) > _NOTED_GAP_STEPS * volume.spacing[0]:
        cause = f"slices are missing or uneven; gaps of up to {widest:.3g} mm were interpolated"
        warnings.warn(f"{path}: {cause}", InputWarning, stacklevel=2)
    return volume


def _grid(stack: Stack) -> tuple[Array, tuple[int, ...]]:
    """The LPS affine and shape of a grid that holds every slice, and keeps the finest spacing."""
    first, gaps = stack.slices[0], stack.gaps
    if gaps.max() > max(_WIDEST_GAP_MM, _WIDEST_GAP_STEPS * np.median(gaps)):
        raise InputError(f"slices are missing over {gaps.max():.3g} mm; copy the whole series")
    depths = np.cumsum(gaps)
    count = len(gaps)
    even = np.linspace(0, depths[-1], count + 1)[1:]
    if np.abs(depths - even).max() > _ON_GRID_VOXELS * gaps.mean():
        fine = np.quantile(gaps, 0.1, method="higher")
        count = round(depths[-1] / gaps[np.abs(gaps - fine) <= 0.25 * fine].mean())
    lps = np.eye(4)
    lps[:3] = np.column_stack([stack.normal * depths[-1] / count, *first.steps, first.origin])
    # A tilted gantry slides each slice within its own plane.
    slides = Volume(np.zeros(0), lps).to_index([one.origin for one in stack.slices])[:, 1:]
    low = np.floor(slides.min(0) + _ON_GRID_VOXELS)
    high = np.ceil(slides.max(0) - _ON_GRID_VOXELS)
    lps[:3, 3] += low @ first.steps
    return lps, (count + 1, *(int(size) for size in stack.header.shape + high - low))


def _decode(stack: Stack, progress: Progress) -> Array:
    """Decode the files on all cores, as 16-bit integers if they fit."""
    wanted: dict[Path, list[tuple[int, Slice]]] = defaultdict(list)
    for index, one in enumerate(stack.slices):
        wanted[one.file].append((index, one))
    headers = list({header.file: header for header, _ in stack.members}.values())
    voxels: Array = np.empty((len(stack.slices), *stack.header.shape), np.int16)
    for start in range(0, len(headers), _FILES_PER_REPORT):
        progress(start / len(headers), _STEP)
        batch = headers[start : start + _FILES_PER_REPORT]
        with calling_itk("its slices can't be decoded"):
            decoded = thread_map(_frames, batch)
        for header, frames in zip(batch, decoded, strict=True):
            for index, one in wanted[header.file]:
                plane = _rescaled(frames[one.frame], header.slices[0].rescale, one.rescale)
                if voxels.dtype == np.int16 and not _fits_int16(plane):
                    voxels = voxels.astype(np.float32)
                voxels[index] = plane
    return voxels


def _frames(header: Header) -> Array:
    try:
        frames = sitk.GetArrayFromImage(
            sitk.ReadImage(itk_name(header.file), imageIO="GDCMImageIO")
        )
        if frames.shape[1:] != header.shape or len(frames) <= header.slices[-1].frame:
            raise RuntimeError("the pixels are not those that the header describes")
    except RuntimeError as error:
        if "allocat" in str(error):
            raise
        raise InputError(
            f"its file {header.file.name} is damaged, or compressed in a way that can't be read"
        ) from error
    return np.asarray(frames)


def _rescaled(plane: Array, applied: tuple[float, float], own: tuple[float, float]) -> Array:
    """GDCM scales all of a file's frames as the first one asks."""
    if own == applied:
        return plane
    return (plane - applied[1]) * (own[0] / applied[0]) + own[1]


def _fits_int16(plane: Array) -> bool:
    limits = np.iinfo(np.int16)
    return plane.dtype.kind in "iu" and limits.min <= plane.min() and plane.max() <= limits.max


def _regridded(slices: Array, places: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate linearly, in each slice's plane and then between the two nearest slices."""
    from scipy import ndimage

    outside = float(slices.min())
    voxels = np.empty(shape, slices.dtype)
    between = np.round(np.interp(range(shape[0]), places[:, 0], range(len(slices))), 3)

    def slid(number: int) -> Array:
        canvas = np.full(shape[1:], outside, np.float32)
        canvas[: slices.shape[1], : slices.shape[2]] = slices[number]
        slide = np.round(places[number, 1:], 2)
        if not slide.any():
            return canvas
        return np.asarray(ndimage.shift(canvas, slide, order=1, mode="grid-constant", cval=outside))

    def fill(index: int) -> None:
        below, weight = int(between[index]), between[index] % 1
        plane = slid(below)
        if weight:
            plane += weight * (slid(below + 1) - plane)
        voxels[index] = np.rint(plane) if voxels.dtype.kind == "i" else plane

    thread_map(fill, range(shape[0]))
    return voxels
