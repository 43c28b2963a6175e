import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from saakscope.files.segmentations import write_segmentation
from saakscope.files.tables import read_table
from saakscope.matching import match_segments
from saakscope.scores import compare, dice
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

SPACING = (2.0, 0.5, 0.8)


def labelled(voxels, spacing=SPACING, origin=0, **values):
    segments = [Segment(value, name, (1, 0, 0)) for name, value in values.items()] or None
    volume = Volume.from_spacing(np.asarray(voxels, np.uint32), spacing, origin)
    return Segmentation.from_labels(volume, segments)


def block(start=2, value=1):
    voxels = np.zeros((12, 12, 12), np.uint32)
    voxels[start : start + 4, 2:8, 2:10] = value
    return voxels


def test_dice_of_arrays():
    assert dice(block() > 0, block(4) > 0) == 0.5
    assert dice(np.zeros(3, bool), np.zeros(3, bool)) == 1


@pytest.mark.parametrize("value", [1, 2_000_000_000])
def test_parallel_sheets_are_their_distance_apart(value):
    a, b = np.zeros((2, 6, 4, 5))
    a[1], b[4] = value, value
    (score,) = compare(labelled(a), labelled(b))
    assert (score.dice, score.hausdorff95_mm, score.mean_surface_distance_mm) == (0, 6, 6)
    assert score.result_ml == pytest.approx(20 * 0.8 / 1000)


@given(st.integers(0, 1000))
def test_scores_match_itk_and_a_distance_transform(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 9, 14, 12)), 1.5)
    a, b = (field > np.quantile(field, 0.8) for field in noise)
    (score,) = compare(labelled(a), labelled(b))
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*(sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in (a, b)))
    assert (score.dice, score.iou) == pytest.approx(
        (overlap.GetDiceCoefficient(), overlap.GetJaccardCoefficient())
    )
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (a, b)]
    both = np.concatenate(
        [ndimage.distance_transform_edt(~x, SPACING)[y] for x, y in (edges, edges[::-1])]
    )
    assert score.hausdorff95_mm == pytest.approx(np.percentile(both, 95))
    assert score.mean_surface_distance_mm == pytest.approx(both.mean())


@pytest.mark.parametrize("scale", [1, 100_000_000])
def test_many_segments_score_as_each_does_alone(scale):
    a, b = np.random.default_rng(0).integers(0, 12, (2, 4, 4, 4)).repeat(2, 1).repeat(3, 3) * scale
    b[b == 5 * scale] = 0
    for score in compare(labelled(a), labelled(b)):
        (alone,) = compare(labelled(a * (a == score.value)), labelled(b * (b == score.value)))
        assert score == alone


def test_cropped_flipped_and_finer_grids_give_the_same_scores():
    result, reference = labelled(block(4)), labelled(block())
    (expected,) = compare(result, reference)
    flipped = result.labels.crop(np.s_[::-1, 1:, ::-1])
    swapped = Volume(flipped.voxels.T, flipped.affine[:, [2, 1, 0, 3]])
    finer = labelled(block(4).repeat(2, 0), (1, 0.5, 0.8), (0, 0, -0.5))
    cropped = Segmentation.from_labels(reference.labels.crop(np.s_[2:6, 2:8, 2:10]))
    for pair in (Segmentation.from_labels(swapped), reference), (finer, cropped), (result, cropped):
        assert vars(compare(*pair)[0]) == pytest.approx(vars(expected))


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ({"Left_Sinus": 2, "bone": 1}, {"left sinus": 1, "bone": 2}, [(2, 1), (1, 2)]),
        ({"bone": 1, "air": 2}, {"Segment_2": 2, "Segment_1": 1}, [(2, 2), (1, 1)]),
        ({"bone": 1, "air": 2}, {"bone": 1, "fat": 2}, [(1, 1), (None, 2), (2, None)]),
        ({"bone": 1, "Segment_2": 2}, {"bone": 3, "fat": 2}, [(1, 3), (2, 2)]),
        ({"os": 1}, {"bone": 1}, [(1, 1)]),
        ({"11": 1, "21": 2}, {"21": 1, "11": 2}, [(2, 1), (1, 2)]),
    ],
)
def test_segments_match_by_name_else_by_value(ours, theirs, expected):
    pairs = match_segments(*(labelled(block(), **side).segments for side in (ours, theirs)))
    assert [(a and a.value, b and b.value) for a, b in pairs] == expected


def test_layered_files_and_empty_segments(tmp_path, cli, layered):
    path = tmp_path / "a.seg.nrrd"
    write_segmentation(path, layered)
    found = cli("compare", path, path, "--json").json
    assert [segment["dice"] for segment in found["segments"]] == [1, 1, None, 1]
    assert (found["mean_dice"], found["warnings"]) == (1, [])


def test_a_missed_structure_counts_as_zero(tmp_path, cli):
    write_segmentation(tmp_path / "a.nii.gz", labelled(block(4)))
    write_segmentation(tmp_path / "b.seg.nrrd", labelled(block() + block(8, 2), air=1, bone=2))
    done = cli("compare", tmp_path / "a.nii.gz", tmp_path / "b.seg.nrrd", "-o", tmp_path / "s.csv")
    assert done.out.splitlines()[2].split() == [
        "bone",
        "0.000",
        "0.000",
        "-",
        "-",
        "0.000",
        "0.154",
    ]
    assert done.out.endswith("Mean Dice 0.250\n")
    assert 'the result lacks "bone" (label 2)' in done.err
    assert read_table(tmp_path / "s.csv").numbers("iou") == pytest.approx([1 / 3, 0])


def test_labels_of_another_scan_are_pointed_out(tmp_path, cli):
    write_segmentation(tmp_path / "a.nrrd", labelled(block()))
    write_segmentation(tmp_path / "b.nrrd", labelled(block(), origin=500))
    found = cli("compare", tmp_path / "a.nrrd", tmp_path / "b.nrrd", "--json").json
    assert found["mean_dice"] == 0
    assert "nothing overlaps" in found["warnings"][0]


def test_a_cut_file_gets_one_line(tmp_path, cli):
    path = tmp_path / "a.mha"
    write_segmentation(path, labelled(block()))
    path.write_bytes(path.read_bytes()[:-20])
    assert f"{path}: the file is cut short" in cli("compare", path, path).refusal
