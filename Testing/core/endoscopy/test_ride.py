import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from saakscope.endoscopy import ride
from saakscope.endoscopy.scope import Pose, Track

FRAME = 1 / 90
angles = st.floats(-180, 180)
tilts = st.floats(-60, 60)
points = st.tuples(*[st.floats(-2, 2)] * 3)


def device(position=(0, 1.6, 0), left=0.0, up=0.0, roll=0.0):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("YXZ", [left, up, roll], degrees=True).as_matrix()
    pose[:3, 3] = position
    return pose


@given(points, angles, tilts, tilts, angles)
def test_the_viewer_starts_upright_on_the_route_however_the_head_is_held(at, left, up, roll, way):
    head = device(at, left, up, roll)
    course = np.array([np.cos(np.radians(way)), np.sin(np.radians(way)), 0])
    placement = ride.Ride(head, ride.heading_of(course)).placement(head, np.array([5, 60, -9]), 2)
    np.testing.assert_allclose((placement @ head)[:3, 3], [5, 60, -9], atol=1e-9)
    np.testing.assert_allclose(placement[:3, 1], [0, 0, 10], atol=1e-9)
    assert np.linalg.det(placement) == pytest.approx(1000)
    gaze = -(placement @ head)[:2, 2]
    np.testing.assert_allclose(gaze / np.linalg.norm(gaze), course[:2], atol=1e-6)


def test_looking_about_turns_the_view_and_not_the_world():
    seat = ride.Ride(device(), ride.heading_of(np.array([0, -1, 0])))
    ahead = seat.placement(device(), np.zeros(3), 2)
    turned = seat.placement(device(left=90), np.zeros(3), 2)
    np.testing.assert_array_equal(turned, ahead)
    # Facing into the nose, the patient's right is on the viewer's left.
    np.testing.assert_allclose(-(turned @ device(left=90))[:3, 2], [10, 0, 0], atol=1e-9)


@pytest.mark.parametrize(("lean_m", "offset_mm"), [(0.03, 0.3), (0.5, 0.5)])
def test_a_lean_moves_the_eyes_but_never_into_the_wall_of_a_2_mm_passage(lean_m, offset_mm):
    head = device((lean_m, 1.6, 0))
    eyes = (ride.Ride(device(), 0).placement(head, np.zeros(3), 1.0) @ head)[:3, 3]
    np.testing.assert_allclose(eyes, [offset_mm, 0, 0], atol=1e-9)
    near, _ = ride.clipping_range(ride.RIDE_MAGNIFICATION)
    half_eye_gap, corner = 0.035 * 10, near * np.hypot(1, np.sqrt(2) * np.tan(np.radians(55)))
    assert offset_mm + half_eye_gap + corner < 1


@pytest.mark.parametrize("corner", [(30, -20, 0), (0.5, 10, 0), (0, -20, 30)])
def test_corners_hairpins_and_climbs_are_taken_gently(corner):
    track = Track([(0, 0, 0), (0, -20, 0), corner])
    seat = ride.Ride(device(), ride.heading_of(track.pose_at(0).forward))
    headings = [seat.heading]
    for distance in np.arange(0, track.length + 30, 5 * FRAME):
        seat.steer(track.pose_at(distance).forward, FRAME)
        headings.append(seat.heading)
    turning = np.degrees(np.diff(headings)) / FRAME
    assert np.abs(turning).max() <= ride.FASTEST_TURN_DEGREES_PER_S
    assert np.abs(np.diff(turning)).max() / FRAME < 130
    level = np.subtract(corner, (0, -20, 0))[:2]
    expected = level / np.linalg.norm(level) if level.any() else (0, -1)
    np.testing.assert_allclose([-np.sin(seat.heading), np.cos(seat.heading)], expected, atol=0.03)


@given(points, angles, tilts)
def test_the_scope_copies_the_hand_at_a_quarter_of_its_travel(at, left, up):
    placement = ride.face_the_patient(device(), np.array([5, 60, 0]))
    scope, hand = Pose.upright((5, 60, 0)), device(at, left, up)
    grip = ride.Grip(placement, hand, scope)
    np.testing.assert_allclose(grip.follow(hand).matrix, scope.matrix, atol=1e-9)
    moved = device(np.add(at, (0.02, 0.01, -0.04)), left + 90, up)
    np.testing.assert_allclose(grip.follow(moved).position, [0, 50, 2.5], atol=1e-9)
    np.testing.assert_allclose(grip.follow(moved).forward, [1, 0, 0], atol=1e-9)
