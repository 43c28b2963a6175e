import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.transform import Rotation

from saakscope.skill.motion import _derivative, measure_motion

rates = pytest.mark.parametrize("rate", [30, 90])


def clock(seconds, rate):
    return np.linspace(0, seconds, round(seconds * rate) + 1)


def measure(time, positions):
    return measure_motion(time, positions, np.tile([1.0, 0, 0, 0], (len(time), 1)))


def helix(time, hertz=0.5):
    angle = 2 * np.pi * hertz * time
    return np.column_stack([10 * np.cos(angle), 10 * np.sin(angle), 3 * time])


def reach(time):
    """The minimum-jerk move from 0 to 1 between times 0 and 1."""
    t = np.clip(time, 0, 1)
    return 10 * t**3 - 15 * t**4 + 6 * t**5


@rates
@pytest.mark.parametrize("hertz", [0.1, 0.5, 1.5])
def test_a_helix_has_its_analytic_length_and_jerk(rate, hertz):
    time, omega = clock(10, rate), 2 * np.pi * hertz
    motion = measure(time, helix(time, hertz))
    length = 10 * np.hypot(10 * omega, 3)
    assert motion.distance_mm == pytest.approx(length, rel=0.005)
    jerk = (10 * omega**3) ** 2 * 10
    assert motion.smoothness == pytest.approx(-np.log(jerk * 10**5 / length**2), rel=0.02)
    assert motion.idle_s == 0


@rates
@pytest.mark.parametrize("reaches", [1, 3])
def test_each_further_stop_and_start_costs_the_analytic_smoothness(rate, reaches):
    time = clock(3 * reaches, rate)
    along = sum(40 * reach(time / 3 - k) for k in range(reaches))
    motion = measure(time, np.outer(along, [0.6, 0, 0.8]))
    assert motion.distance_mm == pytest.approx(40 * reaches, rel=0.005)
    assert motion.smoothness == pytest.approx(-np.log(720 * reaches**4), rel=0.02)


@rates
def test_sudden_stops_and_a_reversal_keep_their_length_and_pause(rate):
    time = clock(13, rate)
    motion = measure(
        time, np.outer(np.interp(time, [0, 3, 7, 10, 13], [0, 60, 60, 0, 60]), [1, 0, 0])
    )
    assert motion.distance_mm == pytest.approx(180, rel=0.02)
    assert motion.idle_s == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("rate", [30, 90, 1000])
def test_tracker_jitter_adds_neither_distance_nor_work(rate):
    time = clock(40, rate)
    path = np.outer(np.minimum(time, 20) * 10, [0, 1, 0])
    motion = measure(time, path + np.random.default_rng(0).normal(0, 0.1, path.shape))
    assert motion.distance_mm == pytest.approx(200, rel=0.03)  # Unfiltered, it is 300 and more.
    assert motion.idle_s == pytest.approx(20, rel=0.02)


def test_uneven_sampling_and_a_gap_change_nothing():
    time = np.unique([0, 10, *np.random.default_rng(1).uniform(0, 10, 600)])
    time = time[(time < 4) | (time > 4.2)]
    assert measure(time, helix(time)).distance_mm == pytest.approx(315.6, rel=0.01)


@rates
def test_turning_on_the_spot_is_rotation_and_not_idle_whatever_the_quaternions_sign(rate):
    time = clock(10, rate)
    turns = Rotation.from_rotvec(np.outer(50 * time, [0, 0, 1]), degrees=True).as_quat()
    turns[::3] *= -1
    motion = measure_motion(time, np.zeros((len(time), 3)), turns)
    assert motion.rotation_deg == pytest.approx(500, rel=0.005)
    assert (motion.distance_mm, motion.idle_s, motion.smoothness) == (0, 0, None)


@pytest.mark.parametrize("order", [1, 3])
def test_the_filter_is_savitzky_and_golays(order):
    samples = np.random.default_rng(0).normal(size=(200, 2))
    expected = signal.savgol_filter(samples, 61, 6, order, 1 / 120, axis=0)
    np.testing.assert_allclose(_derivative(samples, order, 1 / 120), expected, atol=1e-3)


@given(st.integers(0, 1000), st.floats(0, 1.8e9))
def test_the_frame_and_the_clocks_zero_do_not_matter(seed, start):
    time = clock(4, 30)
    moved = Rotation.random(random_state=seed).apply(helix(time)) + seed
    expected = vars(measure(time, helix(time)))
    assert vars(measure(time + start, moved)) == pytest.approx(expected, rel=0.005)


@given(st.lists(st.floats(1e-3, 2), max_size=5))
def test_a_few_samples_of_a_straight_move_give_its_length(steps):
    time = np.cumsum([0, *steps])
    assert measure(time, np.outer(time, [7, 0, 0])).distance_mm == pytest.approx(7 * time[-1])
