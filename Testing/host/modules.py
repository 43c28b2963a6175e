"""Find, load and show modules the way Slicer's scripted module factory does."""

import ast
import importlib.util
import sys

import slicer
from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Property, Signal

from host.mrml_widgets import qMRMLWidget
from host.pythonqt import stand_in, stored_property, wrap

CORE, GUI = "Slicer/Base/QTCore", "Slicer/Base/QTGUI"


def module_folders(root):
    """The folders that Slicer offers when `root` is dropped on its window."""

    def declares_module(path):
        classes = [n for n in ast.parse(path.read_bytes()).body if isinstance(n, ast.ClassDef)]
        bases = [base for found in classes if found.name == path.stem for base in found.bases]
        return any(getattr(base, "id", "") == "ScriptedLoadableModule" for base in bases)

    return sorted({path.parent for path in root.glob("*/*.py") if declares_module(path)})


@stand_in(f"{GUI}/qSlicerScriptedLoadableModuleWidget.h", f"{GUI}/qSlicerAbstractModuleWidget.h")
class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    isEntered = Property(bool, lambda self: self._entered)

    def __init__(self, python_class):
        super().__init__()
        self._entered = False
        QtWidgets.QVBoxLayout(self)
        self._python = python_class(wrap(self))

    def self(self):
        return self._python

    def _set_entered(self, entered):
        self._entered = entered
        getattr(self._python, "enter" if entered else "exit", lambda: None)()


@stand_in(f"{CORE}/qSlicerAbstractCoreModule.h")
class qSlicerLoadableModule(QtCore.QObject):
    def __init__(self, name, logic=None):
        super().__init__(objectName=name)
        self._logic = logic

    def logic(self):
        return self._logic


@stand_in(
    f"{GUI}/qSlicerScriptedLoadableModule.h",
    f"{CORE}/qSlicerAbstractCoreModule.h",
    f"{GUI}/qSlicerBaseQTGUIPythonQtDecorators.h",
)
class qSlicerScriptedLoadableModule(qSlicerLoadableModule):
    acknowledgementText = stored_property(str, "acknowledgementText", "")
    categories = stored_property("QStringList", "categories", [])
    contributors = stored_property("QStringList", "contributors", [])
    dependencies = stored_property("QStringList", "dependencies", [])
    helpText = stored_property(str, "helpText", "")
    hidden = stored_property(bool, "hidden", False)
    title = stored_property(str, "title", "")
    path = Property(str, lambda self: self._path)

    def __init__(self, name, path="", widget_class=None):
        super().__init__(name)
        self._path, self._widget_class = str(path), widget_class
        self._widget = self._failure = None

    def widgetRepresentation(self):
        if self._failure:
            raise self._failure
        if self._widget is None:
            self._widget = qSlicerScriptedLoadableModuleWidget(self._widget_class)
            self._widget.setMRMLScene(slicer.mrmlScene)
            self._widget._python.setup()
        return self._widget

    def _execute(self):
        name = self.objectName()
        spec = importlib.util.spec_from_file_location(name, self._path)
        source = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(source)
            self._instance = getattr(source, name)(wrap(self))
        except Exception as error:  # One broken module doesn't stop the others from loading.
            self._failure = error
        self._widget_class = getattr(source, f"{name}Widget", None)
        return source

    def _drop_widget(self):
        if widget := self._widget:
            try:
                widget._python.cleanup()
            finally:
                self._widget = None
                widget.setParent(None)
                widget.deleteLater()


@stand_in(f"{CORE}/qSlicerModuleManager.h")
class qSlicerModuleManager(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._modules = {}

    def module(self, name):
        return self._modules.get(name)

    def modulesNames(self):
        return list(self._modules)

    def _add(self, module):
        self._modules[module.objectName()] = module
        setattr(slicer.modules, module.objectName().lower(), wrap(module))

    def _load(self, folders, io_manager):
        """Every Python file directly in a module folder is run as a module."""
        for path in (path for folder in folders for path in sorted(folder.glob("*.py"))):
            module = qSlicerScriptedLoadableModule(path.stem, path)
            self._add(module)
            if reader := getattr(module._execute(), f"{path.stem}FileReader", None):
                io_manager._register(reader)
        for module in self._scripted():
            if absent := set(module.dependencies) - set(self._modules):
                module._failure = RuntimeError(f"{module.objectName()} needs {absent}")

    def _scripted(self):
        return [m for m in self._modules.values() if isinstance(m, qSlicerScriptedLoadableModule)]


@stand_in(f"{GUI}/qSlicerModuleSelectorToolBar.h")
class qSlicerModuleSelectorToolBar(QtWidgets.QToolBar):
    moduleSelected = Signal(str)
    selectedModule = Property(str, lambda self: self._selected)

    def __init__(self, manager, area):
        super().__init__(movable=False)
        self._manager, self._area, self._selected = manager, area, ""
        self._title = QtWidgets.QLabel()
        self.addWidget(self._title)

    def selectModule(self, name):
        if name == self._selected:
            return
        module = self._manager._modules[name] if name else None
        if shown := self._area.takeWidget():
            shown._set_entered(False)
        self._selected = name
        self._title.setText(f" Modules: {module.title or name}" if module else "")
        if module:
            widget = module.widgetRepresentation()
            self._area.setWidget(widget)
            widget.show()
            widget._set_entered(True)
        self.moduleSelected.emit(name)
