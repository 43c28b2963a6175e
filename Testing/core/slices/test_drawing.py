import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import protocol
from saakscope.errors import InputError
from saakscope.segment.drafts import propose_planes, threshold_draft
from saakscope.segment.drawing import UNKNOWN, find_drawing
from saakscope.segment.planes import Plane, format_planes, parse_planes
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

IMAGE = Volume.from_spacing(np.zeros((40, 44, 48), np.int16), (2, 1, 1))
Z, Y, X = np.indices(IMAGE.shape)
BALL = (np.sqrt((Z - 20) ** 2 + (Y - 22) ** 2 + (X - 24) ** 2) < 16).astype(np.uint8)
BRICK = ((abs(Z - 20) < 16) & (abs(Y - 22) < 16) & (abs(X - 24) < 16)).astype(np.uint8)


def on_planes(labels, planes):
    paint = np.zeros_like(labels)
    for plane in planes:
        plane.of(paint)[...] = plane.of(labels)
    return paint


def read(paint, planes=None, names=None, grid=IMAGE):
    segments = names and [Segment(n, name, (1, 0, 0)) for n, name in enumerate(names, 1)]
    return find_drawing(IMAGE, Segmentation.from_labels(grid.with_voxels(paint), segments), planes)


some_planes = st.sets(
    st.builds(Plane, st.integers(0, 2), st.integers(12, 30)), min_size=1, max_size=6
)


@given(some_planes, st.sampled_from([BALL, BRICK]))
def test_drawn_planes_are_found_on_any_axes(planes, labels):
    drawing = read(on_planes(labels, planes))
    assert drawing.planes == tuple(sorted(planes))
    known = on_planes(np.ones_like(labels), planes) > 0
    assert np.array_equal(drawing.classes.voxels, np.where(known, labels, UNKNOWN))


@pytest.mark.parametrize("labels", [BALL, BRICK])
@pytest.mark.parametrize("indices", [(19, 20), (10, 11, 12), (18, 19, 20, 21, 22), (8, 9, 30, 31)])
def test_neighbours_may_both_be_drawn(labels, indices):
    planes = tuple(Plane(0, index) for index in indices)
    assert read(on_planes(labels, planes)).planes == planes


def test_every_drawing_of_the_protocol_is_found(real_data):
    for name in ("nasal", "mandible", "hippocampus"):
        for paths in protocol.case_paths(real_data, name)[:3]:
            image, truth = protocol.load_case(*paths)
            for axis in range(3):
                planes = [Plane(axis, index) for index in protocol.drawn_slices(truth, axis, 9)]
                paint = Segmentation.from_labels(image.with_voxels(on_planes(truth, planes)))
                painted = tuple(plane for plane in planes if plane.of(truth).any())
                assert find_drawing(image, paint).planes == painted


def with_speck():
    paint = on_planes(BALL, [Plane(0, 12), Plane(0, 28)])
    paint[20, 5, 5] = 1
    return paint


@pytest.mark.parametrize(
    ("paint", "cause"),
    [
        (BALL, "solid"),
        (BRICK, "solid"),
        (BALL * (np.round(20 + 0.15 * (X - 24)) == Z), "slants"),
        (BALL * (np.round(20 + 0.5 * (X - 24) + 0.3 * (Y - 22)) == Z), "slants|solid|line"),
        (BALL * (Z == 20) * (X == Y), "line or a speck"),
        (with_speck(), "axial slice 20 is only a line or a speck"),
    ],
)
def test_paint_that_fits_no_plane_is_refused_with_the_fix(paint, cause):
    with pytest.raises(InputError, match=f"({cause}).*--slices.*background"):
        read(paint)


def test_named_slices_may_be_empty_and_other_paint_is_kept():
    drawing = read(on_planes(BALL, [Plane(0, 20), Plane(0, 25)]), [Plane(0, 1), Plane(0, 20)])
    assert (drawing.classes.voxels[1] == 0).all()
    assert np.array_equal(drawing.classes.voxels[25], np.where(BALL[25], 1, UNKNOWN))
    assert "off the named slices" in drawing.warnings[0]


def test_a_structure_missing_between_two_slices_is_pointed_out():
    paint = on_planes(BALL * (1 + (X > 24)), [Plane(0, index) for index in (12, 20, 28)])
    paint[20][paint[20] == 2] = 0
    missing, undrawn = read(paint, names=["right", "left", "spare"]).warnings
    assert '"left" is missing from axial slice 20' in missing
    assert '"spare" is not drawn' in undrawn


def test_a_background_segment_turns_the_paint_into_scribbles():
    paint = np.zeros(IMAGE.shape, np.uint8)
    paint[20, 22, 15:30], paint[3:30, 2, 2] = 2, 1
    drawing = read(paint, names=["Background ", "ball"])
    assert (drawing.planes, [segment.name for segment in drawing.segments]) == ((), ["ball"])
    assert np.array_equal(drawing.classes.voxels, np.choose(paint, [UNKNOWN, 0, 1]))
    with pytest.raises(InputError, match="is empty"):
        read(paint * (paint == 2), names=["background", "ball"])


def test_beyond_a_cropped_and_flipped_grid_is_background():
    planes = (Plane(1, 15), Plane(1, 26))
    paint = on_planes(BALL, planes)
    cropped = IMAGE.with_voxels(paint).crop(np.s_[37:2:-1, 15:27, 7:42])
    assert np.array_equal(
        read(cropped.voxels, grid=cropped).classes.voxels, read(paint).classes.voxels
    )


@pytest.mark.parametrize("fine_indices", [(40,), (41,), (40, 41)])
def test_a_slice_of_an_oversampled_grid_lands_on_its_image_slice(fine_indices):
    fine = BALL.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    grid = Volume.from_spacing(fine, (1, 0.5, 0.5), (-0.25, -0.25, -0.5))
    drawing = read(on_planes(fine, [Plane(0, index) for index in fine_indices]), grid=grid)
    assert drawing.planes == (Plane(0, 20),)
    assert np.array_equal(drawing.classes.voxels[20], BALL[20])


def test_a_slice_of_a_coarser_grid_lands_on_one_image_slice():
    coarse = IMAGE.with_voxels(BALL).crop(np.s_[2::3, :, :])
    assert read(on_planes(coarse.voxels, [Plane(0, 6)]), grid=coarse).planes == (Plane(0, 20),)


@given(some_planes)
def test_slice_names_read_back(planes):
    assert parse_planes(IMAGE, format_planes(IMAGE, planes)) == sorted(planes)


@given(st.text("axil:,; k0912-²", max_size=14))
def test_any_slices_text_is_read_or_refused(text):
    try:
        planes = parse_planes(IMAGE, [text])
    except InputError:
        return
    assert all(0 <= plane.index < IMAGE.shape[plane.axis] for plane in planes)


def test_slices_as_people_type_them():
    expected = [Plane(0, 5), Plane(0, 25), Plane(2, 7)]
    assert parse_planes(IMAGE, ["Axial", "5,", "25", "i=7"]) == expected
    with pytest.raises(InputError, match="0 to 39"):
        parse_planes(IMAGE, ["axial:40"])


def test_the_draft_covers_the_proposed_slices_only():
    ct = IMAGE.with_voxels(np.choose(BALL + (BALL & (X > 30)), [-1000, 40, 900]))
    planes = propose_planes(ct, 0, 3)
    assert [plane.index for plane in planes] == [6, 20, 32]
    draft = threshold_draft(ct, planes)
    assert draft[20, 22, [2, 20, 35]].tolist() == [0, 1, 2]
    assert not draft[19].any()
    with pytest.raises(InputError, match="Hounsfield"):
        threshold_draft(ct.with_voxels(ct.voxels + 1024), planes)
