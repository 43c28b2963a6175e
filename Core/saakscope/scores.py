"""How well two segmentations agree: overlap, surface distance and volume."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.matching import given_name, match_segments
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segment, Segmentation
from saakscope.surface_distance import surface_distances as surface_distances
from saakscope.volume import Array, Box, Volume, bounding_box

_FEW_SEGMENTS = 8
_MOST_VOXELS = 1024**3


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
    pairs = match_segments(result.segments, reference.segments)
    ours, theirs = _cropper(result), _cropper(reference)
    scores = []
    for number, (found, wanted) in enumerate(pairs):
        segments = [segment for segment in (wanted, found) if segment]
        name = next((s.name for s in segments if given_name(s)), segments[0].name)
        progress(number / len(pairs), f"Comparing {name}")
        scores.append(_score(name, segments[0].value, ours(found), theirs(wanted)))
    return scores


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
    found_ml, wanted_ml = (mask.millilitres if mask else 0.0 for mask in (found, wanted))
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
