"""Fit pose and shape to a scan. Each point says where the intensity distributions match best,
and the model follows as far as its modes allow."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree
from scipy.special import logsumexp, softmax

from saakscope.segment.shape.appearance import SCALES, SHIFTS, Appearance
from saakscope.segment.shape.organ import POINTS, Organ
from saakscope.segment.shape.space import ShapeSpace
from saakscope.volume import Array, Volume

_STARTS_FITTED = 4
_STEPS = 6
_MOST_DEVIATIONS = 3.0
_USUAL_STRAIN = 0.06
_SLACK = 0.6
"""How far a surface may stray from the modes, as a share of the spread between the cases."""
_SAMPLE_WEIGHT = 0.5
_POINT_WEIGHT = 0.15
"""Neighbouring samples and points tell much the same, so each counts as less than one."""
_SHIFT_DEVIATION = 2.0


@dataclass(frozen=True)
class _State:
    """`values` are standard deviations: 3 of translation, 9 of strain, modes, then ripples."""

    centre: Array
    values: Array
    normals: Array


class Fitter:
    """Fits organs that share one pose and one set of modes."""

    def __init__(
        self, organs: Sequence[Organ], looks: Sequence[Appearance], space: ShapeSpace
    ) -> None:
        """`space` holds the organs' points one after another, each case centred on their mean."""
        self._organs, self._looks, self._space = organs, looks, space
        self._rows = [slice(n * POINTS, (n + 1) * POINTS) for n in range(len(organs))]
        self._modes = slice(12, 12 + space.modes)
        self._step = looks[0].step
        self._radius = float(np.sqrt(np.mean(space.shapes**2)))
        spreads = [np.sqrt(space.shapes[:, rows].var(axis=0).mean() * 3) for rows in self._rows]
        self._ripples = block_diag(
            *(
                organ.ripples * _SLACK * max(spread, self._step)
                for organ, spread in zip(organs, spreads, strict=True)
            )
        )

    def fit(self, images: Sequence[Volume], starts: Sequence[tuple[int, Array]]) -> Array:
        """The points of the best fit. Each start is a training case's shape and a centre for it."""
        coordinates = self._space.coordinates(self._space.shapes)
        states = []
        for case, centre in starts:
            values = np.zeros(self._modes.stop + self._ripples.shape[1])
            values[self._modes] = np.clip(0.7 * coordinates[case], -2, 2)
            states.append(_State(centre, values, np.zeros(3)))
        states.sort(key=lambda state: -self._merit(images, state, [0]))
        states = states[:_STARTS_FITTED]
        for scale in range(len(SCALES)):
            for _ in range(_STEPS):
                states = [self._improved(images, scale, state) for state in states]
            states.sort(key=lambda state: -self._merit(images, state, range(len(SCALES))))
            states = states[: (len(states) + 1) // 2]
        return self._points(states[0])[0].reshape(-1, POINTS, 3)

    def _points(self, state: _State) -> tuple[Array, Array]:
        """The surface points, and their derivative by each mode."""
        values, nudge = state.values, 0.05
        nudged = values[self._modes] + nudge * np.eye(self._space.modes + 1, self._space.modes, -1)
        stretch = np.eye(3) + _USUAL_STRAIN * values[3:12].reshape(3, 3)
        shapes = self._space.pre_images(nudged) @ stretch.T
        ripple = (self._ripples @ values[self._modes.stop :])[:, None] * state.normals
        points = shapes[0] + state.centre + self._radius * values[:3] + ripple
        return points, (shapes[1:] - shapes[0]) / nudge

    def _look(self, images: Sequence[Volume], scale: int, points: Array) -> tuple[Array, Array]:
        """Each point's normal, and the log of its belief in each shift along it."""
        normals, support = [], []
        for organ, look, rows in zip(self._organs, self._looks, self._rows, strict=True):
            normals.append(organ.normals(points[rows]))
            support.append(look.support(images, scale, points[rows], normals[-1]))
        beliefs = _SAMPLE_WEIGHT * np.concatenate(support) - (SHIFTS / _SHIFT_DEVIATION) ** 2 / 2
        return np.concatenate(normals), beliefs

    def _merit(self, images: Sequence[Volume], state: _State, scales: Sequence[int]) -> float:
        points = self._points(state)[0]
        near = [self._look(images, scale, points)[1] - SHIFTS**2 for scale in scales]
        return float(
            _POINT_WEIGHT * logsumexp(near, axis=2).sum() - state.values @ state.values / 2
        )

    def _improved(self, images: Sequence[Volume], scale: int, state: _State) -> _State:
        points, by_mode = self._points(state)
        normals, beliefs = self._look(images, scale, points)
        beliefs, step = softmax(beliefs, axis=1), SCALES[scale] * self._step
        shift = beliefs @ SHIFTS
        variance = beliefs @ SHIFTS**2 - shift**2
        weights = _POINT_WEIGHT * (1 / (variance + 0.25) - 0.2).clip(0.02) / step**2
        shift = self._kept_apart(points, normals, shift * step, weights)

        arms = points - points.mean(axis=0)
        design = np.hstack(
            [
                self._radius * normals,
                _USUAL_STRAIN * (normals[:, :, None] * arms[:, None]).reshape(-1, 9),
                np.einsum("mpk,pk->pm", by_mode, normals),
                self._ripples,
            ]
        )
        weighted = design.T * weights
        change = np.linalg.solve(
            weighted @ design + np.eye(len(weighted)), weighted @ shift - state.values
        )
        # Pre-images bend, so the modes take small steps.
        change /= max(1, np.abs(change[self._modes]).max(initial=0))
        values = np.clip(state.values + change, -2 * _MOST_DEVIATIONS, 2 * _MOST_DEVIATIONS)
        values[self._modes] = np.clip(values[self._modes], -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return _State(state.centre, values, normals)

    def _kept_apart(self, points: Array, normals: Array, wanted: Array, weights: Array) -> Array:
        """Where two surfaces would cross, hold each back, the less certain one more."""
        shift = wanted.copy()
        solids = [(o, r) for o, r in zip(self._organs, self._rows, strict=True) if not o.hull]
        for (_, own), (other, theirs) in itertools.permutations(solids, 2):
            apart, facing = KDTree(points[theirs]).query(points[own])
            facing += theirs.start
            clearance = np.sum((points[own] - points[facing]) * normals[facing], axis=1)
            opposed = np.sum(normals[own] * normals[facing], axis=1) < -0.5
            opposed &= apart < np.abs(clearance) + other.gap
            excess = np.maximum(wanted[own] + wanted[facing] - clearance, 0) * opposed
            shift[own] -= excess * weights[facing] / (weights[own] + weights[facing])
        return shift
