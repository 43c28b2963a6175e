"""Wall meshes: at full detail along the route, and coarser away from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.archive import reading_arrays, write_arrays
from saakscope.endoscopy.grids import depth, local_maximum
from saakscope.endoscopy.levels import BONE, WALL
from saakscope.endoscopy.route import Route
from saakscope.files.meshes import Mesh
from saakscope.files.paths import PathLike
from saakscope.geometry import unit, voxel_centres
from saakscope.parallel import thread_map
from saakscope.volume import Array, Volume

MAX_TRIANGLES = 500_000
FULL_DETAIL_MM = 12.0

_KIND = "walls"
_MESH_PARTS = ("points", "triangles", "normals")
_FACE_MARGIN_VOXELS = 3
_FACING_MM = 1.5
_CHANNEL_VALUE = WALL - 120
_CHANNEL_RISE_PER_SQUARE_MM = 250.0
_CHANNEL_REACH_MM = 2.5
_SURVEY_VOXELS = 3


@dataclass(frozen=True, eq=False)
class Walls:
    soft_tissue: Mesh
    bone: Mesh

    def save(self, path: PathLike) -> None:
        """Write both meshes to one file that loads quickly."""
        arrays = {
            f"{name}_{part}": getattr(mesh, part)
            for name, mesh in vars(self).items()
            for part in _MESH_PARTS
        }
        write_arrays(path, _KIND, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Walls:
        """Read what `save` wrote."""
        with reading_arrays(path, _KIND) as arrays:
            soft_tissue, bone = (
                Mesh(*(arrays[f"{name}_{part}"] for part in _MESH_PARTS))
                for name in ("soft_tissue", "bone")
            )
            return cls(soft_tissue, bone)


def build_walls(anatomy: Anatomy, route: Route | None = None, *, face: bool = False) -> Walls:
    """Both walls. The skin of the face identifies a patient, so it is left out unless asked for."""
    builders = [lambda: soft_tissue_wall(anatomy, route, face), lambda: bone_wall(anatomy, route)]
    return Walls(*thread_map(lambda build: build(), builders))


def soft_tissue_wall(
    anatomy: Anatomy, route: Route | None = None, face: bool = False, budget: int = MAX_TRIANGLES
) -> Mesh:
    """The wall between air and tissue."""
    field = anatomy.field if route is None else _with_channel(anatomy.field, route)
    mesh = contour(field, WALL)
    hidden = anatomy.blanked.voxels if face else anatomy.blanked.voxels | anatomy.outside.voxels
    if hidden.any():
        near = field.with_voxels(local_maximum(hidden, _FACE_MARGIN_VOXELS, corners=False))
        on_face = near.sample(mesh.points, order=0)
        # The far side of a thin wall is no face, and a hole in it would look like a defect.
        in_front = mesh.points[on_face] + _FACING_MM * mesh.normals[on_face]
        on_face[on_face] = near.sample(in_front, order=0)
        if route is not None and not face:
            # The rim of the nostril that the route enters by is part of the way in.
            inside = route.points[~anatomy.outside.sample(route.points, order=0)]
            touching = local_maximum(anatomy.blanked.voxels, _FACE_MARGIN_VOXELS, corners=False)
            on_rim = _distance_to(inside, mesh.points[on_face], 6.0) < 6.0
            on_rim &= ~field.with_voxels(touching).sample(mesh.points[on_face], order=0)
            on_face[on_face] = ~on_rim
        mesh = mesh.with_triangles(mesh.triangles[~_any_corner(on_face, mesh)])
    return _within_budget(mesh, field, route, budget)


def bone_wall(anatomy: Anatomy, route: Route | None = None, budget: int = MAX_TRIANGLES) -> Mesh:
    """The surface at 250 HU. Thinner bone leaves gaps in it, which are not defects."""
    return _within_budget(contour(anatomy.field, BONE), anatomy.field, route, budget)


def contour(field: Volume, level: float) -> Mesh:
    """The surface at a level, unsmoothed, with normals towards the lower values."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    values = np.ascontiguousarray(field.voxels, np.float32)
    if min(values.shape) < 2 or not values.min() < level <= values.max():
        nothing = np.empty((0, 3), np.float32)
        return Mesh(nothing, nothing.astype(np.int32), nothing)
    image = vtkImageData()
    image.SetDimensions(values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
    edges = vtkFlyingEdges3D()
    edges.SetInputData(image)
    edges.SetValue(0, level)
    edges.ComputeScalarsOff()
    edges.Update()
    surface = edges.GetOutput()

    axes = field.affine[:3, 2::-1]
    points = vtk_to_numpy(surface.GetPoints().GetData()) @ axes.T + field.affine[:3, 3]
    normals = vtk_to_numpy(surface.GetPointData().GetNormals()) @ np.linalg.inv(axes)
    triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    winding = 1 if np.linalg.det(axes) > 0 else -1
    return Mesh(
        points.astype(np.float32), triangles[:, ::winding].astype(np.int32), _normals(normals)
    )


def _with_channel(field: Volume, route: Route) -> Volume:
    """Open a thin channel where the route is at or beyond the wall, so that the camera can see."""
    tight = route.points[field.sample(route.points) > _CHANNEL_VALUE + 60]
    if not len(tight):
        return field
    box = field.box_around(tight, _CHANNEL_REACH_MM)
    part = field.crop(box)
    centres = voxel_centres(part)
    away = _distance_to(tight, centres, _CHANNEL_REACH_MM)
    values = field.voxels.copy()
    values[box] = np.minimum(part.voxels, _CHANNEL_VALUE + _CHANNEL_RISE_PER_SQUARE_MM * away**2)
    return field.with_voxels(values)


def _distance_to(targets: Array, points: Array, limit: float) -> Array:
    return np.asarray(cKDTree(targets).query(points, distance_upper_bound=limit)[0])


def _any_corner(flags: Array, mesh: Mesh) -> Array:
    first, second, third = (flags[corner] for corner in mesh.triangles.T)
    return np.asarray(first | second | third)


def _within_budget(mesh: Mesh, field: Volume, route: Route | None, budget: int) -> Mesh:
    """Merge the points away from the route in ever larger cells until the mesh is small enough."""
    if len(mesh.triangles) <= budget:
        return mesh
    near = np.zeros(len(mesh.points), bool)
    if route is not None:
        away = _rough_distances(field, route, mesh.points)
        reach = min(FULL_DETAIL_MM + 2, np.quantile(away, 0.7 * budget / len(mesh.triangles)))
        near = away <= reach
    spare = max(budget - 2.0 * int(near.sum()), budget / 5)
    cell = float(field.spacing.mean() * np.sqrt(2 * np.count_nonzero(~near) / spare))
    while len((coarse := _clustered(mesh, ~near, cell)).triangles) > budget:
        cell *= 1.25
        if cell > 20:
            near[:] = False
    return coarse


def _rough_distances(field: Volume, route: Route, points: Array) -> Array:
    survey = field.crop((slice(None, None, _SURVEY_VOXELS),) * 3)
    index = np.clip(np.rint(survey.to_index(route.points)), 0, np.array(survey.shape) - 1)
    empty = np.ones(survey.shape, bool)
    empty[tuple(index.astype(int).T)] = False
    return survey.with_voxels(depth(empty, survey.spacing, 20.0)).sample(points, order=0)


def _clustered(mesh: Mesh, coarse: Array, cell: float) -> Mesh:
    """Merging points leaves no crack at the border with full detail, as two meshes would."""
    points, normals = mesh.points[coarse], mesh.normals[coarse]
    cells = ((points - points.min(axis=0, initial=np.inf)) / cell).astype(np.int64)
    # The two sides of a thin wall or a slit share a cell, but must not be merged.
    side = normals @ np.array([0.8, 0.36, 0.48], np.float32) > 0
    _, cluster = np.unique(cells @ [2**41, 2**21, 2] + side, return_inverse=True)

    def summed(values: Array) -> Array:
        return np.stack([np.bincount(cluster, column) for column in values.T], axis=1)

    fine_count = len(coarse) - len(points)
    renumbered = np.cumsum(~coarse, dtype=np.int32) - 1
    renumbered[coarse] = fine_count + cluster
    triangles = renumbered[mesh.triangles]
    first, second, third = triangles.T
    merged = Mesh(
        np.vstack(
            [mesh.points[~coarse], summed(points) / np.bincount(cluster)[:, None]], dtype="f4"
        ),
        triangles,
        np.vstack([mesh.normals[~coarse], _normals(summed(normals))]),
    )
    return merged.with_triangles(
        triangles[(first != second) & (second != third) & (third != first)]
    )


def _normals(directions: Array) -> Array:
    """Mesh files allow no normal of length zero."""
    normals = unit(directions).astype(np.float32)
    normals[np.einsum("nd,nd->n", normals, normals) < 0.5] = (0, 0, 1)
    return normals
