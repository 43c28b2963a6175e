"""Cues from the drawn outlines alone: signed distance, carried between and beyond the slices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from saakscope import geometry
from saakscope.volume import Array

Cues = dict[str, Array]


def depth_within(mask: Array, spacing: Array) -> Array:
    """Distance to a 2D mask's outline, positive inside, as log-odds are."""
    if mask.all():
        return np.full(mask.shape, (spacing * mask.shape).max(), np.float32)
    return -geometry.signed_distance(mask, spacing)


@dataclass(frozen=True, eq=False)
class Outline:
    """A structure on one drawn slice. `distance` is None where it is absent."""

    position: float
    distance: Array | None = None
    area: float = 0.0
    radius: float = 0.0
    drawn: bool = True


def outline_cues(outlines: list[Outline], count: int, gap: float, step: float) -> Cues:
    """Cues for `count` slices, `step` units apart, along the first axis.

    Positions and the usual `gap` between drawn slices are in slices. Beyond the outer slices
    the structure is taken to be absent one gap on.
    """
    ends = [
        Outline(outlines[0].position - gap, drawn=False),
        *outlines,
        Outline(outlines[-1].position + gap, drawn=False),
    ]
    positions = np.array([outline.position for outline in ends])
    present = [at for at, outline in enumerate(ends) if outline.distance is not None]
    centres = {at: _centre(ends[at]) for at in present}
    rows: list[dict[str, Array | float]] = []
    for index in range(count):
        upper = int(np.clip(np.searchsorted(positions, index), 1, len(ends) - 1))
        bracket = [at for at in (upper - 1, upper) if at in present] or present
        at = min(bracket, key=lambda at: abs(positions[at] - index))
        onward = 1 if index > positions[at] else -1
        near, far, back = ends[at], ends[at + onward], ends[at - onward]
        assert near.distance is not None
        apart = abs(index - near.position)
        share = min(apart / max(abs(far.position - near.position), 1e-3), 2.0)
        drift = np.zeros(2)
        if far.distance is not None:
            drift = centres[at + onward] - centres[at]
            target = far.distance
            shifted = (1 - share) * _shift(near.distance, share * drift)
            shifted += share * _shift(far.distance, (share - 1) * drift)
        else:
            target = near.distance - 2 * near.radius
            if back.distance is not None:
                drift = centres[at] - centres[at - onward]
            shifted = _shift(near.distance, min(apart / gap, 1.0) * drift)
        trend = 0.0 if back.distance is None else near.distance - back.distance
        rows.append(
            {
                "outline near": near.distance,
                "outline between": near.distance + share * (target - near.distance),
                "outline depth": near.distance / near.radius,
                "outline trend": trend + 0 * near.distance,
                "outline shifted": shifted,
                "slice share": 3 * share,
                "slice apart": apart * step,
                "slice apart in radii": apart * step / near.radius,
                "slice apart in widths": 3 * apart * step / np.sqrt(near.area),
                "slice radius": near.radius,
                "slice far present": float(far.distance is not None),
                "slice far drawn": float(far.drawn),
                "slice far growth": 3 * (far.area - near.area) / (far.area + near.area),
                "slice back growth": 3 * (back.area - near.area) / (back.area + near.area),
            }
        )
    return {
        name: np.array([np.atleast_2d(row[name]) for row in rows], np.float32) for name in rows[0]
    }


def held_out_overlap(outlines: list[Outline]) -> float:
    """Dice of each drawn slice against what its neighbours would have given."""
    both = either = 1e-9
    present = [outline.distance for outline in outlines if outline.distance is not None]
    for at, own in enumerate(present):
        neighbours = present[max(at - 1, 0) : at] + present[at + 1 : at + 2]
        guess = np.mean(neighbours, axis=0) > 0 if neighbours else np.zeros(own.shape, bool)
        both += 2 * np.count_nonzero(guess & (own > 0))
        either += np.count_nonzero(guess) + np.count_nonzero(own > 0) + 1
    return both / either


def _centre(outline: Outline) -> Array:
    assert outline.distance is not None
    return np.argwhere(outline.distance >= min(outline.distance.max(), 0)).mean(axis=0)


def _shift(values: Array, by: Array) -> Array:
    for axis, (size, length) in enumerate(zip(values.shape, by.tolist(), strict=True)):
        whole, part = divmod(-length, 1)
        source = np.arange(size) + int(whole)
        low, high = (values.take(source + k, axis, mode="clip") for k in (0, 1))
        values = low + part * (high - low)
    return values
