"""VTK's images and transforms as `Volume`: axis order and parent transforms end here.

A *frame* is a transform node whose children's coordinates we want; None is the world.
"""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from saakscope.volume import Array, Volume

SWAP_AXES = [2, 1, 0, 3]
"""Reorders the columns of an affine between VTK's (i, j, k) and array order, either way."""

_PROBES_PER_AXIS = 9


def as_point(point: ArrayLike) -> list[float]:
    return [float(coordinate) for coordinate in np.ravel(point)]


def from_image(image: Any, ijk_to_ras: Any) -> Volume:
    """A read-only view of a vtkImageData's voxels, placed by a vtkMatrix4x4."""
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    voxels = voxels.reshape(image.GetDimensions()[::-1])
    voxels.flags.writeable = False
    return Volume(voxels, _first_voxel_at(image.GetExtent(), ijk_to_ras))


def empty_grid(extent: tuple[int, ...], ijk_to_ras: Any) -> Volume:
    """The grid of a VTK extent, without memory behind it."""
    shape = np.subtract(extent[1::2], extent[::2])[::-1] + 1
    return _blank(shape, _first_voxel_at(extent, ijk_to_ras))


def fill_image(image: Any, voxels: Array) -> Any:
    """Copy an array into a vtkImageData, and return that."""
    if voxels.dtype == bool:
        voxels = voxels.view(np.uint8)
    elif voxels.dtype.kind in "iu" and voxels.itemsize == 8:
        voxels = voxels.astype(np.int32)  # Slicer's filters don't take 64-bit integers.
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(voxels.ravel(), deep=True))
    return image


def ijk_to_ras_matrix(volume: Volume) -> Any:
    return slicer.util.vtkMatrixFromArray(volume.affine[:, SWAP_AXES])


def covering(lattice: Volume, points: Array) -> Volume:
    """The smallest grid with the voxel size and phase of `lattice` that holds the points."""
    index = np.rint(lattice.to_index(points))
    shift = np.eye(4)
    shift[:3, 3] = index.min(0)
    return _blank(np.ptp(index, axis=0).astype(int) + 1, lattice.affine @ shift)


def moved_points(points: ArrayLike, source: Any, target: Any) -> Array:
    """Points of one frame, shape (n, 3), in the coordinates of another."""
    transform = _between(source, target)
    return np.array([transform.TransformPoint(as_point(point)) for point in np.asarray(points)])


def placed_grid(local: Volume, node: Any, frame: Any = None) -> Volume:
    """The grid on which `placed` puts a node's voxels by default."""
    if (matrix := _linear_matrix(node, frame)) is not None:
        return _blank(local.shape, matrix @ local.affine)
    # Slicer draws on the node's unwarped lattice, so keep that: drawn planes then stay planes.
    steps = [np.linspace(0, size - 1, _PROBES_PER_AXIS) for size in local.shape]
    probes = local.to_world(np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 3))
    return covering(local, moved_points(probes, node.GetParentTransformNode(), frame))


def placed(
    local: Volume, node: Any, order: int, onto: Volume | None = None, frame: Any = None
) -> Volume:
    """A node's voxels where its parent transforms put them: order 0 for labels, 1 for images."""
    if (matrix := _linear_matrix(node, frame)) is not None:
        moved = Volume(local.voxels, matrix @ local.affine)
        return moved if onto is None else moved.resampled(onto, order)
    onto = placed_grid(local, node, frame) if onto is None else onto
    to_source = vtk.vtkGeneralTransform()
    to_source.PostMultiply()
    to_source.Concatenate(ijk_to_ras_matrix(onto))
    to_source.Concatenate(_between(frame, node.GetParentTransformNode()))
    to_source.Concatenate(as_point(np.linalg.inv(local.affine[:, SWAP_AXES])))
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(fill_image(vtk.vtkImageData(), local.voxels))
    reslice.SetResliceTransform(to_source)
    reslice.SetInterpolationMode(order)
    reslice.SetBackgroundLevel(float(np.nanmin(local.voxels)) if order else 0.0)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for size in onto.shape[::-1] for end in (0, size - 1)])
    reslice.Update()
    return onto.with_voxels(from_image(reslice.GetOutput(), vtk.vtkMatrix4x4()).voxels)


def _blank(shape: Any, affine: Array) -> Volume:
    return Volume(np.broadcast_to(np.uint8(0), tuple(shape)), affine)


def _first_voxel_at(extent: tuple[int, ...], ijk_to_ras: Any) -> Array:
    shift = np.eye(4)
    shift[:3, 3] = extent[::2]
    return np.asarray((slicer.util.arrayFromVTKMatrix(ijk_to_ras) @ shift)[:, SWAP_AXES])


def _between(source: Any, target: Any) -> Any:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return transform


def _linear_matrix(node: Any, frame: Any) -> Array | None:
    linear = vtk.vtkTransform()
    transform = _between(node.GetParentTransformNode(), frame)
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return None
    return np.asarray(slicer.util.arrayFromVTKMatrix(linear.GetMatrix()))
