"""Read and write segmentations: Slicer's ``.seg.nrrd``, and plain label maps of any format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.files.images import NRRD, read_layers, write_layers
from saakscope.files.paths import PathLike, suffix_of
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array

MAX_SEGMENTS = 5000
MAX_VALUE = 2**31 - 1

# Labels kept as scaled integers, as MINC keeps them, come back a little off.
_ROUNDING = 0.02


def read_segmentation(path: PathLike) -> Segmentation:
    """Read a segmentation with its names, colours, layers and empty segments."""
    volumes, fields = read_layers(path)
    with blaming(path):
        described = _described_segments(fields, len(volumes))
        layers, segments = [], list(described)
        for number, volume in enumerate(volumes):
            values = _label_values(volume.voxels)
            known = {segment.value for segment in described if segment.layer == number}
            segments += [
                replace(Segment.unnamed(value), layer=number)
                for value in values
                if value not in known
            ]
            voxels = np.rint(volume.voxels) if volume.voxels.dtype.kind == "f" else volume.voxels
            kind = np.min_scalar_type(max([0, *values, *known]))
            layers.append(volume.with_voxels(voxels.astype(kind, copy=False)))
    return Segmentation(tuple(layers), tuple(segments))


def write_segmentation(path: PathLike, segmentation: Segmentation) -> None:
    """Write a segmentation. NRRD keeps names, colours and overlaps; other formats only values."""
    fields = {}
    if suffix_of(path, NRRD):
        fields = _header_fields(segmentation)
    else:
        with blaming(path):
            try:
                segmentation = segmentation.flattened()
            except InputError as error:
                raise InputError(f"{error}, or write a .seg.nrrd file") from error
    largest = max(int(layer.voxels.max(initial=0)) for layer in segmentation.layers)
    kind = np.min_scalar_type(max([largest, *(segment.value for segment in segmentation.segments)]))
    layers = [x.with_voxels(x.voxels.astype(kind, copy=False)) for x in segmentation.layers]
    write_layers(path, layers, fields, compress=True)


def segments_to_json(segments: Sequence[Segment]) -> list[dict[str, Any]]:
    """Describe the segments of one layer, for a model file."""
    return [
        {
            "value": int(segment.value),
            "name": segment.name,
            "colour": [float(channel) for channel in segment.colour],
            "tags": dict(segment.tags),
        }
        for segment in segments
    ]


def segments_from_json(entries: Any) -> tuple[Segment, ...]:
    """Undo `segments_to_json`, trusting nothing."""
    if not isinstance(entries, list) or len(entries) > MAX_SEGMENTS:
        raise InputError("the list of segments is damaged")
    segments = []
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"value": int(value), "name": str(name), "colour": [*rgb], "tags": dict(tags)} if (
                0 < value <= MAX_VALUE
                and len(rgb) == 3
                and all(isinstance(channel, int | float) and 0 <= channel <= 1 for channel in rgb)
                and all(isinstance(text, str) for text in tags.values())
            ):
                segments.append(Segment(int(value), name, (rgb[0], rgb[1], rgb[2]), tags=tags))
            case _:
                raise InputError(f"the description of segment {number} is damaged")
    if len({segment.value for segment in segments}) < len(segments):
        raise InputError("two segments have the same label value")
    return tuple(segments)


def _label_values(voxels: Array) -> list[int]:
    """The values above 0, in order. Refuses what can only be a scan given in place of labels."""
    found = np.zeros(0, voxels.dtype)
    for plane in voxels:
        flat = plane.ravel()
        # Labels come in long runs, so only the start of each needs sorting.
        found = np.unique(np.concatenate([found, flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
        if len(found) > MAX_SEGMENTS + 1:
            raise InputError(f"is not a label map: it has over {MAX_SEGMENTS} different values")
    values = np.rint(found.astype(float))
    odd = (np.abs(found - values) > _ROUNDING) | (values < 0) | (values > MAX_VALUE)
    if odd.any():
        raise InputError(
            f"is not a label map: it has the value {found[odd][0]:g}, "
            "and labels are whole numbers from 0 up"
        )
    return [int(value) for value in np.unique(values) if value]


def _described_segments(fields: Mapping[str, str], layer_count: int) -> list[Segment]:
    entries: dict[int, dict[str, str]] = {}
    for key, text in fields.items():
        if match := re.fullmatch(r"Segment(\d{1,9})_(\w+)", key):
            entries.setdefault(int(match[1]), {})[match[2]] = text
    if len(entries) > MAX_SEGMENTS:
        raise InputError(f"has over the limit of {MAX_SEGMENTS} segments")
    segments: dict[tuple[int, int], Segment] = {}
    for number, entry in sorted(entries.items()):
        try:
            segment = _described_segment(number, entry)
        except ValueError as error:
            raise InputError(f"the description of segment {number} is damaged") from error
        if not 0 <= segment.layer < layer_count or (segment.layer, segment.value) in segments:
            raise InputError(f'segment "{segment.name}" has no layer and label value of its own')
        segments[segment.layer, segment.value] = segment
    return list(segments.values())


def _described_segment(number: int, entry: Mapping[str, str]) -> Segment:
    # Before Slicer 4.11 each segment had a layer to itself, filled with ones.
    value = int(entry.get("LabelValue", 1))
    layer = int(entry.get("Layer", 0 if "LabelValue" in entry else number))
    if not 0 < value <= MAX_VALUE:
        raise ValueError(value)
    default = Segment.unnamed(value)
    colour = default.colour
    if "Color" in entry:
        red, green, blue = (min(1.0, max(0.0, float(x))) for x in entry["Color"].split())
        colour = (red, green, blue)
    tags = {
        key: text
        for key, _, text in (tag.partition(":") for tag in entry.get("Tags", "").split("|"))
        if key
    }
    return Segment(value, entry.get("Name") or default.name, colour, layer, tags)


def _header_fields(segmentation: Segmentation) -> dict[str, str]:
    fields = {
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    extent = " ".join(f"0 {size - 1}" for size in segmentation.layers[0].shape[::-1])
    for number, segment in enumerate(segmentation.segments):
        entry = {
            "ID": f"Segment_{number + 1}",
            "Name": segment.name,
            "NameAutoGenerated": "0",
            "Color": " ".join(str(float(channel)) for channel in segment.colour),
            "ColorAutoGenerated": "0",
            "LabelValue": str(segment.value),
            "Layer": str(segment.layer),
            "Extent": extent,
            "Tags": "".join(f"{key}:{text}|" for key, text in segment.tags.items()),
        }
        for key, text in entry.items():
            # A control character could end the header, and a lone surrogate can't be stored.
            fields[f"Segment{number}_{key}"] = re.sub("[\0-\x1f\ud800-\udfff]", " ", text)
    return fields
