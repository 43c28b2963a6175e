"""Carrying labels, images and points, mostly through ``saakscope register``."""

import numpy as np
import pytest

from saakscope.annotation.carry import carry_image, carry_labels
from saakscope.annotation.transfer import looks_like_labels
from saakscope.annotation.ultrasound import scanned_region
from saakscope.annotation.warp import Warp
from saakscope.files.images import read_image, write_image
from saakscope.files.points import Points, read_pairs, read_points, write_pairs, write_points
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.phantoms.brain import Brain
from saakscope.scores import dice
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

BRAIN = Brain(5, 80, shift=8)
UNMOVED = Warp(np.eye(4))


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cas é")
    write_image(folder / "us.nii.gz", BRAIN.ultrasound())
    write_image(folder / "flair.NRRD", BRAIN.flair())
    write_image(folder / "tumour.nii", BRAIN.mr_tumour())
    write_pairs(folder / "pairs.tag", *map(Points.numbered, BRAIN.landmarks(20, noise=0)))
    return folder


def labels_of(mask):
    return Segmentation.from_labels(mask.with_voxels(mask.voxels.astype(np.uint8)))


def sphere(spacing, radius=9.0):
    grid = Volume.from_spacing(np.ones([int(26 / spacing)] * 3, np.uint8), spacing, -12.7)
    distance = np.linalg.norm(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)), axis=-1)
    return grid, grid.with_voxels(distance < radius), distance


def test_label_and_flair_arrive_through_a_known_warp(cli, case, tmp_path):
    done = cli(
        *("register", case / "pairs.tag", "--onto", case / "us.nii.gz", "--json"),
        *("--carry", case / "tumour.nii", "-o", tmp_path / "mask.nii.gz"),
        *("--carry", case / "flair.NRRD", "-o", tmp_path / "flair.nrrd"),
    )
    assert [item["kind"] for item in done.json["carried"]] == ["labels", "image"]
    mask, flair, truth = (
        read_image(tmp_path / "mask.nii.gz"),
        read_image(tmp_path / "flair.nrrd"),
        BRAIN.true_mask(),
    )
    assert mask.same_grid(truth)
    assert flair.same_grid(truth)
    assert dice(mask.voxels == 1, truth.voxels) >= 0.97
    assert dice(flair.voxels > 145, truth.voxels) >= 0.97


def test_a_carried_label_has_no_steps_of_the_mrs_size():
    fine, truth, distance = sphere(0.25)
    coarse = labels_of(sphere(1.5)[1])
    carried = carry_labels(coarse, UNMOVED, fine)[0].labels.voxels > 0
    stepped = coarse.resampled(fine).labels.voxels > 0
    ours, theirs = (np.abs(distance[mask != truth.voxels] - 9).max() for mask in (carried, stepped))
    assert ours < 0.5 * theirs
    assert carried.sum() == pytest.approx(stepped.sum(), rel=0.02)


def test_a_sheet_one_mr_voxel_thick_survives():
    sheet = np.zeros((20, 20, 20), bool)
    sheet[10, 3:17, 3:17] = True
    fine = Volume.from_spacing(np.ones((80, 80, 80), np.uint8), 0.25, -0.375)
    (carried,) = carry_labels(labels_of(Volume.from_spacing(sheet)), UNMOVED, fine)[1]
    assert carried.volume_ml == pytest.approx(sheet.sum() / 1000, rel=0.2)


@pytest.mark.parametrize("spacing", [0.2, 0.9])
def test_a_ramp_arrives_exactly_on_finer_and_coarser_grids(spacing):
    ramp = Volume.from_spacing(np.indices((30, 30, 30)).T @ np.float32([1, 2, 3]), 1.0)
    onto = Volume.from_spacing(np.zeros((1, 20, 13)), spacing, 8.3)
    shift = np.eye(4) + 2.5 * np.eye(4, k=3)
    places = onto.to_world(np.moveaxis(np.indices(onto.shape), 0, -1))
    expected = ramp.sample(places - [2.5, 0, 0])
    assert carry_image(ramp, Warp(shift), onto).voxels == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("off_the_grid", [False, True])
def test_the_part_outside_the_scanned_region_is_reported_and_can_be_trimmed(off_the_grid):
    scan, ball, _ = sphere(0.5)
    scan.voxels[:26], scan.voxels[-1, -1, -1] = 0, 0
    scan = scan.crop(np.s_[26:, :, :]) if off_the_grid else scan
    (kept,) = carry_labels(labels_of(ball), UNMOVED, scan)[1]
    (trimmed,) = carry_labels(labels_of(ball), UNMOVED, scan, trim=True)[1]
    assert kept.outside_fraction == pytest.approx(0.5, abs=0.02)
    assert trimmed.volume_ml == pytest.approx(2 / 3 * np.pi * 0.9**3, rel=0.04)
    assert kept.volume_ml == pytest.approx(trimmed.volume_ml * (1 if off_the_grid else 2), rel=0.04)


@pytest.mark.parametrize("offset", [0, -1000])
def test_a_black_cavity_counts_as_scanned(offset):
    grid, _, distance = sphere(1.0)
    scan = grid.with_voxels(((distance < 11) & (distance > 4)) * 80 + offset)
    assert np.array_equal(scanned_region(scan).voxels, distance < 11)


def test_names_values_overlaps_and_empty_segments_survive(cli, case, tmp_path):
    layer = BRAIN.mr_tumour().with_voxels(BRAIN.mr_tumour().voxels * np.uint8(7))
    segments = [
        Segment(7, "core", (1, 0, 0)),
        Segment(7, "whole", (0, 1, 0), 1),
        Segment(9, "none", (0, 0, 1)),
    ]
    source, output = tmp_path / "in.seg.nrrd", tmp_path / "out.seg.nrrd"
    write_segmentation(source, Segmentation((layer, layer), tuple(segments)))
    cli(
        "register",
        case / "pairs.tag",
        "--carry",
        source,
        "--onto",
        case / "us.nii.gz",
        "-o",
        output,
    )
    carried = read_segmentation(output)
    assert list(carried.segments) == segments
    assert [carried.mask(s).voxels.any() for s in segments] == [True, True, False]


def test_points_go_from_mr_to_ultrasound_with_two_files_of_landmarks(cli, tmp_path):
    mr, ultrasound = BRAIN.landmarks(30, noise=0)
    files = {"mr.fcsv": mr[:25], "us.mrk.json": ultrasound[:25], "more.csv": mr[25:]}
    for name, points in files.items():
        write_points(tmp_path / name, Points.numbered(points))
    first, second, more = (tmp_path / name for name in files)
    assert (
        cli("register", first, second, "--carry", more, "-o", tmp_path / "out.mrk.json").status == 0
    )
    assert read_points(tmp_path / "out.mrk.json").positions == pytest.approx(ultrasound[25:], abs=1)


def test_scans_are_told_from_label_maps():
    assert looks_like_labels(BRAIN.mr_tumour().voxels * np.float32(255))
    assert not looks_like_labels(BRAIN.flair().voxels)
    assert not looks_like_labels(BRAIN.ultrasound().voxels)


def test_bad_requests_are_refused_and_write_nothing(cli, case, tmp_path):
    pairs, scan, label, out = (
        case / "pairs.tag",
        case / "us.nii.gz",
        case / "tumour.nii",
        tmp_path / "o.nrrd",
    )
    assert "--onto" in cli("register", pairs, "--carry", label, "-o", out).refusal
    assert "one -o" in cli("register", pairs, "--carry", label, "--onto", scan).refusal
    assert (
        "also an input"
        in cli("register", pairs, "--carry", label, "--onto", scan, "-o", scan).refusal
    )
    assert "no pair 21" in cli("register", pairs, "--exclude", 21).refusal
    both = (
        "--carry",
        label,
        "-o",
        out,
        "--carry",
        tmp_path / "gone.nii",
        "-o",
        tmp_path / "p.nrrd",
    )
    assert "gone.nii" in cli("register", pairs, "--onto", scan, *both).refusal
    assert not list(tmp_path.iterdir())


def test_landmarks_that_would_fit_the_scan_flipped_are_named_as_lps(cli, case, tmp_path):
    away = np.eye(4) + 60 * np.eye(4, k=3)
    write_image(
        tmp_path / "us.nrrd", Volume(BRAIN.ultrasound().voxels, away @ BRAIN.ultrasound().affine)
    )
    flipped = (
        Points.numbered(np.add(side, [60, 0, 0]) * [-1, -1, 1]) for side in BRAIN.landmarks()
    )
    write_pairs(tmp_path / "lps.tag", *flipped)
    carry = (
        "--carry",
        case / "tumour.nii",
        "--onto",
        tmp_path / "us.nrrd",
        "-o",
        tmp_path / "o.nrrd",
    )
    assert "LPS" in cli("register", tmp_path / "lps.tag", *carry).refusal


@pytest.mark.parametrize(("name", "before"), [("Case3", 10), ("Case12", 20)])
def test_real_pairs_are_carried_in_the_right_direction(cli, real_data, tmp_path, name, before):
    pairs = real_data / "resect" / f"{name}-MRI-beforeUS.tag"
    done = cli("register", pairs, "--carry", pairs, "-o", tmp_path / "out.csv", "--json")
    assert done.json["error_before_mm"] == pytest.approx(before, abs=1)
    misses = read_points(tmp_path / "out.csv").positions - read_pairs(pairs)[1].positions
    assert np.linalg.norm(misses, axis=1).mean() < 1.2


def test_a_label_at_a_real_mr_landmark_lands_on_its_partner(cli, real_data, tmp_path):
    pairs, scan = (
        real_data / "resect" / f"Case3-{x}" for x in ("MRI-beforeUS.tag", "US-before.nii.gz")
    )
    mr, ultrasound = (side.positions[0] for side in read_pairs(pairs))
    write_image(
        tmp_path / "in.nrrd", Volume.from_spacing(np.pad(np.ones((5, 5, 5), bool), 2), 1, mr - 4)
    )
    cli(
        "register", pairs, "--carry", tmp_path / "in.nrrd", "--onto", scan, "-o", tmp_path / "o.nii"
    )
    carried = read_image(tmp_path / "o.nii")
    assert np.linalg.norm(carried.to_world(np.argwhere(carried.voxels).mean(0)) - ultrasound) < 1.5


def test_a_real_flat_file_is_refused_for_an_affine_fit(cli, real_data):
    flat = real_data / "formats/minc2_simple/tags.tag"
    assert "too flat" in cli("register", flat, "--method", "affine").refusal
