import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saakscope.endoscopy.optics import ANGLES, Optics, side_marks
from saakscope.endoscopy.scope import Pose, Track, slide
from saakscope.errors import InputError

vectors = st.tuples(*[st.floats(-20, 20)] * 3).map(np.array)
INTO_THE_NOSE = Pose.upright((0, 0, 0), (0, -1, 0))


def degrees_between(first, second):
    return np.degrees(np.arccos(np.clip((first * second).sum(-1), -1, 1)))


def is_rigid(pose):
    rotation = pose.matrix[:3, :3]
    return np.allclose(rotation.T @ rotation, np.eye(3), atol=1e-6) and np.linalg.det(rotation) > 0


def poses_along(points, step=0.25):
    track = Track(points)
    return [track.pose_at(distance) for distance in np.arange(0, track.length + step, step)]


def largest_turn(poses):
    axes = np.array([[pose.forward, pose.up] for pose in poses])
    return degrees_between(axes[1:], axes[:-1]).max(initial=0)


@given(vectors, vectors)
def test_an_upright_pose_is_rigid_and_survives_its_matrix(position, forward):
    pose = Pose.upright(position, forward)
    assert is_rigid(pose)
    assert abs(pose.right[2]) < 1e-4
    scaled = pose.matrix @ np.diag([2.0, 2, 2, 1])
    assert np.allclose(Pose.from_matrix(scaled).matrix, pose.matrix)


def test_turning_goes_the_way_asked_and_never_over_the_top():
    assert INTO_THE_NOSE.turned(90, 0).forward == pytest.approx(INTO_THE_NOSE.right)
    steep = INTO_THE_NOSE.turned(0, 60).turned(0, 60)
    assert degrees_between(steep.forward, np.array([0, 0, 1])) == pytest.approx(5)
    assert steep.right == pytest.approx(INTO_THE_NOSE.right)


def test_a_route_that_winds_in_the_sagittal_plane_is_not_laid_on_its_side():
    y = np.linspace(0, -70, 141)
    poses = poses_along(np.c_[0.3 * np.sin(y / 5), y, 8 * np.sin(y / 12)])
    assert max(abs(pose.right[2]) for pose in poses) < np.sin(np.radians(2))
    assert min(pose.up[2] for pose in poses) > 0.7


def test_a_route_over_the_top_rolls_gently_and_ends_upright():
    turn = np.linspace(0, np.pi, 60)
    arc = np.c_[0 * turn, -15 * np.sin(turn), 15 - 15 * np.cos(turn)]
    poses = poses_along([(0, 20, 0), *arc, (0, 20, 30)])
    assert largest_turn(poses) < 5
    assert poses[0].up[2] > 0.99
    assert poses[-1].up[2] > 0.99


def test_leaning_back_into_a_frontal_sinus_keeps_right_and_left_in_place():
    poses = poses_along([(0, 0, 0), (2, -25, 20), (3, -25, 26), (2, -15, 52)])
    assert max(pose.right[0] for pose in poses) < -0.9
    nudged = poses[-1].turned(1, 1)
    assert is_rigid(nudged)
    assert largest_turn([poses[-1], nudged]) < 2


@given(st.lists(vectors, min_size=1, max_size=5))
def test_no_route_makes_the_picture_jump(points):
    poses = poses_along([*points, points[0]])  # Ends by doubling back.
    assert all(is_rigid(pose) for pose in poses[::10])
    assert largest_turn(poses) < 15


def test_the_track_keeps_to_its_points():
    track = Track([(0, 0, 0), (0, -10, 0), (5, -10, 0)])
    assert track.length == 15
    assert track.pose_at(12).position == pytest.approx([2, -10, 0])
    assert track.pose_at(99).position == pytest.approx([5, -10, 0])
    assert track.nearest((1, -4, 3)) == pytest.approx(4, abs=0.25)
    with pytest.raises(InputError, match="no points"):
        Track([])


def tube(points):
    return 2 - np.hypot(points[:, 0], points[:, 2])


def test_the_tip_slides_along_a_wall_and_stops_at_one_met_head_on():
    assert slide(tube, (0, 0, 0), (1, -5, 0)) == (pytest.approx([1, -5, 0]), False)
    position, touched = slide(tube, (0, 0, 0), (5, -5, 0))
    assert touched
    assert position == pytest.approx([1.8, -5, 0], abs=0.25)
    assert slide(tube, (0, 0, 0), (50, 0, 0))[0] == pytest.approx([1.95, 0, 0], abs=0.06)


@given(st.lists(vectors, max_size=8))
def test_the_tip_never_passes_a_thin_wall(steps):
    def either_side_of_a_shell(points):
        return np.abs(np.linalg.norm(points, axis=1) - 3) - 0.1

    position = np.zeros(3)
    for step in steps:
        position, _ = slide(either_side_of_a_shell, position, step)
        assert np.linalg.norm(position) < 2.9


def test_a_tip_left_in_tissue_can_only_come_out():
    assert slide(tube, (3, 0, 0), (2, 0, 0))[0] == pytest.approx([3, 0, 0])
    assert slide(tube, (3, 0, 0), (-2, 0, 0))[0] == pytest.approx([1, 0, 0])


@given(st.sampled_from(ANGLES), st.floats(-180, 180), vectors)
def test_an_angled_lens_looks_that_far_off_the_shaft(angle, rotation, forward):
    shaft = Pose.upright((1, 2, 3), forward)
    view = Optics(angle, rotation).view(shaft)
    assert is_rigid(view)
    assert degrees_between(view.forward, shaft.forward) == pytest.approx(angle, abs=1e-3)


def test_rotating_the_shaft_aims_the_lens_without_spinning_the_picture():
    assert Optics(30).view(INTO_THE_NOSE).forward == pytest.approx([0, -(0.75**0.5), 0.5])
    sideways = Optics(70, 90).view(INTO_THE_NOSE)
    assert sideways.forward[0] == pytest.approx(-np.sin(np.radians(70)))
    assert sideways.up == pytest.approx([0, 0, 1])


def test_the_patients_right_is_marked_wherever_the_scope_looks():
    def marks(forward):
        return {mark.text: mark.x for mark in side_marks(Pose.upright((0, 0, 0), forward))}

    assert marks((0, -1, 0))["R"] < 0 < marks((0, -1, 0))["L"]
    assert marks((0, 1, 0))["L"] < 0 < marks((0, 1, 0))["R"]
    assert set(marks((1, 0, 0))) == {"R ahead", "L behind"}
    assert set(marks((-1, 0.1, 0))) == {"L ahead", "R behind"}
