"""The scope's pose as a transform node, which other modules can follow or drive."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from saakscope.endoscopy.scope import Pose
from SaakScopeLib.events import Observers
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class PoseNode(Part):
    """Writes each pose to ``state.pose``; takes one from it, or from ``state.tracker``."""

    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._matrix = vtk.vtkMatrix4x4()
        self._observers = Observers()
        self._watched: list[Any] = []
        self._passing_on = False
        logic.scope.moved.connect(self._write)
        logic.changed.connect(self._watch)
        logic.forgetting.connect(self._forget)

    @property
    def node(self) -> Any:
        return self.own_node("pose", "vtkMRMLLinearTransformNode", _("Scope pose"))

    def read(self) -> Pose | None:
        return _world_pose(self.state.pose) if self.state.pose else None

    def _write(self) -> None:
        pose = self.logic.scope.pose
        if self._passing_on or pose is None:
            return
        node, matrix = self.node, pose.matrix
        if (parent := node.GetParentTransformNode()) and parent.IsTransformToWorldLinear():
            matrix = np.linalg.pinv(slicer.util.arrayFromTransformMatrix(parent, True)) @ matrix
        self._matrix.DeepCopy(matrix.ravel().tolist())
        self._passing_on = True
        try:
            node.SetMatrixTransformToParent(self._matrix)
        finally:
            self._passing_on = False

    def _watch(self) -> None:
        nodes = [self.state.pose, self.state.tracker]
        if nodes == self._watched:
            return
        self._observers.clear()
        self._watched = nodes
        for node in set(filter(None, nodes)):
            self._observers.add(node, node.TransformModifiedEvent, self._on_driven)

    def _on_driven(self, node: Any, event: str) -> None:
        if self._passing_on or not self.logic.anatomy or not (pose := _world_pose(node)):
            return
        self.logic.scope.pause()
        self._passing_on = node is self.state.pose
        try:
            self.logic.scope.set_pose(pose)
        finally:
            self._passing_on = False

    def _forget(self) -> None:
        self._observers.clear()
        self._watched = []


def _world_pose(node: Any) -> Pose | None:
    """None for what is no pose, such as the zeros or NaNs of a tracker that has lost its tool."""
    if not node.IsTransformToWorldLinear():
        return None
    matrix = slicer.util.arrayFromTransformMatrix(node, True)
    usable = np.isfinite(matrix).all() and abs(np.linalg.det(matrix[:3, :3])) > 1e-9
    return Pose.from_matrix(matrix) if usable else None
