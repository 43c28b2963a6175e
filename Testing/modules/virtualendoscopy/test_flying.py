import numpy as np
import pytest
import slicer

from saakscope.endoscopy.proximity import proximity
from saakscope.endoscopy.scope import Pose
from SaakScopeLib.nodes import segmentation_to_node
from VirtualEndoscopyLib.meshes import SCOPE_COLOUR
from VirtualEndoscopyLib.sections.flight import FlightSection
from VirtualEndoscopyLib.sections.settings import OpticsSection


@pytest.fixture
def ui(flown):
    return flown.section(FlightSection).ui


@pytest.fixture
def scope(flown):
    return flown.logic.scope


def camera(app):
    return (
        slicer.modules.cameras.logic()
        .GetViewActiveCameraNode(app.view("Endoscope").node)
        .GetCamera()
    )


def off_plane(view, point):
    matrix = slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())
    return abs((point - matrix[:3, 3]) @ matrix[:3, 2])


def test_scrubbing_moves_camera_slices_and_the_drawn_scope(app, flown, ui):
    app.enter(ui.positionSlider, 30.0)
    tip = flown.logic.route.at(30)
    assert camera(app).GetPosition() == pytest.approx(tip)
    assert camera(app).GetViewUp()[2] > 0.8
    for name in ("Red", "Green", "Yellow", "CrossSection"):
        assert off_plane(app.view(name), tip) < 1e-6
    ahead = flown.logic.route.at(31)
    assert off_plane(app.view("CrossSection"), ahead) == pytest.approx(1, abs=0.02)
    parent = flown.logic.models.scope.GetParentTransformNode()
    assert slicer.util.arrayFromTransformMatrix(parent)[:3, 3] == pytest.approx(tip)


def test_the_views_own_buttons_cannot_turn_the_picture_from_its_side_marks(app, scope):
    camera(app).Azimuth(180)
    app.view("Endoscope").image()
    assert camera(app).GetDirectionOfProjection() == pytest.approx(scope.pose.forward)


def test_in_flight_the_slices_stay_near_and_the_nearest_segment_is_exact(app, flown, scope, head):
    logic = flown.logic
    logic.state.risk_segmentation = segmentation_to_node(head.at_risk, "at risk")
    views, names = [app.view(name) for name in ("Red", "Green", "Yellow")], set()
    ends = (head.points[name] for name in ("left frontal sinus", "right sphenoid sinus"))
    for tip in np.linspace(*ends, 120):
        scope.set_pose(scope.pose.at(tip))
        scope.catch_up()
        assert max(off_plane(view, tip) for view in views) < 1
        if near := logic.readings.proximity:
            assert near.nearest == proximity(logic.anatomy, tip).nearest
            names.add(near.nearest[0])
    assert len(names) > 1


def test_play_pause_and_reverse(app, flown, ui, scope):
    app.enter(ui.speedBox, 30.0)
    app.click(ui.playButton)
    app.wait_until(lambda: ui.positionSlider.value > 5, 20)
    assert ui.playButton.text == "Pause"
    app.click(ui.playButton)
    stopped = scope.distance
    app.wait(0.15)
    assert 5 < scope.distance == stopped < flown.logic.route.length
    app.click(ui.reverseButton)
    app.view("Endoscope").press("Space")
    app.wait_until(lambda: not scope.playing, 20)
    assert scope.distance == 0
    assert ui.playButton.text == "Play"
    assert scope.pose.forward[1] < 0  # Withdrawn, not turned round.


def test_speed_is_in_millimetres_a_second(app, ui, scope):
    app.enter(ui.speedBox, 8.0)
    scope.step(0.5)
    assert scope.distance == 4


def test_a_click_in_a_slice_moves_the_scope_to_the_nearest_air(app, flown, ui, scope, head):
    sinus = head.points["left maxillary sinus"]
    app.view("Green").click(sinus)
    assert scope.pose.position == pytest.approx(sinus, abs=1)

    outwards = sinus - np.arange(0, 20, 0.25)[:, None] * (0, 0, 1)
    in_wall = outwards[np.argmax(head.image.sample(outwards) > -300) + 2]
    app.view("Green").click(in_wall)
    assert np.linalg.norm(scope.pose.position - in_wall) < 3.5
    assert flown.logic.anatomy.in_air(scope.pose.position)

    stays = scope.pose.position
    app.view("Green").click(head.points["nasopharynx"] + (35, 0, 0))
    assert "no air" in ui.refusalLabel.text
    app.view("Green").drag((20, 20), (50, 50))
    assert scope.pose.position is stays


def test_clicks_are_left_alone_in_other_modules(app, scope, head):
    stays = scope.pose.position
    app.open("SaakSegment")
    app.view("Green").click(head.points["left maxillary sinus"])
    assert scope.pose.position is stays


def test_keys_and_mouse_fly_and_the_wall_stops_the_tip(app, flown, ui, scope, head):
    view = app.view("Endoscope")
    scope.jump(Pose.upright(head.points["left maxillary sinus"], (0, -1, 0)))
    start = scope.pose.position
    view.wheel(2)
    assert scope.pose.position - start == pytest.approx([0, -2, 0])
    view.drag((100, 100), (130, 100))
    assert scope.pose.forward[0] < -0.05
    view.press("Up")
    assert scope.pose.forward[2] > 0
    assert camera(app).GetDirectionOfProjection() == pytest.approx(scope.pose.forward)

    app.enter(ui.speedBox, 30.0)
    view.key_down("W")
    app.wait_until(lambda: scope.contacts, 20)
    app.wait(0.3)
    view.key_up("W")
    assert head.airway.labels.sample(scope.pose.position, order=0) in (0, 2)
    assert np.linalg.norm(scope.pose.position - start) < 22
    assert flown.logic.anatomy.in_air(scope.pose.position)
    stopped = scope.pose
    app.wait(0.15)
    assert scope.pose is stopped
    view.press("Home")
    assert scope.pose.position == pytest.approx(flown.logic.route.points[0])


def test_a_held_key_bookmarks_or_plays_only_once(app, flown, scope):
    view = app.view("Endoscope")
    for key in ("B", "Space"):
        view.key_down(key)
        for _ in range(3):
            view.repeat(key)
        view.key_up(key)
    assert len(flown.logic.notes.plan.bookmarks) == 1
    assert scope.playing
    view.press("Space")
    view.press("B")
    assert len(flown.logic.notes.plan.bookmarks) == 2
    assert not scope.playing


def test_a_number_that_is_still_being_typed_counts_at_the_next_click(app, flown, ui):
    ui.speedBox.selectAll()
    app.press("7", ui.speedBox)
    assert flown.logic.state.speed == 5
    app.click(ui.playButton)
    assert flown.logic.state.speed == 7


def test_the_lens_turns_the_camera_off_the_shaft(app, flown, scope):
    optics = flown.section(OpticsSection).ui
    assert not optics.rotationSlider.enabled
    app.choose(optics.lensBox, "70°")
    app.enter(optics.rotationSlider, 90.0)
    looking = np.array(camera(app).GetDirectionOfProjection())
    assert looking @ scope.pose.right == pytest.approx(np.sin(np.radians(70)))
    app.view("Endoscope").press("Q")
    assert optics.rotationSlider.value < 90
    wide = camera(app).GetViewAngle()
    app.enter(optics.fieldSlider, 50.0)
    assert camera(app).GetViewAngle() < wide - 30


def test_the_picture_shows_lit_mucosa_and_obeys_its_controls(app, flown, ui):
    def middle():
        image = app.view("Endoscope").image()
        y, x = np.array(image.shape[:2]) // 4
        return image[y:-y, x:-x].reshape(-1, 3).astype(float), image[1, -2]

    optics = flown.section(OpticsSection).ui
    app.enter(ui.positionSlider, 20.0)
    mucosa, corner = middle()
    assert mucosa.mean() > 55
    assert mucosa[:, 0].min() > 20
    assert mucosa[:, 0].mean() > 1.5 * mucosa[:, 1].mean()
    assert not corner.any()
    app.enter(optics.brightnessSlider, 2.0)
    app.click(optics.roundBox)
    brighter, corner = middle()
    assert brighter.mean() > 1.3 * mucosa.mean()
    assert corner.any()
    app.click(ui.scopeTissueBox)
    app.click(ui.scopeBoneBox)
    bone, _ = middle()
    assert 20 < bone[:, 0].mean() < 1.15 * bone[:, 1].mean()


def test_each_view_has_its_own_toggles(app, flown, ui):
    def shown(wall, view):
        displays = [wall.GetNthDisplayNode(index) for index in range(2)]
        return any(display.GetVisibility(app.view(view).node.GetID()) for display in displays)

    models = flown.logic.models
    app.click(ui.overviewBoneBox)
    app.click(ui.overviewTissueBox)
    assert [shown(models.soft_tissue, "Endoscope"), shown(models.bone, "Endoscope")] == [
        True,
        False,
    ]
    assert [shown(models.soft_tissue, "Overview"), shown(models.bone, "Overview")] == [False, True]
    assert not flown.logic.points.ends.GetDisplayNode().GetVisibility(
        app.view("Endoscope").node.GetID()
    )


def test_the_trace_is_one_model_with_gaps_at_jumps(app, flown, ui, scope):
    for distance in (1, 2, 3, 50, 51):
        scope.seek(distance)
    trace = flown.logic.trace.node
    assert slicer.util.arrayFromModelPoints(trace) == pytest.approx(
        flown.logic.route.at([0, 1, 2, 3, 50, 51]), abs=1e-3
    )
    assert trace.GetPolyData().GetNumberOfLines() == 4
    app.click(ui.traceBox)
    assert not trace.GetDisplayNode().GetVisibility()
    app.click(ui.clearTraceButton)
    assert flown.logic.trace.node is None


def test_a_transform_drives_the_scope(app, flown, scope, head):
    tracker = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "tracker")
    app.choose(flown.section(OpticsSection).ui.trackerSelector, tracker)
    own = flown.logic.state.pose
    for node, place in ((tracker, "nasopharynx"), (own, "left nostril")):
        pose = Pose.upright(head.points[place], (1, -1, 0))
        slicer.util.updateTransformMatrixFromArray(node, pose.matrix)
        assert camera(app).GetPosition() == pytest.approx(pose.position)
        assert slicer.util.arrayFromTransformMatrix(own) == pytest.approx(pose.matrix)
    app.wait_until(lambda: off_plane(app.view("Red"), pose.position) < 1e-6, 5)
    slicer.util.updateTransformMatrixFromArray(tracker, np.diag([0.0, 0, 0, 1]))
    assert scope.pose.position == pytest.approx(pose.position)


def test_each_slice_rings_the_tip(app, flown, scope):
    scope.seek(40)
    for name in ("Red", "CrossSection"):
        image = app.view(name).image()
        rows, columns = np.nonzero((image == SCOPE_COLOUR).all(axis=2))
        middle = (columns.mean(), rows.mean())
        assert middle == pytest.approx(app.view(name).pixel_of(scope.pose.position), abs=2)
