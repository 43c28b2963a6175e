"""The base of every module's panel. A panel shows its logic's state and holds none itself."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from SaakScopeLib.bindings import NODE_SELECTOR, Bindings
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.widgets import ALARM, JobBar, banner, show_lines, showing_errors


class Panel(ScriptedLoadableModuleWidget):
    """Subclasses are named ``<Module>Widget``, set `logic_class`, and override `build`."""

    logic_class: Callable[[], Any]

    def build(self) -> None:
        """Connect the widgets of `ui` to `logic`."""

    def refresh(self) -> None:
        """Show what the logic holds. Bound widgets have been updated already."""

    def setup(self) -> None:
        super().setup()
        self._shortcuts: list[Any] = []
        self.logic = type(self).logic_class()
        self._bindings = Bindings(self.logic.state)
        self.problem_label = qt.QLabel()
        self.problem_label.wordWrap = True
        self.problem_label.styleSheet = banner(ALARM)
        self.layout.addWidget(self.problem_label)
        self.problem_label.hide()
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
        self._bindings.close()
        self._enable_shortcuts(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()

    def load_ui(self, name: str) -> tuple[Any, Any]:
        """Load a file of Resources/UI. Returns its widget, and its children by name."""
        widget = slicer.util.loadUI(self.resourcePath(f"UI/{name}"))
        for child in slicer.util.findChildren(widget):
            if child.inherits(NODE_SELECTOR) or child.inherits("qMRMLTableView"):
                child.setMRMLScene(slicer.mrmlScene)
            elif child.inherits("QLabel") and child.textFormat == qt.Qt.AutoText:
                child.textFormat = qt.Qt.PlainText
        return widget, slicer.util.childWidgetVariables(widget)

    def on_click(self, button: Any, action: Callable[[], object], packages: bool = True) -> None:
        """Run `action` on a click, after installing what it needs unless `packages` is False."""

        def run() -> None:
            # On macOS a button takes no focus, so a number that was just typed is still pending.
            if (typed_in := qt.QApplication.focusWidget()) and typed_in.inherits(
                "QAbstractSpinBox"
            ):
                typed_in.interpretText()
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

    def bind(self, widget: Any, field: str, chosen: Callable[[Any], object] | None = None) -> None:
        """Keep a widget and a field of the logic's state equal. See `Bindings.add`."""
        self._bindings.add(widget, field, chosen and self.guarded(chosen))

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
        if not self._bindings.showing:
            with self._bindings.shown():
                self._show_problem(self.logic.state.problem)
                self.refresh()

    def _show_problem(self, problem: str) -> None:
        if problem != self.problem_label.text:
            show_lines(self.problem_label, [problem])
            self.parent.enabled = not problem
