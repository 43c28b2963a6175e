import json

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.itk import to_itk
from saakscope.files.segmentations import (
    read_segmentation,
    segments_from_json,
    segments_to_json,
    write_segmentation,
)
from saakscope.segmentation import Segment, Segmentation


def test_values_names_colours_layers_and_empty_segments_survive(tmp_path, layered):
    write_segmentation(tmp_path / "a.SEG.NRRD", layered)
    again = read_segmentation(tmp_path / "a.SEG.NRRD")
    assert again.segments == layered.segments
    for ours, theirs in zip(again.layers, layered.layers, strict=True):
        assert ours.same_grid(theirs)
        np.testing.assert_array_equal(ours.voxels, theirs.voxels)


def test_overlaps_are_not_flattened_into_a_label_map(tmp_path, layered, refusal):
    message = refusal(write_segmentation, tmp_path / "a.nii.gz", layered)
    assert '"tumour" overlap' in message
    assert not list(tmp_path.iterdir())


def test_a_layered_file_is_no_scan(tmp_path, layered, refusal):
    write_segmentation(tmp_path / "a.seg.nrrd", layered)
    assert "4D" in refusal(read_image, tmp_path / "a.seg.nrrd")


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd"])
def test_label_maps_keep_their_values_also_as_floats(tmp_path, scan, suffix):
    voxels = np.zeros(scan.shape, np.float32)
    voxels[0, 0, 0], voxels[2, 3], voxels[5, -1, -1] = 70000, 2.999, 12
    write_image(tmp_path / f"a{suffix}", scan.with_voxels(voxels))
    write_segmentation(tmp_path / f"b{suffix}", read_segmentation(tmp_path / f"a{suffix}"))
    again = read_segmentation(tmp_path / f"b{suffix}")
    assert [segment.value for segment in again.segments] == [3, 12, 70000]
    np.testing.assert_array_equal(again.labels.voxels, np.rint(voxels))


@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_scan_is_not_taken_for_labels(tmp_path, scan, refusal, scale):
    write_image(tmp_path / "a.nrrd", scan.with_voxels((scan.voxels + (scale < 1) * 1000) * scale))
    assert "not a label map" in refusal(read_segmentation, tmp_path / "a.nrrd")


def test_slicer_4_gave_each_segment_a_layer(tmp_path, layered):
    stacked = np.stack([layer.voxels == 1 for layer in layered.layers], -1)
    image = to_itk(layered.layers[0].with_voxels(stacked))
    image.SetMetaData("Segment0_Name", "left")
    image.SetMetaData("Segment1_Name", "right")
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    old = read_segmentation(tmp_path / "a.seg.nrrd")
    assert [(s.name, s.layer, s.value) for s in old.segments] == [("left", 0, 1), ("right", 1, 1)]


def test_a_name_cannot_break_out_of_the_header(tmp_path, layered):
    segment = Segment(1, "a\r\n\r\ndata file: x\0", (0, 0, 0))
    write_segmentation(tmp_path / "a.seg.nrrd", Segmentation(layered.layers[1:], (segment,)))
    assert read_segmentation(tmp_path / "a.seg.nrrd").segments[0].name == "a    data file: x "


def test_a_fuzzed_header_is_read_or_refused(tmp_path, layered, fuzz):
    write_segmentation(tmp_path / "a.seg.nrrd", layered)
    for found in fuzz(read_segmentation, tmp_path / "a.seg.nrrd", 500):
        assert all(s.layer < len(found.layers) and s.value > 0 for s in found.segments)


def test_segments_survive_json(layered):
    segments = layered.segments[:3]
    assert segments_from_json(json.loads(json.dumps(segments_to_json(segments)))) == segments
    with pytest.raises(InputError, match="same label value"):
        segments_from_json(segments_to_json(layered.segments))


@given(
    st.sampled_from(["value", "name", "colour", "tags"]),
    st.none()
    | st.integers(max_value=0)
    | st.floats()
    | st.lists(st.floats(min_value=2) | st.text()),
)
def test_damaged_segment_descriptions_are_refused(key, value):
    (entry,) = segments_to_json([Segment.unnamed(1)])
    with pytest.raises(InputError, match="damaged"):
        segments_from_json([{**entry, key: value}])


def test_real_slicer_files(real_data):
    folder = real_data / "formats" / "slicerio"
    flat = read_segmentation(folder / "Segmentation.seg.nrrd")
    both = read_segmentation(folder / "SegmentationOverlapping.seg.nrrd")
    assert flat.layers[0].same_grid(read_image(folder / "CTChest4.nrrd"))
    assert (flat.segments[0].name, flat.segments[0].colour) == (
        "ribs",
        (0.992157, 0.909804, 0.619608),
    )
    assert "113197003^Rib" in flat.segments[0].tags["TerminologyEntry"]
    sphere = both.segments[-1]
    assert (sphere.name, sphere.layer, sphere.value) == ("overlapping sphere", 1, 1)
    stored = sitk.GetArrayFromImage(sitk.ReadImage(folder / "SegmentationOverlapping.seg.nrrd"))
    np.testing.assert_array_equal(both.mask(sphere).voxels, stored[..., 1] == 1)
