"""Where a shape model starts its search: found automatically, unless the user corrects it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib import nodes, views
from SaakScopeLib.logic import ModuleLogic
from SaakSegmentLib.state import SegmentState

_IMAGE_ROLE, _FOUND_AT = "SaakScopeImage", "SaakScope.FoundAt"


class StartingPlace:
    def __init__(self, logic: ModuleLogic[SegmentState]) -> None:
        self._state = logic.state
        points = slicer.vtkMRMLMarkupsNode
        logic.watch("start", points.PointPositionDefinedEvent, points.PointEndInteractionEvent)

    @property
    def corrected(self) -> Array | None:
        """The RAS point that the user placed or dragged for the present volume, if any."""
        node = self._state.start
        if not node or node.GetNodeReference(_IMAGE_ROLE) is not self._state.image:
            return None
        points, found = nodes.points_from_node(node), node.GetAttribute(_FOUND_AT)
        if not len(points) or (found and np.allclose(points[-1], json.loads(found), atol=1e-3)):
            return None
        return np.asarray(points[-1])

    def place(self) -> None:
        """Let the next click in a view set the place."""
        if not self._state.image:
            raise InputError(_("Choose a volume."))
        views.place_points(self._put([], self._state.image))

    def show_found(self, point: Sequence[float], image: Any) -> None:
        """Show the automatic place as a point that can be dragged."""
        self._put([point], image).SetAttribute(_FOUND_AT, json.dumps(list(point)))

    def clear(self) -> None:
        if self._state.start:
            slicer.mrmlScene.RemoveNode(self._state.start)

    def _put(self, points: Sequence[Sequence[float]], image: Any) -> Any:
        node = nodes.points_to_node(points, _("Start"), node=self._state.start)
        node.SetNodeReferenceID(_IMAGE_ROLE, image.GetID())
        node.RemoveAttribute(_FOUND_AT)
        self._state.start = node
        return node
