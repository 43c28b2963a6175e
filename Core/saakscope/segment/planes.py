"""Voxel planes: naming them, and telling from paint alone which ones were drawn."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from saakscope.errors import InputError
from saakscope.volume import Array, Box, Volume, bounding_box

_AXIS_LETTERS = "kji"
_FIX = (
    "draw with a flat brush in views turned to the volume's own planes, name the slices with "
    '--slices, or add a segment named "background" to have the paint taken as scribbles'
)
_STRAY_SHARE = 0.02


class Plane(NamedTuple):
    """Slice `index` across array axis `axis`."""

    axis: int
    index: int  # type: ignore[assignment]

    @property
    def box(self) -> Box:
        """Selects the plane, keeping three dimensions."""
        return (
            *[slice(None)] * self.axis,
            slice(self.index, self.index + 1),
            *[slice(None)] * (2 - self.axis),
        )

    def of(self, array: Array) -> Array:
        """A 2D view of the plane."""
        return np.asarray(np.moveaxis(array, self.axis, 0)[self.index])

    def name(self, image: Volume) -> str:
        return f"{image.plane_name(self.axis)} slice {self.index}"


class SolidPaintError(InputError):
    """The paint is a solid body, not slices through one."""


def format_planes(image: Volume, planes: Iterable[Plane]) -> list[str]:
    """Words for ``--slices``, such as ``["axial:25,75", "coronal:10"]``."""
    return [
        f"{image.plane_name(axis)}:{','.join(str(plane.index) for plane in group)}"
        for axis, group in itertools.groupby(sorted(planes), key=lambda plane: plane.axis)
    ]


def parse_planes(image: Volume, words: Sequence[str]) -> list[Plane]:
    """Read ``--slices``: each plane name, or i, j or k, applies to the numbers after it."""
    axes = {image.plane_name(axis): axis for axis in range(3)}
    axes |= {letter: axis for axis, letter in enumerate(_AXIS_LETTERS)}
    planes, axis = set(), None
    for word in re.findall(r"[^\s,;:=]+", " ".join(words).lower()):
        if word in axes:
            axis = axes[word]
        elif axis is None or not re.fullmatch(r"[0-9]{1,9}", word):
            raise InputError(f"can't read {word!r} in --slices; write it as axial:25,75 coronal:10")
        elif int(word) >= image.shape[axis]:
            raise InputError(
                f"there is no {Plane(axis, int(word)).name(image)}: "
                f"they run from 0 to {image.shape[axis] - 1}"
            )
        else:
            planes.add(Plane(axis, int(word)))
    if not planes:
        raise InputError("--slices names no slice; write it as axial:25,75 coronal:10")
    return sorted(planes)


def find_planes(labels: Volume) -> list[Plane]:
    """The planes that were painted in area. Raises `InputError` for paint that fits none."""
    box = bounding_box(labels.voxels != 0)
    own_paint = _peel(labels.voxels[box] != 0)
    planes = []
    for axis in range(3):
        paint = {
            plane.index + box[axis].start: own_paint[plane]
            for plane in sorted(own_paint)
            if plane.axis == axis
        }
        for _, run in itertools.groupby(enumerate(paint), key=lambda item: item[1] - item[0]):
            indices = [index for _, index in run]
            where = f"{labels.plane_name(axis)} slices {indices[0]} to {indices[-1]}"
            _check_neighbours([paint[index] for index in indices], where)
        _check_areas({Plane(axis, index).name(labels): mask for index, mask in paint.items()})
        planes += [Plane(axis, index) for index in paint]
    return planes


def _peel(painted: Array) -> dict[Plane, Array]:
    """Take away the plane that shows most bare paint until none is left; return what each took.

    A drawn slice shows its whole face, whereas a plane that merely crosses it shows a rim.
    """
    rest = np.pad(painted, 1)
    faces = [np.zeros((2, size), int) for size in rest.shape]

    def tally_across(plane: Plane, sign: int) -> None:
        paint = plane.of(rest)
        for axis, lines in zip(sorted({0, 1, 2} - {plane.axis}), (paint, paint.T), strict=True):
            faces[axis][0, 1:] += sign * np.count_nonzero(lines[1:] > lines[:-1], axis=1)
            faces[axis][1, :-1] += sign * np.count_nonzero(lines[:-1] > lines[1:], axis=1)

    def tally_along(axis: int, index: int) -> None:
        if 0 < index < rest.shape[axis] - 1:
            below, paint, above = np.moveaxis(rest, axis, 0)[index - 1 : index + 2]
            faces[axis][:, index] = np.count_nonzero(paint > below), np.count_nonzero(paint > above)

    for index in np.flatnonzero(rest.any(axis=(1, 2))).tolist():
        tally_across(Plane(0, index), 1)
        tally_along(0, index)
    taken: dict[Plane, Array] = {}
    favour = np.ones(3)
    while faces[0].any():
        axis = int(np.argmax([face.max() for face in faces] * favour))
        plane = Plane(axis, int(faces[axis].max(axis=0).argmax()))
        taken[Plane(axis, plane.index - 1)] = plane.of(rest).copy()
        tally_across(plane, -1)
        plane.of(rest)[...] = False
        for index in range(plane.index - 1, plane.index + 2):
            tally_along(axis, index)
        favour[axis] = 2  # A sliver is likelier drawn along an axis that is in use.
    return taken


def _check_neighbours(run: Sequence[Array], where: str) -> None:
    """Tell neighbouring drawn slices from a slanted sheet or a ball of paint."""
    if len(run) < 2:
        return
    areas = [np.count_nonzero(paint) for paint in run]
    shared = np.median(
        [np.count_nonzero(a & b) / min(a.sum(), b.sum()) for a, b in itertools.pairwise(run)]
    )
    if shared < (0.2 if len(run) > 2 else 0.02):
        raise InputError(f"the paint slants across {where}; {_FIX}")
    tapers = len(run) >= 3 and max(areas[0], areas[-1]) < 0.6 * max(areas)
    thick = len(run) >= 4 and (len(run) ** 2 >= 0.8 * max(areas) or not (run[0] & run[-1]).any())
    if tapers or thick:
        raise SolidPaintError(f"the paint on {where} is a solid, not slices; {_FIX}")


def _check_areas(slices: dict[str, Array]) -> None:
    """Refuse lines, and specks between full slices: they would erase the rest of their slice."""
    in_area = [(m[1:, 1:] & m[1:, :-1] & m[:-1, 1:] & m[:-1, :-1]).any() for m in slices.values()]
    areas = [np.count_nonzero(mask) for mask in slices.values()]
    for at, name in enumerate(slices):
        between = min(max(areas[:at], default=0), max(areas[at + 1 :], default=0))
        if not in_area[at] and (not any(in_area) or areas[at] < _STRAY_SHARE * between):
            raise InputError(
                f"the paint on {name} is only a line or a speck; fill or erase it, or {_FIX}"
            )
