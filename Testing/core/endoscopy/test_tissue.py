import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.grids import antialiased
from saakscope.endoscopy.measures import clearance
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.proximity import proximity
from saakscope.endoscopy.roles import is_at_risk, role_by_name
from saakscope.endoscopy.structures import Structure
from saakscope.endoscopy.walls import soft_tissue_wall
from saakscope.errors import InputError
from saakscope.phantoms.head import generate_head
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume


def drawn(scan, name, voxels):
    labels = scan.mask(voxels.astype(np.uint8))
    return Segmentation.from_labels(labels, [Segment(1, name, (1, 1, 1))])


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("Air", "air"),
        ("right_maxillary_sinus", "air"),
        ("NasalCavity", "air"),
        ("Soft-Tissue", "soft tissue"),
        ("sinus mucosa", "soft tissue"),
        ("nasal bone", "bone"),
        ("maxilla", "bone"),
        ("cavernous sinus", None),
        ("orbital cavity", None),
        ("sinus wall", None),
        ("hair", None),
        ("Segment_1", None),
    ],
)
def test_a_name_gives_a_role(name, role):
    assert role_by_name(name, {}) == role
    assert role_by_name(name, {name.upper(): "bone"}) == "bone"


def test_names_of_structures_at_risk_are_known():
    assert all(map(is_at_risk, ["Left orbit", "skull_base", "OpticNerve", "carotid arteries"]))
    assert all(map(is_at_risk, ["lamina papyracea", "left ICA"]))
    assert not any(map(is_at_risk, ["skull", "nasopharynx"]))


def test_a_segment_named_air_opens_what_the_ct_shows_closed(block, ends):
    scan = block().tube(3).plug(6)
    anatomy = prepare(scan.image(), drawn(scan, "airway", scan.from_axis() < 3))
    assert plan_route(anatomy, ends).status == "open"
    assert clearance(anatomy, [0, 0, 0]) == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("name", ["right nasal cavity", "Segment_1"])
def test_an_outline_that_holds_a_polyp_gives_no_open_route(block, ends, name, tmp_path):
    scan = block().tube(3).plug(6)
    outline = drawn(scan, name, scan.from_axis() < 3)
    prepare(scan.image(), outline).save(tmp_path / "anatomy.npz")
    (stretch,) = plan_route(Anatomy.load(tmp_path / "anatomy.npz"), ends).stretches
    assert (stretch.kind, stretch.peak) == ("uncertain", pytest.approx(40, abs=5))
    assert stretch.length == pytest.approx(6, abs=1.5)
    assert plan_route(prepare(scan.image(), outline, roles={name: "air"}), ends).status == "open"


def test_a_route_goes_round_a_polyp_within_an_outline(block, ends):
    scan = block().tube(6).fill(3.5 - np.sqrt(block().from_axis() ** 2 + block().a ** 2), 40)
    route = plan_route(prepare(scan.image(), drawn(scan, "sinus", scan.from_axis() < 6)), ends)
    assert route.status == "open"
    assert scan.image().sample(route.points).max() < -700


def test_thick_slices_are_pointed_out(block):
    assert "3 mm apart" in prepare(block(spacing=(3, 0.6, 0.6)).tube(6).image()).warnings[0]


def test_a_drawn_wall_of_one_voxel_closes_what_the_ct_shows_open(block, ends):
    scan = block().tube(3)
    membrane = drawn(scan, "soft tissue", np.abs(scan.a - 0.4) < 0.3)
    assert plan_route(prepare(scan.image(), membrane), ends).status == "blocked"


def test_sloppy_labels_leave_the_wall_where_the_ct_has_it(block):
    scan = block().tube(3)
    anatomy = prepare(scan.image(), drawn(scan, "Segment_1", scan.from_axis() < 3.5))
    assert clearance(anatomy, [0, 0, 0]) == pytest.approx(3, abs=0.1)


def test_labels_need_not_share_the_grid_of_the_ct(block, ends):
    other = block(spacing=(0.5, 0.5, 0.5))
    labels = drawn(other, "air", other.from_axis() < 3).layers[0]
    cropped = labels.crop((slice(20, 44), slice(70, 25, -1), slice(20, 44)))
    segmentation = Segmentation.from_labels(cropped, [Segment(1, "air", (1, 1, 1))])
    assert plan_route(prepare(block().tube(3).plug(6).image(), segmentation), ends).status == "open"


def test_a_segment_named_bone_is_bone(block):
    scan = block().tube(3)
    anatomy = prepare(scan.image(), drawn(scan, "bone", scan.r > 7))
    assert proximity(anatomy, np.zeros(3)).bone == pytest.approx(7, abs=0.4)


def test_an_unnamed_soft_segment_keeps_the_bone_within_it(block):
    scan = block().tube(3).tube(2, r=9, value=1100)
    anatomy = prepare(scan.image(), drawn(scan, "turbinate", scan.r > 4))
    assert proximity(anatomy, np.zeros(3)).bone == pytest.approx(7, abs=0.2)


def test_walls_from_labels_alone_have_no_staircase(block):
    scan = block(spacing=(1.0, 0.6, 0.6))
    ball = np.sqrt(scan.r**2 + scan.a**2 + scan.s**2) < 10
    wall = soft_tissue_wall(prepare(None, drawn(scan, "sinus", ball)))
    radii = np.linalg.norm(wall.points, axis=1)
    tilt = np.degrees(np.arccos(np.sum(-wall.normals * wall.points, axis=1) / radii))
    assert np.abs(radii - 10).mean() < 0.15
    assert np.mean(tilt) < 6


def test_a_labelled_slit_of_one_voxel_stays_open(block, ends):
    scan = block()
    slit = (np.abs(scan.r - 0.13) < 0.3) & (np.abs(scan.s) < 6)
    assert plan_route(prepare(None, drawn(scan, "air", slit)), ends).status == "open"


@given(st.integers(0, 1000), st.floats(0.02, 0.98))
def test_antialiasing_moves_no_voxel_to_the_other_side(seed, share):
    mask = np.random.default_rng(seed).random((8, 9, 10)) < share
    assert np.array_equal(antialiased(mask) > 0, mask)


def test_another_kind_of_image_needs_labels_with_roles(block, ends):
    scan = block().tube(3)
    mr = scan.mask((scan.image(noise=20).voxels + 1100) / 9)
    airway = drawn(scan, "Segment_1", scan.from_axis() < 3)
    with pytest.raises(InputError, match="not those of a CT"):
        prepare(mr)
    with pytest.raises(InputError, match='"Segment_1" is made of'):
        prepare(mr, airway)
    assert plan_route(prepare(mr, airway, roles={"segment_1": "air"}), ends).status == "open"


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.with_voxels(image.voxels + 1024),
        lambda image: image.with_voxels(image.voxels.astype(np.float32)),
        lambda image: image.crop((slice(None, None, -1), slice(None), slice(None, None, -1))),
        lambda image: Volume(image.voxels.transpose(2, 0, 1), image.affine[:, [2, 0, 1, 3]]),
    ],
    ids=["offset", "floats", "flipped", "transposed"],
)
def test_the_same_scan_stored_otherwise_gives_the_same_route(block, ends, change):
    scan = block()
    image = scan.tube(3, r=3 * np.cos(scan.a / 11.5)).image(noise=15)
    image.voxels[...] = image.voxels.clip(-1024)
    expected = plan_route(prepare(image), ends).points
    assert plan_route(prepare(change(image)), ends).points == pytest.approx(expected, abs=1e-3)


def test_without_points_the_nose_is_found_in_a_large_scan():
    head = generate_head(3)
    affine = head.image.affine.copy()
    affine[:3, 3] = head.image.to_world([-50, -30, -20])
    large = Volume(
        np.pad(head.image.voxels, ((50, 5), (30, 9), (20, 20)), constant_values=-1000), affine
    )
    anatomy = prepare(large)
    assert anatomy.ct.voxels.size < large.voxels.size / 3
    assert anatomy.ct.contains([head.points["right nostril"], head.points["nasopharynx"]]).all()
    assert not anatomy.covers(large.corners())


def test_a_flight_too_long_to_hold_in_memory_is_refused():
    scan = Volume.from_spacing(np.full((60, 60, 60), 40, np.int16), 8.0)
    scan.voxels[:, 30, 30] = scan.voxels[:, :4] = -1000
    with pytest.raises(InputError, match="litres"):
        prepare(scan, around=scan.corners())


def test_an_edited_copy_is_planned_on_and_leaves_the_original(block, ends):
    original = prepare(block().tube(3).plug(4).image())
    edited = original.copy()
    edited.field.voxels[edited.field.box_around([[0, 3, 0], [0, -3, 0]], 1.5)] = -1000
    assert [plan_route(each, ends).status for each in (edited, original)] == ["open", "blocked"]


def test_a_prepared_case_survives_its_file(block, ends, tmp_path):
    scan = block().tube(3).tube(2, r=9, value=1100)
    anatomy = prepare(scan.image(), risks=[Structure.from_mask("orbite é", scan.mask(scan.s > 8))])
    anatomy.save(path := tmp_path / "anatomy.npz")
    loaded = Anatomy.load(path)
    assert proximity(loaded, ends[0]) == proximity(anatomy, ends[0])
    assert np.array_equal(plan_route(loaded, ends).points, plan_route(anatomy, ends).points)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole anatomy"):
        Anatomy.load(path)


def test_a_scan_of_little_air_or_little_soft_tissue_is_taken_as_it_is(block):
    slit = block().tube(0.8).image()
    rock = block().tube(50, value=1100).tube(4, value=40).tube(3).image()
    assert prepare(slit).warnings == prepare(rock).warnings == ()
