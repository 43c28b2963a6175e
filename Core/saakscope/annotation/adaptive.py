"""The default fit: rigid, plus as much smooth deformation as the pairs give evidence for.

What the rigid fit leaves over is modelled as a shift, a small turn, a Gaussian process and
placement noise. The sizes of turn and deformation, relative to the noise, are unknown, so the fits
for several are averaged by posterior probability. docs/methods/annotation.md gives the reasons.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from saakscope.annotation.fits import best_rotation, centred, through_centroids
from saakscope.annotation.warp import Warp
from saakscope.volume import Array

_REACH_MM = 30.0
"""Tissue this far apart still moves much alike: about the size of a craniotomy."""

_STRAIN_REACH_MM = 2 * _REACH_MM

_DEFORMATIONS = {0.5: 0.45, 1: 0.45, 2: 0.07, 4: 0.02, 8: 0.005, 32: 0.003, 256: 0.002}
"""Millimetres of deformation per millimetre of noise, and their prior probabilities."""

_TURNS = {0.1: 0.9, 1: 0.09, 1000: 0.01}
"""The same for radians of turn. Navigation leaves a few degrees, but any pose is possible."""

_SIZES, _SPREADS = np.array(list(_DEFORMATIONS), float), np.array(list(_TURNS), float)
_LOG_PRIORS = np.log(np.outer(list(_DEFORMATIONS.values()), list(_TURNS.values())))

_NOISE_FREEDOM = 4
"""Placement noise is Student's t: most pairs are placed well, and a few are not."""


def matern_kernel(distance: Array) -> tuple[Array, Array]:
    """The Matérn 3/2 covariance."""
    rate = np.sqrt(3) / _REACH_MM
    decay = np.exp(-rate * distance)
    return (1 + rate * distance) * decay, -(rate**2) * decay


class _Posterior(NamedTuple):
    """The fits for each size of deformation (first axis) and of turn (second axis)."""

    chances: Array
    turns: Array
    pulls: Array
    """What the turn leaves at each pair, times the precision."""
    noise_levels: Array


def fit_adaptive(mr: Array, ultrasound: Array) -> Warp:
    """The posterior mean map. Needs three pairs that are not in a line."""
    return _Fitter(mr, ultrasound).fit()


def adaptive_left_out(mr: Array, ultrasound: Array) -> Array:
    """Where each MR point is put by the fit to the other pairs."""
    fitter = _Fitter(mr, ultrasound)
    return np.array([fitter.fit(index).forward(point) for index, point in enumerate(mr)])


class _Fitter:
    """Fits in two rounds: with equal noise at all pairs, then with each pair's as that one found.

    Neither a rigid move nor the choice of pairs changes the covariance between two of them, so the
    first round's precisions are inverted once, and serve with any one pair left out.
    """

    def __init__(self, mr: Array, ultrasound: Array) -> None:
        self._mr, self._ultrasound = mr, ultrasound
        self._nearness = matern_kernel(cdist(mr, mr))[0]
        self._covariance = self._nearness + centred(mr) @ centred(mr).T / _STRAIN_REACH_MM**2
        self._precisions, self._log_dets = _solve(
            self._covariance, np.ones(len(mr)), np.eye(len(mr))
        )

    def fit(self, without: int | None = None) -> Warp:
        kept = np.arange(len(self._mr)) != without
        mr, ultrasound = self._mr[kept], self._ultrasound[kept]
        rotation = best_rotation(mr, ultrasound)
        turn_to_level = -Rotation.from_matrix(rotation).as_rotvec()
        arms = centred(mr) @ rotation.T
        columns = np.hstack([centred(ultrasound) - arms, arms])

        weighed, log_dets, diagonals = self._solve_evenly(columns, kept)
        first = _posterior(columns, weighed, log_dets, turn_to_level)
        # Each pair's noise is judged anew by its expected square: a step of variational Bayes.
        squares = np.einsum("st,stnx->n", first.chances / first.noise_levels, first.pulls**2)
        unsure = 1 - first.chances.sum(axis=1) @ diagonals
        variances = (_NOISE_FREEDOM + squares + 3 * unsure) / (_NOISE_FREEDOM + 3)
        solved = _solve(self._covariance[kept][:, kept], variances, columns)
        chances, turns, pulls, _ = _posterior(columns, *solved, turn_to_level)

        weights = np.tensordot(chances * _SIZES[:, None] ** 2, pulls)
        strain = weights.T @ arms / _STRAIN_REACH_MM**2
        linear = np.eye(3) + np.cross(np.eye(3), np.tensordot(chances, turns)) + strain
        noise = variances[:, None] * np.tensordot(chances, pulls)
        unbent = ultrasound - self._nearness[kept][:, kept] @ weights - noise
        return Warp(through_centroids(linear @ rotation, mr, unbent), mr, weights, matern_kernel)

    def _solve_evenly(self, columns: Array, kept: Array) -> tuple[Array, Array, Array]:
        """`_solve` for the kept pairs under equal noise, and the precisions' diagonals."""
        padded = np.zeros((len(kept), columns.shape[1]))
        padded[kept] = columns
        weighed, log_dets = self._precisions @ padded, self._log_dets
        diagonals = np.einsum("snn->sn", self._precisions)
        if not kept.all():
            # Leaving a pair out changes each precision by a matrix of rank one.
            row, pivot = self._precisions[:, kept.argmin()], diagonals[:, ~kept]
            weighed -= (row / pivot)[..., None] * weighed[:, ~kept]
            log_dets, diagonals = log_dets + np.log(pivot[:, 0]), diagonals - row**2 / pivot
        return weighed[:, kept], log_dets, diagonals[:, kept]


def _solve(covariance: Array, variances: Array, columns: Array) -> tuple[Array, Array]:
    """For each size of deformation, the precision times `columns`, and the log determinant.

    Both are of the pairs' covariance once any shift is integrated out.
    """
    with_shift = np.column_stack([columns, np.ones(len(columns))])
    weighed, log_dets = [], []
    for size in _SIZES:
        total = size**2 * covariance
        np.fill_diagonal(total, total.diagonal() + variances)
        # Its transpose is the same matrix in the order that LAPACK needn't copy.
        factor = cho_factor(total.T, lower=True, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, with_shift, check_finite=False)
        own, shift = solved[:, :-1], solved[:, -1]
        weighed.append(own - np.outer(shift, own.sum(axis=0) / shift.sum()))
        log_dets.append(2 * np.log(factor[0].diagonal()).sum() + np.log(shift.sum()))
    return np.array(weighed), np.array(log_dets)


def _posterior(columns: Array, weighed: Array, log_dets: Array, turn_to_level: Array) -> _Posterior:
    """`columns` are the rigid fit's residual and the arms; the next two are `_solve` of them."""
    residual, weighed_residual = columns[:, :3], weighed[..., :3]
    turning = np.cross(np.eye(3)[:, None], columns[:, 3:])
    weighed_turning = np.cross(np.eye(3)[:, None], weighed[:, None, :, 3:])
    stiffness = _SPREADS[:, None] ** -2
    normals = np.einsum("anx,sbnx->sab", turning, weighed_turning)[:, None]
    normals = normals + np.eye(3) * stiffness[..., None]
    torques = np.einsum("anx,snx->sa", turning, weighed_residual)[:, None]
    turns = np.linalg.solve(normals, (torques + turn_to_level * stiffness)[..., None])[..., 0]
    lefts = residual - np.tensordot(turns, turning, 1)
    pulls = weighed_residual[:, None] - np.einsum("sta,sanx->stnx", turns, weighed_turning)
    misfits = np.abs(np.einsum("stnx,stnx->st", lefts, pulls)) + 1e-30
    misfits += np.sum((turns - turn_to_level) ** 2 * stiffness, axis=2)
    # The noise level is integrated out under a scale-free prior.
    freedom = residual.size - 3
    log_evidence = -0.5 * (
        3 * log_dets[:, None]
        + np.linalg.slogdet(normals / stiffness[..., None])[1]
        + freedom * np.log(misfits)
    )
    return _Posterior(softmax(log_evidence + _LOG_PRIORS), turns, pulls, misfits / freedom)
