"""The few-slice engine on arrays."""

import numpy as np
import pytest

from benchmarks import protocol
from benchmarks.drawings import drawn_on
from benchmarks.generated import generate_case
from benchmarks.microscopy import generate_stack
from core.slices.shapes import X, Y, Z, ball, scan_of
from saakscope.errors import InputError
from saakscope.segment.drawing import UNKNOWN, Drawing
from saakscope.segment.planes import Plane
from saakscope.segment.slices.advice import next_plane
from saakscope.segment.slices.engine import segment_drawing
from saakscope.segment.slices.gaps import gap_owners
from saakscope.segmentation import Segment
from saakscope.volume import Volume


def segment(image, truth, planes, classes=None, **options):
    classes = drawn_on(truth, planes) if classes is None else classes
    segments = tuple(Segment.unnamed(n) for n in range(1, truth.max() + 1))
    return segment_drawing(image, Drawing(image.with_voxels(classes), segments, planes), **options)


def dice(result, truth):
    return min(protocol.structure_dice(result.classes.voxels, truth, 0, []))


TWINS = (ball(14, 20, 14, 10) + 2 * ball(14, 20, 42, 10)).astype(np.uint8)
STRANGER = ball(31, 6, 28, 5)
TWINS_SCAN = scan_of((TWINS > 0) | STRANGER)
AXIAL = (Plane(0, 8), Plane(0, 14), Plane(0, 20))


@pytest.fixture(scope="module")
def twins():
    return segment(TWINS_SCAN, TWINS, AXIAL)


def test_look_alikes_are_told_apart_by_place(twins):
    assert dice(twins, TWINS) > 0.96
    assert not twins.classes.voxels[STRANGER].any()
    assert all(abs(expected - dice(twins, TWINS)) < 0.05 for expected in twins.expected_dice)


def test_uncertainty_is_where_the_errors_are(twins):
    wrong, uncertainty = twins.classes.voxels != TWINS, twins.uncertainty.voxels
    assert uncertainty[wrong].mean() > 20 * uncertainty[~wrong].mean()
    assert not uncertainty[14].any()


@pytest.mark.parametrize(
    "planes",
    [(Plane(1, 15), Plane(1, 25)), (Plane(0, 14), Plane(1, 20), Plane(2, 14)), (Plane(0, 14),)],
)
def test_other_axes_several_axes_and_a_single_slice(planes):
    assert dice(segment(TWINS_SCAN, TWINS, planes), TWINS) > 0.93


def test_scribbles():
    classes = np.full(TWINS.shape, UNKNOWN, np.uint8)
    classes[14, 19:21, 6:22], classes[14, 19:21, 34:50] = 1, 2
    classes[14, 6:8, 3:55], classes[14, 5:35, 27:29] = 0, 0
    assert dice(segment(TWINS_SCAN, TWINS, (), classes), TWINS) > 0.85


def test_scribbled_tissue_classes_fill_the_scan(head):
    truth = head.tissues.labels.voxels
    classes = np.full(truth.shape, UNKNOWN, np.uint8)
    classes[22, 20::14] = truth[22, 20::14]
    assert dice(segment(head.image, truth, (), classes), truth) > 0.8


def test_no_gap_opens_where_two_structures_meet():
    rod = (Y - 20) ** 2 + (X - 30) ** 2 < 100
    truth = (rod * (1 + (Z > 17))).astype(np.uint8)
    result = segment(scan_of(rod), truth, tuple(Plane(0, index) for index in (2, 10, 25, 33)))
    assert result.classes.voxels[:, 20, 30].all()


def test_a_gap_between_two_structures_is_shared_but_a_side_chamber_is_not():
    rod = (Y - 20) ** 2 + (X - 20) ** 2 < 100
    labels = (rod * np.select([Z < 16, Z > 19], [1, 2])).astype(np.uint8)
    owners = gap_owners(labels, rod | ball(6, 20, 35, 6), np.zeros_like(rod), np.ones(3))
    assert owners[16:20, 20, 20].tolist() == [1, 1, 2, 2]
    assert not owners[~rod].any()
    assert not gap_owners(labels, rod, Z == 18, np.ones(3)).any()


def test_storage_order_offset_and_units_change_nothing(twins):
    def stored(volume):
        swapped = Volume(volume.voxels.transpose(2, 0, 1), volume.affine[:, [2, 0, 1, 3]])
        flipped = swapped.crop(np.s_[::-1, ::-1, :])
        return Volume(flipped.voxels, np.diag([1e-3, 1e-3, 1e-3, 1]) @ flipped.affine)

    image = stored(TWINS_SCAN.with_voxels(TWINS_SCAN.voxels.astype(np.float64) + 1024))
    truth = stored(TWINS_SCAN.with_voxels(TWINS)).voxels
    again = segment(image, truth, tuple(sorted(Plane(1, 35 - plane.index) for plane in AXIAL)))
    assert np.array_equal(again.classes.voxels, stored(twins.classes).voxels)


def test_only_drawn_voxels_are_labelled_outside_a_region_of_interest():
    result = segment(TWINS_SCAN, TWINS, AXIAL, box=np.s_[:, :, :28])
    assert np.array_equal(result.classes.voxels == 2, drawn_on(TWINS, AXIAL) == 2)
    assert np.mean(result.classes.voxels[TWINS == 1]) > 0.95
    assert result.expected_dice[1] is None
    with pytest.raises(InputError, match="region of interest"):
        segment(TWINS_SCAN, TWINS, AXIAL, box=np.s_[25:, :, :])


def test_a_flat_image_still_gives_the_shape():
    assert dice(segment(scan_of(np.zeros(TWINS.shape), noise=0), TWINS, AXIAL), TWINS) > 0.8


def test_an_image_of_one_slice_is_its_drawing():
    sheet = TWINS_SCAN.crop(np.s_[14:15, :, :])
    assert np.array_equal(segment(sheet, TWINS[14:15], (Plane(0, 0),)).classes.voxels, TWINS[14:15])


def test_scattered_nuclei_are_found_beyond_the_drawn_slices():
    image, truth = generate_case(5001, "nuclei", 70)
    planes = tuple(Plane(0, index) for index in protocol.drawn_slices(truth, 0, 3))
    assert dice(segment(image, truth, planes), truth) > 0.85


@pytest.mark.parametrize("seed", [6001, 6004])
def test_cells_and_pores_are_found_far_from_slices_drawn_in_a_bunch(seed):
    image, truth = generate_stack(seed)
    planes = tuple(Plane(0, len(truth) * share // 12) for share in (1, 2, 3))
    far = np.s_[len(truth) // 2 :]
    found = segment(image, truth, planes).classes.voxels
    assert protocol.mean_dice(found[far], truth[far], 0, []) > 0.75


def test_a_large_organ_is_not_taken_for_a_tissue():
    organ, look_alike = ball(14, 20, 16, 12), ball(27, 20, 46, 6)
    result = segment(scan_of(organ | look_alike), organ.astype(np.uint8), AXIAL)
    assert dice(result, organ.astype(np.uint8)) > 0.96
    assert not result.classes.voxels[look_alike].any()


def test_tissue_classes_reach_far_from_the_slices_and_share_a_drawing_with_a_structure(head):
    truth = head.tissues.labels.voxels.copy()
    truth[head.airway.mask(head.airway.segments[0]).voxels] = 3
    middle = int(np.median(np.nonzero(truth == 3)[0]))
    planes = tuple(Plane(0, middle + step) for step in (-4, 0, 4))
    soft, bone, sinus = protocol.structure_dice(
        segment(head.image, truth, planes).classes.voxels, truth, 0, []
    )
    assert (soft > 0.95, bone > 0.8, sinus > 0.85) == (True,) * 3, (soft, bone, sinus)


def test_the_next_slice_is_in_the_doubtful_gap():
    doubt = np.zeros((40, 4, 4), np.uint8)
    doubt[6:14], doubt[22:29] = 10, 60
    assert next_plane(doubt, [Plane(0, 5), Plane(0, 15), Plane(0, 35)]) == Plane(0, 25)
    assert next_plane(0 * doubt, [Plane(0, 5)]) is None
