"""Scans, mask and points under parent transforms: the study keeps the files' coordinates."""

import numpy as np
import pytest
import slicer

from host.transforms import gantry_tilt, put_under_linear, put_under_warp, rigid_matrix
from saakscope.annotation.study import Study
from saakscope.errors import InputError
from saakscope.phantoms.brain import Brain
from saakscope.volume import transform_points
from SaakScopeLib.nodes import points_from_node

MASK = "Case1-US-before-tumor"
TRUTH = Brain(1, 64).true_mask()
POSE = rigid_matrix((20, -10, 30), (40, -25, 10))


def stored(folder):
    study = Study(folder)
    task = study.task(MASK)
    return study.masks(task), study.landmarks(task).latest()


def test_points_placed_on_moved_scans_are_stored_as_their_files_have_them(app, desk, folder):
    state, pairs = desk.logic.state, desk.logic.pairs
    mr, ultrasound = (side[-1] for side in Brain(1, 64).landmarks(16, noise=0))
    before = pairs.landmarks
    slicer.mrmlScene.RemoveNode(put_under_linear(POSE, state.ultrasound))
    put_under_linear(POSE, state.ultrasound)
    put_under_warp(gantry_tilt, state.mr)
    desk.logic.save()
    assert stored(folder)[1].number == 0
    assert points_from_node(state.ultrasound_points) == pytest.approx(
        transform_points(POSE, before.ultrasound)
    )

    app.choose(desk.ui.tabs, "Landmarks")
    app.click(desk.ui.placePairs)
    desk.logic.rows.turn_to(desk.logic.case.frame.grid_in_world, transform_points(POSE, ultrasound))
    desk.logic.rows.jump(("Red",), transform_points(POSE, ultrasound))
    app.view("Red").click(transform_points(POSE, ultrasound))
    tilted = mr + gantry_tilt(mr[None])[0]
    assert np.linalg.norm(points_from_node(state.proposal) - tilted) < 2.5
    pairs.place("mr", tilted)
    desk.logic.save()
    saved = stored(folder)[1].landmarks
    assert (saved.mr[:15], saved.ultrasound[:15]) == (before.mr, before.ultrasound)
    assert saved.mr[15] == pytest.approx(mr, abs=0.01)
    assert saved.ultrasound[15] == pytest.approx(ultrasound, abs=0.5)


def test_mask_and_points_with_parents_of_their_own_count_where_they_lie(app, desk, folder):
    state, before = desk.logic.state, desk.logic.pairs.landmarks
    desk.paint(TRUTH.voxels)
    put_under_linear(POSE, state.ultrasound)
    app.click(desk.ui.submit)
    masks = stored(folder)[0]
    assert masks.load(masks.latest()).same_grid(TRUTH)
    assert np.array_equal(masks.load(masks.latest()).voxels, TRUTH.voxels)

    two_slices = 2 * TRUTH.affine[:3, 0]
    nudged = POSE @ rigid_matrix((0, 0, 0), two_slices)
    put_under_linear(nudged, state.mask)
    put_under_linear(nudged, state.ultrasound_points)
    desk.logic.save()
    assert np.array_equal(masks.load(masks.latest()).voxels, np.roll(TRUTH.voxels, 2, 0))
    moved = np.subtract(stored(folder)[1].landmarks.ultrasound, before.ultrasound)
    assert moved == pytest.approx(np.tile(two_slices, (15, 1)), abs=1e-4)


def test_a_pin_on_a_moved_scan_is_found_again_on_the_unmoved_one(app, desk, folder):
    desk.open_mask("Case2-US-before-tumor")
    desk.become("rater-a")
    spot = desk.logic.rows.crossing()
    put_under_linear(POSE, desk.logic.state.ultrasound)
    desk.logic.sheet.pin(transform_points(POSE, spot))
    desk.grade("rater-a", SMT=2, IdT=4, ExT=4)
    app.click(desk.ui.reload)
    assert points_from_node(desk.logic.state.raters_pins)[0] == pytest.approx(spot, abs=0.01)


def test_nothing_is_saved_against_a_hardened_scan(app, desk, folder):
    state = desk.logic.state
    desk.paint(TRUTH.voxels)
    put_under_linear(POSE, state.ultrasound)
    state.mask.HardenTransform()
    state.ultrasound.HardenTransform()
    assert "hardening" in desk.ui.notice.text
    for action in (desk.logic.save, lambda: desk.logic.pairs.place("ultrasound", (0, 0, 0))):
        with pytest.raises(InputError, match="hardening"):
            action()
    app.click(desk.ui.reload)
    assert np.array_equal(desk.logic.case.mask.voxels, TRUTH.voxels)
    assert (stored(folder)[0].latest().number, stored(folder)[1].number) == (1, 0)
    assert slicer.util.getNode(f"{MASK} (unsaved)")
