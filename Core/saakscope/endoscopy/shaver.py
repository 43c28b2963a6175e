"""A shaver that removes soft tissue from a copy of the anatomy, and stops at bone and at risk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.levels import AIR_VALUE, WALL
from saakscope.geometry import voxel_centres
from saakscope.volume import Array, Box, Volume

DIAMETER_MM = 4.0

_HU_PER_MM = 800.0
"""How steeply the field rises across the cut, which gives it a smooth sub-voxel wall."""


@dataclass(frozen=True)
class Bite:
    """What one bite did: the part of the field that changed, if any, and what stopped it."""

    box: Box | None
    stopped_at: tuple[str, ...]


@dataclass
class _Stroke:
    before: list[tuple[Box, Array]] = field(default_factory=list)
    bites: list[list[float]] = field(default_factory=list)
    stopped_at: set[str] = field(default_factory=set)
    removed_voxels: int = 0


class Shaver:
    """Bites into its own copy of the anatomy, on which routes can be planned again.

    The bites from one `lift` to the next are a stroke: one step of undo, and at most one counted
    attempt on each structure.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy.copy()
        self.attempts: Counter[str] = Counter()
        self._original = anatomy.field
        self._done: list[_Stroke] = []
        self._stroke = _Stroke()

    @property
    def removed_ml(self) -> float:
        voxels = sum(stroke.removed_voxels for stroke in (*self._done, self._stroke))
        return voxels * self._original.voxel_volume / 1000

    @property
    def can_undo(self) -> bool:
        return bool(self._done or self._stroke.before)

    @property
    def strokes(self) -> list[list[list[float]]]:
        """The finished strokes, for `repeat`. Each bite is its tip, direction and diameter."""
        return [stroke.bites for stroke in self._done]

    def removed(self) -> Volume:
        """The voxels that were tissue and are now air."""
        was_tissue = self._original.voxels >= WALL
        return self._original.with_voxels(was_tissue & (self.anatomy.field.voxels < WALL))

    def bite(self, tip: Array, direction: Array, diameter: float = DIAMETER_MM) -> Bite:
        """Remove the soft tissue that the tip can reach in a ball just ahead of it."""
        radius = diameter / 2
        centre = tip + direction * radius / 2
        reach = radius + float(self._original.spacing.max())
        box = self._original.box_around([centre], reach + 2 * self._original.spacing.max())
        part = self.anatomy.field.crop(box)
        if not part.voxels.size:
            return Bite(None, ())
        points = voxel_centres(part)
        distance = np.linalg.norm(points - centre, axis=-1)
        cut = np.maximum(WALL + _HU_PER_MM * (distance - radius), AIR_VALUE)
        wanted = (cut < part.voxels - 1) & (distance < reach)

        names, guards = self._guards(box, part, points)
        met = np.zeros(part.shape, int)
        met[wanted] = _first_guard(guards, part.to_index(tip), np.argwhere(wanted))
        stopped_at = tuple(names[guard] for guard in np.unique(met[distance < radius]) if guard)
        self.attempts.update(set(stopped_at) - self._stroke.stopped_at)
        self._stroke.stopped_at.update(stopped_at)

        free = wanted & (met == 0)
        if not free.any():
            return Bite(None, stopped_at)
        self._stroke.before.append((box, part.voxels.copy()))
        self._stroke.bites.append([*tip.tolist(), *direction.tolist(), diameter])
        self._stroke.removed_voxels += int(np.sum(free & (part.voxels >= WALL) & (cut < WALL)))
        part.voxels[free] = cut[free]
        return Bite(box, stopped_at)

    def lift(self) -> None:
        """End the stroke."""
        if self._stroke.before:
            self._done.append(self._stroke)
        self._stroke = _Stroke()

    def undo(self) -> Box | None:
        """Put back the last stroke's tissue, and return the part of the field that changed.

        Its attempts stay counted.
        """
        self.lift()
        if not self._done:
            return None
        bites = self._done.pop().before
        for box, values in reversed(bites):
            self.anatomy.field.voxels[box] = values
        return _around([box for box, _ in bites])

    def repeat(self, strokes: Sequence[Sequence[Sequence[float]]]) -> Box | None:
        """Cut another shaver's `strokes` on any grid, and return the part that changed."""
        boxes = []
        for stroke in strokes:
            boxes += [self.bite(np.array(b[:3]), np.array(b[3:6]), b[6]).box for b in stroke]
            self.lift()
        return _around([box for box in boxes if box]) or None

    def _guards(self, box: Box, part: Volume, points: Array) -> tuple[list[str], Array]:
        """Number each voxel by the name of what protects it, or 0."""
        protected = self.anatomy.protected(box)
        names = ["", "blanked region", "bone"]
        guards = np.where(self.anatomy.bone.voxels[box], 2, protected)
        if protected.any():
            for structure in self.anatomy.risks:
                guards[protected & structure.contains(points)] = len(names)
                names.append(structure.name)
        # A skin of one voxel stays, or an oblique sheet of thin bone would show holes.
        skin = ~protected & (part.voxels >= WALL)
        return names, np.where(skin, ndimage.maximum_filter(guards, 3), guards)


def _around(boxes: Sequence[Box]) -> Box:
    return tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*boxes, strict=True)
    )


def _first_guard(guards: Array, tip: Array, voxels: Array) -> Array:
    """The first guard on the line from the tip to each voxel, or 0. All are array indices."""
    steps = np.linspace(0, 1, 3 * max(guards.shape))[1:, None, None]
    lines = np.rint(tip + steps * (voxels - tip)).astype(int).clip(0, np.array(guards.shape) - 1)
    met = guards[tuple(lines.T)]
    return np.asarray(met[np.arange(len(met)), (met > 0).argmax(axis=1)])
