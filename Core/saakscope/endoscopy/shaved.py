"""Carry what the shaver did over to the displayed wall and to the segmentation."""

from dataclasses import replace

import numpy as np

from saakscope.endoscopy.levels import AIR, BONE_TISSUE, WALL
from saakscope.endoscopy.roles import is_at_risk, role_by_name
from saakscope.endoscopy.walls import contour
from saakscope.files.meshes import Mesh
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Box, Volume

SHAVED = "shaved (air)"
"""The name makes the segment count as air when the copy is flown through."""

_SHAVED_COLOUR = (1.0, 0.85, 0.2)
_MARGIN_VOXELS = 2


def patch_wall(wall: Mesh, field: Volume, changed: Box) -> Mesh:
    """Replace the part of a wall round the changed voxels, and leave the rest as it is."""
    low = np.array([part.start for part in changed]) - _MARGIN_VOXELS
    high = np.array([part.stop - 1 for part in changed]) + _MARGIN_VOXELS

    centre = field.to_world((low + high) / 2)
    reach = float(((high - low) * field.spacing).sum() / 2)

    def inside(mesh: Mesh) -> Array:
        # One coordinate rules out most of a large wall.
        within = np.abs(mesh.points[:, 1] - float(centre[1])) <= reach
        index = field.to_index(mesh.points[within])
        within[within] = ((index > low - 0.01) & (index < high + 0.01)).all(axis=1)
        first, second, third = within[mesh.triangles].T
        return np.asarray(first & second & third)

    # Wider than it is kept, so that the normals on its rim equal those of the wall round it.
    wider = tuple(slice(max(a - 2, 0), b + 3) for a, b in zip(low, high, strict=True))
    patch = contour(field.crop(wider), WALL)
    kept = wall.triangles.compress(~inside(wall), axis=0)
    added = patch.triangles[inside(patch)] + len(wall.points)
    joined = Mesh(
        np.concatenate([wall.points, patch.points]),
        np.concatenate([kept, added]),
        np.concatenate([wall.normals, patch.normals]),
    )
    # A surface needs half as many points as triangles. Dropping the unused takes long.
    wasteful = len(joined.points) > 0.7 * len(joined.triangles)
    return joined.with_triangles(joined.triangles) if wasteful else joined


def shaved_copy(segmentation: Segmentation | None, removed: Volume) -> Segmentation:
    """The segmentation without the removed soft tissue, which becomes a segment of its own."""
    if segmentation is None:
        segmentation = Segmentation((), ())
    else:
        share = removed.with_voxels(removed.voxels.astype(np.uint8))
        onto = segmentation.layers[0]
        removed = onto.with_voxels(share.resampled(onto).voxels >= 0.5)
    layers = [layer.with_voxels(layer.voxels.copy()) for layer in segmentation.layers]
    for segment in segmentation.segments:
        if is_at_risk(segment.name) or role_by_name(segment.name, {}) in (AIR, BONE_TISSUE):
            continue
        labels = layers[segment.layer].voxels
        labels[removed.voxels & (labels == segment.value)] = 0
    value = max((segment.value for segment in segmentation.segments), default=0) + 1
    cavity = removed.with_voxels(removed.voxels * np.min_scalar_type(value).type(value))
    return replace(
        segmentation,
        layers=(*layers, cavity),
        segments=(*segmentation.segments, Segment(value, SHAVED, _SHAVED_COLOUR, len(layers))),
    )
