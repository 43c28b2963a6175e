"""Parent transforms with a known formula, for tests of geometry."""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation

_GRID_STEP_MM, _GRID_POINTS = 20.0, 21


def rigid_matrix(degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    return matrix


def put_under_linear(matrix, *nodes):
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return _adopt(parent, nodes)


def put_under_warp(displacement, *nodes):
    """A grid transform, like the one Slicer makes for a tilted gantry: p -> p + displacement(p)."""
    steps = (np.arange(_GRID_POINTS) - _GRID_POINTS // 2) * _GRID_STEP_MM
    points = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)
    grid = vtk.vtkImageData()
    grid.SetDimensions([_GRID_POINTS] * 3)
    grid.SetOrigin([steps[0]] * 3)
    grid.SetSpacing([_GRID_STEP_MM] * 3)
    vectors = displacement(points.reshape(-1, 3))
    grid.GetPointData().SetScalars(vtk.util.numpy_support.numpy_to_vtk(vectors, deep=True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(grid)
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    parent.SetAndObserveTransformToParent(warp)
    return _adopt(parent, nodes)


def gantry_tilt(points):
    """Slices slide forwards by 0.3 mm for each millimetre of height."""
    return np.outer(points[:, 2], (0, 0.3, 0))


def _adopt(parent, nodes):
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
    return parent
