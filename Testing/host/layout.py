"""The layout manager: arranges view widgets as Slicer's own layout logic describes them."""

from xml.etree import ElementTree

import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Property, Signal

from host.mrml_widgets import WIDGETS, qMRMLTableView, qMRMLWidget
from host.plot_view import qMRMLPlotView
from host.pythonqt import stand_in
from host.views import qMRMLSliceView, qMRMLThreeDView


@stand_in(f"{WIDGETS}/qMRMLAbstractViewWidget.h")
class qMRMLAbstractViewWidget(qMRMLWidget):
    """A view under its coloured bar."""

    def __init__(self, node, application_logic):
        super().__init__()
        self._node = node
        self._view = self._view_class(node, application_logic)
        self._bar = QtWidgets.QLabel(autoFillBackground=True)
        policy = QtWidgets.QSizePolicy.Policy.Ignored
        self.setSizePolicy(policy, policy)
        layout = QtWidgets.QVBoxLayout(self, spacing=0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar)
        layout.addWidget(self._view, stretch=1)

    def mrmlAbstractViewNode(self):
        return self._node

    def _dress(self):
        self._bar.setText(f" {self._node.GetLayoutLabel() or ''}")
        self._bar.setPalette(QtGui.QPalette(QtGui.QColor.fromRgbF(*self._node.GetLayoutColor())))


@stand_in(f"{WIDGETS}/qMRMLSliceWidget.h")
class qMRMLSliceWidget(qMRMLAbstractViewWidget):
    _view_class = qMRMLSliceView

    def mrmlSliceNode(self):
        return self._node

    def mrmlSliceCompositeNode(self):
        return self._view._logic.GetSliceCompositeNode()

    def sliceLogic(self):
        return self._view._logic

    def sliceView(self):
        return self._view

    def fitSliceToBackground(self):
        self._view._logic.FitSliceToBackground()


@stand_in(f"{WIDGETS}/qMRMLThreeDWidget.h")
class qMRMLThreeDWidget(qMRMLAbstractViewWidget):
    _view_class = qMRMLThreeDView

    def mrmlViewNode(self):
        return self._node

    def threeDView(self):
        return self._view


@stand_in(f"{WIDGETS}/qMRMLPlotWidget.h")
class qMRMLPlotWidget(qMRMLAbstractViewWidget):
    _view_class = qMRMLPlotView

    def mrmlPlotViewNode(self):
        return self._node

    def plotView(self):
        return self._view


@stand_in(f"{WIDGETS}/qMRMLTableWidget.h")
class qMRMLTableWidget(qMRMLAbstractViewWidget):
    @staticmethod
    def _view_class(node, application_logic):
        view = qMRMLTableView()
        node.AddObserver("ModifiedEvent", lambda *_: view.setMRMLTableNode(node.GetTableNode()))
        view.setMRMLTableNode(node.GetTableNode())
        return view

    def mrmlTableViewNode(self):
        return self._node

    def tableView(self):
        return self._view


_WIDGET_CLASSES = {
    "vtkMRMLSliceNode": qMRMLSliceWidget,
    "vtkMRMLViewNode": qMRMLThreeDWidget,
    "vtkMRMLPlotViewNode": qMRMLPlotWidget,
    "vtkMRMLTableViewNode": qMRMLTableWidget,
}


@stand_in(f"{WIDGETS}/qMRMLLayoutManager.h")
class qMRMLLayoutManager(QtCore.QObject):
    layoutChanged = Signal(int)
    layout = Property(
        int,
        lambda self: self._logic.GetLayoutNode().GetViewArrangement(),
        lambda self, layout: self.setLayout(layout),
    )
    threeDViewCount = Property(int, lambda self: len(self._of(qMRMLThreeDWidget)))
    plotViewCount = Property(int, lambda self: len(self._of(qMRMLPlotWidget)))
    tableViewCount = Property(int, lambda self: len(self._of(qMRMLTableWidget)))

    def __init__(self, viewport, scene, application_logic):
        super().__init__()
        self._viewport, self._scene, self._application_logic = viewport, scene, application_logic
        self._widgets, self._shown, self._root = {}, None, None
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(scene)
        self._logic.GetLayoutNode().AddObserver("ModifiedEvent", self._arrange, -1.0)
        scene.AddObserver(scene.EndBatchProcessEvent, self._arrange)
        scene.AddObserver(scene.StartCloseEvent, lambda *_: setattr(self, "_shown", None))
        self.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)

    def layoutLogic(self):
        return self._logic

    def setLayout(self, layout):
        self._logic.GetLayoutNode().SetViewArrangement(layout)

    def viewWidget(self, node):
        return self._widgets.get(node)

    def sliceViewNames(self):
        return [widget._node.GetLayoutName() for widget in self._of(qMRMLSliceWidget)]

    def sliceWidget(self, name):
        widgets = self._of(qMRMLSliceWidget)
        return next((w for w in widgets if w._node.GetLayoutName() == name), None)

    def threeDWidget(self, which):
        widgets = self._of(qMRMLThreeDWidget)
        named = {widget._node.GetName(): widget for widget in widgets}
        return (named | dict(enumerate(widgets))).get(which)

    def plotWidget(self, index):
        return dict(enumerate(self._of(qMRMLPlotWidget))).get(index)

    def tableWidget(self, index):
        return dict(enumerate(self._of(qMRMLTableWidget))).get(index)

    def mrmlSliceLogics(self):
        return self._application_logic.GetSliceLogics()

    def resetThreeDViews(self):
        for widget in self._of(qMRMLThreeDWidget):
            widget.threeDView().resetFocalPoint()

    def resetSliceViews(self):
        for widget in self._of(qMRMLSliceWidget):
            widget.fitSliceToBackground()

    def _of(self, kind):
        return [w for w in self._widgets.values() if isinstance(w, kind) and w._node.GetScene()]

    def _arrange(self, *event):
        description = self._logic.GetLayoutNode().GetCurrentLayoutDescription()
        if self._scene.IsBatchProcessing() or not description or description == self._shown:
            return
        self._shown = description
        for widget in self._widgets.values():
            widget.setParent(None)
            widget._node.SetMappedInLayout(False)
        if self._root:
            self._root.setParent(None)
        self._root = self._build(ElementTree.fromstring(description.strip()))
        self._viewport.layout().addWidget(self._root)
        self._root.show()
        for _ in range(3):  # Nested layouts settle one level at a time.
            QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.LayoutRequest)
        self.layoutChanged.emit(self.layout)

    def _build(self, element):
        if element.tag == "view":
            return self._place_view(element)
        items = [(item, self._build(item[0])) for item in element.findall("item")]
        if element.get("type") == "tab":
            tabs = QtWidgets.QTabWidget()
            for item, widget in items:
                tabs.addTab(widget, item.get("name", ""))
            return tabs
        box = QtWidgets.QWidget()
        kind = {"horizontal": QtWidgets.QHBoxLayout, "vertical": QtWidgets.QVBoxLayout}
        layout = kind[element.get("type")](box, spacing=2)
        layout.setContentsMargins(0, 0, 0, 0)
        for item, widget in items:
            layout.addWidget(widget, stretch=int(item.get("splitSize", 500)))
        return box

    def _place_view(self, element):
        node = self._scene.GetSingletonNode(element.get("singletontag"), element.get("class"))
        if node not in self._widgets:
            kind = _WIDGET_CLASSES[element.get("class")]
            self._widgets[node] = kind(node, self._application_logic)
        for setting in element.findall("property[@name='orientation'][@action='relayout']"):
            node.SetOrientation(setting.text)
        node.SetMappedInLayout(True)
        self._widgets[node]._dress()
        return self._widgets[node]
