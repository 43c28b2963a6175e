from dataclasses import replace

import numpy as np
import pytest

from saakscope.segment.cases import read_cases
from saakscope.segment.models import load_model
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume


@pytest.fixture
def refusal(cli, tmp_path, write_cases):
    def train(cases, kind="atlas"):
        message = cli("train", kind, write_cases(tmp_path, cases), "-o", tmp_path / "m").refusal
        assert not (tmp_path / "m").exists()
        return message

    return train


def relabelled(case, voxels=None, segments=None):
    image, truth = case
    labels = truth.labels if voxels is None else image.with_voxels(voxels.astype(np.uint8))
    return image, Segmentation.from_labels(labels, segments or truth.segments)


@pytest.mark.parametrize("kind", ["atlas", "shape"])
def test_too_few_cases_are_refused(refusal, egg, kind):
    assert "too few cases (4)" in refusal([egg(n) for n in range(4)], kind)


def test_every_unreadable_case_is_named_at_once(cli, tmp_path, write_cases, egg):
    table = write_cases(tmp_path, [egg(n) for n in range(6)])
    (tmp_path / "scan 1.nrrd").write_bytes(b"NRRD0004\ncut")
    (tmp_path / "labels 4.seg.nrrd").unlink()
    message = cli("train", "shape", table, "-o", tmp_path / "m").refusal
    assert "scan 1.nrrd" in message
    assert "labels 4.seg.nrrd" in message


def test_the_case_whose_labels_differ_is_named_even_if_it_comes_first(refusal, egg):
    cases = [egg(n) for n in range(5)]
    voxels = cases[0][1].labels.voxels.copy()
    voxels[:3, :3, :3] = 2
    cases[0] = relabelled(cases[0], voxels, [*cases[0][1].segments, Segment(2, "Nest", (0, 0, 1))])
    message = refusal(cases)
    assert "labels 0.seg.nrrd" in message
    assert 'also has "Nest"' in message
    assert "labels 2" not in message


def test_another_name_under_the_same_value_is_not_taken_for_the_same_structure(refusal, egg):
    cases = [egg(n) for n in range(5)]
    cases[3] = relabelled(cases[3], segments=[Segment(1, "Stone", (0, 0, 1))])
    assert 'has "Stone" for "Egg"' in refusal(cases)


def test_a_scan_listed_twice_does_not_count_towards_five(refusal, egg):
    assert "is the same scan as line 3" in refusal([egg(n) for n in (0, 1, 2, 3, 1)])


def test_overlapping_segments_are_named(refusal, egg):
    cases = [egg(n) for n in range(5)]
    image, truth = cases[2]
    yolk = Segment(1, "Yolk", (1, 0, 0), layer=1)
    cases[2] = image, Segmentation(truth.layers * 2, (*truth.segments, yolk))
    assert '"Egg" and "Yolk" overlap' in refusal(cases)


def test_labels_that_are_empty_sparse_or_elsewhere_are_named(refusal, egg):
    cases = [egg(n) for n in range(5)]
    voxels = cases[0][1].labels.voxels
    cases[0] = relabelled(cases[0], voxels * 0)
    cases[1] = relabelled(cases[1], voxels * (np.arange(20) % 3 == 0))
    elsewhere = Volume.from_spacing(voxels, 2.0, origin=500)
    cases[2] = cases[2][0], Segmentation.from_labels(elsewhere, cases[2][1].segments)
    message = refusal(cases)
    assert "labels 0.seg.nrrd: has no labels" in message
    assert "labels 1.seg.nrrd: is drawn on single slices" in message
    assert "labels 2.seg.nrrd: its labels lie mostly outside" in message


def test_structures_are_matched_by_name_whatever_their_value(tmp_path, write_cases, egg):
    cases = [egg(n) for n in range(5)]
    voxels = cases[4][1].labels.voxels
    cases[4] = relabelled(cases[4], voxels * 7, [Segment(7, "EGG", (0, 0, 0))])
    _, read = read_cases(write_cases(tmp_path, cases))[4]
    assert [(s.value, s.name) for s in read.segments] == [(1, "Egg")]
    assert np.array_equal(read.labels.voxels, voxels)


def test_plain_label_maps_take_their_names_from_the_other_cases(tmp_path, write_cases, egg):
    cases = [relabelled(egg(n), segments=[Segment.unnamed(1)]) for n in range(4)] + [egg(4)]
    assert read_cases(write_cases(tmp_path, cases))[0][1].segments[0].name == "Egg"


@pytest.mark.parametrize("name", ["cases.csv", "scan 2.nrrd", "labels 2.seg.nrrd"])
def test_the_model_never_replaces_an_input(cli, tmp_path, write_cases, egg, name):
    table = write_cases(tmp_path, [egg(n) for n in range(5)])
    before = (tmp_path / name).read_bytes()
    assert "also an input" in cli("train", "atlas", table, "-o", tmp_path / name).refusal
    assert (tmp_path / name).read_bytes() == before


def test_train_slices_makes_a_model_for_other_scans(cli, tmp_path, write_cases, egg, dice_of):
    table = write_cases(tmp_path, [egg(0), egg(1)])
    report = cli("train", "slices", table, "-o", tmp_path / "m", "--json").json
    image, truth = egg(9)
    assert report["segments"][0]["name"] == "Egg"
    assert dice_of(load_model(tmp_path / "m").apply(image), truth)[0] > 0.9


def test_values_names_and_colours_survive_with_empty_segments(cli, tmp_path, write_cases, egg):
    segments = [Segment(300, "Œuf <b>", (0, 1, 0)), replace(Segment.unnamed(4), name="Unused")]
    cases = [egg(n) for n in range(5)]
    for number, (image, truth) in enumerate(cases):
        # On a cropped and flipped grid, too.
        labels = image.with_voxels(truth.labels.voxels.astype(np.uint16) * 300)
        labels = labels.crop((slice(18, 1, -1), slice(1, None), slice(None)))
        cases[number] = image, Segmentation.from_labels(labels, segments)
    assert cli("train", "shape", write_cases(tmp_path, cases), "-o", tmp_path / "m").status == 0
    result = load_model(tmp_path / "m").apply(egg(9)[0]).segmentation
    assert {(s.value, s.name) for s in result.segments} == {(300, "Œuf <b>"), (4, "Unused")}
    assert np.mean((result.labels.voxels == 300) == egg(9)[1].labels.voxels) > 0.98
