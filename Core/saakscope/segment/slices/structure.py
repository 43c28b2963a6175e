"""One structure's cues on the lattice, before anything has been decided."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.segment.slices.geodesic import geodesic_distance, next_along
from saakscope.segment.slices.lattice import smooth
from saakscope.segment.slices.looks import Looks
from saakscope.segment.slices.outlines import (
    Cues,
    Outline,
    depth_within,
    held_out_overlap,
    outline_cues,
)
from saakscope.segment.slices.scene import Scene, usual_gap
from saakscope.volume import Array, Box, bounding_box


@dataclass(frozen=True, eq=False)
class Structure:
    """Class `number` within `box` of the lattice, of which only `candidates` may belong to it.

    Candidates are flat indices into the box, and `cues` holds a value for each, or one for all.
    `drawn` is the structure's share of the known voxels around each `known` node.
    """

    number: int
    box: Box
    known: Array
    drawn: Array
    candidates: Array
    cues: Cues

    @classmethod
    def describe(cls, scene: Scene, looks: Looks, number: int) -> Structure:
        lattice = scene.lattice
        box = tuple(
            slice(part.start // step, -(-part.stop // step))
            for part, step in zip(scene.reaches[number], lattice.steps, strict=True)
        )
        paint = scene.classes[lattice.fine_box(box)] == number
        known = scene.known_share[box] > 0
        drawn = np.minimum(known * lattice.shrink(paint) / (scene.known_share[box] + 1e-9), 1)

        plain, placed = (votes[number][box] for votes in looks.coarse)
        any_structure = 1 - looks.coarse[0, 0][box]
        # Look-alike structures share the forest's vote, so hold it against what own paint gets.
        typical = np.float32(np.average(plain + placed, weights=drawn + 1e-9))
        likeness = np.minimum((plain + placed) / (0.75 * typical + 0.05), 1)
        nearby = smooth(likeness, 1 / lattice.spacing)
        maps = _slice_cues(scene, number, box, paint)
        possible = (nearby > 0.02) | (drawn > 0) | (any_structure > 0.5) & (nearby > 0.002)
        if maps:
            possible |= np.maximum(maps["outline between"], maps["outline shifted"]) > -3
        maps |= path_cues(scene, box, known, drawn, (likeness + nearby) / 2, "path")
        costs = [scene.edges[axis][box][None] + 0.01 * lattice.spacing[axis] for axis in range(3)]
        own, other = geodesic_distance(seeds(known, drawn), [c.astype(np.float32) for c in costs])
        maps |= {"path over edges own": 5 * own, "path over edges other": 5 * other}

        candidates = np.flatnonzero(possible)
        cues = {name: pick(values, known.shape, candidates) for name, values in maps.items()}
        own, other = cues["path over edges own"], cues["path over edges other"]
        cues["path over edges lead"] = _lead(own, other)
        chances = {
            "forest plain": plain,
            "forest placed": placed,
            "forest likeness": likeness,
            "forest nearby": nearby,
            "forest around": smooth(likeness, 2.5 / lattice.spacing),
            "forest any": any_structure,
            "surroundings own": looks.surroundings[number][box],
            "surroundings any": 1 - looks.surroundings[0][box],
            "forest any placed": 1 - looks.coarse[1, 0][box],
        }
        cues |= {name: log_odds(values.take(candidates)) for name, values in chances.items()}
        recalled = np.average(looks.surroundings[number][box], weights=drawn + 1e-9)
        cues |= {
            "trust surroundings": log_odds(recalled),
            "trust forest plain": log_odds(looks.held_out_dice[0, number]),
            "trust forest placed": log_odds(looks.held_out_dice[1, number]),
            "trust forest any": log_odds(looks.held_out_dice[0, 0]),
            "known": known.take(candidates),
            "scattered": np.array(2.0 * (number in scene.scattered)),
        }
        return cls(number, box, known, drawn, candidates, cues)

    def around(self, possible: Array, margin: int) -> tuple[Box, Box]:
        """The box of the paint and the `possible` nodes: within `box`, and within the lattice."""
        inner = bounding_box(possible | (self.drawn > 0), margin)
        return inner, tuple(
            slice(outer.start + part.start, outer.start + part.stop)
            for outer, part in zip(self.box, inner, strict=True)
        )


def log_odds(chance: Any) -> Array:
    return np.asarray(np.log((chance + 0.02) / (1.02 - chance)))


def pick(values: Array, shape: tuple[int, ...], flat: Array) -> Array:
    """Values at flat indices into `shape`, to which they broadcast."""
    if values.size == 1:
        return values.reshape(())
    return np.asarray(np.broadcast_to(values, shape).take(flat))


def seeds(known: Array, drawn: Array) -> Array:
    """The nodes known to be the structure, and those known not to be."""
    return np.array([drawn >= min(0.5, drawn.max()), known & (drawn < 0.25)])


def path_cues(
    scene: Scene, box: Box, known: Array, drawn: Array, likeness: Array, name: str
) -> Cues:
    """How far own paint and other paint are, by paths that keep to what is like the structure."""
    price = 0.02 + 2 * np.square(1 - likeness[None])
    costs = [
        (price + next_along(price, axis + 1)) * np.float32(step / 2)
        for axis, step in enumerate(scene.lattice.spacing)
    ]
    own, other = geodesic_distance(seeds(known, drawn), costs)
    return {f"{name} own": 3 * own, f"{name} other": 3 * other, f"{name} lead": _lead(own, other)}


def _lead(own: Array, other: Array) -> Array:
    """Positive where own paint is nearer than other paint."""
    return np.asarray(4 * (other - own) / (other + own + 1e-3))


def _slice_cues(scene: Scene, number: int, box: Box, paint: Array) -> Cues:
    """Cues of every axis on which the structure was drawn, the nearer slices counting for more."""
    by_axis = [
        cues for axis in scene.tracks if (cues := _axis_cues(scene, number, box, paint, axis))
    ]
    if len(by_axis) < 2:
        return by_axis[0] if by_axis else {}
    weights = [(cues["slice apart"] + 0.5) ** -2 for cues in by_axis]
    total = sum(weights)
    blended = {
        name: np.asarray(
            sum(w * cues[name] for w, cues in zip(weights, by_axis, strict=True)) / total
        )
        for name in by_axis[0]
    }
    return blended | {"slice axes": np.array(1.0)}


def _axis_cues(scene: Scene, number: int, box: Box, paint: Array, axis: int) -> Cues:
    lattice = scene.lattice
    others = [other for other in range(3) if other != axis]
    pixel = np.round(lattice.fine_spacing[others] / lattice.unit, 4)
    sheets, step = np.moveaxis(paint, axis, 0), lattice.steps[axis]
    outlines = []
    for plane in (plane for plane in scene.planes if plane.axis == axis):
        index = plane.index - box[axis].start * step
        if 0 <= index < len(sheets) and sheets[index].any():
            distance = depth_within(sheets[index], pixel)
            area, radius = sheets[index].sum() * pixel.prod(), distance.max()
            outlines.append(Outline(index / step, lattice.shrink(distance, others), area, radius))
        else:
            outlines.append(Outline(index / step))
    width = np.sqrt(max(outline.area for outline in outlines))
    if not width:
        return {}
    unit_step = float(lattice.spacing[axis])
    gap = usual_gap(scene.planes, axis, 1.2 * width / unit_step * step) / step
    turned = (box[axis], *(box[other] for other in others))
    cues = outline_cues(outlines, turned[0].stop - turned[0].start, gap, unit_step)
    nearer, blend, missed = (
        passed[scene.structures.index(number)][turned] for passed in scene.tracks[axis]
    )
    cues |= {
        "passed near": log_odds(nearer),
        "passed between": log_odds(blend),
        "passed missed": 12 * missed,
    }
    cues = {name: np.moveaxis(values, 0, axis) for name, values in cues.items()}
    return cues | {
        "trust outline": log_odds(held_out_overlap(outlines)),
        "slice drawn": np.array(1.0),
    }
