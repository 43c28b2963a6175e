"""Placing, loading and checking landmark pairs in the views."""

import numpy as np
import pytest
import slicer

from saakscope.annotation.study import Study
from saakscope.files.points import Points, write_pairs, write_points
from saakscope.phantoms.brain import Brain
from SaakScopeLib.nodes import points_from_node


def click_at(app, desk, view, point):
    """Scroll a view to a point, and click it."""
    desk.logic.rows.jump((view,), point)
    app.view(view).click(point)


def pose(app, view):
    return slicer.util.arrayFromVTKMatrix(app.view(view).node.GetSliceToRAS())


def test_after_three_pairs_the_partner_is_proposed_on_either_side(app, desk, folder):
    mr, ultrasound = Brain(3, 64).landmarks(5, noise=0)
    desk.open_mask("Case3-US-before-tumor")
    app.click(desk.ui.placePairs)
    for index in range(3):
        click_at(app, desk, "Red", ultrasound[index])
        assert not desk.ui.acceptProposal.enabled
        assert "in the MR" in desk.ui.placingHint.text
        click_at(app, desk, "Green+", mr[index])

    click_at(app, desk, "Yellow", ultrasound[3])
    assert np.linalg.norm(points_from_node(desk.logic.state.proposal) - mr[3]) < 2.5
    app.click(desk.ui.acceptProposal)
    click_at(app, desk, "Red+", mr[4])
    assert np.linalg.norm(desk.logic.pairs.proposal - ultrasound[4]) < 2.5
    assert np.linalg.norm(desk.logic.rows.crossing() - ultrasound[4]) < 2.5

    app.click(desk.ui.next)
    study = Study(folder)
    saved = study.landmarks(study.task("Case3-US-before-tumor")).latest().landmarks
    assert (len(saved.mr), len(saved.ultrasound)) == (5, 4)
    assert saved.ultrasound == pytest.approx(ultrasound[:4], abs=0.5)


def test_clicks_place_nothing_unless_asked_to(app, desk):
    click_at(app, desk, "Red", desk.logic.rows.crossing())
    assert len(desk.logic.pairs.landmarks.ultrasound) == 15


def test_the_mr_views_follow_through_the_fit_until_unlinked(app, desk):
    app.choose(desk.ui.tabs, "Landmarks")
    mr, ultrasound = Brain(1, 64).landmarks(noise=0)
    desk.logic.rows.jump(("Red",), ultrasound[0])
    below = pose(app, "Red+")
    assert abs((mr[0] - below[:3, 3]) @ below[:3, 2]) < 1.5
    app.click(desk.ui.linked)
    desk.logic.rows.jump(("Red",), ultrasound[1])
    assert pose(app, "Red+") == pytest.approx(below)


def test_resizing_the_views_does_not_zoom_them(app, desk):
    app.choose(desk.ui.tabs, "Grade")
    manager, red = slicer.app.layoutManager(), app.view("Red").node
    height, (width, pixels, _) = red.GetFieldOfView()[1], red.GetDimensions()
    for name in ("Red", "Red+"):
        manager.sliceWidget(name).sliceLogic().ResizeSliceNode(2 * width, 2 * pixels)
    assert red.GetFieldOfView()[1] == pytest.approx(height)
    for name in ("Red", "Red+"):
        manager.sliceWidget(name).sliceLogic().ResizeSliceNode(width, pixels)


def test_a_dragged_point_refits_and_a_deleted_one_takes_its_partner(app, desk):
    pairs, node = desk.logic.pairs, desk.logic.state.ultrasound_points
    mr, ultrasound = Brain(1, 64).landmarks()
    node.SetNthControlPointPositionWorld(6, *ultrasound[6])
    app.wait_until(lambda: not pairs.registration.outliers.any(), 10)
    node.RemoveNthControlPoint(2)
    app.wait_until(lambda: len(pairs.landmarks.mr) == 14, 10)
    assert points_from_node(desk.logic.state.mr_points) == pytest.approx(
        np.delete(mr, 2, 0), abs=1e-5
    )


def test_two_files_load_and_a_fit_that_cannot_be_made_says_why(app, desk, tmp_path):
    mr, ultrasound = Brain(1, 64).landmarks(3)
    for name, points in (("mr.mrk.json", mr), ("us.fcsv", ultrasound)):
        write_points(tmp_path / name, Points.numbered(points))
        app.answer(tmp_path / name)
    app.click(desk.ui.loadPairs)
    assert "fit to 3 pairs" in desk.ui.fitSummary.text
    app.choose(desk.ui.method, "affine")
    assert "Too few pairs" in desk.ui.fitSummary.text
    assert not desk.ui.carry.enabled
    assert "no fit" in desk.ui.carryMissing.text


def test_landmarks_of_another_case_are_refused_and_the_old_ones_kept(app, desk, tmp_path):
    far = (Points.numbered(side + 200) for side in Brain(1, 64).landmarks(5))
    write_pairs(tmp_path / "far.tag", *far)
    app.answer(tmp_path / "far.tag")
    app.click(desk.ui.loadPairs)
    assert "another case" in app.take_message()
    assert len(app.rows(desk.ui.pairTable)) == 15
