"""Find the same surface points on every case's organ."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree
from skimage.measure import marching_cubes

from saakscope.errors import InputError
from saakscope.geometry import signed_distance, voxel_centres
from saakscope.segment.alignment.sampling import grid_around, pulled, shrunk, translation
from saakscope.segment.shape.organ import POINTS, Organ, outward_normals
from saakscope.volume import Array, Volume, bounding_box, transform_points

_CELLS_ALONG = 44
_NEAR_CELLS = 5
_WIDTHS = (8.0, 6.0, 4.0, 4.0, 3.0, 2.0, 2.0, 1.5, 1.0, 1.0)
"""The reach of each pull towards the surface, in gaps between points."""


def solid(mask: Volume, hull: bool) -> Volume:
    """A mask, or its convex hull, as a small, closed and slightly smoothed volume from 0 to 1."""
    mask = mask.crop(bounding_box(mask.voxels))
    cell = float(np.max(mask.shape * mask.spacing)) / _CELLS_ALONG
    margin = 3 * np.ceil(cell / mask.spacing).astype(int)
    voxels = np.pad(mask.voxels.astype(np.float32), np.column_stack([margin, margin]))
    share = shrunk(Volume(voxels, mask.affine @ translation(-margin)), cell)
    smooth = ndimage.gaussian_filter(share.voxels, 0.45)
    share = share.with_voxels(smooth / smooth.max())
    if not hull:
        return share
    centres = voxel_centres(share).reshape(-1, 3).astype(np.float32)
    outside = np.full(len(centres), -np.inf, np.float32)
    for plane in ConvexHull(_surface(share, 0.5)).equations.astype(np.float32):
        np.maximum(outside, centres @ plane[:3] + plane[3], out=outside)
    return share.with_voxels(
        np.clip(0.5 - outside / share.spacing.max() / 2, 0, 1).reshape(share.shape)
    )


def mean_organ(solids: Sequence[Volume], hull: bool) -> tuple[Organ, list[Array]]:
    """Average the solids, and give for each the affine that takes the average roughly onto it."""
    centres, roots = zip(*map(_moments, solids), strict=True)
    to_unit = np.linalg.inv(np.mean(roots, axis=0))
    poses = [translation(centre) for centre in centres]
    for pose, root in zip(poses, roots, strict=True):
        pose[:3, :3] = root @ to_unit
    placed = list(zip(solids, poses, strict=True))
    corners = np.concatenate([transform_points(np.linalg.inv(p), s.corners()) for s, p in placed])
    grid = grid_around(corners, float(np.ptp(corners, axis=0).max()) / (1.5 * _CELLS_ALONG))
    shares = [np.nan_to_num(pulled(share, grid, pose).voxels) for share, pose in placed]
    mean = np.mean(shares, axis=0)
    # The level that keeps the volume: a half would wear holes in a thin organ.
    level = np.quantile(mean, 1 - mean.mean())
    distance = ndimage.gaussian_filter(signed_distance(mean >= level, grid.spacing), 0.7)
    near = _NEAR_CELLS * grid.spacing[0]
    kept = grid.with_voxels(np.clip(distance, -near, near).astype(np.float32))
    kept = kept.crop(bounding_box(mean >= level, _NEAR_CELLS))
    if kept.voxels.min() >= 0 or len(surface := _surface(kept, 0)) < POINTS:
        raise InputError(f"it is too small or thin for {POINTS} surface points")
    return Organ(kept, _spread(surface), hull), poses


def corresponding(organ: Organ, share: Volume, pose: Array) -> Array:
    """Pull the organ's points onto a solid's surface, stiffly at first."""
    surface = _surface(share, 0.5)
    facing = -outward_normals(share, surface)
    # Matching by place and normal keeps points on their own side of a thin organ.
    places = np.hstack([surface, organ.gap * facing])
    tree, few = KDTree(places), slice(None, None, len(surface) // (2 * POINTS) + 1)
    shape = transform_points(pose, organ.points)
    for width in _WIDTHS:
        own = np.hstack([shape, organ.gap * organ.normals(shape)])
        pulls = surface[tree.query(own)[1]] - shape
        nearest = KDTree(own).query(places[few])[1]
        np.add.at(pulls, nearest, surface[few] - shape[nearest])
        weights = organ.neighbours(width)
        counts = 1 + np.bincount(nearest, minlength=POINTS)
        shape = shape + weights @ pulls / (weights @ counts)[:, None]
    for _ in range(2):
        nearest = tree.query(np.hstack([shape, organ.gap * organ.normals(shape)]))[1]
        height = np.sum((surface[nearest] - shape) * facing[nearest], axis=1, keepdims=True)
        shape = shape + height * facing[nearest]
    return shape


def _surface(volume: Volume, level: float) -> Array:
    return volume.to_world(marching_cubes(volume.voxels, level, allow_degenerate=False)[0])


def _moments(share: Volume) -> tuple[Array, Array]:
    """The centre of a solid, and the square root of its covariance."""
    inside = share.voxels > 0.05
    points, weights = share.to_world(np.argwhere(inside)), share.voxels[inside]
    spread = (
        np.cov(points.T, aweights=weights, bias=True) + np.eye(3) * share.spacing.min() ** 2 / 12
    )
    values, vectors = np.linalg.eigh(spread)
    return np.average(points, 0, weights), vectors * np.sqrt(values) @ vectors.T


def _spread(surface: Array) -> Array:
    """Choose points one by one, each as far as possible from those before."""
    chosen, apart = [0], np.full(len(surface), np.inf)
    while len(chosen) < POINTS:
        apart = np.minimum(apart, np.linalg.norm(surface - surface[chosen[-1]], axis=1))
        chosen.append(int(apart.argmax()))
    return np.asarray(surface[chosen])
