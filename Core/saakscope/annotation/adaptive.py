"""The default fit: rigid, plus as much smooth deformation as the pairs give evidence for.

What the rigid fit leaves over is modelled as a shift, a small turn, a Gaussian process and
placement noise. The sizes of turn and deformation, relative to the noise, are unknown, so the fits
for several are averaged by posterior probability. docs/methods/annotation.md gives the reasons.
"""

import itertools

import numpy as np
from scipy.linalg import helmert
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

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


def matern_kernel(distance: Array) -> tuple[Array, Array]:
    """The Matérn 3/2 covariance."""
    rate = np.sqrt(3) / _REACH_MM
    decay = np.exp(-rate * distance)
    return (1 + rate * distance) * decay, -(rate**2) * decay


def fit_adaptive(mr: Array, ultrasound: Array) -> Warp:
    """The posterior mean map. Needs three pairs that are not in a line."""
    rotation = best_rotation(mr, ultrasound)
    arms = centred(mr) @ rotation.T
    nearness = matern_kernel(cdist(mr, mr))[0]
    covariance = nearness + arms @ arms.T / _STRAIN_REACH_MM**2

    # In this basis the shift drops out and the covariance is diagonal.
    contrasts = helmert(len(mr)).T
    spectrum, vectors = np.linalg.eigh(contrasts.T @ covariance @ contrasts)
    basis = contrasts @ vectors
    turning = np.cross(np.eye(3)[:, None], basis.T @ arms).reshape(3, -1).T
    residual = (basis.T @ (ultrasound - arms)).ravel()
    turn, coefficients = _posterior_mean(
        residual,
        turning,
        np.repeat(spectrum.clip(0), 3),
        -Rotation.from_matrix(rotation).as_rotvec(),
    )

    weights = basis @ coefficients.reshape(-1, 3)
    linear = np.eye(3) + np.cross(np.eye(3), turn) + weights.T @ arms / _STRAIN_REACH_MM**2
    matrix = through_centroids(linear @ rotation, mr, ultrasound - nearness @ weights)
    return Warp(matrix, mr, weights, matern_kernel)


def _posterior_mean(
    residual: Array, turning: Array, spectrum: Array, turn_to_level: Array
) -> tuple[Array, Array]:
    """The turn and the kernel's coefficients, averaged over the sizes of turn and deformation."""
    turns, coefficients, log_weights = [], [], []
    for (deformation, p), (spread, q) in itertools.product(_DEFORMATIONS.items(), _TURNS.items()):
        precision = 1 / (1 + deformation**2 * spectrum)
        normal = turning.T * precision @ turning + np.eye(3) / spread**2
        turn = np.linalg.solve(
            normal, turning.T @ (precision * residual) + turn_to_level / spread**2
        )
        left = residual - turning @ turn
        misfit = precision @ left**2 + np.sum((turn - turn_to_level) ** 2) / spread**2
        # The noise level is integrated out under a scale-free prior.
        log_evidence = (
            np.log(precision).sum()
            - np.linalg.slogdet(normal * spread**2)[1]
            - len(residual) * np.log(misfit + 1e-30)
        ) / 2
        log_weights.append(log_evidence + np.log(p * q))
        turns.append(turn)
        coefficients.append(deformation**2 * precision * left)
    weights = np.exp(np.array(log_weights) - max(log_weights))
    return np.average(turns, 0, weights), np.average(coefficients, 0, weights)
