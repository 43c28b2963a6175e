"""Stand-ins for the qMRML widgets that go into panels."""

import functools
from typing import ClassVar

import vtk
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Property, Signal
from shiboken6 import Shiboken

from host.ctk_widgets import row_of
from host.pythonqt import stand_in, stored_property

WIDGETS = "Slicer/Libs/MRML/Widgets"


def observe_while_alive(widget, subject, event, callback, priority=0.0):
    @functools.wraps(callback)  # Keeps what vtk.calldata_type has noted on the callback.
    def call(caller, event, *data):
        if Shiboken.isValid(widget):
            callback(*data)
        else:
            subject.RemoveObserver(tag)

    tag = subject.AddObserver(event, call, priority)


@stand_in(f"{WIDGETS}/qMRMLWidget.h")
class qMRMLWidget(QtWidgets.QWidget):
    _signals: ClassVar = {"mrmlSceneChanged(vtkMRMLScene*)": "_scene_changed"}
    _scene_changed = Signal(object)
    _scene = None

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        self._scene = scene
        self._scene_changed.emit(scene)


@stand_in(f"{WIDGETS}/qMRMLNodeComboBox.h")
class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Like the real one it picks a node by itself unless None is allowed, and is off sceneless."""

    _signals: ClassVar = {
        "currentNodeChanged(vtkMRMLNode*)": "_node_changed",
        "currentNodeChanged(bool)": "_validity_changed",
        "nodeActivated(vtkMRMLNode*)": "_activated",
        "nodeAddedByUser(vtkMRMLNode*)": "_added_by_user",
    }
    _node_changed = Signal(object)
    _validity_changed = Signal(bool)
    _activated = Signal(object)
    _added_by_user = Signal(object)

    addEnabled = stored_property(bool, "addEnabled", True)
    baseName = stored_property(str, "baseName", "")
    editEnabled = stored_property(bool, "editEnabled", False)
    hideChildNodeTypes = stored_property("QStringList", "hideChildNodeTypes", [])
    nodeTypes = stored_property("QStringList", "nodeTypes", [])
    noneDisplay = stored_property(str, "noneDisplay", "None")
    noneEnabled = stored_property(bool, "noneEnabled", False)
    removeEnabled = stored_property(bool, "removeEnabled", True)
    renameEnabled = stored_property(bool, "renameEnabled", False)
    selectNodeUponCreation = stored_property(bool, "selectNodeUponCreation", True)
    showChildNodeTypes = stored_property(bool, "showChildNodeTypes", True)
    showHidden = stored_property(bool, "showHidden", False)
    currentNodeID = Property(
        str,
        lambda self: self._current.GetID() if self._current else "",
        lambda self, node_id: self.setCurrentNodeID(node_id),
    )

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._nodes, self._current = None, [], None
        self._box = QtWidgets.QComboBox()
        row_of(self, self._box)
        self.setEnabled(False)

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        self._scene = scene
        self.setEnabled(True)
        # These events and priorities are qMRMLSceneModel's: a row goes while its node still exists.
        observe_while_alive(self, scene, scene.NodeAddedEvent, self._list_nodes, 10.0)
        observe_while_alive(self, scene, scene.NodeAboutToBeRemovedEvent, self._drop_row, -10.0)
        observe_while_alive(self, scene, scene.EndBatchProcessEvent, self._list_nodes)
        self._list_nodes()

    def nodeCount(self):
        return len(self._nodes)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        self._list_nodes()
        before, node = self._current, node if node in self._nodes else None
        self._select(node)
        if node and node is not before:  # The real one selects by sending its list an Enter key.
            self._activated.emit(node)

    def setCurrentNodeID(self, node_id):
        self.setCurrentNode(self._scene.GetNodeByID(node_id))

    def addNode(self):
        kind = self.nodeTypes[0]
        name = self._scene.GenerateUniqueName(self.baseName or self._scene.GetTagByClassName(kind))
        node = self._scene.AddNewNodeByClass(kind, name)
        self._added_by_user.emit(node)
        if self.selectNodeUponCreation:
            self._select(node)
        return node

    def paintEvent(self, event):
        text = self._current.GetName() if self._current else self.noneDisplay
        if text != self._box.currentText():
            self._box.clear()
            self._box.addItem(text)

    def _accepts(self, node):
        if node.GetHideFromEditors() and not self.showHidden:
            return False
        if node.GetClassName() in self.nodeTypes:
            return True
        is_child = self.showChildNodeTypes and any(map(node.IsA, self.nodeTypes))
        return is_child and not any(map(node.IsA, self.hideChildNodeTypes))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _drop_row(self, node):
        self._list_nodes(without=node)

    def _list_nodes(self, without=None):
        if self._scene is None:
            return
        before = self._nodes
        self._nodes = [n for n in self._scene.GetNodes() if n is not without and self._accepts(n)]
        if self._current and self._current not in self._nodes:
            # As in any QComboBox, a neighbour takes the place of the row that went.
            rows = [None] * self.noneEnabled + self._nodes or [None]
            self._select(rows[min(before.index(self._current) + self.noneEnabled, len(rows) - 1)])
        elif self._nodes and not before and not self.noneEnabled:
            self._select(self._nodes[0])

    _on_nodeTypes = _list_nodes

    def _select(self, node):
        if node is not self._current:
            self._current = node
            self._node_changed.emit(node)
            self._validity_changed.emit(node is not None)
            self.update()


@stand_in(f"{WIDGETS}/qMRMLTableView.h")
class qMRMLTableView(QtWidgets.QTableView):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene = self._node = None
        self.setModel(QtGui.QStandardItemModel(self))

    def mrmlTableNode(self):
        return self._node

    def setMRMLScene(self, scene):
        self._scene = scene

    def setMRMLTableNode(self, node):
        if node and node is not self._node:
            observe_while_alive(self, node, "ModifiedEvent", self._fill)
        self._node = node
        self._fill()

    def _fill(self):
        model, node = self.model(), self._node
        model.clear()
        for column in range(node.GetNumberOfColumns() if node else 0):
            cells = [node.GetCellText(row, column) for row in range(node.GetNumberOfRows())]
            model.appendColumn([QtGui.QStandardItem(cell) for cell in cells])
            model.setHeaderData(column, QtCore.Qt.Horizontal, node.GetColumnName(column))
        self.resizeColumnsToContents()
