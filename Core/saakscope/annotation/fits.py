"""The classic landmark fits. Each takes MR and ultrasound points, shape (n, 3), unchecked."""

import numpy as np
from scipy.spatial.distance import cdist

from saakscope.annotation.warp import Warp
from saakscope.volume import Array


def fit_shift(mr: Array, ultrasound: Array) -> Warp:
    """The best translation: all that one or two pairs can tell."""
    return Warp(through_centroids(np.eye(3), mr, ultrasound))


def fit_rigid(mr: Array, ultrasound: Array) -> Warp:
    """The least-squares rotation and translation."""
    return Warp(through_centroids(best_rotation(mr, ultrasound), mr, ultrasound))


def fit_similarity(mr: Array, ultrasound: Array) -> Warp:
    """The least-squares rotation, translation and uniform scale."""
    rotation = best_rotation(mr, ultrasound)
    turned = centred(mr) @ rotation.T
    scale = np.sum(turned * centred(ultrasound)) / np.sum(turned**2)
    return Warp(through_centroids(scale * rotation, mr, ultrasound))


def fit_affine(mr: Array, ultrasound: Array) -> Warp:
    """The least-squares affine map."""
    linear = np.linalg.lstsq(centred(mr), centred(ultrasound))[0].T
    return Warp(through_centroids(linear, mr, ultrasound))


def fit_thin_plate(mr: Array, ultrasound: Array) -> Warp:
    """The spline that passes through every pair and bends least."""
    solution = np.linalg.solve(_thin_plate_system(mr), np.vstack([ultrasound, np.zeros((4, 3))]))
    return Warp(np.vstack([solution[-4:].T, [0, 0, 0, 1]]), mr, solution[:-4])


def thin_plate_left_out(mr: Array, ultrasound: Array) -> Array:
    """Where each MR point is put by the spline through the other pairs: Rippa's closed form."""
    inverse = np.linalg.inv(_thin_plate_system(mr))[:-4, :-4]
    return np.asarray(ultrasound - inverse @ ultrasound / inverse.diagonal()[:, None])


def _thin_plate_system(mr: Array) -> Array:
    homogeneous = np.column_stack([mr, np.ones(len(mr))])
    system = np.block([[cdist(mr, mr), homogeneous], [homogeneous.T, np.zeros((4, 4))]])
    # The trace of a ridge keeps the system solvable when leaving a pair out flattens the rest.
    return system + 1e-9 * np.eye(len(system))


def best_rotation(mr: Array, ultrasound: Array) -> Array:
    """The 3 x 3 rotation, never a reflection, that best aligns the centred points."""
    left, _, right = np.linalg.svd(centred(ultrasound).T @ centred(mr))
    return np.asarray(left * [1, 1, np.sign(np.linalg.det(left @ right))] @ right)


def centred(points: Array) -> Array:
    return np.asarray(points - points.mean(axis=0))


def through_centroids(linear: Array, mr: Array, ultrasound: Array) -> Array:
    """The 4 x 4 matrix with this linear part that takes one centroid to the other."""
    matrix = np.eye(4)
    matrix[:3, :3] = linear
    matrix[:3, 3] = ultrasound.mean(axis=0) - linear @ mr.mean(axis=0)
    return matrix
