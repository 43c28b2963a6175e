"""Slice and 3D views: Slicer's displayable managers, rendered off screen when someone looks."""

import numpy as np
import slicer
import vtk
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import Qt
from vtk.util.numpy_support import vtk_to_numpy

from host.mrml_widgets import WIDGETS
from host.pythonqt import stand_in

_CTK_VIEWS = "CTK/Libs/Visualization/VTK/Widgets"
_SLICE_MANAGERS = (
    "CrosshairDisplayableManager ModelSliceDisplayableManager OrientationMarkerDisplayableManager "
    "RulerDisplayableManager SegmentationsDisplayableManager2D MarkupsDisplayableManager "
    "ColorLegendDisplayableManager"
)
_THREE_D_MANAGERS = (
    "CameraDisplayableManager ViewDisplayableManager ModelDisplayableManager "
    "CrosshairDisplayableManager3D OrientationMarkerDisplayableManager "
    "SegmentationsDisplayableManager3D MarkupsDisplayableManager "
    "VolumeRenderingDisplayableManager ColorLegendDisplayableManager"
)
_BUTTONS = {Qt.LeftButton: "Left", Qt.MiddleButton: "Middle", Qt.RightButton: "Right"}
_KEY_SYMBOLS = {
    " ": "space",
    "+": "plus",
    "-": "minus",
    "=": "equal",
    ",": "comma",
    ".": "period",
    "[": "bracketleft",
    "]": "bracketright",
    "Esc": "Escape",
    "PgUp": "Prior",
    "PgDown": "Next",
    "Del": "Delete",
    "Shift": "Shift_L",
}


@stand_in(f"{_CTK_VIEWS}/ctkVTKOpenGLNativeWidget.h")
class ctkVTKOpenGLNativeWidget(QtWidgets.QWidget):
    """Passes Qt's events to a VTK interactor, as QVTKInteractorAdapter does."""

    def __init__(self, interactor):
        super().__init__()
        self._interactor = interactor
        self._picture = QtGui.QImage()
        self.setFocusPolicy(Qt.StrongFocus)
        self.setMouseTracking(True)

    def paintEvent(self, event):
        QtGui.QPainter(self).drawImage(0, 0, self._picture)

    def mousePressEvent(self, event):
        self._send(event, f"{_BUTTONS[event.button()]}ButtonPressEvent")

    def mouseReleaseEvent(self, event):
        self._send(event, f"{_BUTTONS[event.button()]}ButtonReleaseEvent")

    def mouseMoveEvent(self, event):
        self._send(event, "MouseMoveEvent")

    def wheelEvent(self, event):
        self._send(
            event, f"MouseWheel{'Forward' if event.angleDelta().y() > 0 else 'Backward'}Event"
        )

    def keyPressEvent(self, event):
        self._send_key(event, "KeyPressEvent")
        if event.text():
            self._interactor.InvokeEvent("CharEvent")

    def keyReleaseEvent(self, event):
        self._send_key(event, "KeyReleaseEvent")

    def _send(self, event, name):
        position = event.position().toPoint()
        self._interactor.SetEventInformationFlipY(position.x(), position.y())
        self._invoke(event, name)

    def _send_key(self, event, name):
        typed = event.text() if event.text().isprintable() else ""
        symbol = typed or QtGui.QKeySequence(event.key()).toString()
        self._interactor.SetKeyCode(typed or "\0")
        self._interactor.SetKeySym(_KEY_SYMBOLS.get(symbol, symbol))
        self._invoke(event, name)

    def _invoke(self, event, name):
        self._interactor.SetControlKey(bool(event.modifiers() & Qt.ControlModifier))
        self._interactor.SetShiftKey(bool(event.modifiers() & Qt.ShiftModifier))
        self._interactor.SetAltKey(bool(event.modifiers() & Qt.AltModifier))
        self._interactor.InvokeEvent(name)


@stand_in(f"{_CTK_VIEWS}/ctkVTKAbstractView.h")
class ctkVTKAbstractView(QtWidgets.QWidget):
    def __init__(self, node, factory, managers, application_logic):
        super().__init__()
        self._node = node
        self._renderer = vtk.vtkRenderer()
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.EnableRenderOff()
        self._interactor.Enable()
        self._annotation = vtk.vtkCornerAnnotation()
        self._annotation.SetMaximumLineHeight(0.07)
        self._renderer.AddViewProp(self._annotation)
        factory.SetMRMLApplicationLogic(application_logic)
        for name in (f"vtkMRML{manager}" for manager in managers.split()):
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, self._renderer)
        self._surface = ctkVTKOpenGLNativeWidget(self._interactor)
        self._surface.setParent(self)
        self.setFocusProxy(self._surface)

    def renderWindow(self):
        return self._window

    def interactor(self):
        return self._interactor

    def interactorStyle(self):
        return self._interactor.GetInteractorStyle()

    def cornerAnnotation(self):
        return self._annotation

    def VTKWidget(self):
        return self._surface

    def scheduleRender(self):
        pass

    def forceRender(self):
        self._window.Render()

    def resizeEvent(self, event):
        self._surface.resize(self.size())
        self._window.SetSize(self.width(), self.height())
        self._interactor.SetSize(self.width(), self.height())

    def _listen(self, observer, style):
        self._observer = observer
        self._interactor.SetInteractorStyle(style)
        observer.SetDisplayableManagers(self._managers)
        observer.SetInteractor(self._interactor)
        self._managers.SetMRMLDisplayableNode(self._node)

    def _render(self):
        """Draw the view, show it in the widget, and return its pixels."""
        self._window.Render()
        width, height = self._window.GetSize()
        pixels = vtk.vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width - 1, height - 1, 0, pixels, 0)
        image = np.ascontiguousarray(vtk_to_numpy(pixels).reshape(height, width, 3)[::-1])
        picture = QtGui.QImage(image.data, width, height, 3 * width, QtGui.QImage.Format_RGB888)
        self._surface._picture = picture.copy()
        return image


@stand_in(f"{WIDGETS}/qMRMLSliceView.h")
class qMRMLSliceView(ctkVTKAbstractView):
    def __init__(self, node, application_logic):
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(node.GetScene())
        self._logic.SetSliceNode(node)
        application_logic.GetSliceLogics().AddItem(self._logic)
        super().__init__(node, factory, _SLICE_MANAGERS, application_logic)
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        observer = slicer.vtkMRMLSliceViewInteractorStyle()
        observer.SetSliceLogic(self._logic)
        self._listen(observer, vtk.vtkInteractorStyleUser())
        mapper = vtk.vtkImageMapper()
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        self._image = vtk.vtkActor2D()
        self._image.SetMapper(mapper)
        self._image.GetProperty().SetDisplayLocationToBackground()
        self._image.VisibilityOff()
        self._renderer.AddViewProp(self._image)

    def mrmlSliceNode(self):
        return self._node

    def interactorObserver(self):
        return self._observer

    def displayableManagerByClassName(self, name):
        return self._managers.GetDisplayableManagerByClassName(name)

    def convertDeviceToXYZ(self, xy):
        return [float(xy[0]), float(xy[1]), 0.0]

    def convertXYZToRAS(self, xyz):
        return self._node.GetXYToRAS().MultiplyPoint([*xyz, 1.0])[:3]

    def convertRASToXYZ(self, ras):
        to_ras = slicer.util.arrayFromVTKMatrix(self._node.GetXYToRAS())
        return np.linalg.solve(to_ras, [*ras, 1.0])[:3].tolist()

    def resizeEvent(self, event):
        super().resizeEvent(event)
        self._logic.ResizeSliceNode(self.width(), self.height())

    def _render(self):
        blended = self._logic.GetImageDataConnection()
        self._image.GetMapper().SetInputConnection(blended)
        self._image.SetVisibility(blended is not None)
        return super()._render()

    def _display_position(self, ras):
        return self.convertRASToXYZ(ras)[:2]


@stand_in(f"{WIDGETS}/qMRMLThreeDView.h")
class qMRMLThreeDView(ctkVTKAbstractView):
    def __init__(self, node, application_logic):
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, _THREE_D_MANAGERS, application_logic)
        self._renderer.GradientBackgroundOn()
        self._logic = slicer.vtkMRMLViewLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(node.GetScene())
        self._logic.SetName(node.GetLayoutName())
        application_logic.GetViewLogics().AddItem(self._logic)
        self._listen(slicer.vtkMRMLThreeDViewInteractorStyle(), vtk.vtkInteractorStyle3D())

    def mrmlViewNode(self):
        return self._node

    def interactorObserver(self):
        return self._observer

    def displayableManagerByClassName(self, name):
        return self._managers.GetDisplayableManagerByClassName(name)

    def cameraNode(self):
        return slicer.modules.cameras.logic().GetViewActiveCameraNode(self._node)

    def resetCamera(self, rotation=True, translation=True, distance=True):
        self.cameraNode().Reset(rotation, translation, distance, self._renderer)

    def resetFocalPoint(self):
        box, labels = self._node.GetBoxVisible(), self._node.GetAxisLabelsVisible()
        self._node.SetBoxVisible(False)
        self._node.SetAxisLabelsVisible(False)
        bounds = np.reshape(self._renderer.ComputeVisiblePropBounds(), (3, 2))
        self._renderer.GetActiveCamera().SetFocalPoint(bounds.mean(axis=1))
        self._node.SetBoxVisible(box)
        self._node.SetAxisLabelsVisible(labels)
        self._node.InvokeEvent(self._node.ResetFocalPointRequestedEvent)
        self._renderer.ResetCameraClippingRange()

    def _display_position(self, ras):
        self._renderer.SetWorldPoint(*ras, 1.0)
        self._renderer.WorldToDisplay()
        return self._renderer.GetDisplayPoint()[:2]
