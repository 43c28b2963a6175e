"""``saakscope fly``: a route through the airway, its walls, a film and a plan."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saakscope.cli.command import Commands, Outcome, add_command
from saakscope.cli.options import add_series_option
from saakscope.endoscopy.levels import ROLES
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part, silent

if TYPE_CHECKING:
    from saakscope.endoscopy.anatomy import Anatomy
    from saakscope.endoscopy.exports import Export
    from saakscope.endoscopy.plan import Plan
    from saakscope.endoscopy.structures import Structure
    from saakscope.segmentation import Segmentation
    from saakscope.volume import Volume

NO_OPEN_ROUTE = 3

_POINT: dict[str, Any] = {"nargs": 3, "type": float, "metavar": ("R", "A", "S")}
_PARTS = ("route", "walls", "report", "film")


def register(commands: Commands) -> None:
    parser = add_command(commands, "fly", "fly an endoscope through a CT's airway", run)
    add = parser.add_argument
    add("image", metavar="IMAGE", help="a CT, or the anatomy.npz that --prepare wrote")
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write to")
    add("--segmentation", metavar="SEG", help="air, soft tissue or bone; the CT decides the rest")
    add_series_option(parser)

    add = parser.add_argument_group("route (points are RAS millimetres)").add_argument
    add("--from", dest="start", help="where to start, usually in a nostril", **_POINT)
    add("--via", action="append", default=[], help="a waypoint; may be repeated", **_POINT)
    add("--to", dest="target", help="the target", **_POINT)
    add("--curve", metavar="FILE", help="a drawn curve to follow instead")
    add("--cross", metavar="MM", type=float, default=0.0, help="soft tissue to cross, 5 at most")
    add("--plan", metavar="FILE", help="a plan.json with bookmarks, the checklist and a route")

    add = parser.add_argument_group("segments").add_argument
    add(
        "--role",
        metavar="NAME=ROLE",
        type=_role,
        action="append",
        default=[],
        help=", ".join(ROLES),
    )
    add("--at-risk", metavar="NAME", action="append", help="default: orbit, carotid and the like")
    add("--at-risk-from", metavar="SEG", help="another file, whose segments are at risk")
    add("--margin", metavar="MM", type=float, help="warn this near to them (default: 3)")

    add = parser.add_argument_group("outputs").add_argument
    add("--label", metavar="TEXT", help="what plan.html calls the case")
    add("--no-film", action="store_true", help="leave out flight.mp4")
    add("--only", choices=_PARTS, action="append", help="write just this; may be repeated")
    add("--walls-format", type=str.lower, choices=("stl", "obj", "gltf", "glb"), default="stl")
    add("--face", action="store_true", help="keep the skin of the face, which identifies a person")
    add("--angle", type=int, choices=(0, 30, 45, 70), default=0, help="the film's optics")
    add("--rotation", metavar="DEG", type=float, default=0.0, help="0 looks up, 90 to the right")
    add("--field-of-view", metavar="DEG", type=float, default=90.0, help="default: 90")
    add("--speed", metavar="MM_PER_S", type=float, default=8.0, help="default: 8")
    add("--prepare", action="store_true", help="write only what further flights start from")
    add("--around", action="append", default=[], help="a point to prepare round as well", **_POINT)


def _role(text: str) -> tuple[str, str]:
    name, _, role = text.rpartition("=")
    role = role.strip().lower().replace("-", " ").replace("_", " ")
    if not name or role not in ROLES:
        raise argparse.ArgumentTypeError(f"must be NAME=ROLE, with one of: {', '.join(ROLES)}")
    return name.strip(), role


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.endoscopy.plan import Plan
    from saakscope.endoscopy.planner import check_crossing, follow_curve, plan_route, rechecked

    check_crossing(args.cross)
    points = _route_points(args)
    plan = Plan.load(args.plan) if args.plan else Plan()
    plan.label = plan.label if args.label is None else args.label
    plan.margin = plan.margin if args.margin is None else args.margin
    if not 0 <= plan.margin <= 100:
        raise InputError("the margin must be from 0 to 100 mm")
    export = _export(args, new_route=bool(points), any_route=bool(points or plan.route))
    _check_outputs(args, export, plan)

    kept = [] if points or not plan.route else plan.route.points.tolist()
    around = [*points, *kept, *args.around, *(mark.position for mark in plan.bookmarks)]
    planned = 0.3 if "film" in export.parts else 0.7
    anatomy = _anatomy(args, around, part(progress, 0.0, 0.8 * planned))
    if args.at_risk_from and not any(anatomy.scan.contains(r.surface).any() for r in anatomy.risks):
        raise InputError(
            f"{args.at_risk_from}: has no segment in the image; is it of another scan?"
        )
    if points:
        progress(0.8 * planned, "Planning the route")
        with blaming(args.curve or args.image):
            planner = follow_curve if args.curve else plan_route
            plan.route = planner(anatomy, points, cross=args.cross)
    elif plan.route:
        with blaming(args.plan):
            plan.route = rechecked(anatomy, plan.route)
    return _finish(anatomy, plan, args.output, export, part(progress, planned, 1.0))


def fly(
    image: Volume | None,
    segmentation: Segmentation | None,
    points: Any,
    folder: Path,
    progress: Progress = silent,
    *,
    risks: Sequence[Structure] = (),
    film: bool = True,
    label: str = "",
) -> Outcome:
    """Do what the command does, on a scan in memory. `points` run from the start to the target."""
    from saakscope.endoscopy.exports import Export
    from saakscope.endoscopy.plan import Plan
    from saakscope.endoscopy.planner import plan_route
    from saakscope.endoscopy.preparation import prepare

    anatomy = prepare(image, segmentation, points, risks=risks, progress=part(progress, 0.0, 0.1))
    progress(0.1, "Planning the route")
    plan = Plan(plan_route(anatomy, points), label)
    export = Export([each for each in Export.parts if film or each != "film"])
    return _finish(anatomy, plan, Path(folder), export, part(progress, 0.15, 1.0))


def _route_points(args: argparse.Namespace) -> list[list[float]]:
    clicked = args.start or args.via or args.target
    if args.curve:
        from saakscope.files.points import read_points

        if clicked:
            raise InputError("give either --curve or --from and --to")
        return list(read_points(args.curve).positions.tolist())
    if args.start and args.target:
        return [args.start, *args.via, args.target]
    if clicked or not (args.plan or args.prepare or args.only):
        raise InputError("give the route's ends as --from R A S and --to R A S, or a --curve")
    return []


def _export(args: argparse.Namespace, new_route: bool, any_route: bool) -> Export:
    from saakscope.endoscopy.exports import PLAN_FILE, Export
    from saakscope.endoscopy.optics import Optics

    parts = {"prepared", "plan"} if args.prepare else set(args.only or Export.parts)
    if args.no_film:
        parts -= {"film"}
    if not any_route and not args.only:
        parts -= {"route", "film", "plan"}
    own_plan = args.plan and Path(args.plan).resolve() == (args.output / PLAN_FILE).resolve()
    if own_plan and not new_route:
        parts -= {"plan"}
    if not abs(args.rotation) <= 360:
        raise InputError("the rotation must be from -360 to 360 degrees")
    optics = Optics(args.angle, args.rotation, args.field_of_view)
    return Export(parts, args.walls_format, args.face, optics, args.speed)


def _check_outputs(args: argparse.Namespace, export: Export, plan: Plan) -> None:
    from saakscope.endoscopy.exports import PLAN_FILE
    from saakscope.endoscopy.plan import check_replaceable
    from saakscope.files.atomic import check_output

    inputs = (args.image, args.segmentation, args.at_risk_from, args.curve, args.plan)
    for name in export.files:
        check_output(args.output / name, inputs=inputs)
    if PLAN_FILE in export.files:
        check_replaceable(args.output / PLAN_FILE, plan)


def _anatomy(args: argparse.Namespace, around: list[Any], progress: Progress) -> Anatomy:
    from saakscope.endoscopy.anatomy import Anatomy
    from saakscope.endoscopy.preparation import check_segmentation, prepare
    from saakscope.files.images import read_image
    from saakscope.files.segmentations import read_segmentation

    if Path(args.image).suffix.lower() == ".npz":
        if args.segmentation:
            raise InputError(f"{args.image}: is prepared already; give --segmentation with the CT")
        anatomy = Anatomy.load(args.image)
        with blaming(args.image):
            anatomy.check_holds(around)
        return replace(anatomy, risks=_risks(args, None) or anatomy.risks)

    progress(0.0, "Reading the scan")
    segmentation = read_segmentation(args.segmentation) if args.segmentation else None
    risks = _risks(args, segmentation)
    image = None
    if not (segmentation and Path(args.image).resolve() == Path(args.segmentation).resolve()):
        image = read_image(args.image, args.series, part(progress, 0.0, 0.5))
    if segmentation:
        with blaming(args.segmentation):
            check_segmentation(segmentation, image, dict(args.role))
    elif args.role:
        raise InputError("--role needs a --segmentation")
    with blaming(args.image):
        roles, rest = dict(args.role), part(progress, 0.5, 1.0)
        return prepare(image, segmentation, around or None, roles=roles, risks=risks, progress=rest)


def _risks(args: argparse.Namespace, segmentation: Segmentation | None) -> tuple[Structure, ...]:
    from saakscope.endoscopy.structures import structures_at_risk
    from saakscope.files.segmentations import read_segmentation

    names = args.at_risk
    if args.at_risk_from:
        segmentation = read_segmentation(args.at_risk_from)
        names = names or [segment.name for segment in segmentation.segments]
    if segmentation is None:
        if names:
            raise InputError("--at-risk needs a --segmentation or --at-risk-from")
        return ()
    with blaming(args.at_risk_from or args.segmentation):
        return structures_at_risk(segmentation, names)


def _finish(
    anatomy: Anatomy, plan: Plan, folder: Path, export: Export, progress: Progress
) -> Outcome:
    from saakscope.endoscopy.exports import write_flight
    from saakscope.endoscopy.profile import measure_route

    route = plan.route
    profile = measure_route(anatomy, route) if route else None
    files, warnings = write_flight(folder, anatomy, plan, profile, export, progress)
    lines = []
    data: dict[str, Any] = {"status": None, "files": files}
    if route and profile:
        narrowest = float(profile.clearance[profile.narrowest])
        risk = None if profile.risk is None else float(profile.risk.min())
        lines = [
            route.summary,
            *(f"  {stretch.text}" for stretch in route.stretches),
            f"Narrowest clearance: {narrowest:.1f} mm, "
            f"{profile.distance[profile.narrowest]:.0f} mm along",
        ]
        lines += [
            f"Nearest to {each.name} (at risk): {each.distance(route.points).min():.1f} mm"
            for each in anatomy.risks
        ] or ["Segments at risk: not assessed"]
        data |= {
            "status": route.status,
            "length_mm": route.length,
            "narrowest_mm": narrowest,
            "nearest_risk_mm": risk,
            "stretches": [{**asdict(each), "length": each.length} for each in route.stretches],
        }
        if risk is not None and risk < plan.margin:
            warnings.append(f"the route comes within {risk:.1f} mm of a segment at risk")
    lines.append(f"Wrote {', '.join(files) or 'nothing'} to {folder}")
    status = NO_OPEN_ROUTE if route and route.obstruction else 0
    return Outcome("\n".join(lines), data, [*anatomy.warnings, *warnings], status)
