import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from saakscope.endoscopy.planner import follow_curve, plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.route import evenly_spaced
from saakscope.endoscopy.scope import Track
from saakscope.endoscopy.structures import Structure
from saakscope.errors import InputError
from saakscope.phantoms.head import generate_head
from saakscope.volume import Volume


def highest_value(image, route):
    return image.sample(evenly_spaced(route.points, 0.1)).max()


def two_passages(block, septum):
    """Side by side, joined at the back; at the front the wall between has a weak spot."""
    scan = block().tube(2.5, r=4).tube(2.5, r=-4)
    scan.fill(np.minimum(2.5 - np.hypot(scan.a + 17, scan.s), 4 - np.abs(scan.r)), -1000)
    weak = np.minimum(2 - np.hypot(scan.a - 15, scan.s), 2 - np.abs(scan.r))
    return scan.fill(weak, septum)


@pytest.fixture(scope="module")
def tube(block):
    return prepare(block().tube(3).image(noise=10))


def test_a_route_is_centred_smooth_and_finely_spaced(tube):
    start, target = [1.8, 18, 0], [0, -18, -1.8]
    route = plan_route(tube, [start, target])
    steps = np.diff(route.points, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    turns = np.sum(steps[1:] * steps[:-1], axis=1) / lengths[1:] / lengths[:-1]
    middle = np.abs(route.points[:, 1]) < 10
    assert route.status == "open"
    assert route.points[[0, -1]] == pytest.approx(np.array([start, target]))
    assert lengths.max() <= 0.5001
    assert turns.min() > np.cos(np.radians(15))
    assert np.hypot(*route.points[middle][:, [0, 2]].T).max() < 0.25


def test_a_route_passes_through_its_waypoints(tube, ends):
    route = plan_route(tube, [ends[0], [1.7, 0, 0], ends[1]])
    assert np.linalg.norm(route.points - [1.7, 0, 0], axis=1).min() < 0.01


def test_a_click_just_inside_a_wall_snaps_to_air(tube, ends):
    route = plan_route(tube, [[4, 18, 0], ends[1]])
    assert route.status == "open"
    assert np.linalg.norm(route.points[0] - [2.6, 18, 0]) < 0.8


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([[12, 18, 0], [0, -18, 0]], "in tissue"),
        ([[0, 18, 0], [0, -80, 0]], "outside the scan"),
        ([[0, 18, 0], [0, 18, 0]], "different target"),
        ([[0, 18, 0], [0, np.nan, 0]], "not numbers"),
    ],
)
def test_hopeless_points_are_refused_with_the_cause(tube, points, cause):
    with pytest.raises(InputError, match=cause):
        plan_route(tube, points)


def test_sure_air_is_taken_even_if_a_leak_is_far_shorter(block):
    image = two_passages(block, septum=-600).image()
    route = plan_route(prepare(image), [[4, 15, 0], [-4, 15, 0]])
    assert route.status == "open"
    assert route.points[:, 1].min() < -14
    assert highest_value(image, route) < -700


def test_the_threshold_is_relaxed_only_where_needed(block):
    """The way round has a haze of -620 HU; the short cut reads higher still."""
    scan = two_passages(block, septum=-520)
    scan.fill(np.minimum(2 - np.abs(scan.a), 3.3 - scan.from_axis(r=4)), -620)
    route = plan_route(prepare(scan.image()), [[4, 15, 0], [-4, 15, 0]])
    (stretch,) = route.stretches
    assert route.status == stretch.kind == "uncertain"
    assert route.points[:, 1].min() < -14
    assert stretch.peak == pytest.approx(-620, abs=25)
    assert stretch.length == pytest.approx(3.4, abs=0.7)
    first, last = stretch.slices["coronal"]
    assert first < scan.grid.to_index([4, 0, 0])[1] < last


@pytest.mark.parametrize("thickness", [3, 8])
def test_a_blocked_route_stops_short_and_measures_the_obstruction(block, ends, thickness):
    image = block().tube(3).plug(thickness).image()
    route = plan_route(prepare(image), ends)
    assert route.status == "blocked"
    assert route.obstruction.through == "soft tissue"
    assert route.obstruction.length == pytest.approx(thickness, abs=0.4)
    assert route.obstruction.position[1] == pytest.approx(0, abs=0.4)
    assert 0 < route.points[-1, 1] - thickness / 2 < 2.5
    assert highest_value(image, route) < -700


def test_a_route_blocked_at_its_very_start_still_has_a_direction(block, ends):
    route = plan_route(prepare(block().tube(3).plug(34).image()), [[0, 17.8, 0], ends[1]])
    assert route.status == "blocked"
    assert Track(route.points).direction_at(0)[1] < -0.5


def test_a_target_in_an_opaque_sinus_is_blocked_not_refused(tube, ends):
    route = plan_route(tube, [ends[0], [11, -5, 0]])
    assert route.obstruction.length == pytest.approx(8, abs=0.6)


def test_a_target_in_an_opaque_sinus_does_not_snap_through_its_bone(block, ends):
    scan = block().tube(3)
    scan.fill(0.5 - np.abs(scan.r - 4), 1200)
    route = plan_route(prepare(scan.image()), [ends[0], [5.3, 0, 0]])
    assert route.obstruction.through == "bone"


def test_soft_tissue_is_crossed_on_request_and_marked(block, ends):
    anatomy = prepare(block().tube(3).plug(3).image())
    route = plan_route(anatomy, ends, cross=5)
    (stretch,) = route.stretches
    assert (route.status, stretch.kind) == ("uncertain", "crossed")
    assert stretch.length == pytest.approx(3, abs=0.4)
    assert route.points[-1] == pytest.approx(ends[1])
    assert plan_route(anatomy, ends, cross=2).status == "blocked"
    with pytest.raises(InputError, match="5 mm"):
        plan_route(anatomy, ends, cross=6)


@pytest.mark.parametrize("density", [1200, 300])
def test_bone_is_never_crossed_however_thin(block, ends, density):
    image = block().tube(3).plug(4).plug(0.8, density).image()
    assert (image.voxels.max() < 250) == (density == 300)
    route = plan_route(prepare(image), ends, cross=5)
    assert route.obstruction.through == "bone"


@pytest.mark.parametrize("name", ["dura", "soft tissue"])
def test_a_segment_at_risk_is_never_crossed(block, ends, name):
    scan = block().tube(3).plug(4)
    risk = Structure.from_mask(name, scan.mask(np.abs(scan.a) < 0.7))
    route = plan_route(prepare(scan.image(), risks=[risk]), ends, cross=5)
    assert route.obstruction.through.startswith(name)


def test_a_plug_is_reported_rather_than_thinner_bone_beside_it(block):
    scan = two_passages(block, septum=40)
    scan.fill(0.6 - np.abs(scan.r) - 5 * (scan.a < -14), 1200)
    scan.fill(np.minimum(2 - np.abs(scan.a), scan.r - 1), 40)
    route = plan_route(prepare(scan.image()), [[4, 15, 0], [-4, 15, 0]])
    assert route.obstruction.through == "soft tissue"
    assert route.obstruction.length == pytest.approx(4, abs=0.4)


def test_a_diagonal_wall_of_one_voxel_is_not_slipped_through(block, ends):
    scan = block(spacing=(0.6, 0.6, 0.6), blur=1e-3).tube(3)
    _, j, i = np.indices(scan.grid.shape)
    scan.grid.voxels[j - i == 14] = 40
    assert plan_route(prepare(scan.image()), ends).status == "blocked"


def test_a_blanked_region_is_no_short_cut(block, ends):
    scan = block().tube(2.5).plug(6)
    image = scan.image(noise=15)
    eye = np.sqrt(scan.r**2 + scan.a**2 + scan.s**2) < 8
    image.voxels[eye] = -1024
    anatomy = prepare(image)
    assert plan_route(anatomy, ends, cross=5).status == "blocked"
    assert "blanked" in anatomy.warnings[0]
    with pytest.raises(InputError, match="blanked"):
        plan_route(anatomy, [ends[0], [0, 0, 0]])


def test_a_blank_is_found_beside_padding_of_another_value(block, ends):
    scan = block().tube(2.5).plug(6)
    image = scan.image(noise=15)
    image.voxels[np.sqrt(scan.r**2 + scan.a**2 + scan.s**2) < 7] = -1000
    image.voxels[np.abs(scan.r) > 13] = -3024
    assert plan_route(prepare(image), ends).status == "blocked"


@pytest.mark.parametrize(("blur", "noise"), [(1e-3, 0), (0.15, 0), (0.45, 10)])
def test_constant_or_clipped_air_is_not_taken_for_blanking(block, blur, noise):
    image = block(blur=blur).tube(7, value=-1060).image(noise)
    assert not prepare(image.with_voxels(image.voxels.clip(-1024))).blanked.voxels.any()


def test_a_drawn_curve_is_kept_in_air_and_mended_where_it_strays(tube):
    drawn = np.array([[1.5, a, 0] for a in range(18, -19, -3)], float)
    drawn[6, 0] = 6
    route = follow_curve(tube, drawn)
    assert route.status == "open"
    assert tube.in_air(route.points).all()
    assert np.linalg.norm(route.points - drawn[2], axis=1).min() < 0.3


def test_a_drawn_curve_through_a_plug_is_blocked(block, ends):
    route = follow_curve(prepare(block().tube(3).plug(4).image()), np.linspace(*ends, 5))
    assert route.obstruction.length == pytest.approx(4, abs=0.4)


@settings(max_examples=12)
@given(st.integers(0, 10_000))
def test_in_any_cave_the_class_is_true_of_the_finished_curve(seed):
    random = np.random.default_rng(seed)
    caves = ndimage.gaussian_filter(random.normal(size=(30, 30, 30)), 2.2)
    values = np.clip(-250 + 700 * caves / caves.std(), -1000, 40)
    image = Volume.from_spacing(np.pad(values, 2, constant_values=40), 0.6)
    air = np.argwhere(image.voxels < -900)
    stops = air[[0, random.integers(len(air) // 2, len(air))]]
    route = plan_route(prepare(image), image.to_world(stops))

    def joined(level):
        first, last = ndimage.label(image.voxels < level)[0][tuple(stops.T)]
        return first == last

    assert route.status == ("open" if joined(-700) else "uncertain" if joined(-400) else "blocked")
    assert highest_value(image, route) < (-700 if route.status == "open" else -399)


@pytest.fixture(scope="module")
def blocked_nose():
    head = generate_head(1.5, blocked="right", blockage_mm=10)
    stops = [head.points["right nostril"], head.points["nasopharynx"]]
    return prepare(head.image, around=stops), stops


def test_neither_the_room_nor_the_septum_leads_to_the_other_nostril(blocked_nose):
    anatomy, stops = blocked_nose
    route = plan_route(anatomy, stops, cross=5)
    assert route.obstruction.length == pytest.approx(10, abs=1)
    assert route.points[:, 0].min() > 0


@pytest.mark.parametrize(("side", "status"), [(1, "blocked"), (-1, "open")])
def test_a_start_at_a_packed_nostril_does_not_go_round_to_the_other(block, side, status):
    scan = two_passages(block, septum=40)
    scan.fill(np.minimum(scan.r, 9 - np.abs(scan.a - 6)), 40).fill(scan.a - 12, -1000)
    route = plan_route(prepare(scan.image()), [[7 * side, 13, 0], [0, -17, 0]])
    assert route.status == status


def test_a_start_in_front_of_a_nostril_enters_that_nostril(blocked_nose):
    anatomy, (right, target) = blocked_nose
    before = right + np.array([0, 4, -9])
    assert anatomy.outside.sample(before, order=0)
    assert plan_route(anatomy, [before, target]).status == "blocked"
    assert plan_route(anatomy, [before * [-1, 1, 1], target]).status != "blocked"
