"""The few-slice engine on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from benchmarks import protocol
from benchmarks.episodes import drawn_on
from benchmarks.generated import generate_case
from saakscope.errors import InputError
from saakscope.segment.drawing import UNKNOWN, Drawing
from saakscope.segment.planes import Plane
from saakscope.segment.slices.advice import next_plane
from saakscope.segment.slices.engine import segment_drawing
from saakscope.segment.slices.gaps import gap_owners
from saakscope.segment.slices.geodesic import geodesic_distance
from saakscope.segment.slices.lattice import Lattice, smooth
from saakscope.segment.slices.tracking import pass_labels
from saakscope.segmentation import Segment
from saakscope.volume import Volume

Z, Y, X = np.indices((36, 40, 60))


def ball(z, y, x, radius):
    return (Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2 < radius**2


def scan_of(brightness, noise=15):
    blurred = ndimage.gaussian_filter(100.0 * brightness, 0.6)
    voxels = np.round(np.random.default_rng(0).normal(blurred, noise)).astype(np.int16)
    return Volume.from_spacing(voxels)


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


@given(st.integers(0, 1000))
def test_sweeps_converge_to_dijkstra(seed):
    costs = np.random.default_rng(seed).uniform(0.1, 1, (3, 1, 4, 5, 3)).astype(np.float32)
    nodes = np.arange(60).reshape(4, 5, 3)
    graph = sparse.lil_array((60, 60))
    for axis in range(3):
        numbers, prices = np.moveaxis(nodes, axis, 0), np.moveaxis(costs[axis, 0], axis, 0)
        graph[numbers[:-1].ravel(), numbers[1:].ravel()] = prices[:-1].ravel()
    found = geodesic_distance(nodes[None] == seed % 60, list(costs), rounds=8)
    np.testing.assert_allclose(found.ravel(), dijkstra(graph, False, seed % 60), rtol=1e-5)


def test_smoothing_is_gaussian():
    values = np.random.default_rng(0).random((30, 30, 30))
    inner = np.s_[9:-9, 9:-9, 9:-9]
    expected = ndimage.gaussian_filter(values, (1, 2, 0))
    np.testing.assert_allclose(
        smooth(values, np.array([1, 2, 0]))[inner], expected[inner], atol=1e-3
    )


def test_a_ramp_survives_the_lattice():
    ramp = Z + 2.0 * Y - X
    lattice = Lattice.within(9000, ramp.shape, np.array([2.0, 1, 1]))
    assert np.prod(lattice.shape) <= 9000 < ramp.size
    inner = np.s_[4:-6, 4:-6, 4:-6]
    again = lattice.enlarge(lattice.shrink(ramp), ramp.shape)
    np.testing.assert_allclose(again[inner], ramp[inner], atol=1e-3)


def test_passed_labels_follow_a_slanted_rod():
    rod = ((Y - 20) ** 2 + (X - 10 - Z) ** 2 < 36).astype(np.float32)
    passed = pass_labels(scan_of(rod, noise=5).voxels.astype(np.float32), {10: rod[None, 10]})
    assert np.mean((passed[0, 0, 20] > 0.5)[rod[20] > 0]) > 0.8
    assert not (passed[0, 0, 20] > 0.5)[rod[5] > 0].any()
