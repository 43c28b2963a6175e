"""Make `qt`, `ctk` and `slicer` offer the names of the desktop application, and no others."""

import sys
from types import ModuleType, SimpleNamespace

import slicer
import slicer_core
from PySide6 import QtCore, QtGui, QtWidgets

from host import ROOT, designer, dialogs, modules, scripted
from host.pythonqt import ONLY_IN_QT6, STAND_INS, wrapper_of

_NEWER_THAN_5_10 = ("executePythonModule", "LazyImport")

pip_calls = []
samples = {}


def install(root=ROOT):
    """Provide the names, and put the module folders on the path. Starts nothing."""
    if "qt" in sys.modules:
        return
    kits = (QtCore, QtGui, QtWidgets)
    classes = {n: getattr(kit, n) for kit in kits for n in ONLY_IN_QT6 if hasattr(kit, n)}
    classes["QUiLoader"] = designer.QUiLoader
    _module("qt", {name: wrapper_of(kind) for name, kind in classes.items()})
    stand_ins = {kind.__name__: wrapper_of(kind) for kind in STAND_INS}
    _module("ctk", {name: kind for name, kind in stand_ins.items() if name.startswith("ctk")})
    _hide_what_only_the_wheel_has()
    vars(slicer).update({name: kind for name, kind in stand_ins.items() if name.startswith("q")})
    slicer.selfTests = {}
    slicer.modules = _module("slicer.modules", {})
    slicer.i18n = _module("slicer.i18n", {"tr": lambda text: text})
    slicer.i18n.translate = lambda context, text: text
    slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted
    slicer.util.pip_install = lambda requirements: pip_calls.append(requirements)
    logic = SimpleNamespace(registerCustomSampleDataSource=_register_sample)
    _module("SampleData", {"SampleDataLogic": logic})
    dialogs.install()
    sys.path[:0] = map(str, modules.module_folders(root))


def _module(name, names):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(names)
    return module


def _hide_what_only_the_wheel_has():
    hidden = {
        name
        for name, value in vars(slicer).items()
        if not (name.startswith("vtk") and isinstance(value, type))
    }
    for kit in ("vtkITK", "vtkTeem", "vtkSegmentationCore"):
        sys.modules[kit] = getattr(slicer_core, kit)
    hidden |= {*vars(slicer_core.vtkITK), *vars(slicer_core.vtkTeem)}
    for name in hidden - {"util"}:
        if not name.startswith("__"):
            delattr(slicer, name)
    for name in _NEWER_THAN_5_10:
        delattr(slicer.util, name)


def _register_sample(category, sampleName, customDownloader, thumbnailFileName, uris=None):
    """See Slicer/Modules/Scripted/SampleData/SampleData.py."""
    len(uris)  # The real one, too, fails on its own default.
    samples[sampleName] = SimpleNamespace(
        category=category, customDownloader=customDownloader, thumbnailFileName=thumbnailFileName
    )
