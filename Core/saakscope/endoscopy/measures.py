"""How much room there is at a point, measured on the volume."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import cKDTree

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import DIRECTIONS, crossings, indices_of
from saakscope.endoscopy.levels import SURE_AIR, WALL
from saakscope.geometry import unit
from saakscope.volume import Array, Volume

MAX_CLEARANCE_MM = 15.0
SNAP_MM = 3.0
RAY_STEP_MM = 0.1

_WIDE_OPEN_MM = 5.5
"""With this much room, every second voxel is enough for a live read-out."""

_FEELER_STEPS = np.arange(0, MAX_CLEARANCE_MM, 0.75)
_HALF_STAR = unit(DIRECTIONS)
_FEELERS = _FEELER_STEPS[:, None, None] * np.vstack([_HALF_STAR, -_HALF_STAR])
_SECTION_HALF_WIDTH_MM = 32.0
_SECTION_PIXEL_MM = 0.2


def clearance(anatomy: Anatomy, points: ArrayLike, level: float = WALL) -> Array:
    """The radius of the largest ball of air about each RAS point; zero in tissue."""
    field, given = anatomy.field, np.asarray(points, float)
    if given.size == 3:
        return np.full(given.shape[:-1], _clearance_at(field, given.ravel(), level))
    flat = given.reshape(-1, 3)
    radius = np.where(field.sample(flat) < level, MAX_CLEARANCE_MM, 0.0)
    todo = np.flatnonzero(radius)
    for reach in (3.0, 7.0, MAX_CLEARANCE_MM):
        if todo.size:
            wall = cKDTree(_wall_near(field, flat[todo], reach, level), balanced_tree=False)
            found, _ = wall.query(flat[todo], distance_upper_bound=reach)
            radius[todo] = np.minimum(found, MAX_CLEARANCE_MM)
            todo = todo[found > reach]
    return radius.reshape(given.shape[:-1])


def _clearance_at(field: Volume, point: Array, level: float) -> float:
    """Quick enough for every frame: a few rays first tell how far there is need to look."""
    hits = field.sample(point + _FEELERS).max(axis=1) >= level
    if hits[0]:
        return 0.0
    reach = _FEELER_STEPS[hits].min(initial=MAX_CLEARANCE_MM)
    if reach > _WIDE_OPEN_MM:
        field = field.crop((slice(None, None, 2),) * 3)
    offsets = _wall_near(field, point, reach, level) - point
    return float(np.sqrt(np.einsum("nd,nd->n", offsets, offsets).min(initial=reach**2)))


def _wall_near(field: Volume, points: Array, reach: float, level: float) -> Array:
    return crossings(field.crop(field.box_around(points, reach + 0.6)), level)


def line_points(start: ArrayLike, end: ArrayLike) -> Array:
    """Points along a line, close enough that no wall fits between two."""
    first, last = np.asarray(start, float), np.asarray(end, float)
    return np.linspace(first, last, int(np.linalg.norm(last - first) / RAY_STEP_MM) + 2)


def first_wall(anatomy: Anatomy, start: ArrayLike, end: ArrayLike) -> float | None:
    """Millimetres from `start` to the first wall on the way to `end`, or None if it is in sight."""
    points = line_points(start, end)
    hits = np.flatnonzero(anatomy.field.sample(points) >= WALL)
    return float(np.linalg.norm(points[hits[0]] - points[0])) if hits.size else None


def snap_to_air(anatomy: Anatomy, point: ArrayLike) -> Array | None:
    """The point itself if it is in sure air, else the nearest air within 3 mm, else None."""
    point = np.asarray(point, float)
    field = anatomy.field
    usable = not anatomy.blanked.sample(point, order=0)
    if usable and field.contains(point) and field.sample(point) < SURE_AIR:
        return point
    box = field.box_around(point, SNAP_MM)
    near = field.crop(box)
    index = indices_of((near.voxels < WALL) & ~anatomy.blanked.voxels[box])
    centres = near.to_world(index)
    away = np.linalg.norm(centres - point, axis=1)
    # Sure air is worth up to a millimetre more, but not a jump through the septum.
    doubt = np.clip((near.voxels[tuple(index.T)] - SURE_AIR) / 20, 0, 1)
    cost = np.where(away <= SNAP_MM, away + doubt, np.inf)
    return np.asarray(centres[cost.argmin()]) if np.isfinite(cost).any() else None


@dataclass(frozen=True, eq=False)
class CrossSection:
    """A square of the volume across the route, centred on the tip, as the scope would see it."""

    area: float
    """Square millimetres of the air that is joined to the tip within the plane."""
    closed: bool
    """False if that air runs off the picture, so that `area` is only a lower bound."""
    values: Array
    """Hounsfield units; the first row is at the top."""
    lumen: Array
    pixel: float
    axes: Array
    """The picture's right and up, in RAS."""


def across(direction: ArrayLike) -> Array:
    """Right and up, shape (..., 2, 3), for a view along each direction with the head upright."""
    forward = unit(direction)
    vertical = np.abs(forward[..., 2:]) > 0.99
    right = unit(np.cross(forward, np.where(vertical, [0.0, 1.0, 0.0], [0.0, 0.0, 1.0])))
    return np.stack([right, np.cross(right, forward)], axis=-2)


def cross_section(anatomy: Anatomy, point: ArrayLike, direction: ArrayLike) -> CrossSection:
    """Cut the airway at a point, at right angles to a direction."""
    axes = across(direction)
    half = round(_SECTION_HALF_WIDTH_MM / _SECTION_PIXEL_MM)
    offsets = np.arange(-half, half + 1) * _SECTION_PIXEL_MM
    plane = np.asarray(point) + offsets[None, :, None] * axes[0] - offsets[:, None, None] * axes[1]
    values = anatomy.field.sample(plane)
    spaces, _ = ndimage.label(values < WALL)
    lumen = (spaces == spaces[half, half]) & (spaces > 0)
    within = plane[lumen]
    escapes = ~anatomy.field.contains(within) | anatomy.outside.sample(within, order=0)
    closed = not (escapes.any() or lumen[[0, -1]].any() or lumen[:, [0, -1]].any())
    lumen[lumen] = ~escapes
    area = float(np.count_nonzero(lumen)) * _SECTION_PIXEL_MM**2
    return CrossSection(area, closed, values, lumen, _SECTION_PIXEL_MM, axes)
