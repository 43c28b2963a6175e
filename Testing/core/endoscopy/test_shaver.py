import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.levels import WALL
from saakscope.endoscopy.measures import first_wall
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.shaved import SHAVED, patch_wall, shaved_copy
from saakscope.endoscopy.shaver import Shaver
from saakscope.endoscopy.structures import Structure
from saakscope.endoscopy.walls import contour
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

GRID = Volume.from_spacing(np.zeros((48, 48, 48), bool), 0.5, -11.75)
POINTS = GRID.to_world(np.moveaxis(np.indices(GRID.shape), 0, -1))
AHEAD = np.array([0.0, 1, 0])


def block(normal=AHEAD, bone_at=None, risk_at=None):
    """Air before a plane through the origin, soft tissue behind, and what lies in it how deep."""
    depth = POINTS @ normal
    field = np.clip(WALL + 1000 * depth, -1000, 40).astype(np.float32)
    # The thinnest sheet there is: its voxels may touch only at their corners.
    bone = np.abs(depth - (bone_at or 99) - 1e-6) < 0.25 * np.abs(normal).max()
    skeleton = Structure("bone", GRID.with_voxels(bone), POINTS[bone])
    risks = [Structure.from_mask("orbit", GRID.with_voxels(depth > risk_at))] if risk_at else []
    ct = GRID.with_voxels(field)
    return Anatomy(ct, skeleton, GRID, GRID, ct, GRID, tuple(risks))


def drill(shaver, tip, direction, bites=12):
    """Bite and move on into the hole, and return where the tip ends."""
    for _ in range(bites):
        shaver.bite(tip, direction)
        free = first_wall(shaver.anatomy, tip, tip + direction)
        tip = tip + direction * (1 if free is None else max(free - 0.2, 0))
    return tip


def test_a_bite_removes_a_cap_of_known_volume_from_a_copy():
    anatomy = block()
    before = anatomy.field.voxels.copy()
    shaver = Shaver(anatomy)
    assert shaver.bite(np.array([0.1, -0.5, 0.2]), AHEAD, diameter=8).stopped_at == ()
    height = 4 + 2 - 0.5
    assert shaver.removed_ml * 1000 == pytest.approx(np.pi * height**2 * (4 - height / 3), rel=0.03)
    assert shaver.removed().voxels.sum() * 0.125 == pytest.approx(shaver.removed_ml * 1000)
    assert first_wall(shaver.anatomy, (0.1, 0, 0.2), (0.1, 9, 0.2)) == pytest.approx(
        height, abs=0.2
    )
    np.testing.assert_array_equal(anatomy.field.voxels, before)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_sheet_of_bone_one_voxel_thick_stops_it_at_any_angle(seed):
    normal = Rotation.random(random_state=seed).apply(AHEAD)
    shaver = Shaver(block(normal, bone_at=2))
    tip = drill(shaver, -normal, normal, bites=6)
    assert 0.5 < tip @ normal < 2
    assert (POINTS @ normal)[shaver.removed().voxels].max() < 2
    assert shaver.attempts == {"bone": 1}


def test_it_stops_at_a_segment_at_risk_and_counts_each_stroke():
    shaver = Shaver(block(risk_at=3))
    tip = drill(shaver, -AHEAD, AHEAD)
    shaver.lift()
    assert shaver.bite(tip, AHEAD).stopped_at == ("orbit",)
    assert shaver.attempts == {"orbit": 2}
    assert 2 < POINTS[shaver.removed().voxels][:, 1].max() < 3


def test_what_lies_behind_bone_is_not_counted():
    shaver = Shaver(block(bone_at=2, risk_at=3))
    drill(shaver, -AHEAD, AHEAD)
    assert shaver.attempts == {"bone": 1}


def test_undo_takes_back_one_stroke_at_a_time_exactly():
    anatomy = block()
    shaver = Shaver(anatomy)
    tip = drill(shaver, -AHEAD, AHEAD, bites=3)
    shaver.lift()
    first, volume = shaver.anatomy.field.voxels.copy(), shaver.removed_ml
    drill(shaver, tip, AHEAD, bites=3)
    assert shaver.removed_ml > volume
    shaver.undo()
    np.testing.assert_array_equal(shaver.anatomy.field.voxels, first)
    assert shaver.removed_ml == volume
    shaver.undo()
    np.testing.assert_array_equal(shaver.anatomy.field.voxels, anatomy.field.voxels)
    assert (shaver.removed_ml, shaver.can_undo, shaver.undo()) == (0, False, None)


@pytest.mark.parametrize("tip", [(0, -8, 0), (0, 500, 0)])
def test_a_bite_in_air_or_off_the_scan_does_nothing(tip):
    shaver = Shaver(block())
    assert shaver.bite(np.array(tip, float), AHEAD).box is None
    assert not shaver.can_undo


@pytest.mark.parametrize("tip", [(0.3, -0.5, 0.1), (11, -0.5, -11)])
def test_the_patched_wall_equals_one_made_anew(tip):
    def corners(mesh):
        rows = np.c_[mesh.points, mesh.normals][mesh.triangles].mean(axis=1)
        return rows[np.lexsort(rows[:, :3].astype(float).round(3).T)]

    shaver = Shaver(block(np.array([0.06, 0.99, 0.1])))
    field = shaver.anatomy.field
    wall = contour(field, WALL)
    for change in (lambda: shaver.bite(np.array(tip), AHEAD).box, shaver.undo):
        before, wall = wall, patch_wall(wall, field, change())
        assert len(wall.triangles) != len(before.triangles)
        np.testing.assert_allclose(corners(wall), corners(contour(field, WALL)), atol=2e-3)


def test_the_copy_of_the_segmentation_loses_only_the_removed_soft_tissue():
    shaver = Shaver(block(bone_at=2))
    drill(shaver, -AHEAD, AHEAD)
    labels = np.where(shaver.anatomy.bone.voxels, 7, 3 * (POINTS[..., 1] > 0)).astype(np.uint8)
    segments = [Segment(3, "soft tissue", (1, 0, 0)), Segment(7, "bone", (1, 1, 1))]
    original = Segmentation.from_labels(GRID.with_voxels(labels.copy()), segments)
    copy = shaved_copy(original, shaver.removed())
    soft, bone, cavity = (copy.mask(segment).voxels for segment in copy.segments)
    assert copy.segments[2].name == SHAVED
    np.testing.assert_array_equal(cavity, shaver.removed().voxels)
    np.testing.assert_array_equal(soft, (labels == 3) & ~cavity)
    np.testing.assert_array_equal(bone, labels == 7)
    np.testing.assert_array_equal(original.labels.voxels, labels)


def test_a_blocked_route_is_open_after_shaving_the_plug():
    r, a, s = np.moveaxis(POINTS, -1, 0)
    air = (np.hypot(r, s) < 3) & (np.abs(a) > 2) & (np.abs(a) < 10)
    ends = [(0, -7, 0), (0, 7, 0)]
    anatomy = prepare(GRID.with_voxels(np.where(air, -1000, 40).astype(np.int16)), around=ends)
    shaver = Shaver(anatomy)
    drill(shaver, -4 * AHEAD, AHEAD, bites=8)
    assert plan_route(shaver.anatomy, ends).status == "open"
    assert plan_route(anatomy, ends).status == "blocked"
