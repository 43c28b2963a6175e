"""Load .ui files, refusing what Qt 5's loader or Slicer's designer plug-ins would not take."""

from functools import reduce
from operator import or_
from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools

from host import ctk_widgets, mrml_widgets
from host.pythonqt import ONLY_IN_QT6, find_property

CUSTOM_WIDGETS = {
    kind.__name__: kind
    for kind in (
        ctk_widgets.ctkCollapsibleButton,
        ctk_widgets.ctkPathLineEdit,
        ctk_widgets.ctkSliderWidget,
        mrml_widgets.qMRMLNodeComboBox,
        mrml_widgets.qMRMLTableView,
        mrml_widgets.qMRMLWidget,
    )
}
_NOT_IN_DESIGNER = {"buddy", "geometry"}


class QUiLoader(QtCore.QObject):
    def load(self, file):
        form = ElementTree.parse(file.fileName()).getroot()
        _check_for_qt5(form)
        scene_receivers = _take_scene_connections(form)
        for flags in form.iter("set"):
            if flags.text.startswith("ctkPathLineEdit::"):
                names = [part.split("::")[1] for part in flags.text.split("|")]
                value = reduce(or_, (getattr(ctk_widgets.ctkPathLineEdit, n) for n in names))
                flags.tag, flags.text = "number", str(value)
        loader = QtUiTools.QUiLoader()
        for kind in CUSTOM_WIDGETS.values():
            loader.registerCustomWidget(kind)
        source = QtCore.QBuffer()
        source.setData(ElementTree.tostring(form))
        root = loader.load(source)
        for element in form.iter("widget"):
            _check_properties(element, root.findChild(QtCore.QObject, element.get("name")) or root)
        for name in scene_receivers:
            root._scene_changed.connect(root.findChild(QtCore.QObject, name).setMRMLScene)
        return root


def _check_for_qt5(form):
    for element in (*form.iter("enum"), *form.iter("set")):
        if any(part.count("::") > 1 for part in element.text.split("|")):
            raise ValueError(f"Qt 5 can't read the scoped enum {element.text}")
    names = [element.get("name") for element in form.iter("widget")]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"widgets share the names {repeated}")
    for kind in {element.get("class") for element in form.iter("widget")}:
        if kind not in {*ONLY_IN_QT6, *CUSTOM_WIDGETS, "Line"}:
            raise ValueError(f"neither Qt 5 nor the host has the widget {kind}")


def _check_properties(element, widget):
    for name in {found.get("name") for found in element.findall("property")} - _NOT_IN_DESIGNER:
        if element.get("class") != "Line" and not find_property(widget, name):
            raise ValueError(f"{element.get('class')} has no property {name} in Slicer")


def _take_scene_connections(form):
    """PySide6 can't make connections that carry a VTK object, so they are made afterwards."""
    receivers = []
    for connections in form.findall("connections"):
        for connection in list(connections):
            if connection.findtext("signal") == "mrmlSceneChanged(vtkMRMLScene*)":
                receivers.append(connection.findtext("receiver"))
                connections.remove(connection)
    return receivers
