"""Landmark fits, their errors and their refusals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonTransforms import vtkLandmarkTransform, vtkThinPlateSplineTransform

from saakscope.annotation.landmarks import Landmarks
from saakscope.annotation.methods import METHODS
from saakscope.annotation.registration import fit, register
from saakscope.errors import InputError
from saakscope.phantoms.brain import Brain

MR, ULTRASOUND = Brain(4).landmarks()
PROBES = Brain(4).landmarks(40)[0][15:] + 0.3
seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("method", ["rigid", "similarity", "affine", "thin-plate"])
def test_classic_fits_match_vtk(method):
    if method == "thin-plate":
        theirs = vtkThinPlateSplineTransform()
        theirs.SetBasisToR()
    else:
        theirs = vtkLandmarkTransform()
        theirs.SetMode({"rigid": 6, "similarity": 7, "affine": 12}[method])
    for give, side in ((theirs.SetSourceLandmarks, MR), (theirs.SetTargetLandmarks, ULTRASOUND)):
        points = vtkPoints()
        points.SetData(numpy_to_vtk(side, deep=True))
        give(points)
    expected = np.array([theirs.TransformPoint(point) for point in PROBES])
    # VTK's scale is the ratio of the spreads, not quite the least-squares one.
    tolerance = 0.1 if method == "similarity" else 1e-4
    assert fit(MR, ULTRASOUND, method).forward(PROBES) == pytest.approx(expected, abs=tolerance)


@given(seeds, st.sampled_from(list(METHODS)))
def test_every_fit_recovers_any_rigid_pose(seed, method):
    turn = Rotation.random(random_state=seed)
    warp = fit(MR[:6], turn.apply(MR[:6]) + seed % 50, method)
    assert warp.forward(PROBES) == pytest.approx(turn.apply(PROBES) + seed % 50, abs=1e-3)


@given(seeds, st.sampled_from(list(METHODS)))
def test_the_inverse_undoes_the_fit(seed, method):
    warp = fit(*Brain(seed, shift=6).landmarks(noise=0.1), method)
    assert warp.inverse(warp.forward(PROBES)) == pytest.approx(PROBES, abs=0.005)


def test_the_default_does_not_depend_on_the_frame_or_the_order():
    turn = Rotation.random(random_state=1)
    moved = fit(turn.apply(MR[::-1]) + 40, turn.apply(ULTRASOUND[::-1]) + 40)
    expected = turn.apply(fit(MR, ULTRASOUND).forward(PROBES)) + 40
    assert moved.forward(turn.apply(PROBES) + 40) == pytest.approx(expected, abs=1e-6)


def test_the_default_follows_a_strong_brain_shift_better_than_any_classic_fit():
    cases = [Brain(seed, shift=9).landmarks(25) for seed in range(4)]
    errors = {m: np.mean([register(*pairs, m).mean_error for pairs in cases]) for m in METHODS}
    assert min(errors, key=errors.get) == "adaptive"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [7, 40])
def test_each_error_is_that_of_a_fit_made_without_the_pair(method, count):
    mr, ultrasound = Brain(5, shift=6).landmarks(count)
    found = register(mr, ultrasound, method, excluded=[1])
    for index in range(7):
        rest = (np.delete(side, [1, index], 0) for side in (mr, ultrasound))
        miss = fit(*rest, method).forward(mr[index]) - ultrasound[index]
        assert found.error[index] == pytest.approx(np.linalg.norm(miss), abs=1e-6)


@pytest.mark.parametrize(("method", "count"), [("adaptive", 3), ("affine", 4), ("thin-plate", 4)])
def test_the_fewest_pairs_still_get_an_error_and_a_warning(method, count):
    found = register(MR[:count], ULTRASOUND[:count], method)
    assert 0.3 < found.mean_error < np.inf
    assert "rough guide" in found.warnings[-1]


def test_a_misplaced_pair_is_flagged_and_can_be_excluded():
    spoiled = ULTRASOUND.copy()
    spoiled[4, 0] += 6
    assert np.flatnonzero(register(MR, spoiled).outliers).tolist() == [4]
    spoiled[4, 0] += 14
    assert np.flatnonzero(register(MR, spoiled, "affine").outliers).tolist() == [4]
    cleaned = register(MR, spoiled, excluded=[4])
    assert not cleaned.outliers.any()
    assert cleaned.error[4] > 5 > 1.2 > cleaned.mean_error


@pytest.mark.parametrize(
    ("mr", "ultrasound", "method", "cause"),
    [
        (MR[:2], ULTRASOUND[:2], "adaptive", "too few"),
        (MR[:3], ULTRASOUND[:3], "affine", "too few"),
        (MR * [1, 1, 0.01], ULTRASOUND, "thin-plate", "MR points are too flat"),
        (MR, ULTRASOUND * [1, 0, 0], "rigid", "ultrasound points are nearly in one line"),
        (MR * 1e3, ULTRASOUND * 1e3, "adaptive", "in millimetres"),
        (MR, ULTRASOUND * [-1, 1, 1], "adaptive", "mirror"),
        (MR, ULTRASOUND[:, [1, 0, 2]], "affine", "mirror"),
        (MR, ULTRASOUND[[1, 0, *range(2, 15)]], "thin-plate", "folds"),
        (MR[[0, *range(14)]], ULTRASOUND[[0, *range(14)]], "thin-plate", "same MR point"),
        (np.tile(MR, (40, 1)), np.tile(ULTRASOUND, (40, 1)), "rigid", "limit"),
    ],
)
def test_refusals_name_the_cause(mr, ultrasound, method, cause):
    with pytest.raises(InputError, match=cause):
        register(mr, ultrasound, method)


def test_one_side_in_lps_is_pointed_out():
    assert "LPS" in register(MR, ULTRASOUND * [-1, -1, 1]).warnings[0]


def test_removing_a_pair_keeps_the_others_excluded():
    assert Landmarks(MR, ULTRASOUND, [1, 3, 5]).without(3).excluded == [1, 4]


def test_the_default_beats_the_classic_fits_on_resect(real_data):
    cases = [Landmarks.read(path).pairs for path in (real_data / "resect").glob("*.tag")]
    errors = {m: np.mean([register(*pairs, m).mean_error for pairs in cases]) for m in METHODS}
    assert errors["rigid"] == pytest.approx(1.21, abs=0.005)
    assert min(errors, key=errors.get) == "adaptive"
