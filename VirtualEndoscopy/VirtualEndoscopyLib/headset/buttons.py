"""Turn both generations of SlicerVR's controller events into our own few actions."""

import importlib
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import vtk

from SaakScopeLib.events import Observers


class Action(Enum):
    USE = auto()
    """Play and pause on a ride; the shaver, while held, with the scope in hand."""
    HOME = auto()
    BOOKMARK = auto()
    WALLS = auto()
    CLUTCH = auto()


_NEWER_MODULE = "vtkSlicerVirtualRealityModuleMRMLDisplayableManagerPython"
_NEWER_EVENTS = {
    "RightTriggerClickEvent": Action.USE,
    "LeftTriggerClickEvent": Action.USE,
    "RightButton1ClickEvent": Action.BOOKMARK,
    "RightButton2ClickEvent": Action.HOME,
    "LeftButton1ClickEvent": Action.WALLS,
    "RightGripClickEvent": Action.CLUTCH,
    "LeftGripClickEvent": Action.CLUTCH,
}
_OLDER_EVENTS = {
    vtk.vtkCommand.Select3DEvent: Action.USE,
    vtk.vtkCommand.Menu3DEvent: Action.HOME,
    vtk.vtkCommand.PositionProp3DEvent: Action.CLUTCH,
}
_PUSHED, _CENTRED = 0.7, 0.3
_BEFORE_SLICERVR = 100.0


class Buttons:
    """Calls `act(action, pressed)`, and keeps the events from SlicerVR's own tools."""

    def __init__(self, interactor: Any, act: Callable[[Action, bool], None]) -> None:
        self._act = act
        self._stick: Action | None = None
        self._observers = Observers()
        listeners = {
            event: self._button(action)
            for event, action in (_OLDER_EVENTS | _newer_events()).items()
        }
        listeners[vtk.vtkCommand.ViewerMovement3DEvent] = self._on_stick
        listeners[vtk.vtkCommand.Elevation3DEvent] = lambda *event: True
        listeners[vtk.vtkCommand.NextPose3DEvent] = lambda *event: True
        for event, listener in listeners.items():
            self._observers.add(interactor, event, listener, _BEFORE_SLICERVR)

    def close(self) -> None:
        self._observers.clear()

    def _button(self, action: Action) -> Callable[..., bool]:
        @vtk.calldata_type(vtk.VTK_OBJECT)
        def listen(caller: Any, event: str, data: Any) -> bool:
            pressed = data.GetAction() == vtk.vtkEventDataAction.Press
            if pressed or data.GetAction() == vtk.vtkEventDataAction.Release:
                self._act(action, pressed)
            return True

        return listen

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_stick(self, caller: Any, event: str, data: Any) -> bool:
        """The older generation has too few buttons, so the stick's directions serve as three."""
        x, y = data.GetTrackPadPosition()
        if self._stick is None:
            pushes = {Action.BOOKMARK: x, Action.WALLS: -x, Action.CLUTCH: -y}
            self._stick = next((action for action, by in pushes.items() if by > _PUSHED), None)
            if self._stick:
                self._act(self._stick, True)
        elif max(abs(x), abs(y)) < _CENTRED:
            released, self._stick = self._stick, None
            self._act(released, False)
        return True


def _newer_events() -> dict[int, Action]:
    try:
        style = importlib.import_module(_NEWER_MODULE).vtkVirtualRealityViewOpenXRInteractorStyle
    except (ImportError, AttributeError):  # A build without OpenXR.
        return {}
    return {
        int(getattr(style, name)): action
        for name, action in _NEWER_EVENTS.items()
        if hasattr(style, name)
    }
