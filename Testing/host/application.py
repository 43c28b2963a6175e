"""The application and its main window."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Property, Qt, Signal

from host import ROOT, faults, modules, namespace
from host.io_manager import qSlicerCoreIOManager
from host.layout import qMRMLLayoutManager
from host.modules import CORE, GUI
from host.pythonqt import stand_in, wrap
from host.scene import create_scene
from host.segment_editor import SegmentEditorWidget

WINDOW_SIZE = (1000, 600)
PANEL_WIDTH = 430
# From qSlicerMainWindow, qSlicerModuleSelectorToolBar and qMRMLMarkupsToolBar.
_TAKEN_KEYS = {
    *(f"Ctrl+{key}" for key in (*"0123456`FHOSWYZ", "Left", "Right")),
    *("Alt+Left", "Alt+Right", "Ctrl+Shift+A", "Ctrl+Shift+T", "Ctrl+Shift+Space"),
}


@stand_in("Slicer/Base/QTApp/qSlicerMainWindow.h")
class qSlicerMainWindow(QtWidgets.QMainWindow):
    def __init__(self, manager):
        super().__init__(objectName="qSlicerMainWindow")
        self._panel_area = QtWidgets.QScrollArea(widgetResizable=True)
        self._panel_area.setFixedWidth(PANEL_WIDTH)
        self._viewport = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self._viewport).setContentsMargins(0, 0, 0, 0)
        self._selector = modules.qSlicerModuleSelectorToolBar(manager, self._panel_area)
        self.addToolBar(self._selector)
        self.setCentralWidget(QtWidgets.QWidget())
        row = QtWidgets.QHBoxLayout(self.centralWidget(), spacing=2)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self._panel_area)
        row.addWidget(self._viewport, stretch=1)
        self.statusBar().addPermanentWidget(QtWidgets.QLabel("SaakScope test host"))
        self.resize(*WINDOW_SIZE)

    def moduleSelector(self):
        return self._selector

    def _check_shortcuts(self):
        """Qt fires neither of two shortcuts that have the same keys."""
        keys = [s.key().toString() for s in self.findChildren(QtGui.QShortcut) if s.isEnabled()]
        if clashing := {key for key in keys if key in _TAKEN_KEYS or keys.count(key) > 1}:
            faults.report(f"these shortcuts are taken already: {sorted(clashing)}")


@stand_in(
    f"{GUI}/qSlicerApplication.h",
    f"{CORE}/qSlicerCoreApplication.h",
    f"{CORE}/qSlicerBaseQTCorePythonQtDecorators.h",
)
class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = Signal()
    temporaryPath = Property(str, lambda self: self._logic.GetTemporaryPath())
    cachePath = Property(str, lambda self: str(self._home / "cache"))
    defaultScenePath = Property(str, lambda self: str(self._home))
    majorVersion = Property(int, lambda self: 5)
    minorVersion = Property(int, lambda self: 12)

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layout

    def moduleManager(self):
        return self._modules

    def coreIOManager(self):
        return self._io

    def userSettings(self):
        return QtCore.QSettings()

    def settings(self):
        return QtCore.QSettings()

    def testingEnabled(self):
        return False

    def pauseRender(self):
        self._pauses += 1

    def resumeRender(self):
        self._pauses -= 1

    def _start(self, home, root):
        self._home, self._pauses = home, 0
        self.setOrganizationName("slicer.org")
        self.setApplicationName("Slicer")
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(home))
        temporary = home / "temporary fïles"
        temporary.mkdir()
        slicer.app = wrap(self)
        slicer.mrmlScene, self._logic, logics = create_scene(home, temporary)
        self._io = qSlicerCoreIOManager()
        self._modules = modules.qSlicerModuleManager()
        for name, logic in logics.items():
            self._modules._add(modules.qSlicerLoadableModule(name, logic))
        self._modules._add(
            modules.qSlicerScriptedLoadableModule("SegmentEditor", "", SegmentEditorWidget)
        )
        faults.take()  # `slicer-core` ships without the files that its logics look for.
        self._modules._load(modules.module_folders(root), self._io)
        self._window = qSlicerMainWindow(self._modules)
        self._window.show()
        self._layout = qMRMLLayoutManager(self._window._viewport, slicer.mrmlScene, self._logic)
        self.startupCompleted.emit()


def start(root=ROOT):
    """Start the one application of this process, with the extension found under `root`."""
    namespace.install(root)
    home = Path(tempfile.mkdtemp(prefix="saakscope-host-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    _provide_launcher(home)
    # The contour interpolator's thread pool would crash the process as it exits.
    os.environ.setdefault("ITK_GLOBAL_DEFAULT_THREADER", "Platform")
    vtk.vtkLogger.SetStderrVerbosity(vtk.vtkLogger.VERBOSITY_OFF)
    QtCore.QCoreApplication.setAttribute(Qt.AA_ShareOpenGLContexts)
    application = qSlicerApplication(["Slicer", "-style", "fusion", *_display_arguments()])
    with faults.collecting():
        application._start(home, root)
    return application


def _provide_launcher(home):
    """Put a PythonSlicer on the path. See ctkAppLauncher.cpp of commontk/AppLauncher.

    Like the real one it hands on the three standard streams and the exit status, stays the
    interpreter's parent, so that `kill` misses that, and reports a crash as status 1.
    """
    launcher = home / "PythonSlicer"
    launcher.write_text(
        f'#!/bin/sh\n"{sys.executable}" "$@"\nstatus=$?\n'
        "[ $status -le 130 ] && exit $status\n"
        'echo "error: [python-real] exit abnormally - Report the problem." >&2\nexit 1\n'
    )
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{home}{os.pathsep}{os.environ['PATH']}"


def _display_arguments():
    """Start an X server for Qt alone, so that other tests still find no display."""
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        return []
    command = ["Xvfb", "-displayfd", "1", "-terminate", "-nolisten", "tcp"]
    server = subprocess.Popen(
        [*command, "-screen", "0", "1920x1200x24"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with server.stdout:
        return ["-platform", "xcb", "-display", f":{int(server.stdout.readline())}"]
