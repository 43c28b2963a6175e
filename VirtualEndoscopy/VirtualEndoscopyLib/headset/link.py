"""Borrow SlicerVR's view, and give it back as it was."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from saakscope.endoscopy.ride import clipping_range
from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib.events import Observers

_DARK = (0.03, 0.03, 0.04)
_SETTINGS = {
    "TwoSidedLighting": True,
    "BackLights": True,  # SlicerVR switches all lights but the first two by this, ours included.
    "BackgroundColor": _DARK,
    "BackgroundColor2": _DARK,
    "HMDTransformUpdate": True,
    "ControllerTransformsUpdate": True,
    "ControllerModelsVisible": True,
    "LighthouseModelsVisible": False,
    "UseDepthPeeling": 0,
}
_TRANSFORM_MODIFIED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent


def missing_extension() -> str:
    """What to tell a user whose Slicer has no SlicerVR, or "" if it has."""
    if hasattr(slicer.modules, "virtualreality"):
        return ""
    return _(
        "The SlicerVirtualReality extension isn't installed. Add it in the Extensions Manager "
        "(Windows only) and restart Slicer."
    )


class Link:
    """A working connection. Raises `InputError`, having changed nothing, if there can be none.

    `on_frame(head, hands)` follows each rendered frame, with poses in the room; `hands` has "left"
    and "right" while they are tracked. `on_lost()` is called when SlicerVR is switched off.
    """

    def __init__(
        self, on_frame: Callable[[Array, dict[str, Array]], None], on_lost: Callable[[], None]
    ) -> None:
        if missing := missing_extension():
            raise InputError(missing)
        self._on_frame, self._on_lost = on_frame, on_lost
        self._logic = slicer.modules.virtualreality.logic()
        self._widget = slicer.modules.virtualreality.viewWidget()
        self._node = node = self._logic.AddVirtualRealityViewNode()
        self._was_connected = self._logic.GetVirtualRealityConnected() and not node.HasError()
        self._was_active = self._was_connected and self._logic.GetVirtualRealityActive()
        self._saved = {
            name: getattr(node, f"Get{name}")() for name in (*_SETTINGS, "Magnification")
        }
        self._connect()

        self._backend = node.GetXRBackend()
        self._window = self._widget.renderWindow()
        self.renderer = self._window.GetRenderers().GetFirstRenderer()
        self.interactor = self._widget.interactor()
        self._placement_before = vtk.vtkMatrix4x4()
        self._window.GetPhysicalToWorldMatrix(self._placement_before)
        self._could_grab = self._widget.isGrabObjectsEnabled()
        self._could_fly = self._widget.isDolly3DEnabled()
        self._widget.setGrabObjectsEnabled(False)
        self._widget.setDolly3DEnabled(False)
        self._set(_SETTINGS)
        self._kept_out: dict[Any, bool] = {}
        self.keep_scene_out()

        self._clipping_before = self.renderer.GetActiveCamera().GetClippingRange()
        self._scale, self._clipping = self._window.GetPhysicalScale(), self._clipping_before
        self._matrix = vtk.vtkMatrix4x4()
        self._rendered = False
        self._tracked: dict[str, Any] = {}
        self._observers = Observers()
        self._observe()

    def prepare(self, magnification: float, show_controllers: bool) -> None:
        """Set the scale. SlicerVR moves the room as it does so, so `place` must follow."""
        self._set({"Magnification": magnification, "ControllerModelsVisible": show_controllers})
        self._scale, self._clipping = 1000 / magnification, clipping_range(magnification)

    def place(self, placement: Array) -> None:
        """Put the room into the patient. Done every frame, this undoes any grab of the world."""
        # Not as a matrix: rounding in the scale taken from it would modify the view node each time.
        up, back, origin = placement[:3, 1:].T
        self._window.SetPhysicalScale(self._scale)
        self._window.SetPhysicalViewUp((up / self._scale).tolist())
        self._window.SetPhysicalViewDirection((-back / self._scale).tolist())
        self._window.SetPhysicalTranslation((-origin).tolist())

    def keep_scene_out(self) -> None:
        """Take this view from the display nodes that share it with the desktop.

        In a nose, a markup's glyph or a segment's surface would fill the headset and cost frames.
        """
        own = self._node.GetID()
        views = [view.GetID() for view in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode")]
        for display in slicer.util.getNodesByClass("vtkMRMLDisplayNode"):
            if display.IsDisplayableInView(own) and not display.IsA("vtkMRMLVolumeDisplayNode"):
                named = display.GetViewNodeIDs()
                if others := [view for view in named or views if view != own]:
                    self._kept_out[display] = not named
                    with slicer.util.NodeModify(display):
                        display.RemoveAllViewNodeIDs()
                        for view in others:
                            display.AddViewNodeID(view)

    def close(self) -> None:
        """Restore everything, and let go of the window, which holds the hardware."""
        self._observers.clear()
        for display, was_everywhere in self._kept_out.items():
            if was_everywhere:
                display.RemoveAllViewNodeIDs()
            elif display.GetNumberOfViewNodeIDs():
                display.AddViewNodeID(self._node.GetID())
        # These setters would crash Slicer once the connection has gone.
        if self._widget.renderWindow() is self._window:
            self._widget.setGrabObjectsEnabled(self._could_grab)
            self._widget.setDolly3DEnabled(self._could_fly)
            self._window.SetPhysicalToWorldMatrix(self._placement_before)
            self.renderer.GetActiveCamera().SetClippingRange(self._clipping_before)
        self._window = self.renderer = self.interactor = None
        self._hang_up()

    def _connect(self) -> None:
        self._logic.SetDefaultReferenceView()
        self._logic.SetVirtualRealityActive(True)
        # It reports itself active even without a headset.
        if self._node.HasError() or self._widget.renderWindow() is None:
            error = self._node.GetError() or _("no connection")
            self._hang_up()
            raise InputError(
                _(
                    "No headset answered ({error}). Plug it in, start its software (SteamVR or "
                    "Meta Link), check the XR backend in the Virtual Reality module, and try again."
                ).format(error=error)
            )

    def _hang_up(self) -> None:
        with slicer.util.NodeModify(self._node):
            if not self._was_active:
                self._node.SetActive(0)
            if not self._was_connected:
                self._node.SetVisibility(0)
            self._set(self._saved)

    def _set(self, settings: dict[str, Any]) -> None:
        with slicer.util.NodeModify(self._node):
            for name, value in settings.items():
                getattr(self._node, f"Set{name}")(value)

    def _observe(self) -> None:
        node, add = self._node, self._observers.add
        node.CreateDefaultHMDTransformNode()
        node.CreateDefaultControllerTransformNodes()
        for side, hand in (
            ("left", node.GetLeftControllerTransformNode()),
            ("right", node.GetRightControllerTransformNode()),
        ):
            add(hand, _TRANSFORM_MODIFIED, lambda n, e, side=side: self._tracked.update({side: n}))
        add(node.GetHMDTransformNode(), _TRANSFORM_MODIFIED, self._after_frame)
        add(self.renderer, vtk.vtkCommand.StartEvent, self._before_render)
        # Ahead of SlicerVR, so that we hold no old window when it opens a new one.
        add(node, vtk.vtkCommand.ModifiedEvent, self._check_connection, priority=1.0)

    def _before_render(self, *event: Any) -> None:
        self._rendered = True
        self.renderer.GetActiveCamera().SetClippingRange(self._clipping)

    def _after_frame(self, head: Any, event: str) -> None:
        # SlicerVR goes on writing the last pose when the headset sleeps or its cable is out.
        rendered, self._rendered = self._rendered, False
        tracked, self._tracked = self._tracked, {}
        if not rendered or head.GetAttribute("VirtualReality.HMDConnected") == "0":
            return
        self._window.GetPhysicalToWorldMatrix(self._matrix)
        to_room = np.linalg.inv(self._matrix_values())
        hands = {
            side: self._pose_in_room(hand, to_room)
            for side, hand in tracked.items()
            if hand.GetAttribute("VirtualReality.PoseValid") != "False"
        }
        self._on_frame(self._pose_in_room(head, to_room), hands)

    def _pose_in_room(self, device: Any, to_room: Array) -> Array:
        # Through its node, since Python may lack the wrappers of SlicerVR's own VTK classes.
        device.GetMatrixTransformToParent(self._matrix)
        pose = to_room @ self._matrix_values()
        pose[:3, :3] /= math.hypot(*pose[:3, 0])
        return np.asarray(pose)

    def _matrix_values(self) -> Array:
        values = [0.0] * 16
        self._matrix.DeepCopy(values, self._matrix)
        return np.array(values).reshape(4, 4)

    def _check_connection(self, node: Any, event: str) -> None:
        working = node.GetVisibility() and node.GetActive() and not node.HasError()
        if not working or node.GetXRBackend() != self._backend:
            self._on_lost()
