import numpy as np
import pytest
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.scope import Pose
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume
from SaakScopeLib.nodes import segmentation_from_node, segmentation_to_node, volume_to_node
from VirtualEndoscopyLib.sections.rehearsal import RehearsalSection

ENDS = [(0, 9, 0), (0, -9, 0)]


@pytest.fixture(scope="module")
def plugged():
    """A passage along A with a 3 mm plug, bone to the left and an orbit to the right."""
    grid = Volume.from_spacing(np.zeros((33, 61, 41)), 0.5, (-10, -15, -8))
    r, a, s = np.moveaxis(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    air = (np.hypot(r, s) < 3) & (np.abs(a) > 1.5) & (np.abs(a) < 12)
    image = grid.with_voxels(np.select([air, r < -4], [-1000, 900], 40).astype(np.int16))
    labels = np.select([air, r < -4, r > 4], [0, 2, 3], 1).astype(np.uint8)
    names = ("soft tissue", "bone", "orbit")
    segments = [Segment(value, name, (1, 0, 0)) for value, name in enumerate(names, 1)]
    anatomy = prepare(image, around=ENDS)
    segmentation = Segmentation.from_labels(grid.with_voxels(labels), segments)
    return image, segmentation, anatomy, plan_route(anatomy, ENDS)


@pytest.fixture
def blocked(app, plugged):
    image, segmentation, anatomy, route = plugged
    panel = app.open("VirtualEndoscopy")
    volume = volume_to_node(image, "plugged")
    panel.logic.use_scan(volume, segmentation_to_node(segmentation, "tissues", volume))
    panel.logic.set_points(ENDS)
    panel.logic.show_case(anatomy, route)
    return panel


def cut(logic, tip, direction, bites=6):
    logic.scope.set_pose(Pose.upright(tip, direction))
    for _ in range(bites):
        logic.rehearsal.bite()
        pose = logic.scope.pose
        logic.scope.steer(pose.at(pose.position + pose.forward))
    logic.rehearsal.lift()


def wall_on_the_axis(logic):
    wall = logic.models.soft_tissue
    corners = vtk_to_numpy(wall.GetPolyData().GetPolys().GetConnectivityArray())
    points = slicer.util.arrayFromModelPoints(wall)[corners]
    return ((np.hypot(points[:, 0], points[:, 2]) < 1) & (np.abs(points[:, 1]) < 8)).any()


def test_shaving_opens_a_blocked_route_and_undo_closes_it(app, blocked, plugged):
    logic, ui = blocked.logic, blocked.section(RehearsalSection).ui
    field = plugged[2].field.voxels.copy()
    assert logic.route.status == "blocked"
    cut(logic, (0, 3, 0), (0, -1, 0))
    assert not wall_on_the_axis(logic)
    removed = float(ui.totalsLabel.text.split()[1])
    assert removed == pytest.approx(np.pi * 2**2 * 3.5 / 1000, rel=0.2)
    app.click(ui.replanButton)
    assert logic.route.status == "open"

    app.click(ui.undoButton)
    assert wall_on_the_axis(logic)
    assert "0.000 mL" in ui.totalsLabel.text
    assert blocked.ui.statusLabel.text.startswith("Blocked")
    np.testing.assert_array_equal(plugged[2].field.voxels, field)


def test_a_crossing_is_given_up_once_its_tissue_is_at_risk(app, blocked, plugged):
    logic = blocked.logic
    app.click(blocked.ui.crossBox)
    assert logic.route.crossed
    nerve = segmentation_to_node(plugged[1], "structures")
    nerve.GetSegmentation().GetNthSegment(0).SetName("optic nerve")
    logic.state.risk_segmentation = nerve
    assert logic.route.status == "blocked"
    assert not logic.route.crossed


def test_another_ct_takes_neither_the_segmentation_nor_the_ticks_along(app, blocked, plugged):
    blocked.logic.risks.choose("orbit", False)
    app.choose(blocked.ui.imageSelector, volume_to_node(plugged[0], "another patient"))
    assert blocked.ui.segmentationSelector.currentNode() is None
    assert not blocked.logic.state.risk_choices


def test_the_panel_counts_attempts_on_bone_and_on_segments_at_risk(app, blocked):
    logic, ui = blocked.logic, blocked.section(RehearsalSection).ui
    for side in (-1, 1, 1):
        cut(logic, (0, 7, 0), (side, 0, 0))
        assert 2.5 < side * logic.scope.pose.position[0] < 4.25
    assert "Attempts on orbit: 2\nAttempts on bone: 1\nStopped at orbit." in ui.totalsLabel.text
    app.click(ui.resetButton)
    assert ui.totalsLabel.text == "Removed: 0.000 mL"


def test_a_held_key_is_one_stroke_although_it_repeats(app, blocked):
    logic, view = blocked.logic, app.view("Endoscope")
    logic.rehearsal._timer.setInterval(10**6)  # Ticks come only where the test puts them.
    logic.scope.set_pose(Pose.upright((0, 2.5, 0)))
    view.key_down("x")
    logic.scope.set_pose(Pose.upright((0, 1, 0)))
    view.repeat("X")
    logic.rehearsal._tick()
    view.key_up("x")
    logic.rehearsal._tick()
    assert [len(stroke) for stroke in logic.state.shaving["strokes"]] == [2]


def test_the_result_is_a_new_segmentation_and_the_input_is_untouched(app, blocked, plugged):
    logic, ui = blocked.logic, blocked.section(RehearsalSection).ui
    logic.scope.set_pose(Pose.upright((0, 2.2, 0)))
    app.click(ui.shaveButton)
    app.wait_until(lambda: ui.keepButton.enabled)
    app.click(ui.keepButton)

    def millilitres(node):
        found = segmentation_from_node(node)
        return {s.name: found.mask(s).voxels.sum() * 0.125 / 1000 for s in found.segments}

    before = millilitres(logic.state.segmentation)
    after = millilitres(slicer.util.getNode("After rehearsal"))
    assert before["soft tissue"] == (plugged[1].labels.voxels == 1).sum() * 0.125 / 1000
    assert before["soft tissue"] - after["soft tissue"] == pytest.approx(
        after["shaved (air)"], rel=0.1
    )
    assert after["shaved (air)"] == pytest.approx(logic.rehearsal.shaver.removed_ml, rel=0.1)
    assert (after["bone"], after["orbit"]) == (before["bone"], before["orbit"])


def test_strokes_survive_a_saved_scene_but_not_a_change_of_patient(app, blocked, plugged, tmp_path):
    logic = blocked.logic
    cut(logic, (0, 3, 0), (0, -1, 0))
    cut(logic, (0, 7, 0), (-1, 0, 0))
    removed = logic.rehearsal.shaver.removed_ml
    app.save_and_reopen(tmp_path)
    logic.show_case(*plugged[2:])
    assert logic.rehearsal.shaver.removed_ml == removed
    assert logic.rehearsal.shaver.attempts == {"bone": 1}
    assert not wall_on_the_axis(logic)

    logic.use_scan(volume_to_node(plugged[0], "another"))
    logic.show_case(*plugged[2:])
    assert wall_on_the_axis(logic)
