"""Exporting the report, the film and the walls."""

import qt
import slicer
from slicer.i18n import tr as _

from SaakScopeLib.widgets import ask_folder, show_text
from VirtualEndoscopyLib.section import Section


class ExportSection(Section):
    ui_file = "VirtualEndoscopyExport.ui"

    def build(self) -> None:
        ui = self.ui
        self._boxes = {
            "report": ui.reportBox,
            "film": ui.filmBox,
            "walls": ui.wallsBox,
            "route": ui.routeBox,
        }
        self.bind(wall_format="formatBox", export_face="faceBox")
        for box in self._boxes.values():
            box.connect("toggled(bool)", self.refresh)
        ui.labelEdit.connect("textEdited(QString)", self.panel.guarded(self.logic.notes.set_label))
        self.panel.on_click(ui.exportButton, self._export)
        self.panel.on_click(ui.openButton, self._open, packages=False)

    def refresh(self) -> None:
        ui, export = self.ui, self.logic.export
        show_text(ui.labelEdit, self.logic.notes.plan.label)
        ui.labelEdit.enabled = bool(self.logic.scan)
        for part, box in self._boxes.items():
            box.enabled = part in export.possible()
        missing = export.missing() or ("" if self._parts() else _("Tick what to export."))
        self.panel.require(ui.exportButton, ui.exportLabel, missing)
        names = ", ".join(path.name for path in export.written)
        ui.writtenLabel.text = "\n".join([_("Wrote {names}").format(names=names), *export.warnings])
        ui.writtenLabel.visible = ui.openButton.visible = bool(export.written)

    def _parts(self) -> list[str]:
        return [part for part in self.logic.export.possible() if self._boxes[part].checked]

    def _export(self) -> None:
        folder = ask_folder(_("Export into"))
        if folder is None:
            return
        there = [
            name for name in self.logic.export.names(self._parts()) if (folder / name).exists()
        ]
        question = _("Replace {names} in that folder?").format(names=", ".join(there))
        if not there or slicer.util.confirmYesNoDisplay(question):
            self.logic.export.write(folder, self._parts())

    def _open(self) -> None:
        written = self.logic.export.written
        shown = next((path for path in written if path.suffix == ".html"), written[0].parent)
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(shown)))
