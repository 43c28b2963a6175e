"""The default fit: rigid, plus as much smooth deformation as the pairs give evidence for.

What the rigid fit leaves over is modelled as a shift, a small turn, a Gaussian process and
placement noise. The sizes of turn and deformation, relative to the noise, are unknown, so the fits
for several are averaged by posterior probability. docs/methods/annotation.md gives the reasons.
"""

import numpy as np
from scipy.linalg import null_space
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

_SIZES, _SPREADS, _PRIORS = np.transpose(
    [(size, turn, p * q) for size, p in _DEFORMATIONS.items() for turn, q in _TURNS.items()]
)

_NOISE_FREEDOM = 4
"""Placement noise is Student's t: most pairs are placed well, and a few are not."""
_ROUNDS = 2
"""The second weighs the pairs by the first; a third changes little."""


def matern_kernel(distance: Array) -> tuple[Array, Array]:
    """The Matérn 3/2 covariance."""
    rate = np.sqrt(3) / _REACH_MM
    decay = np.exp(-rate * distance)
    return (1 + rate * distance) * decay, -(rate**2) * decay


def fit_adaptive(mr: Array, ultrasound: Array) -> Warp:
    """The posterior mean map. Needs three pairs that are not in a line."""
    rotation = best_rotation(mr, ultrasound)
    turn_to_level = -Rotation.from_matrix(rotation).as_rotvec()
    arms = centred(mr) @ rotation.T
    nearness = matern_kernel(cdist(mr, mr))[0]
    covariance = nearness + arms @ arms.T / _STRAIN_REACH_MM**2

    variances = np.ones((len(mr), 1))
    for _ in range(_ROUNDS):
        # In this basis the shift drops out, the noise is white and the covariance diagonal.
        contrasts = null_space(variances.T**-0.5) * variances**-0.5
        spectrum, vectors = np.linalg.eigh(contrasts.T @ covariance @ contrasts)
        basis = contrasts @ vectors
        chances, turns, precisions, lefts, levels = _candidates(
            basis.T @ (ultrasound - arms), basis.T @ arms, spectrum.clip(0), turn_to_level
        )
        pulls = basis @ (precisions[..., None] * lefts)
        noises = variances * pulls
        # Each pair's noise is judged anew by its expected square: a step of variational Bayes.
        squares = chances @ (np.sum(noises**2, axis=2) / levels[:, None])
        unsure = variances - variances**2 * (basis**2 @ (chances @ precisions))[:, None]
        variances = (_NOISE_FREEDOM + squares[:, None] + 3 * unsure) / (_NOISE_FREEDOM + 3)

    weights = np.tensordot(chances * _SIZES**2, pulls, 1)
    strain = weights.T @ arms / _STRAIN_REACH_MM**2
    linear = np.eye(3) + np.cross(np.eye(3), chances @ turns) + strain
    unbent = ultrasound - nearness @ weights - np.tensordot(chances, noises, 1)
    return Warp(through_centroids(linear @ rotation, mr, unbent), mr, weights, matern_kernel)


def _candidates(
    residual: Array, arms: Array, spectrum: Array, turn_to_level: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Fit each size of deformation and turn.

    Returns their probabilities, turns, precisions, what the turns leave, and noise variances.
    """
    turning = np.cross(np.eye(3)[:, None], arms)
    precisions = 1 / (1 + _SIZES[:, None] ** 2 * spectrum)
    stiffness = _SPREADS[:, None] ** -2
    normals = np.einsum("anx,bnx,cn->cab", turning, turning, precisions)
    normals += np.eye(3) * stiffness[..., None]
    torques = np.einsum("anx,nx,cn->ca", turning, residual, precisions) + turn_to_level * stiffness
    turns = np.linalg.solve(normals, torques[..., None])[..., 0]
    lefts = residual - np.tensordot(turns, turning, 1)
    misfits = np.einsum("cn,cnx->c", precisions, lefts**2) + 1e-30
    misfits += np.sum((turns - turn_to_level) ** 2 * stiffness, axis=1)
    # The noise level is integrated out under a scale-free prior.
    log_evidence = (
        3 * np.log(precisions).sum(axis=1)
        - np.linalg.slogdet(normals / stiffness[..., None])[1]
        - residual.size * np.log(misfits)
    ) / 2
    chances = softmax(log_evidence + np.log(_PRIORS))
    return chances, turns, precisions, lefts, misfits / residual.size
