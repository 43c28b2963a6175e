"""The base of every module's panel. A panel shows its logic's state and holds none itself."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from SaakScopeLib.install import ensure_packages
from SaakScopeLib.widgets import JobBar, show_lines, showing_errors

_NODE_SELECTOR = "qMRMLNodeComboBox"
_BOUND_PROPERTIES = {
    "ctkCollapsibleButton": ("collapsed", "contentsCollapsed(bool)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
    "ctkSliderWidget": ("value", "valueChanged(double)"),
    "QAbstractButton": ("checked", "toggled(bool)"),
    "QAbstractSlider": ("value", "valueChanged(int)"),
    "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "QTabWidget": ("currentIndex", "currentChanged(int)"),
}


class Panel(ScriptedLoadableModuleWidget):
    """Subclasses are named ``<Module>Widget``, set `logic_class`, and override `build`."""

    logic_class: Callable[[], Any]

    def build(self) -> None:
        """Connect the widgets of `ui` to `logic`."""

    def refresh(self) -> None:
        """Show what the logic holds. Bound widgets have been updated already."""

    def setup(self) -> None:
        super().setup()
        self._refreshing = False
        self._bindings: list[Callable[[], None]] = []
        self._shortcuts: list[Any] = []
        self.logic = type(self).logic_class()
        widget, self.ui = self.load_ui(f"{self.moduleName}.ui")
        self.layout.addWidget(widget)
        self.job_bar = JobBar()
        area = getattr(self.ui, "jobArea", None)
        layout = (area.layout() or qt.QVBoxLayout(area)) if area else self.layout
        if area:
            layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.job_bar.widget)
        self.build()
        self.logic.job_started.connect(self.job_bar.follow)
        self.logic.changed.connect(self._update)
        self._update()

    def enter(self) -> None:
        self._enable_shortcuts(True)
        self._update()

    def exit(self) -> None:
        self._enable_shortcuts(False)

    def cleanup(self) -> None:
        self.logic.changed.disconnect(self._update)
        self.logic.close()
        self._enable_shortcuts(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()

    def load_ui(self, name: str) -> tuple[Any, Any]:
        """Load a file of Resources/UI. Returns its widget, and its children by name."""
        widget = slicer.util.loadUI(self.resourcePath(f"UI/{name}"))
        for child in slicer.util.findChildren(widget):
            if child.inherits(_NODE_SELECTOR) or child.inherits("qMRMLTableView"):
                child.setMRMLScene(slicer.mrmlScene)
            elif child.inherits("QLabel") and child.textFormat == qt.Qt.AutoText:
                child.textFormat = qt.Qt.PlainText
        return widget, slicer.util.childWidgetVariables(widget)

    def on_click(self, button: Any, action: Callable[[], object], packages: bool = True) -> None:
        """Run `action` on a click, after installing what it needs unless `packages` is False."""

        def run() -> None:
            with showing_errors(working=True):
                if packages:
                    ensure_packages()
                action()

        button.connect("clicked()", run)

    def guarded(self, slot: Callable[..., object]) -> Callable[..., None]:
        """A slot that shows its failures. It is passed all of the signal's arguments."""

        def run(*arguments: Any) -> None:
            with showing_errors():
                slot(*arguments)

        return run

    def bind(self, widget: Any, field: str) -> None:
        """Keep a widget and a field of the logic's state equal."""
        state = self.logic.state

        def store(value: Any) -> None:
            # Selectors change by themselves while a scene closes or loads.
            if not (self._refreshing or slicer.mrmlScene.IsBatchProcessing()):
                setattr(state, field, value)

        if widget.inherits(_NODE_SELECTOR):
            if getattr(state, field) is None:
                store(widget.currentNode())
            widget.connect("currentNodeChanged(vtkMRMLNode*)", store)
            self._bindings.append(lambda: widget.setCurrentNode(getattr(state, field)))
            return
        name, signal = next(
            bound for kind, bound in _BOUND_PROPERTIES.items() if widget.inherits(kind)
        )

        def show() -> None:
            # Rewriting an equal text would move the cursor of someone typing.
            if getattr(widget, name) != (value := getattr(state, field)):
                setattr(widget, name, value)

        widget.connect(signal, store)
        if widget.inherits("ctkPathLineEdit"):  # It doesn't report an emptied path as a change.
            widget.connect("validInputChanged(bool)", lambda: store(widget.currentPath))
        self._bindings.append(show)

    def require(self, button: Any, label: Any, missing: str) -> None:
        """Enable a button, or say beside it what is `missing`."""
        button.enabled = not missing and not self.logic.busy
        show_lines(label, [missing])

    def shortcut(self, keys: str, action: Callable[[], object]) -> Any:
        """A key that works anywhere in the window while this module is shown."""
        shortcut = qt.QShortcut(slicer.util.mainWindow() or self.parent)
        shortcut.setKey(qt.QKeySequence(keys))
        shortcut.enabled = bool(self.parent.isEntered)
        shortcut.connect("activated()", self.guarded(action))
        self._shortcuts.append(shortcut)
        return shortcut

    def _enable_shortcuts(self, enabled: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.enabled = enabled

    def _update(self) -> None:
        if self._refreshing:
            return
        self._refreshing = True
        try:
            for show in self._bindings:
                show()
            self.refresh()
        finally:
            self._refreshing = False
