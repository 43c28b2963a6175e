"""Write the files of a flight into one folder, all of them or none."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from saakscope.endoscopy import film
from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.camera import Camera, rendering_problem
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.plan import Plan
from saakscope.endoscopy.profile import Profile
from saakscope.endoscopy.report import write_report
from saakscope.endoscopy.walls import Walls, build_walls
from saakscope.errors import InputError
from saakscope.files.atomic import atomic_path, together
from saakscope.files.meshes import write_mesh
from saakscope.files.points import write_curve
from saakscope.progress import Progress, part, silent

ROUTE_FILE = "route.mrk.json"
PLAN_FILE = "plan.json"
REPORT_FILE = "plan.html"
FILM_FILE = "flight.mp4"
ANATOMY_FILE = "anatomy.npz"
WALLS_FILE = "walls.npz"


@dataclass(frozen=True)
class Export:
    """What to write, and how."""

    parts: Collection[str] = ("route", "plan", "walls", "report", "film")
    """A further part is "prepared": the arrays that the Slicer module loads."""
    walls_format: str = "stl"
    face: bool = False
    optics: Optics = field(default_factory=Optics)
    speed: float = film.DEFAULT_SPEED

    @property
    def wall_files(self) -> tuple[str, str]:
        return f"soft-tissue.{self.walls_format}", f"bone.{self.walls_format}"

    @property
    def files(self) -> list[str]:
        names = {
            "route": [ROUTE_FILE],
            "plan": [PLAN_FILE],
            "walls": list(self.wall_files),
            "report": [REPORT_FILE],
            "film": [FILM_FILE],
            "prepared": [ANATOMY_FILE, WALLS_FILE],
        }
        return [name for each, files in names.items() if each in self.parts for name in files]


def write_flight(
    folder: Path,
    anatomy: Anatomy,
    plan: Plan,
    profile: Profile | None,
    export: Export,
    progress: Progress = silent,
) -> tuple[list[str], list[str]]:
    """Return the names of the files written, and warnings."""
    parts, route = export.parts, plan.route
    if route is None and {"route", "film"} & set(parts):
        raise InputError("there is no route to write or film; give --from and --to")
    if route and "film" in parts:
        film.frame_distances(route, export.speed)
    progress(0.0, "Building the walls")
    walls = build_walls(anatomy, route, face=export.face)
    wants_pictures = bool({"report", "film"} & set(parts))
    problem = rendering_problem() if wants_pictures else None
    renders = wants_pictures and not problem

    with (
        together(),
        Camera(walls.soft_tissue, film.VIEW_PIXELS) if renders else nullcontext() as camera,
    ):
        progress(0.05, "Writing the plan")
        _write_data(folder, anatomy, plan, walls, export)
        if "report" in parts:
            write_report(folder / REPORT_FILE, anatomy, plan, profile, camera)
        if "film" in parts and camera and route and profile:
            frames = film.film_frames(
                anatomy,
                route,
                profile,
                camera,
                export.optics,
                export.speed,
                plan.margin,
                part(progress, 0.1, 1.0),
            )
            with atomic_path(folder / FILM_FILE) as scratch:
                film.encode(scratch, frames)
    written = [name for name in export.files if renders or name != FILM_FILE]
    warnings = [problem] if problem else []
    if {ROUTE_FILE, PLAN_FILE} & set(written):
        warnings += [
            f"the {name} in the output folder is that of an earlier run"
            for name in (ROUTE_FILE, REPORT_FILE, FILM_FILE)
            if name not in written and (folder / name).exists()
        ]
    return written, warnings


def _write_data(folder: Path, anatomy: Anatomy, plan: Plan, walls: Walls, export: Export) -> None:
    if plan.route and "route" in export.parts:
        write_curve(folder / ROUTE_FILE, plan.route.points)
    if "plan" in export.parts:
        plan.save(folder / PLAN_FILE)
    if "prepared" in export.parts:
        anatomy.save(folder / ANATOMY_FILE)
        walls.save(folder / WALLS_FILE)
    if "walls" in export.parts:
        from saakscope.endoscopy.look import BONE, MUCOSA

        soft_tissue_file, bone_file = export.wall_files
        write_mesh(folder / soft_tissue_file, walls.soft_tissue, MUCOSA.colour)
        write_mesh(folder / bone_file, walls.bone, BONE.colour)
