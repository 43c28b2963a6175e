"""Walls, routes, per-frame work and the film, on the two real CTs and on generated scans."""

import time

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import ndtr

from benchmarks.measuring import Figure, Section, markdown_table, run_saakscope
from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.levels import BONE, WALL
from saakscope.endoscopy.measures import clearance
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.plan import Plan
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.profile import measure_route
from saakscope.endoscopy.proximity import proximity
from saakscope.endoscopy.scope import Track
from saakscope.endoscopy.structures import structures_at_risk
from saakscope.endoscopy.walls import Walls, build_walls, contour, soft_tissue_wall
from saakscope.files.images import write_image
from saakscope.phantoms.head import generate_head
from saakscope.volume import Volume

TARGETS = ("nasopharynx", "right maxillary sinus", "left maxillary sinus")
# The path, seconds allowed for the first route, the right nostril, and the targets.
SCANS = {
    "nasal": (
        "nasal/P001-image.nrrd",
        10,
        (118.2, 315.7, -550),
        [(101.2, 247.2, -527), (129.8, 277.9, -529.5), (78.2, 283.1, -527.1)],
    ),
    "head-ct": (
        "head-ct/dicom",
        20,
        (-4.5, 283.8, 703),
        [(-4.5, 214.5, 720), (16, 255, 724), (-32, 255, 724)],
    ),
}


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def fly(image, start, target, folder, *options):
    return run_saakscope("fly", image, "--from", *start, "--to", *target, "-o", folder, *options)


def further_route(anatomy, start, target):
    route = plan_route(anatomy, [start, target])
    soft_tissue_wall(anatomy, route)
    return route, measure_route(anatomy, route)


def frame_milliseconds(anatomy, route):
    """The 95th percentile: the pose, the lens, the clearance and all distances."""
    track, optics = Track(route.points), Optics(angle=30)

    def frame(along):
        tip = optics.view(track.pose_at(along)).position
        return clearance(anatomy, tip), proximity(anatomy, tip)

    return 1000 * np.percentile([timed(frame, x)[1] for x in np.linspace(0, route.length, 300)], 95)


def error_by_the_route(anatomy, route):
    """From the points of the full-detail walls within 8 mm of the route to those shown."""
    errors, walls = [], build_walls(anatomy, route, face=True)
    for level, shown in ((WALL, walls.soft_tissue), (BONE, walls.bone)):
        points = contour(anatomy.field, level).points
        near = points[cKDTree(route.points).query(points, distance_upper_bound=8)[0] < 8]
        errors.append(cKDTree(shown.points).query(near)[0].max(initial=0))
    return max(errors)


def real_scan(name, data, scratch):
    path, allowed, nostril, targets = SCANS[name]
    folder = scratch / name
    first = fly(data / path, nostril, targets[0], folder, "--prepare")
    whole = fly(data / path, nostril, targets[0], folder / "all", "--no-film")
    anatomy, walls = Anatomy.load(folder / "anatomy.npz"), Walls.load(folder / "walls.npz")
    routes = [timed(further_route, anatomy, nostril, target) for target in targets]
    route = Plan.load(folder / "plan.json").route
    triangles = max(len(walls.soft_tissue.triangles), len(walls.bone.triangles))
    per_frame = max(frame_milliseconds(anatomy, each) for (each, _), _ in routes)
    figures = [
        Figure(f"{name}: walls and first route", first.seconds, "s", at_most=allowed),
        Figure(f"{name}: the same with STL files and plan.html", whole.seconds, "s"),
        Figure(f"{name}: peak memory", whole.gigabytes, "GB"),
        Figure(f"{name}: slowest further route", max(s for _, s in routes), "s", at_most=2),
        Figure(f"{name}: own work per frame", per_frame, "ms", at_most=2),
        Figure(f"{name}: triangles in the larger wall", triangles, at_most=500_000),
        Figure(f"{name}: error by the route", error_by_the_route(anatomy, route), "mm", 0.2),
    ]
    rows = [
        (name, target, each.summary, f"{profile.clearance[profile.narrowest]:.1f} mm")
        for target, ((each, profile), _) in zip(TARGETS, routes, strict=True)
    ]
    return figures, rows


def tube_errors():
    """Air of radius 2, 4 and 8 mm, 3 mm of mucosa and then bone, on the grid of `nasal`."""
    spacing = np.array([1.5, 0.59, 0.59])
    grid = Volume.from_spacing(np.zeros((25, 80, 64)), spacing, (-18.4, -23, -18.3))
    r, _, s = np.moveaxis(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    noise = np.random.default_rng(0).normal(0, 10, grid.shape)
    errors = []
    for radius in (2, 4, 8):
        beyond = (np.hypot(r, s) - radius) / 0.65
        values = -1000 + 1040 * ndtr(beyond) + 1000 * ndtr(beyond - 3 / 0.65) + noise
        anatomy = prepare(grid.with_voxels(values))
        profile = measure_route(anatomy, plan_route(anatomy, [(0, 18, 0), (0, -18, 0)]))
        errors.append([abs(profile.clearance - radius).max(), abs(profile.bone - radius - 3).max()])
    return np.max(errors, axis=0)


def generated_heads(scratch):
    figures = []
    for spacing in (1.5, 0.4):
        head = generate_head(spacing, seed=7)
        write_image(path := scratch / "head.nrrd", head.image)
        stops = head.points["left nostril"], head.points["left sphenoid sinus"]
        command = ("fly", path, "--from", *stops[0], "--to", *stops[1], "-o", scratch / "head")
        run = run_saakscope(*command, "--no-film", allowed=(0, 3))
        size = f"{head.image.voxels.size / 1e6:.1f} million voxels"
        figures.append(Figure(f"Generated head of {size}: all but the film", run.seconds, "s"))

    head = generate_head(seed=7, blocked="right")
    stops = head.points["right nostril"], head.points["nasopharynx"]
    anatomy = prepare(head.image, around=stops, risks=structures_at_risk(head.at_risk))
    _, seconds = timed(further_route, anatomy, *stops)
    route = plan_route(anatomy, [head.points["left nostril"], stops[1]])
    per_frame = frame_milliseconds(anatomy, route)
    return [
        *figures,
        Figure("Generated head: a blocked further route", seconds, "s", at_most=2),
        Figure("Generated head: per frame, with five segments at risk", per_frame, "ms", at_most=2),
    ]


def films(scratch):
    figures = []
    for name in SCANS:
        folder = scratch / name
        inputs = (folder / "anatomy.npz", "--plan", folder / "plan.json")
        run = run_saakscope("fly", *inputs, "-o", folder, "--only", "film", "--json")
        what = f"{name}: film of {run.json['length_mm']:.0f} mm, rendered in software"
        figures.append(Figure(what, run.seconds, "s"))
    return figures


def measure(data, scratch):
    (nasal, nasal_rows), (head, head_rows) = (real_scan(name, data, scratch) for name in SCANS)
    clearance_error, bone_error = tube_errors()
    return [
        Section(
            "Endoscopy: walls and routes",
            "The first route is `saakscope fly --prepare`, reading included. A further route is "
            "planned, measured and given its soft-tissue wall on the prepared arrays. Work per "
            "frame is the 95th percentile of pose, optics, clearance and distances. The error by "
            "the route is that of the shown walls against full detail within 8 mm of it. The "
            "routes start in the right nostril; their classes are model-judged against the slices.",
            [*nasal, *head],
            markdown_table(["Scan", "Target", "Route", "Narrowest"], nasal_rows + head_rows),
        ),
        Section(
            "Endoscopy: accuracy, other sizes and the film",
            "The tubes are generated, with radii of 2, 4 and 8 mm, on slices of 1.5 mm.",
            [
                Figure("Tubes: largest error of clearance", clearance_error, "mm", at_most=0.2),
                Figure("Tubes: largest error of distance to bone", bone_error, "mm", at_most=0.2),
                *generated_heads(scratch),
                *films(scratch),
            ],
        ),
    ]
