"""Turn a path of voxels into a smooth, centred curve that is nowhere in worse air."""

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.airway import ROOMY_MM, openness
from saakscope.endoscopy.grids import depth, mask_at
from saakscope.endoscopy.levels import LOOSEST_AIR, SURE_AIR
from saakscope.endoscopy.measures import across
from saakscope.volume import Array, Volume

POINT_SPACING_MM = 0.5

_WIDEST_CENTRED_MM = 11.0
_ROUNDS = 40
_PULL_MM = 0.12
_PROBE_MM = 0.35
_SMOOTHING_POINTS = 1.8
_EASE_POINTS = 4.0
_CHECKS_PER_STEP = np.linspace(0, 1, 6)[:, None, None]
_LEEWAY_HU = 15.0


def subdivided(points: Array, step: float = POINT_SPACING_MM) -> Array:
    """The same polyline, corners kept and repeats dropped, with no step longer than `step`."""
    counts = np.ceil(np.linalg.norm(np.diff(points, axis=0), axis=1) / step - 1e-6).astype(int)
    pieces = [
        np.linspace(first, second, count, endpoint=False)
        for first, second, count in zip(points, points[1:], counts, strict=False)
    ]
    return np.vstack([*pieces, points[-1]])


def smoothed(field: Volume, forbidden: Array, points: Array, fixed: Array) -> Array:
    """Relax a path like a stiff band that the walls repel. Points marked `fixed` don't move.

    Every round is checked against the volume, and a move into worse air is taken back.
    """
    if len(points) < 5:
        return points
    box = field.box_around(points, _WIDEST_CENTRED_MM)
    part, barred = field.crop(box), field.with_voxels(forbidden).crop(box)
    air = part.voxels < LOOSEST_AIR
    beyond_roomy = np.maximum(depth(air, part.spacing, _WIDEST_CENTRED_MM) - ROOMY_MM, 0)
    room = part.with_voxels(ndimage.gaussian_filter(openness(part, air) + beyond_roomy, 0.7))
    limits = _limits(part, points)
    trespassed = mask_at(barred, _along(points)).any(axis=0)

    def faults(moved: Array) -> Array:
        along = _along(moved)
        astray = (mask_at(barred, along) | ~part.contains(along)).any(axis=0) & ~trespassed
        bad_steps = (part.sample(along).max(axis=0) > limits) | astray
        return np.asarray(np.append(bad_steps, False) | np.append(False, bad_steps))

    for round_ in range(_ROUNDS):
        pull = _pull(room, points) if round_ < _ROUNDS - 2 else 0.0
        move = _blurred(points + pull, _SMOOTHING_POINTS) - points
        held = fixed.copy()
        for _ in range(6):
            moved = points + _eased(move, held)
            bad = faults(moved)
            if not bad.any():
                points = moved
                break
            held |= bad
    return subdivided(points)


def _along(points: Array) -> Array:
    return np.asarray(points[:-1] + _CHECKS_PER_STEP * np.diff(points, axis=0))


def _limits(field: Volume, points: Array) -> Array:
    """For each step, the highest value allowed: sure air, or little more than it has now."""
    now = field.sample(_along(points)).max(axis=0)
    nearby = ndimage.maximum_filter1d(now, 9)
    ceiling = np.where(nearby < LOOSEST_AIR, LOOSEST_AIR - 2, np.inf)
    limits = np.where(nearby < SURE_AIR, SURE_AIR - 2, np.minimum(nearby + _LEEWAY_HU, ceiling))
    return np.asarray(np.maximum(limits, now))


def _pull(room: Volume, points: Array) -> Array:
    """A small step across the path, towards more room."""
    axes = across(np.gradient(_blurred(points, 3.0), axis=0))
    ahead, behind = (room.sample(points[:, None] + side * _PROBE_MM * axes) for side in (1, -1))
    slope = np.clip((ahead - behind) / (2 * _PROBE_MM), -1.5, 1.5)
    return np.asarray(2 * _PULL_MM * np.einsum("nk,nkd->nd", slope, axes))


def _blurred(points: Array, sigma: float) -> Array:
    pad = int(4 * sigma) + 1
    extended = np.pad(points, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd")
    return np.asarray(ndimage.gaussian_filter1d(extended, sigma, axis=0)[pad:-pad])


def _eased(move: Array, held: Array) -> Array:
    """Cancel the move at held points and, fading, beside them, so that they make no corner."""
    gap, (nearest,) = ndimage.distance_transform_edt(~held, return_indices=True)
    return np.asarray(move - move[nearest] * np.exp(-((gap / _EASE_POINTS) ** 2))[:, None])
