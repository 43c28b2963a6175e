import numpy as np
import pytest
import slicer

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.phantoms.head import generate_head
from SaakScopeLib.nodes import segmentation_to_node, volume_to_node

CLICK_MM = 1.5


def passes(route, point):
    return np.linalg.norm(route.points - point, axis=1).min()


def test_the_panel_says_what_is_missing(app, head):
    panel = app.open("VirtualEndoscopy")
    assert not panel.ui.planButton.enabled
    assert "Choose a CT" in panel.ui.promptLabel.text
    app.choose(panel.ui.imageSelector, volume_to_node(head.image, "head"))
    assert "Pick a start" in panel.ui.promptLabel.text


def test_two_clicks_give_a_route_in_world_space(app, head):
    """The scan lies under a transform, and is never changed."""
    image, shift = volume_to_node(head.image, "head"), np.array([40.0, -15, 100])
    moved = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(moved, np.c_[np.eye(4)[:, :3], [*shift, 1]])
    image.SetAndObserveTransformNodeID(moved.GetID())
    panel = app.open("VirtualEndoscopy")
    app.choose(panel.ui.imageSelector, image)
    start, target = head.points["left nostril"] + shift, head.points["nasopharynx"] + shift

    app.click(panel.ui.pickButton)
    assert "Click the start" in panel.ui.promptLabel.text
    app.view("Red").click(start)
    app.wait_until(lambda: "target" in panel.ui.promptLabel.text, 5)
    app.view("Yellow").click(target)
    app.wait_until(lambda: panel.logic.busy, 5)
    app.wait_for_job(panel)

    route = panel.logic.route
    assert panel.ui.statusLabel.text.startswith("Open")
    assert route.points[[0, -1]] == pytest.approx(np.array([start, target]), abs=CLICK_MM)
    assert head.image.sample(route.points - shift).max() < -700
    assert panel.logic.scope.pose.position == pytest.approx(route.points[0])
    assert panel.logic.anatomy.covers(head.points["right frontal sinus"] + shift)
    ends = panel.logic.points.ends
    assert [ends.GetNthControlPointLabel(i) for i in range(ends.GetNumberOfControlPoints())] == [
        "Start",
        "Target",
    ]
    assert np.array_equal(slicer.util.arrayFromVolume(image), head.image.voxels)


def test_further_routes_need_no_job(app, flown, head):
    def pick(button, point):
        before = flown.logic.route
        app.click(button)
        app.view("Red").click(point)
        app.wait_until(lambda: flown.logic.busy or flown.logic.route is not before, 20)
        assert not flown.logic.busy
        return flown.logic.route

    sinus, other_side = head.points["right maxillary sinus"], head.points["nasopharynx"]
    route = pick(flown.ui.targetButton, sinus)
    assert route.points[-1] == pytest.approx(sinus, abs=CLICK_MM)
    assert passes(route, other_side) > 20
    assert passes(pick(flown.ui.waypointButton, other_side), other_side) < 3


def test_dragging_the_target_plans_again(app, flown, head):
    before, view = flown.logic.route, app.view("Yellow")
    view.node.JumpSliceByCentering(*before.target)
    lower = before.target - np.array([0, 3, 14])
    view.drag(view.pixel_of(before.target), view.pixel_of(lower))
    app.wait_until(lambda: flown.logic.route is not before, 20)
    assert flown.logic.route.target == pytest.approx(lower, abs=CLICK_MM)


def test_a_drawn_curve_is_followed(app, flown):
    before = flown.logic.route
    drawn = before.at([0, 12, 25, 40])
    app.click(flown.ui.curveButton)
    for point in drawn:
        app.view("Red").click(point)
    assert flown.logic.route is before
    app.view("Red").click(drawn[-1], button="right")
    app.wait_until(lambda: flown.logic.route is not before, 20)
    assert flown.logic.route.length == pytest.approx(40, abs=3)
    assert max(passes(flown.logic.route, point) for point in drawn) < 2


def test_a_blocked_nose_says_where_and_is_crossed_on_request(app):
    head = generate_head(1.5, blocked="right", blockage_mm=3.5)
    ends = [head.points["right nostril"], head.points["nasopharynx"]]
    panel = app.open("VirtualEndoscopy")
    panel.logic.use_scan(volume_to_node(head.image, "head"))
    panel.logic.set_points(ends)
    anatomy = prepare(head.image, around=ends)
    panel.logic.show_case(anatomy, plan_route(anatomy, ends))

    stop = panel.logic.route.obstruction
    assert panel.ui.statusLabel.text.startswith("Blocked")
    assert "mm of soft tissue" in app.rows(panel.ui.stretchList)[-1][0]
    mark = slicer.util.arrayFromModelPoints(panel.logic.state.stretch_model)
    assert np.linalg.norm(mark - stop.position, axis=1).min() < 3
    app.click_row(panel.ui.stretchList, panel.ui.stretchList.count - 1)
    app.wait(0.4)
    assert app.view("Green").node.GetSliceToRAS().GetElement(1, 3) == pytest.approx(
        stop.position[1]
    )
    assert anatomy.in_air(panel.logic.scope.pose.position)

    app.click(panel.ui.crossBox)
    assert "crossing" in panel.ui.statusLabel.text
    assert panel.logic.route.points[-1] == pytest.approx(ends[1], abs=0.5)


def test_a_point_outside_the_scan_is_explained_and_the_route_kept(app, flown, head):
    before = flown.logic.route
    flown.logic.set_points([head.points["right nostril"], (0, 500, 0)])
    app.click(flown.ui.planButton)
    app.wait_for_job(flown)
    assert "outside" in app.take_message()
    assert flown.logic.route is before


def test_a_segmentation_alone_can_be_flown_without_a_route(app, head):
    panel = app.open("VirtualEndoscopy")
    app.choose(panel.ui.segmentationSelector, segmentation_to_node(head.tissues, "tissues"))
    app.click(panel.ui.exploreButton)
    app.wait_for_job(panel)
    assert panel.logic.route is None
    tip = panel.logic.scope.pose.position
    assert head.image.sample(tip) < -700
    assert (
        min(np.linalg.norm(tip - head.points[f"{side} nostril"]) for side in ("left", "right")) < 15
    )
    assert panel.logic.export.possible() == ("walls",)
