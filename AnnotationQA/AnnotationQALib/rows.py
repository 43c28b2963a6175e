"""Two rows of slice views, ultrasound above and MR below, that move together."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from saakscope.volume import Array, Volume, transform_points
from SaakScopeLib.events import Observers
from SaakScopeLib.grids import as_point

UPPER = ("Red", "Green", "Yellow")
LOWER = ("Red+", "Green+", "Yellow+")

_SCREEN_AXES = np.array(
    [
        [[-1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[0, -1, 0], [0, 0, 1], [-1, 0, 0]],
    ]
)
"""Right, up and normal of the axial, coronal and sagittal view, as Slicer lays them."""

Click = Callable[[tuple[str, ...], Array], object]
"""Told the row that was clicked, and the RAS point."""


class SliceRows:
    """Slicer's "Three over three" layout, turned to an ultrasound's grid."""

    def __init__(self) -> None:
        self.to_lower: Array | None = None
        """The rigid map from the upper row's space to the lower's; None unlinks them."""
        self.two_way = False
        self.on_click: Click | None = None
        """While set, left clicks go here and not to Slicer."""
        self._observers = Observers()
        self._following = False

    def arrange(self) -> None:
        """Switch to the layout, and watch its views."""
        self.release()
        layout = slicer.vtkMRMLLayoutNode.SlicerLayoutThreeOverThreeView
        slicer.app.layoutManager().setLayout(layout)
        for row, other in ((UPPER, LOWER), (LOWER, UPPER)):
            for name, partner in zip(row, other, strict=True):
                moved, clicked = partial(self._moved, partner), partial(self._clicked, row, name)
                self._observers.add(_node(name), vtk.vtkCommand.ModifiedEvent, moved)
                interactor = _widget(name).sliceView().interactor()
                self._observers.add(interactor, vtk.vtkCommand.LeftButtonPressEvent, clicked, 1.0)

    def release(self) -> None:
        self._observers.clear()
        self.on_click = None

    def show(self, row: tuple[str, ...], volume: Any, over: Any = None, opacity: float = 0) -> None:
        for name in row:
            layers = _widget(name).mrmlSliceCompositeNode()
            with slicer.util.NodeModify(layers):
                layers.SetLinkedControl(False)
                layers.SetBackgroundVolumeID(volume.GetID() if volume else None)
                layers.SetForegroundVolumeID(over.GetID() if over else None)
                layers.SetForegroundOpacity(opacity)

    def turn_to(self, grid: Volume, centre: ArrayLike) -> None:
        """Lay each upper view on a slice of `grid`, so that a stroke paints that slice alone."""
        upright = grid.canonical()
        axes = (upright.affine[:3, :3] / upright.spacing)[:, ::-1]
        size = float(np.max(grid.spacing * grid.shape))
        for name, screen in zip(UPPER, _SCREEN_AXES, strict=True):
            right, up = screen[:2] @ axes.T
            up -= right * (up @ right)
            up /= np.linalg.norm(up)
            pose = np.eye(4)
            pose[:3, :3] = np.transpose([right, up, np.cross(right, up) * np.linalg.det(screen)])
            pose[:3, 3] = on_voxel(grid, centre)
            _pose(_node(name), pose, size / min(_aspect(_node(name)), 1))
        self.align_lower()

    def snap_to(self, grid: Volume) -> None:
        """Turn the views back to the grid if someone has turned them, keeping place and zoom."""
        normals = np.array([_pose_of(_node(name))[:3, 2] for name in UPPER])
        if np.abs(normals @ grid.affine[:3, :3] / grid.spacing).max(axis=1).min() < 0.99999:
            self.turn_to(grid, self.crossing())
        self.jump(UPPER, on_voxel(grid, self.crossing()))

    def align_lower(self) -> None:
        for name, partner in zip(UPPER, LOWER, strict=True):
            self._moved(partner, _node(name))

    def jump(self, row: tuple[str, ...], point: ArrayLike) -> None:
        for name in row:
            _node(name).JumpSliceByOffsetting(*as_point(point))

    def crossing(self) -> Array:
        """The RAS point at which the upper views meet."""
        poses = np.array([_pose_of(_node(name)) for name in UPPER])
        normals = poses[:, :3, 2]
        return np.asarray(np.linalg.lstsq(normals, np.sum(normals * poses[:, :3, 3], axis=1))[0])

    def step(self, view: int, slices: int, grid: Volume) -> None:
        """Move one upper view by whole slices of `grid`."""
        node = _node(UPPER[view])
        thickness = np.abs(_pose_of(node)[:3, 2] @ grid.affine[:3, :3]).max()
        node.SetSliceOffset(node.GetSliceOffset() + slices * float(thickness))

    def restrict(self, node: Any, row: tuple[str, ...]) -> None:
        """Show a markups or segmentation node in these views only."""
        display = node.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.RemoveAllViewNodeIDs()
            for name in row:
                display.AddViewNodeID(_node(name).GetID())

    def _moved(self, partner: str, node: Any, *event: Any) -> None:
        downward = partner in LOWER
        if self._following or self.to_lower is None or not (downward or self.two_way):
            return
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._following = True
        try:
            across = self.to_lower if downward else np.linalg.inv(self.to_lower)
            # Slicer keeps this height when it resizes a view, so no resize passes for a zoom.
            height = node.GetFieldOfView()[1]
            _pose(_node(partner), across @ _pose_of(node), height, node.GetXYZOrigin())
        finally:
            self._following = False

    def _clicked(self, row: tuple[str, ...], name: str, interactor: Any, event: Any) -> bool:
        if self.on_click is None:
            return False
        to_world = slicer.util.arrayFromVTKMatrix(_node(name).GetXYToRAS())
        self.on_click(row, transform_points(to_world, [*interactor.GetEventPosition(), 0]))
        return True


def on_voxel(grid: Volume, point: ArrayLike) -> Array:
    """The centre of the voxel nearest to a RAS point."""
    return grid.to_world(np.rint(grid.to_index(point)))


def _widget(name: str) -> Any:
    return slicer.app.layoutManager().sliceWidget(name)


def _node(name: str) -> Any:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def _pose_of(node: Any) -> Array:
    return np.asarray(slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS()))


def _aspect(node: Any) -> float:
    width, height = node.GetDimensions()[:2]
    return float(max(width, 1) / max(height, 1))


def _pose(node: Any, pose: Array, height: float, pan: ArrayLike = (0, 0, 0)) -> None:
    with slicer.util.NodeModify(node):
        slicer.util.updateVTKMatrixFromArray(node.GetSliceToRAS(), pose)
        node.SetXYZOrigin(*as_point(pan))
        node.SetFieldOfView(height * _aspect(node), height, node.GetFieldOfView()[2])
        node.UpdateMatrices()
