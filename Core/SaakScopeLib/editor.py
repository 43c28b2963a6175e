"""A note and a way back, above the Segment Editor, for users whom a module has sent there."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from SaakScopeLib.events import Observers
from SaakScopeLib.panel import Panel


class EditorGuide:
    """Shown only while the editor has the segmentation that was passed to `show`."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._observers = Observers()
        self.widget = qt.QGroupBox(panel.moduleName)
        self.note = qt.QLabel()
        self.note.textFormat = qt.Qt.PlainText
        self.note.wordWrap = True
        self._layout = qt.QVBoxLayout(self.widget)
        self._layout.addWidget(self.note)
        self.back = self._button(_("Back to {module}").format(module=panel.moduleName), self.leave)
        self._layout.addWidget(self.back)

    def add_buttons(self, *actions: tuple[str, Callable[[], object]]) -> list[Any]:
        """Add a row of buttons, each given as its title and what it does."""
        row, buttons = qt.QHBoxLayout(), [self._button(*action) for action in actions]
        self._layout.insertLayout(self._layout.indexOf(self.back), row)
        for button in buttons:
            row.addWidget(button)
        return buttons

    def show(self, segmentation: Any, note: str) -> None:
        """Call this once the editor has been opened on `segmentation`."""
        module = slicer.util.getModuleWidget("SegmentEditor")
        if module.layout.indexOf(self.widget) < 0:
            module.layout.insertWidget(0, self.widget)
        self.note.text = note
        self.widget.show()
        settings, node_id = module.editor.mrmlSegmentEditorNode(), segmentation.GetID()

        def follow(*event: Any) -> None:
            edited = settings.GetSegmentationNode()
            if self.widget:
                self.widget.visible = bool(edited and edited.GetID() == node_id)

        self._observers.clear()
        self._observers.add(settings, vtk.vtkCommand.ModifiedEvent, follow)
        scene = slicer.mrmlScene
        self._observers.add(scene, scene.StartCloseEvent, lambda *event: self.hide())

    def leave(self) -> None:
        slicer.util.selectModule(self._panel.moduleName)

    def remove(self) -> None:
        """Call this when the panel is cleaned up."""
        self.hide()
        if self.widget:
            self.widget.deleteLater()

    def hide(self) -> None:
        self._observers.clear()
        if self.widget:  # False once Slicer, on its way out, has deleted the Segment Editor.
            self.widget.hide()

    def _button(self, title: str, action: Callable[[], object]) -> Any:
        button = qt.QPushButton(title)
        self._panel.on_click(button, action, packages=False)
        return button
