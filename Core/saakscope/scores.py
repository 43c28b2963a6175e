"""How well two segmentations agree: overlap, surface distance and volume."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segment, Segmentation
from saakscope.surface_distance import surface_distances as surface_distances
from saakscope.volume import Array, Box, Volume, bounding_box

_AUTOMATIC_NAME = re.compile(r"(segment|label) ?\d*")
_FEW_SEGMENTS = 8
_MOST_VOXELS = 1024**3
_MM3_PER_ML = 1000


@dataclass(frozen=True)
class Score:
    """One structure's agreement. Overlap is None if both sides are empty, distance if either is."""

    name: str
    value: int
    dice: float | None
    iou: float | None
    hausdorff95_mm: float | None
    mean_surface_distance_mm: float | None
    result_ml: float
    reference_ml: float


def dice(a: Array, b: Array) -> float:
    """The Dice coefficient of two boolean arrays; 1 if both are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(np.logical_and(a, b)) / total) if total else 1.0


def compare(
    result: Segmentation, reference: Segmentation, progress: Progress = silent
) -> list[Score]:
    """Score every structure of either side, in world space, at the reference's voxel size."""
    pairs = match_segments(result, reference)
    ours, theirs = _cropper(result), _cropper(reference)
    scores = []
    for number, (found, wanted) in enumerate(pairs):
        segments = [segment for segment in (wanted, found) if segment]
        name = next((s.name for s in segments if _name(s)), segments[0].name)
        progress(number / len(pairs), f"Comparing {name}")
        scores.append(_score(name, segments[0].value, ours(found), theirs(wanted)))
    return scores


def match_segments(
    result: Segmentation, reference: Segmentation
) -> list[tuple[Segment | None, Segment | None]]:
    """Pair segments by name where both have one, else by label value; the reference's go first."""
    partners: dict[int, Segment] = {}
    unpaired = list(result.segments)
    # Sides with no name in common were named in other words, which leaves only the values.
    names_tell = bool({*map(_name, result.segments)} & {*map(_name, reference.segments)} - {""})
    keys: list[Callable[[Segment], Hashable]] = [
        lambda segment: _name(segment) and (_name(segment), segment.layer, segment.value),
        _name,
        lambda segment: (segment.layer, segment.value),
    ]
    for key in keys:
        counts = Counter(map(key, unpaired))
        offered = {key(segment): segment for segment in unpaired if counts[key(segment)] == 1}
        taken = set()
        for number, wanted in enumerate(reference.segments):
            found = offered.get(key(wanted)) if key(wanted) and number not in partners else None
            if found and not (names_tell and named_differently(found, wanted)):
                partners[number] = offered.pop(key(wanted))
                taken.add(id(found))
        unpaired = [segment for segment in unpaired if id(segment) not in taken]
    pairs: list[tuple[Segment | None, Segment | None]] = [
        (partners.get(number), wanted) for number, wanted in enumerate(reference.segments)
    ]
    return pairs + [(found, None) for found in unpaired]


def _name(segment: Segment) -> str:
    """The name as it is matched; empty if a program made it up."""
    name = " ".join(segment.name.casefold().replace("_", " ").replace("-", " ").split())
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name


def named_differently(a: Segment, b: Segment) -> bool:
    """Tell whether people gave both a name, and not the same one."""
    return bool(_name(a) and _name(b)) and _name(a) != _name(b)


def _cropper(segmentation: Segmentation) -> Callable[[Segment | None], Volume | None]:
    """Give each segment's mask cut to its box, or None for an empty one."""
    many = len(segmentation.segments) > _FEW_SEGMENTS
    boxes = [_boxes(layer.voxels) if many else {} for layer in segmentation.layers]

    def cropped(segment: Segment | None) -> Volume | None:
        if segment is None:
            return None
        layer = segmentation.layers[segment.layer]
        if many:
            layer = layer.crop(boxes[segment.layer].get(segment.value, (slice(0),) * 3))
        mask = layer.with_voxels(layer.voxels == segment.value)
        return mask.crop(bounding_box(mask.voxels)) if mask.voxels.any() else None

    return cropped


def _boxes(labels: Array) -> dict[int, Box]:
    """The box of every value, in one pass."""
    from scipy import ndimage

    if labels.max(initial=0) <= np.iinfo(np.uint16).max:
        return {value: box for value, box in enumerate(ndimage.find_objects(labels), 1) if box}
    values = np.unique(labels[labels > 0])
    ranks = np.searchsorted(values, labels, "right")
    return dict(zip(values.tolist(), ndimage.find_objects(ranks), strict=True))


def _score(name: str, value: int, found: Volume | None, wanted: Volume | None) -> Score:
    found_ml, wanted_ml = (
        float(np.count_nonzero(mask.voxels) * mask.voxel_volume / _MM3_PER_ML) if mask else 0.0
        for mask in (found, wanted)
    )
    if found and wanted:
        found = _on_lattice(found, wanted)
    if not (found and wanted and found.voxels.any()):
        overlap = 0.0 if found or wanted else None
        return Score(name, value, overlap, overlap, None, None, found_ml, wanted_ml)
    shared = _shared_voxels(found, wanted)
    total = int(np.count_nonzero(found.voxels) + np.count_nonzero(wanted.voxels))
    distances = surface_distances(found, wanted)
    return Score(
        name, value, 2 * shared / total, shared / (total - shared), *distances, found_ml, wanted_ml
    )


def _on_lattice(mask: Volume, other: Volume) -> Volume:
    """The whole mask on the other's grid, extended where need be: cropping must hide no error."""
    outer_corners = (np.indices((2, 2, 2)).reshape(3, -1).T * mask.shape) - 0.5
    reach = other.to_index(mask.to_world(outer_corners))
    low = np.ceil(reach.min(0) - 0.01)
    shape = np.maximum(np.floor(reach.max(0) + 0.01) - low + 1, 1)
    if shape.prod() > _MOST_VOXELS:
        raise InputError("the two grids differ too much in scale to compare; check their units")
    affine = other.affine.copy()
    affine[:3, 3] = other.to_world(low)
    grid = Volume(np.broadcast_to(False, shape.astype(int)), affine)
    mask = mask.oriented_like(grid)
    if mask.same_grid(grid):
        return grid.with_voxels(mask.voxels)
    resampled = mask.with_voxels(mask.voxels.view(np.uint8)).resampled(grid, order=0)
    return grid.with_voxels(resampled.voxels.view(bool))


def _shared_voxels(a: Volume, b: Volume) -> int:
    parts = [one.voxels[one.box_around(other.corners())] for one, other in ((a, b), (b, a))]
    return int(np.count_nonzero(parts[0] & parts[1])) if parts[0].size and parts[1].size else 0
