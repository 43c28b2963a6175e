"""The study's report and export, by ``saakscope grades``, as the present person may see them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from saakscope.annotation.report import TABLES
from SaakScopeLib.jobs import Job
from SaakScopeLib.nodes import table_to_node
from SaakScopeLib.views import show_table

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic


_ROLE = "report_{}"


class Reporting:
    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state

    def table(self, name: str) -> Any:
        """The node of one of `TABLES`, or None before `make_tables`."""
        return self._state.node.GetNodeReference(_ROLE.format(name))

    def make_tables(self, show: str = TABLES[0]) -> Job:
        """Put all four tables into the scene, and show one."""

        def finish(result: dict[str, Any]) -> None:
            for name in TABLES:
                header = result["columns"][name]
                rows = [["" if x is None else x for x in row.values()] for row in result[name]]
                node = table_to_node(header, rows, f"Report: {name}", self.table(name))
                self._state.node.SetNodeReferenceID(_ROLE.format(name), node.GetID())
            show_table(self.table(show))

        return self._run([], finish)

    def remove_tables(self) -> None:
        """They hold grades that the next person may not be meant to see."""
        for node in filter(None, map(self.table, TABLES)):
            slicer.mrmlScene.RemoveNode(node)

    def save(self, path: Path) -> Job:
        """Write one HTML page or four CSV files, as the extension says."""
        return self._run(
            ["-o", path], lambda result: self._tell(_("Saved {}.").format(path), result)
        )

    def export(self, folder: Path | None = None) -> Job:
        """Write the passed masks, or all submitted ones; by default into the study."""
        folder = folder or self._logic.require_study().folder / "export"

        def finish(result: dict[str, Any]) -> None:
            done = _("Masks exported to {folder}: {count}.")
            self._tell(done.format(count=len(result["exported"]), folder=folder), result)

        return self._run(
            ["--export", folder, *([] if self._state.only_passed else ["--all"])], finish
        )

    def _run(self, options: list[object], finish: Callable[[dict[str, Any]], None]) -> Job:
        self._logic.require_study()
        self._logic.save()
        arguments = ["grades", self._state.study, f"--as={self._state.person}", *options]
        return self._logic.start_job(
            lambda folder: arguments, lambda result, folder: finish(result)
        )

    def _tell(self, done: str, result: dict[str, Any]) -> None:
        self._logic.notice = "\n".join([done, *result["warnings"][:5]])
