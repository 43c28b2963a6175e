import json
import os
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest

from saakscope.cli.fly import fly
from saakscope.endoscopy import exports
from saakscope.endoscopy.plan import Bookmark, Check, Plan
from saakscope.endoscopy.slice_pictures import slice_picture
from saakscope.files.images import write_image
from saakscope.files.points import read_points, write_curve
from saakscope.files.segmentations import write_segmentation
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

ENDS = ("--from", 0, 18, 0, "--to", 0, -18, 0)
ROUTE_ONLY = ("--only", "route", "--json")


@pytest.fixture
def scan(block, tmp_path):
    path = tmp_path / "Müller, Anna" / "secret name.nrrd"
    write_image(path, block().tube(3).tube(2, r=9, value=1100).image(noise=10))
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "sortie é"


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(exports, "rendering_problem", lambda: "no pictures in this test")


def test_a_flight_writes_its_route_walls_film_and_page(cli, scan, out):
    done = cli("fly", scan, *ENDS, "-o", out, "--speed", 60, "--json")
    assert (done.status, done.err, done.json["status"]) == (0, "", "open")
    assert done.json["narrowest_mm"] == pytest.approx(3, abs=0.2)
    assert sorted(done.json["files"]) == sorted(path.name for path in out.iterdir())
    curve = read_points(out / "route.mrk.json").positions
    assert curve[[0, -1], 1] == pytest.approx([18, -18])
    assert np.linalg.norm(np.diff(curve, axis=0), axis=1).max() <= 1

    frames = imageio_ffmpeg.read_frames(str(out / "flight.mp4"))
    width, height = next(frames)["size"]
    first, *_, last = (np.frombuffer(f, np.uint8).reshape(height, width, 3) for f in frames)
    red, green, _ = first[100:430, 100:430].mean(axis=(0, 1))
    assert red > 100
    assert red > 1.4 * green
    assert np.abs(first[:528, 528:].astype(int) - last[:528, 528:]).mean() > 10

    page = (out / "plan.html").read_text(encoding="utf-8")
    assert "research use, not for navigation" in page
    assert (page.count("not reviewed"), page.count("Endoscope's view")) == (10, 2)
    assert "not assessed" in page
    for path in out.iterdir():
        assert b"secret" not in path.read_bytes()
        assert b"Anna" not in path.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="takes away Mesa's drivers")
def test_where_nothing_can_render_the_rest_is_written(scan, out):
    environment = {**os.environ, "GALLIUM_DRIVER": "none", "__EGL_VENDOR_LIBRARY_FILENAMES": ""}
    environment.pop("DISPLAY", None)
    command = [sys.executable, "-m", "saakscope", "fly", scan, *map(str, ENDS), "-o", out]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0
    assert "install libegl1" in done.stderr
    assert {"route.mrk.json", "soft-tissue.stl", "plan.html"} <= {p.name for p in out.iterdir()}
    assert not (out / "flight.mp4").exists()


@pytest.mark.usefixtures("no_pictures")
def test_a_blocked_route_ends_with_status_3_and_shows_where(cli, block, tmp_path, out):
    write_image(path := tmp_path / "ct.nii.gz", block().tube(3).plug(4).image())
    done = cli("fly", path, *ENDS, "-o", out)
    assert done.status == 3
    assert "of soft tissue from" in done.out
    assert "Obstruction" in (out / "plan.html").read_text(encoding="utf-8")
    assert cli("fly", path, *ENDS, "-o", out, "--cross", 5, *ROUTE_ONLY).status == 0


@pytest.mark.usefixtures("no_pictures")
def test_a_prepared_case_is_exported_with_the_surgeons_notes_as_text(cli, scan, out):
    assert cli("fly", scan, *ENDS, "--prepare", "-o", out).status == 0
    plan = Plan.load(out / "plan.json")
    plan.label = "<b>case 7</b>"
    plan.bookmarks.append(Bookmark("<script>", "a & b", (0, 5, 0), (0, -1, 0), (0, 0, 1)))
    plan.checklist["left"]["Onodi cell"] = Check("reviewed, take care", "<i>large")
    plan.save(out / "plan.json")

    options = ("--only", "report", "--only", "walls", "--walls-format", "glb", "--json")
    done = cli("fly", out / "anatomy.npz", "--plan", out / "plan.json", "-o", out, *options)
    page = (out / "plan.html").read_text(encoding="utf-8")
    assert done.json["files"] == ["soft-tissue.glb", "bone.glb", "plan.html"]
    assert all(text in page for text in ("&lt;b&gt;case 7", "&lt;script&gt;", "&lt;i&gt;large"))
    assert page.count("not reviewed") == 9
    assert "holds bookmarks" in cli("fly", scan, *ENDS, "-o", out).refusal
    assert Plan.load(out / "plan.json").label == plan.label


def test_notes_in_the_output_folder_survive_another_plan(cli, scan, tmp_path, out):
    Plan().save(other := tmp_path / "other.json")
    noted = Plan(bookmarks=[Bookmark("ostium", "", (0, 5, 0), (0, -1, 0), (0, 0, 1))])
    noted.save(out / "plan.json")
    assert "holds bookmarks" in cli("fly", scan, *ENDS, "--plan", other, "-o", out).refusal
    (out / "plan.json").write_text(noted.to_json().replace('"version": 1', '"version": 2'))
    assert "newer SaakScope" in cli("fly", scan, *ENDS, "-o", out).refusal


def test_a_stored_route_is_judged_on_the_scan_that_it_is_given(cli, block, scan, tmp_path, out):
    assert cli("fly", scan, *ENDS, "--prepare", "-o", out).status == 0
    again = ("--plan", out / "plan.json", "-o", tmp_path / "again", *ROUTE_ONLY)
    assert cli("fly", scan, *again).json["status"] == "open"
    write_image(later := tmp_path / "later.nrrd", block().tube(3).plug(4, -600).image())
    assert cli("fly", later, *again).json["status"] == "uncertain"
    write_image(later, block().tube(3).plug(4).image())
    assert "another scan" in cli("fly", later, *again).refusal


def test_segments_at_risk_of_another_scan_are_refused(cli, scan, tmp_path, out):
    far = Volume.from_spacing(np.ones((4, 4, 4), np.uint8), 1, (0, 0, 500))
    write_image(path := tmp_path / "orbit.nrrd", far)
    assert "another scan" in cli("fly", scan, *ENDS, "--at-risk-from", path, "-o", out).refusal


def test_segments_are_at_risk_by_their_name_or_by_choice(cli, block, scan, tmp_path, out):
    grid = block()
    labels = grid.mask(((grid.s > 5) + 2 * (grid.s < -9)).astype(np.uint8))
    segments = [Segment(1, "lesion", (1, 0, 0)), Segment(2, "Orbit", (0, 1, 0))]
    write_segmentation(path := tmp_path / "a.seg.nrrd", Segmentation.from_labels(labels, segments))
    flight = ("fly", scan, *ENDS, "-o", out, "--segmentation", path, *ROUTE_ONLY)
    assert cli(*flight).json["nearest_risk_mm"] == pytest.approx(9, abs=0.5)
    chosen = cli(*flight, "--at-risk", "LESION", "--margin", 6).json
    assert chosen["nearest_risk_mm"] == pytest.approx(5, abs=0.5)
    assert "segment at risk" in chosen["warnings"][0]
    assert "there are: lesion, Orbit" in cli(*flight, "--at-risk", "carotid").refusal


def test_a_segmentation_alone_can_be_flown(cli, block, tmp_path, out):
    grid = block()
    write_image(path := tmp_path / "mask.nrrd", grid.mask((grid.from_axis() < 3).astype(np.uint8)))
    flight = ("fly", path, *ENDS, "-o", out, *ROUTE_ONLY)
    assert "give a segmentation" in cli(*flight).refusal
    done = cli(*flight, "--segmentation", path, "--role", "Segment_1=Air")
    assert done.json["narrowest_mm"] == pytest.approx(3, abs=0.3)


def test_a_curve_is_followed_and_never_overwritten(cli, scan, out, ends):
    write_curve(curve := out / "route.mrk.json", ends + np.array([1.5, 0, 0]))
    assert "also an input" in cli("fly", scan, "--curve", curve, "-o", out).refusal
    done = cli("fly", scan, "--curve", curve, "-o", out / "new", *ROUTE_ONLY)
    assert done.json["narrowest_mm"] == pytest.approx(1.5, abs=0.2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--from", 0, 18, 0), "--to"),
        (("--from", 0, 18, 0, "--to", 0, 99, 0), "secret name.nrrd: the point 0.0 99.0 0.0"),
        ((*ENDS, "--cross", 9), "5 mm"),
        ((*ENDS, "--speed", 0), "speed"),
        ((*ENDS, "--margin", "nan"), "margin"),
        ((*ENDS, "--role", "a=air"), "--segmentation"),
        ((*ENDS, "--plan", "missing.json"), "missing.json"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, scan, out, options, cause):
    assert cause in cli("fly", scan, "-o", out, *options).refusal
    assert not out.exists()


def test_points_in_the_other_frame_are_recognised(cli, block, tmp_path, out):
    image = block().tube(3).image()
    write_image(path := tmp_path / "ct.nrrd", Volume.from_spacing(image.voxels, 1, (50, 50, 0)))
    points = ("--from", -70, -60, 20, "--to", -70, -90, 20)
    assert "would fit as LPS" in cli("fly", path, *points, "-o", out).refusal


@pytest.mark.usefixtures("no_pictures")
def test_a_failure_late_in_the_export_leaves_the_earlier_flight(block, ends, out, monkeypatch):
    image = block().tube(3).image()
    fly(image, None, ends, out, label="first")

    def fail(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(exports, "write_report", fail)
    with pytest.raises(KeyboardInterrupt):
        fly(image, None, ends, out, label="second")
    assert json.loads((out / "plan.json").read_text())["label"] == "first"


def test_slices_show_the_patients_right_on_the_left(block):
    scan = block()
    image = scan.fill(np.minimum(scan.r, np.minimum(scan.a, scan.s)), 1000).image()
    for plane in ("axial", "coronal", "sagittal"):
        grey = np.asarray(slice_picture(image, np.ones(3), plane, (200, 200), crosshair=False))
        assert grey[80, 80, 0] > 240
        assert grey[[80, 120], [120, 80], 0].max() < 150
