"""Read where each slice of a DICOM file lies, and nothing about the patient."""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from saakscope.files.dicom.scan import has_signature
from saakscope.files.limits import MAX_VOXELS
from saakscope.volume import Array

_LARGE_VALUE_BYTES = 4096
_MOST_FRAMES = 100_000
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PIXEL_DATA = 0x7FE00010
_NOT_SCANS = {"LOCALIZER", "SCOUT", "MOSAIC", "PROJECTION IMAGE"}
_NOT_SCAN_MODALITIES = {"SEG", "RTDOSE", "SR", "PR", "KO"}
_PHASE_KEYWORDS = ("EchoNumbers", "TemporalPositionIdentifier", "ImageType", "AcquisitionNumber")


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file. Vectors are LPS millimetres."""

    file: Path
    frame: int
    origin: Array
    steps: Array
    """From one row to the next and from one column to the next, shape (2, 3)."""
    rescale: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Header:
    """One file. It has no slices if it is a scout, a report or a picture."""

    file: Path
    storage: str = ""
    series: str = ""
    damaged: bool = False
    """It has no usable pixels, which matters only if it belongs to the scan."""
    colour: bool = False
    instance: str = ""
    number: str = ""
    kind: str = ""
    phase: tuple[str, ...] = ()
    shape: tuple[int, int] = (0, 0)
    slices: tuple[Slice, ...] = ()


def read_header(file: Path) -> Header:
    """Read one file's header, passing over its pixels."""
    log = logging.getLogger("pydicom")
    was_disabled, log.disabled = log.disabled, True
    storage = series = ""
    try:
        with warnings.catch_warnings(action="ignore"):
            data = pydicom.dcmread(file, defer_size=_LARGE_VALUE_BYTES, force=True)
            meta = data.file_meta
            storage = str(meta.get("MediaStorageSOPClassUID") or data.get("SOPClassUID") or "")
            series = str(data.get("SeriesInstanceUID") or "") if "Rows" in data else ""
            if _PIXEL_DATA in data and not _is_cut(file, data):
                return _image_header(file, data, storage, series)
    except PermissionError:
        raise
    except Exception:  # pydicom parses lazily, and raises errors of a dozen kinds.
        pass
    finally:
        log.disabled = was_disabled
    return Header(file, storage, series, damaged=bool(storage) or has_signature(file))


def _is_cut(file: Path, data: pydicom.Dataset) -> bool:
    """GDCM would fill the missing pixels with zeros. pydicom drops cut compressed ones itself."""
    # The public accessors of pydicom 2.4 would load the pixels.
    pixels: Any = data._dict[pydicom.tag.Tag(_PIXEL_DATA)]
    if pixels.length == _UNDEFINED_LENGTH:
        return False
    count = data.Rows * data.Columns * int(data.get("NumberOfFrames") or 1)
    if pixels.length < count * data.BitsAllocated // 8:
        return True
    deflated = data.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian
    return not deflated and bool(pixels.value_tell + pixels.length > file.stat().st_size)


def _image_header(file: Path, data: pydicom.Dataset, storage: str, series: str) -> Header:
    if not str(data.PhotometricInterpretation).startswith("MONOCHROME"):
        return Header(file, storage, series, colour=True)
    modality = str(data.get("Modality") or "")
    image_type = str(data.get("ImageType") or "").upper()
    if modality in _NOT_SCAN_MODALITIES or any(word in image_type for word in _NOT_SCANS):
        return Header(file, storage, series)
    frames = int(data.get("NumberOfFrames") or 1)
    if frames > _MOST_FRAMES or not 0 < data.Rows * data.Columns <= MAX_VOXELS * 4:
        raise ValueError("no scanner writes such sizes")
    slices = (_slice(file, data, frame) for frame in range(frames))
    kernel = data.get("ConvolutionKernel") or ""
    return Header(
        file,
        storage,
        series,
        instance=str(data.get("SOPInstanceUID") or file),
        number=str(data.get("SeriesNumber") or 0),
        kind=f"{modality} {kernel if isinstance(kernel, str) else kernel[0]}".strip(),
        phase=tuple(str(data.get(keyword)) for keyword in _PHASE_KEYWORDS),
        shape=(data.Rows, data.Columns),
        slices=tuple(one for one in slices if one),
    )


def _slice(file: Path, data: pydicom.Dataset, frame: int) -> Slice | None:
    groups = [
        *data.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *data.get("SharedFunctionalGroupsSequence", []),
    ]

    def holder(sequence: str) -> Any:
        """Enhanced files keep a frame's attributes in groups; classic ones at the top."""
        return next((group[sequence][0] for group in groups if group.get(sequence)), data)

    place, measures = holder("PlanePositionSequence"), holder("PixelMeasuresSequence")
    position = place.get("ImagePositionPatient")
    cosines = holder("PlaneOrientationSequence").get("ImageOrientationPatient")
    spacing = measures.get("PixelSpacing")
    if not (position and cosines and spacing):
        return None
    origin = np.array(position, float).reshape(3)
    along_row, along_column = np.array(cosines, float).reshape(2, 3)
    if frame and place is data:
        offsets = data.get("GridFrameOffsetVector")
        gap = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0
        offset = offsets[frame] - offsets[0] if offsets else frame * float(gap)
        origin += offset * np.cross(along_row, along_column)
    steps = np.array([along_column, along_row]) * np.array(spacing, float).reshape(2, 1)
    if not (np.all(np.abs([*steps, origin]) < 1e9) and np.cross(*steps).any()):
        raise ValueError("no place in space")
    scaling = holder("PixelValueTransformationSequence")
    rescale = float(scaling.get("RescaleSlope") or 1), float(scaling.get("RescaleIntercept") or 0)
    return Slice(file, frame, origin, steps, rescale)
