"""A hidden module whose folder puts `saakscope` and `SaakScopeLib` on Slicer's path."""

from pathlib import Path
from typing import Any

import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from saakscope.errors import InputError
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.modules import describe
from SaakScopeLib.nodes import points_to_node

_SURE = 0.8


class SaakScopeCore(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(self, _("SaakScope Core"), _("The engine that the SaakScope modules share."))
        parent.hidden = True


class SaakScopeCoreFileReader:
    """Lets users drop an MNI .tag file on the window: one point list for each of its volumes."""

    def __init__(self, parent: Any) -> None:
        self.parent = parent

    def description(self) -> str:
        return str(_("MNI tag points"))

    def fileType(self) -> str:
        return "MNITagFile"

    def extensions(self) -> list[str]:
        return [f"{self.description()} (*.tag)"]

    def canLoadFileConfidence(self, path: str) -> float:
        return _SURE if Path(path).suffix.lower() == ".tag" else 0.0

    def load(self, properties: dict[str, Any]) -> bool:
        path = Path(properties["fileName"])
        try:
            ensure_packages()
            from saakscope.files.points import read_sides

            sets = read_sides(path)
        except (InputError, OSError) as error:
            self.parent.userMessages().AddMessage(vtk.vtkCommand.ErrorEvent, str(error))
            return False
        name = properties.get("name", path.stem)
        self.parent.loadedNodes = [
            points_to_node(points.positions, f"{name} {number}", points.names).GetID()
            for number, points in enumerate(sets, 1)
        ]
        return True
