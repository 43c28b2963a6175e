import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from saakscope.endoscopy.grids import depth
from saakscope.endoscopy.measures import clearance, cross_section, first_wall
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.profile import measure_route
from saakscope.endoscopy.proximity import distance_colours, proximity
from saakscope.endoscopy.reach import straight_reach
from saakscope.endoscopy.structures import Structure
from saakscope.volume import Volume

ORIGIN = np.zeros(3)


@pytest.fixture(scope="module")
def lined_tube(block):
    """Air to 3 mm from the axis, mucosa to 6, bone to 9, and a nerve whose edge is at 11."""
    scan = block().tube(9, value=1100).tube(6, value=40).tube(3)
    fine = block(spacing=(0.3, 1.0, 0.3))
    nerve = Structure.from_mask("optic nerve", fine.mask(fine.from_axis(r=13) < 2))
    return prepare(scan.image(noise=10), risks=[nerve])


@pytest.mark.parametrize("spacing", [(0.4, 0.4, 0.4), (0.8, 0.6, 0.6), (1.5, 0.6, 0.6)])
@pytest.mark.parametrize("radius", [1.5, 3, 8])
def test_clearance_along_a_tube_is_its_radius(block, ends, spacing, radius):
    anatomy = prepare(block(spacing, blur=max(0.45, spacing[0] / 2.3)).tube(radius).image(noise=10))
    profile = measure_route(anatomy, plan_route(anatomy, ends))
    assert profile.clearance == pytest.approx(radius, abs=0.2)
    assert clearance(anatomy, ORIGIN) == pytest.approx(radius, abs=0.2)
    assert np.all(profile.clearance_low < profile.clearance)
    assert np.all(profile.clearance < profile.clearance_high)


@given(st.floats(0, 2.5), st.floats(0, 2 * np.pi), st.floats(-15, 15))
def test_distances_anywhere_in_a_tube_are_right_to_a_fifth_of_a_millimetre(
    lined_tube, offset, angle, along
):
    point = np.array([offset * np.cos(angle), along, offset * np.sin(angle)])
    near = proximity(lined_tube, point)
    assert clearance(lined_tube, point) == pytest.approx(3 - offset, abs=0.2)
    assert near.bone == pytest.approx(6 - offset, abs=0.2)
    assert near.risks["optic nerve"] == pytest.approx(
        np.hypot(13 - point[0], point[2]) - 2, abs=0.2
    )


def test_an_oblique_scan_gives_the_same_figures(block, ends):
    image = block().tube(3).image()
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", (25, 10, 40), degrees=True).as_matrix()
    anatomy = prepare(Volume(image.voxels, turn @ image.affine))
    route = plan_route(anatomy, ends @ turn[:3, :3].T)
    assert route.length == pytest.approx(36, abs=0.2)
    assert measure_route(anatomy, route).clearance == pytest.approx(3, abs=0.2)


def test_the_narrowest_point_is_the_waist_not_an_end_beside_the_wall(block, ends):
    scan = block()
    anatomy = prepare(
        scan.fill(4 - 2.5 * np.exp(-((scan.a + 5) ** 2) / 50) - scan.from_axis(), -1000).image()
    )
    route = plan_route(anatomy, [[3.3, 18, 0], ends[1]])
    profile = measure_route(anatomy, route)
    assert route.points[profile.narrowest, 1] == pytest.approx(-5, abs=1)
    assert profile.clearance[profile.narrowest] == pytest.approx(1.5, abs=0.2)


@pytest.mark.parametrize("tilt", [0, 45])
def test_a_cross_section_has_the_area_of_its_own_lumen_alone(block, tilt):
    anatomy = prepare(block().tube(3).tube(3, r=10).image())
    section = cross_section(anatomy, ORIGIN, [0, 1, np.tan(np.radians(tilt))])
    assert section.closed
    assert section.area == pytest.approx(9 * np.pi / np.cos(np.radians(tilt)), rel=0.05)


def test_a_cross_section_that_runs_out_of_the_scan_says_so(lined_tube):
    assert not cross_section(lined_tube, ORIGIN, [1, 0, 0]).closed


def test_a_line_of_sight_ends_at_the_wall(lined_tube, ends):
    assert first_wall(lined_tube, *ends) is None
    assert first_wall(lined_tube, ORIGIN, [0, 0, 10]) == pytest.approx(3, abs=0.2)


def test_a_straight_scope_fits_a_tube_wider_than_itself(block, ends):
    reach = straight_reach(prepare(block().tube(1.7).image()), ends[1], ends[0] + [0.8, 0, 0])
    assert reach.diameter == pytest.approx(3.4, abs=0.3)
    assert reach.admits(2.7)
    assert not reach.admits(4)


def test_a_straight_scope_cannot_take_a_bend(block, ends):
    scan = block()
    anatomy = prepare(scan.tube(3, r=7 * np.exp(-(scan.a**2) / 100)).image())
    assert plan_route(anatomy, ends).status == "open"
    assert not straight_reach(anatomy, ends[1], ends[0]).admits(2.7)


def test_bone_that_never_reaches_its_threshold_is_found_as_a_ridge(block):
    scan = block().tube(3)
    image = scan.fill(0.3 - np.abs(scan.r - 6), 400).image(noise=10)
    image.voxels[...] = image.voxels.clip(max=245)
    assert proximity(prepare(image), ORIGIN).bone == pytest.approx(6, abs=0.5)


def test_a_wall_with_orbital_fat_right_behind_it_counts_as_bone(block):
    scan = block()
    scan.fill(scan.r - 4, -90).tube(3)
    assert proximity(prepare(scan.image(noise=10)), ORIGIN).bone == pytest.approx(3.3, abs=0.5)


@pytest.mark.parametrize("noise", [10, 40])
def test_neither_noise_nor_a_fold_of_mucosa_is_bone(block, noise):
    anatomy = prepare(block().tube(3).tube(3, r=8).image(noise))
    assert proximity(anatomy, ORIGIN).text.startswith("No bone found")


def test_with_nothing_chosen_risk_is_not_assessed(lined_tube, ends):
    anatomy = lined_tube.with_risks([])
    assert proximity(anatomy, ORIGIN).state == "not assessed"
    assert "not assessed" in proximity(anatomy, ORIGIN).text
    assert measure_route(anatomy, plan_route(anatomy, ends)).risk is None


def test_the_margin_decides_the_warning_and_the_colour(lined_tube):
    assert proximity(lined_tube, ORIGIN, margin=12).state == "within margin"
    assert proximity(lined_tube, ORIGIN, margin=10).state == "beyond margin"
    assert proximity(lined_tube, [13, 0, 0]).nearest == ("optic nerve", 0)
    inside, far = distance_colours([2.9, np.inf], margin=3)
    assert (inside.argmax(), far.argmax()) == (0, 2)


@given(st.integers(0, 1000), st.tuples(*[st.floats(0.4, 1.5)] * 3))
def test_capped_depth_agrees_with_the_full_transform(seed, spacing):
    mask = np.random.default_rng(seed).random((9, 12, 10)) > 0.02
    mask[0, 0, 0] = False
    exact = np.minimum(ndimage.distance_transform_edt(mask, spacing), 4)
    assert np.abs(depth(mask, np.array(spacing), 4.0) - exact).max() < 0.12
