"""SlicerVR with a scripted headset: its names, its failures, and what each eye would see.

Product code reaches `qSlicerVirtualRealityModule`; tests drive `Hardware`. The render window is a
plain one, since Python can't count on the wrappers of the VTK classes that the extension builds.
"""

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

from host.pythonqt import stand_in

SOURCES = "SlicerVirtualReality/VirtualReality"
OPEN_XR = 2
EYE_GAP_M = 0.064
FIELD_OF_VIEW = 100

NEWER_EVENTS = {
    name: vtk.vtkCommand.UserEvent + 1000 + number
    for number, name in enumerate(
        f"{side}{control}Event"
        for control in ("GripClick", "TriggerClick", "Button1Click", "Button2Click", "Thumbstick")
        for side in ("Left", "Right")
    )
}
"""From the interactor style of builds after 2024. The numbers differ from build to build."""
_TRANSLATED = {
    "RightThumbstickEvent": vtk.vtkCommand.ViewerMovement3DEvent,
    "LeftGripClickEvent": vtk.vtkCommand.PositionProp3DEvent,
    "RightGripClickEvent": vtk.vtkCommand.PositionProp3DEvent,
}
_OLDER_EVENTS = ("Select", "Menu", "NextPose", "ViewerMovement", "PositionProp", "Elevation")


def _with_settings(**defaults):
    """Give a node class VTK's Get and Set for each setting."""

    def decorate(cls):
        def add(name, default):
            def setter(self, value):
                if value != getattr(self, f"_{name}"):
                    setattr(self, f"_{name}", value)
                    self.Modified()

            setattr(cls, f"_{name}", default)
            setattr(cls, f"Get{name}", lambda self: getattr(self, f"_{name}"))
            setattr(cls, f"Set{name}", setter)

        for name, default in defaults.items():
            add(name, default)
        return cls

    return decorate


@_with_settings(
    TwoSidedLighting=False,
    BackLights=True,
    Magnification=10.0,
    ControllerTransformsUpdate=False,
    HMDTransformUpdate=False,
    ControllerModelsVisible=True,
    LighthouseModelsVisible=True,
    XRBackend=OPEN_XR,
    Error="",
)
class vtkMRMLVirtualRealityViewNode(slicer.vtkMRMLViewNode):
    def HasError(self):
        return bool(self.GetError())

    def CreateDefaultHMDTransformNode(self):
        self._create("HMD")

    def CreateDefaultControllerTransformNodes(self):
        self._create("LeftController")
        self._create("RightController")

    def GetHMDTransformNode(self):
        return self.GetNodeReference("HMD")

    def GetLeftControllerTransformNode(self):
        return self.GetNodeReference("LeftController")

    def GetRightControllerTransformNode(self):
        return self.GetNodeReference("RightController")

    def _create(self, device):
        if not self.GetNodeReference(device):
            name = f"VirtualReality.{device}"
            node = self.GetScene().AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
            self.SetNodeReferenceID(device, node.GetID())


class vtkSlicerVirtualRealityLogic:
    def __init__(self, node):
        self._node = node

    def AddVirtualRealityViewNode(self):
        return self._node

    def GetVirtualRealityViewNode(self):
        return self._node

    def SetDefaultReferenceView(self):
        pass

    def SetVirtualRealityConnected(self, connect):
        self._node.SetVisibility(int(connect))

    def GetVirtualRealityConnected(self):
        return bool(self._node.GetVisibility())

    def SetVirtualRealityActive(self, activate):
        if activate:
            if self._node.HasError():
                self.SetVirtualRealityConnected(False)
            self.SetVirtualRealityConnected(True)
        self._node.SetActive(int(activate))

    def GetVirtualRealityActive(self):
        return bool(self._node.GetVisibility() and self._node.GetActive())


@stand_in(f"{SOURCES}/Widgets/qMRMLVirtualRealityView.h")
class qMRMLVirtualRealityView(QtWidgets.QWidget):
    def __init__(self, node, hardware):
        super().__init__()
        self._node, self._hardware = node, hardware
        self._window = self._interactor = self._renderer = None
        self._updating = False
        self._tag = node.AddObserver("ModifiedEvent", self._update)

    def renderWindow(self):
        return self._window

    def interactor(self):
        return self._interactor

    def setGrabObjectsEnabled(self, enable):
        self._style()["grab"] = enable

    def isGrabObjectsEnabled(self):
        return self._style()["grab"]

    def setDolly3DEnabled(self, enable):
        self._style()["dolly"] = enable

    def isDolly3DEnabled(self):
        return self._style()["dolly"]

    def updateViewFromReferenceViewCamera(self):
        self._window.SetPhysicalViewUp(0, 0, 1)
        self._window.SetPhysicalViewDirection(0, -1, 0)
        self._window.SetPhysicalTranslation(0, -500, 100)
        self._window.SetPhysicalScale(100)
        self._reset_clipping()

    def _style(self):
        assert self._window, "Slicer would crash here: there is no connection"
        return self._style_settings

    def _reset_clipping(self):
        scale = self._window.GetPhysicalScale()
        self._renderer.GetActiveCamera().SetClippingRange(0.2 * scale, 10 * scale)

    def _update(self, *event):
        if self._updating:
            return
        self._updating = True
        node = self._node
        if not node.GetVisibility():
            self._window = self._interactor = self._renderer = None
            node.SetError("")
        elif not self._window or self._backend != node.GetXRBackend():
            self._connect()
        if self._window and not node.HasError():
            self._renderer.SetBackground(node.GetBackgroundColor())
            self._renderer.SetTwoSidedLighting(node.GetTwoSidedLighting())
            for light in list(self._renderer.GetLights())[2:]:
                light.SetSwitch(node.GetBackLights())
            scale = 1000 / np.clip(node.GetMagnification(), 0.01, 100)
            if abs(scale / self._window.GetPhysicalScale() - 1) >= 0.001:
                self._window.SetPhysicalScale(scale)
                self._reset_clipping()
        self._updating = False

    def _connect(self):
        self._backend = self._node.GetXRBackend()
        self._style_settings = {"grab": True, "dolly": True}
        self._renderer = vtk.vtkRenderer()
        self._renderer.GetCullers().RemoveAllItems()
        for *position, intensity in (
            (0, 1, 0, 1),
            (0.8, -0.2, 0, 0.8),
            (-0.3, -0.2, 0.7, 0.6),
            (-0.3, -0.2, -0.7, 0.4),
        ):
            light = vtk.vtkLight()
            light.SetPosition(position)
            light.SetIntensity(intensity)
            self._renderer.AddLight(light)
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._window.AddObserver(
            self._window.PhysicalToWorldMatrixModified,
            lambda window, event: self._node.SetMagnification(1000 / window.GetPhysicalScale()),
        )
        self._interactor = vtk.vtkRenderWindowInteractor3D()
        self._interactor.SetInteractorStyle(None)
        for name in _OLDER_EVENTS:
            self._interactor.AddObserver(
                f"{name}3DEvent", lambda caller, event: self._hardware.unclaimed.append(event)
            )
        self.updateViewFromReferenceViewCamera()
        if not self._hardware.plugged_in:
            self._node.SetError("Connection failed")


@stand_in(
    f"{SOURCES}/qSlicerVirtualRealityModule.h", "Slicer/Base/QTCore/qSlicerAbstractCoreModule.h"
)
class qSlicerVirtualRealityModule(QtCore.QObject):
    def __init__(self, logic, view):
        super().__init__()
        self._logic, self._view = logic, view

    def logic(self):
        return self._logic

    def viewWidget(self):
        return self._view


class _EventData(vtk.vtkObject):
    """Python can't send a vtkEventDataDevice3D with an event, so this carries one."""

    def __init__(self):
        self._data = vtk.vtkEventDataDevice3D()

    def __getattr__(self, name):
        return getattr(self._data, name)


def pose(position, right=0.0, up=0.0, roll=0.0):
    """A device's pose in the room, turned by degrees."""
    transform = vtk.vtkTransform()
    transform.Translate(position)
    transform.RotateY(-right)
    transform.RotateX(up)
    transform.RotateZ(roll)
    return slicer.util.arrayFromVTKMatrix(transform.GetMatrix())


class Hardware:
    """The extension and the person wearing the headset. `devices` holds poses in the room."""

    def __init__(self):
        self.plugged_in = True
        self.awake = True
        self.devices = {"HMD": pose((0.3, 1.6, -0.2), right=40, up=-15, roll=6)}
        self.unclaimed = []
        """Button events that went on to SlicerVR's own tools."""
        self.node = vtkMRMLVirtualRealityViewNode()
        self.node.SetVisibility(0)
        self.node.SetSingletonTag("Active")
        slicer.mrmlScene.AddNode(self.node)
        self.logic = vtkSlicerVirtualRealityLogic(self.node)
        self.view = qMRMLVirtualRealityView(self.node, self)
        self.module = qSlicerVirtualRealityModule(self.logic, self.view)
        self._tag = slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, self._imported)

    def uninstall(self):
        self.logic.SetVirtualRealityConnected(False)
        self.node.RemoveObserver(self.view._tag)
        slicer.mrmlScene.RemoveObserver(self._tag)
        slicer.mrmlScene.RemoveNode(self.node)

    @property
    def renderer(self):
        return self.view._renderer

    @property
    def placement(self):
        matrix = vtk.vtkMatrix4x4()
        self.view.renderWindow().GetPhysicalToWorldMatrix(matrix)
        return slicer.util.arrayFromVTKMatrix(matrix)

    def in_world(self, device="HMD"):
        """A device's pose in RAS, without the scale."""
        world = self.placement @ self.devices[device]
        world[:3, :3] /= np.linalg.norm(world[:3, 0])
        return world

    def frame(self):
        """One turn of SlicerVR's loop, without drawing pixels."""
        if not self.logic.GetVirtualRealityActive() or self.node.HasError():
            return
        if self.awake:
            self.renderer.InvokeEvent("StartEvent")
        if self.node.GetControllerTransformsUpdate():
            self.node.CreateDefaultControllerTransformNodes()
            self._publish("LeftController")
            self._publish("RightController")
        if self.node.GetHMDTransformUpdate():
            self.node.CreateDefaultHMDTransformNode()
            self._publish("HMD")

    def send(self, event, action=vtk.vtkEventDataAction.Unknown, stick=(0, 0)):
        """Fire a controller event, named as in either generation."""
        data = _EventData()
        data.SetDevice(vtk.vtkEventDataDevice.RightController)
        data.SetAction(action)
        data.SetTrackPadPosition(*stick)
        interactor = self.view.interactor()
        number = NEWER_EVENTS.get(event) or getattr(vtk.vtkCommand, event)
        if not interactor.InvokeEvent(number, data) and event in _TRANSLATED:
            interactor.InvokeEvent(_TRANSLATED[event], data)

    def press(self, event):
        self.send(event, vtk.vtkEventDataAction.Press)

    def release(self, event):
        self.send(event, vtk.vtkEventDataAction.Release)

    def click(self, event):
        self.press(event)
        self.release(event)

    def eyes(self, size=120):
        """The left and right eye's pictures, from the window's matrix and the camera's range.

        As with VTK's headset cameras, the range is in the world's units but shading is in metres.
        """
        window, camera = self.view.renderWindow(), self.renderer.GetActiveCamera()
        window.SetSize(size, size)
        camera.SetViewAngle(FIELD_OF_VIEW)
        camera.SetModelTransformMatrix(np.linalg.inv(self.placement).ravel().tolist())

        def scale_range(factor):
            camera.SetClippingRange(np.multiply(camera.GetClippingRange(), factor))

        scale, observe = window.GetPhysicalScale(), self.renderer.AddObserver
        tags = [
            observe("StartEvent", lambda *event: scale_range(1 / scale), -1.0),
            observe("EndEvent", lambda *event: scale_range(scale)),
        ]
        pictures = []
        for side in (-1, 1):
            eye = self.devices["HMD"] @ pose((side * EYE_GAP_M / 2, 0, 0))
            camera.SetPosition(eye[:3, 3])
            camera.SetFocalPoint(eye[:3, 3] - eye[:3, 2])
            camera.SetViewUp(eye[:3, 1])
            grab = vtk.vtkWindowToImageFilter()
            grab.SetInput(window)
            window.Render()
            grab.ShouldRerenderOff()
            grab.Update()
            pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
            pictures.append(pixels.reshape(size, size, 3)[::-1].copy())
        for tag in tags:
            self.renderer.RemoveObserver(tag)
        return pictures

    def _publish(self, device):
        if device in self.devices:
            node = self.node.GetNodeReference(device)
            with slicer.util.NodeModify(node):
                node.SetMatrixTransformToParent(
                    slicer.util.vtkMatrixFromArray(self.in_world(device))
                )

    def _imported(self, *event):
        if self.node.GetActive():
            self.node.SetActive(0)
            self.node.SetVisibility(0)
