"""Writing the report, the film, the walls and the route."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from SaakScopeLib.jobs import Job
from VirtualEndoscopyLib.part import Part

PARTS = ("report", "film", "walls", "route")


class Export(Part):
    written: tuple[Path, ...] = ()
    """The files of the last export."""
    warnings: tuple[str, ...] = ()

    def missing(self) -> str:
        """What the user must do before anything can be exported."""
        if self.logic.anatomy is None:
            return _("Plan a route first.")
        if self.logic.outdated:
            return _("The scan or its segmentation has changed. Plan the route again.")
        return ""

    def possible(self) -> tuple[str, ...]:
        """The parts that can be written: without a route, only the walls."""
        return PARTS if self.logic.route else ("walls",)

    def names(self, parts: Sequence[str]) -> list[str]:
        """The files that these parts are written to."""
        from saakscope.endoscopy import exports

        return exports.Export(parts, self.state.wall_format).files

    def write(self, folder: PathLike, parts: Sequence[str] = PARTS) -> Job:
        """Start writing any of `PARTS` into a folder."""
        anatomy, optics, state = self.logic.anatomy, self.logic.optics, self.state
        if anatomy is None or self.missing():
            raise InputError(self.missing())
        plan = self.logic.notes.plan
        plan.route, plan.margin = self.logic.route, state.margin
        if self.logic.rehearsal.shaved:
            notice = _("tissue was removed in a rehearsal, so this is not the nose as scanned")
            anatomy = replace(anatomy, warnings=(*anatomy.warnings, notice))
        destination = Path(folder).absolute()

        def prepare(scratch: Path) -> list[object]:
            anatomy.save(scratch / "anatomy.npz")
            plan.save(scratch / "plan.json")
            return [
                *("fly", scratch / "anatomy.npz", "--plan", scratch / "plan.json"),
                *("-o", destination),
                *(f"--only={part}" for part in parts),
                *(["--face"] if state.export_face else []),
                f"--walls-format={state.wall_format}",
                f"--angle={optics.angle}",
                f"--rotation={optics.rotation}",
                f"--field-of-view={optics.field_of_view}",
                f"--speed={state.speed}",
            ]

        def finish(result: dict[str, Any], scratch: Path) -> None:
            self.written = tuple(destination / name for name in result["files"])
            self.warnings = tuple(result["warnings"])

        self.written = self.warnings = ()
        extras = ("film",) if "film" in parts else ()
        return self.logic.start_job(prepare, finish, allowed=(0, 3), extras=extras)
