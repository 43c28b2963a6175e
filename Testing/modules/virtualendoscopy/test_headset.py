import os
import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

from host.pythonqt import wrap
from host.virtual_reality import (
    FIELD_OF_VIEW,
    NEWER_EVENTS,
    SOURCES,
    Hardware,
    pose,
    vtkMRMLVirtualRealityViewNode,
    vtkSlicerVirtualRealityLogic,
)
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.scope import Pose
from saakscope.volume import Volume
from SaakScopeLib.nodes import points_to_node, volume_to_node
from VirtualEndoscopyLib.sections.headset import HeadsetSection

STYLE_MODULE = "vtkSlicerVirtualRealityModuleMRMLDisplayableManagerPython"
GENERATIONS = {
    "2024": {
        "use": lambda vr: vr.click("Select3DEvent"),
        "home": lambda vr: vr.click("Menu3DEvent"),
        "bookmark": lambda vr: flick(vr, "ViewerMovement3DEvent", 1),
        "walls": lambda vr: flick(vr, "ViewerMovement3DEvent", -1),
    },
    "newer": {
        "use": lambda vr: vr.click("RightTriggerClickEvent"),
        "home": lambda vr: vr.click("RightButton2ClickEvent"),
        "bookmark": lambda vr: vr.click("RightButton1ClickEvent"),
        "walls": lambda vr: vr.click("LeftButton1ClickEvent"),
    },
}


def flick(vr, event, side):
    for x in (0.2, 0.8, 1, 0.9, 0.5, 0):
        vr.send(event, stick=(side * x, 0.1))


@pytest.fixture
def vr(app, monkeypatch):
    hardware = Hardware()
    monkeypatch.setattr(slicer.modules, "virtualreality", wrap(hardware.module), raising=False)
    yield hardware
    hardware.uninstall()


@pytest.fixture
def frames(vr, monkeypatch):
    """Run frames at 90 Hz on a scripted clock; `each(fraction)` moves the wearer."""
    ahead, real = [0.0], time.monotonic
    frozen = [None]
    monkeypatch.setattr(time, "monotonic", lambda: frozen[0] or real() + ahead[0])

    def run(count=1, each=lambda fraction: None):
        frozen[0] = time.monotonic()
        for frame in range(count):
            frozen[0] += 1 / 90
            each((frame + 1) / count)
            vr.frame()
        ahead[0], frozen[0] = frozen[0] - real(), None

    return run


def enter(app, panel, frames, mode="Ride along the route"):
    ui = panel.section(HeadsetSection).ui
    panel.logic.changed.emit()
    app.choose(ui.modeBox, mode)
    app.click(ui.startButton)
    frames(2)
    return ui


@pytest.fixture(scope="module")
def tube():
    """A straight passage 2 mm wide along A, closed at both ends."""
    grid = Volume.from_spacing(np.zeros((41, 121, 41)), 0.25, (-5, -15, -5))
    r, a, s = np.moveaxis(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    depth = np.maximum(np.hypot(r, s) - 1, np.abs(a) - 12)
    image = grid.with_voxels(np.clip(-500 + 1000 * depth, -1000, 40).astype(np.int16))
    ends = [(0, 9, 0), (0, -9, 0)]
    anatomy = prepare(image, around=ends)
    return image, anatomy, plan_route(anatomy, ends)


@pytest.fixture
def in_tube(app, vr, tube):
    panel = app.open("VirtualEndoscopy")
    panel.logic.use_scan(volume_to_node(tube[0], "tube"))
    panel.logic.show_case(*tube[1:])
    return panel


def mucosa(picture):
    red, green, _ = np.moveaxis(picture.astype(int), -1, 0)
    return (red > 40) & (red > green + 10)


def test_both_eyes_see_the_lit_walls_of_a_2_mm_passage_from_its_start(app, in_tube, vr, frames):
    enter(app, in_tube, frames)
    head = vr.in_world()
    np.testing.assert_allclose(head[:3, 3], in_tube.logic.route.points[0], atol=1e-3)
    np.testing.assert_allclose(vr.placement[:3, 1], [0, 0, 10], atol=1e-6)
    assert -head[1, 2] < -0.95

    # Leaning half a metre and facing the wall is the worst for the near plane.
    for head in (pose((0.3, 1.6, -0.2), 40, up=20), pose((0.7, 1.6, 0.1), 130, up=20)):
        vr.devices["HMD"] = head
        frames()
        left, right = vr.eyes()
        assert mucosa(left).mean() > 0.97
        assert mucosa(right).mean() > 0.97
        assert (left != right).any()


def test_the_light_falls_off_in_the_headset_as_on_the_desktop(app, flown, vr, frames):
    vr.devices = {"HMD": pose((0, 1.6, 0))}
    flown.logic.state.round_image, flown.logic.state.field_of_view = False, float(FIELD_OF_VIEW)
    enter(app, flown, frames)
    flown.logic.scope.jump(Pose.upright(flown.logic.route.at(35)))
    frames(2)
    flown.logic.scope.jump(Pose.from_matrix(vr.in_world()))

    def redness_ahead(picture):
        y, x = np.array(picture.shape[:2]) // 2
        half = min(x, y) // 8
        return picture[y - half : y + half, x - half : x + half, 0].mean()

    desktop = redness_ahead(app.view("Endoscope").image())
    assert np.mean([redness_ahead(eye) for eye in vr.eyes()]) == pytest.approx(desktop, rel=0.1)


def test_the_scale_and_near_plane_come_back_after_slicervr_resets_them(app, in_tube, vr, frames):
    enter(app, in_tube, frames)
    placement = vr.placement
    vr.view.updateViewFromReferenceViewCamera()
    assert vr.node.GetMagnification() == 10
    frames(2)
    np.testing.assert_allclose(vr.placement, placement, atol=2e-3)
    assert vr.node.GetMagnification() == pytest.approx(100)
    assert vr.renderer.GetActiveCamera().GetClippingRange()[0] == pytest.approx(0.05)


def test_the_ride_is_steady_and_level_and_the_slices_follow(app, flown, vr, frames):
    enter(app, flown, frames)
    vr.click("Select3DEvent")
    frames()
    seats = []
    frames(450, lambda fraction: seats.append(vr.placement @ vr.devices["HMD"]))
    vr.click("Select3DEvent")
    seats = np.array(seats)
    speeds = np.linalg.norm(np.diff(seats[2:, :3, 3], axis=0), axis=1) * 90
    assert speeds == pytest.approx(5, rel=0.05)
    np.testing.assert_allclose(vr.placement[:3, 1], [0, 0, 10], atol=1e-6)
    assert flown.logic.anatomy.in_air(seats[:, :3, 3]).all()
    coronal = app.view("Green").node
    app.wait_until(lambda: abs(coronal.GetSliceToRAS().GetElement(1, 3) - vr.in_world()[1, 3]) < 1)


def test_the_wearer_sees_the_ct_at_the_tip_through_the_wall(app, in_tube, vr, frames):
    enter(app, in_tube, frames)
    in_tube.logic.scope.seek(9)
    vr.devices["HMD"] = pose((0.3, 1.6, -0.2), right=40, up=-35)
    frames()
    for picture in vr.eyes(200):
        grey = np.ptp(picture, axis=-1) < 3
        soft_tissue = (40 + 1000) / 2000 * 255
        assert (grey & (np.abs(picture[..., 0] - soft_tissue) < 3)).sum() > 30
        assert grey.mean() > 0.02


@pytest.mark.parametrize("generation", GENERATIONS)
def test_the_buttons_of_both_generations(app, flown, vr, frames, monkeypatch, generation):
    style = SimpleNamespace(**(NEWER_EVENTS if generation == "newer" else {}))
    module = SimpleNamespace(vtkVirtualRealityViewOpenXRInteractorStyle=style)
    monkeypatch.setitem(sys.modules, STYLE_MODULE, module)
    logic, push = flown.logic, GENERATIONS[generation]
    enter(app, flown, frames)

    push["use"](vr)
    frames(90)
    push["use"](vr)
    frames(30)
    assert logic.scope.distance == pytest.approx(5, abs=0.5)

    vr.devices["HMD"] = pose((0.3, 1.6, -0.2), right=120)
    frames()
    push["bookmark"](vr)
    (bookmark,) = logic.notes.plan.bookmarks
    np.testing.assert_allclose(bookmark.direction, -vr.in_world()[:3, 2], atol=0.01)

    push["walls"](vr)
    shown = [a.GetMapper().GetInput() for a in vr.renderer.GetActors() if a.GetVisibility()]
    assert logic.models.bone.GetPolyData() in shown
    assert logic.models.soft_tissue.GetPolyData() not in shown

    push["home"](vr)
    frames()
    np.testing.assert_allclose(vr.in_world()[:3, 3], logic.route.points[0], atol=1e-3)
    assert -vr.in_world()[:3, 2] @ logic.scope.pose.forward > 0.7
    assert vr.unclaimed == []


def test_a_controller_moves_the_scope_and_walls_stop_its_tip(app, in_tube, vr, frames):
    logic = in_tube.logic
    vr.devices = {"HMD": pose((0, 1.6, 0)), "RightController": pose((0.2, 1.2, -0.3), up=20)}
    enter(app, in_tube, frames, "Scope in hand")

    def move(start, end, **turn):
        def each(fraction):
            at = np.add(start, fraction * np.subtract(end, start))
            vr.devices["RightController"] = pose(at, up=20, **turn)

        frames(20, each)

    move((0.2, 1.2, -0.3), (0.2, 1.2, -0.32))
    np.testing.assert_allclose(logic.scope.pose.position, [0, 4, 0], atol=0.2)
    move((0.2, 1.2, -0.32), (0.3, 1.2, -0.32), right=30)
    assert -1 < logic.scope.pose.position[0] < -0.7
    assert logic.scope.contacts == 1
    np.testing.assert_allclose(logic.scope.pose.forward, [-0.5, -0.866, 0], atol=0.05)

    held = logic.scope.pose.position
    vr.send("ViewerMovement3DEvent", stick=(0, -1))
    move((0.3, 1.2, -0.32), (0.2, 1.2, -0.1))
    vr.send("ViewerMovement3DEvent", stick=(0, 0))
    frames(2)
    np.testing.assert_allclose(logic.scope.pose.position, held, atol=1e-6)

    # A controller that wakes up somewhere else takes hold there.
    vr.devices["RightController"] = pose((-0.4, 0.8, -0.6))
    frames(2)
    np.testing.assert_allclose(logic.scope.pose.position, held, atol=1e-6)

    vr.press("Select3DEvent")
    assert logic.rehearsal.shaver.removed_ml > 0
    vr.awake = False
    logic.headset.check_frames()
    logic.headset.check_frames()
    assert not logic.rehearsal.cutting


def test_the_endoscopes_picture_is_shown_with_the_scope_in_hand(app, in_tube, vr, frames):
    vr.devices = {"HMD": pose((0, 1.6, 0))}
    enter(app, in_tube, frames, "Scope in hand")
    in_tube.logic.headset.copy_picture()
    for picture in vr.eyes():
        assert mucosa(picture[15:50]).mean() > 0.08


def snapshot(vr):
    names = [name for name in dir(type(vr.node)) if name.startswith("_") and name[1].isupper()]
    displays = slicer.util.getNodesByClass("vtkMRMLDisplayNode")
    return (
        {name: getattr(vr.node, name) for name in names},
        (vr.node.GetVisibility(), vr.node.GetActive(), vr.node.GetBackgroundColor()),
        {display.GetID(): set(display.GetViewNodeIDs()) for display in displays},
    )


@pytest.mark.parametrize("already_on", [False, True])
def test_leaving_restores_everything(app, flown, vr, frames, already_on):
    others = points_to_node([(0, 0, 0)], "the user's own").GetDisplayNode()
    vr.logic.SetVirtualRealityActive(already_on)
    vr.node.SetMagnification(2)
    flown.logic.scope.follow()
    before = snapshot(vr)
    if already_on:
        placement, lights = vr.placement, list(vr.renderer.GetLights())
    ui = enter(app, flown, frames)
    assert not vr.view.isGrabObjectsEnabled()
    assert not others.IsDisplayableInView(vr.node.GetID())
    assert others.IsDisplayableInView(app.view("Red").node.GetID())
    app.click(ui.startButton)
    assert snapshot(vr) == before
    if already_on:
        np.testing.assert_allclose(vr.placement, placement, atol=1e-6)
        assert list(vr.renderer.GetLights()) == lights
        assert not list(vr.renderer.GetActors())
        assert vr.view.isGrabObjectsEnabled()
        assert vr.view.isDolly3DEnabled()
        vr.press("Select3DEvent")
        assert vr.unclaimed == ["Select3DEvent"]


def test_without_the_extension_the_panel_says_where_to_get_it(flown):
    ui = flown.section(HeadsetSection).ui
    assert not ui.startButton.enabled
    assert "Extensions Manager" in ui.statusLabel.text


def test_without_a_headset_the_panel_says_so_and_a_second_try_works(app, in_tube, vr, frames):
    vr.plugged_in = False
    before = snapshot(vr)
    ui = enter(app, in_tube, frames)
    assert "No headset answered (Connection failed)" in ui.statusLabel.text
    assert snapshot(vr) == before
    vr.plugged_in = True
    enter(app, in_tube, frames)
    assert ui.statusLabel.text == "In the headset."


def test_a_silent_headset_pauses_the_ride_until_it_is_back(app, in_tube, vr, frames):
    ui = enter(app, in_tube, frames)
    in_tube.logic.state.speed = 1.0
    vr.click("Select3DEvent")
    vr.awake = False
    app.wait_until(lambda: vr.frame() or "asleep or unplugged" in ui.statusLabel.text)
    assert not in_tube.logic.scope.playing
    in_tube.logic.scope.play()
    in_tube.logic.headset.check_frames()
    assert in_tube.logic.scope.playing
    vr.awake = True
    frames()
    assert ui.statusLabel.text == "In the headset."


@pytest.mark.parametrize(
    "drop",
    [
        lambda vr: vr.logic.SetVirtualRealityConnected(False),
        lambda vr: vr.logic.SetVirtualRealityActive(False),
        lambda vr: vr.node.SetError("Connection failed"),
        lambda vr: vr.node.SetXRBackend(1),
        lambda vr: vr._imported(),
    ],
)
def test_when_the_connection_drops_the_desktop_goes_on(app, in_tube, vr, frames, drop):
    ui = enter(app, in_tube, frames)
    drop(vr)
    frames()
    assert "start again" in ui.statusLabel.text
    assert (ui.startButton.text, vr.node.GetMagnification()) == ("Start VR", 10)
    in_tube.logic.scope.seek(4)
    assert in_tube.logic.readings.clearance == pytest.approx(1, abs=0.2)
    enter(app, in_tube, frames)
    assert vr.in_world()[1, 3] == pytest.approx(9, abs=0.3)


def test_closing_the_scene_leaves_vr(app, in_tube, vr, frames):
    enter(app, in_tube, frames)
    renderer = vr.renderer
    app.close_scene()
    frames()
    assert not in_tube.logic.headset.running
    assert not list(renderer.GetActors())
    assert vr.node.GetMagnification() == 10


def test_the_manuals_script_runs(app, in_tube, vr):
    connected = []
    vr.node.AddObserver("ModifiedEvent", lambda node, _: connected.append(node.GetVisibility()))
    app.run_snippets("docs/headset.md")
    assert (any(connected), connected[-1]) == (True, 0)


def test_the_stand_in_has_only_slicervrs_names():
    if not (sources := os.environ.get("SAAKSCOPE_SOURCES")):
        pytest.skip("SAAKSCOPE_SOURCES is not set")
    for kind, folder in (
        (vtkMRMLVirtualRealityViewNode, "MRML"),
        (vtkSlicerVirtualRealityLogic, "Logic"),
    ):
        header = Path(sources, SOURCES, folder, f"{kind.__name__}.h").read_text()
        public = header.split("protected:")[0]
        declared = {*re.findall(r"(\w+)\(", public)}
        declared |= {"".join(pair) for pair in re.findall(r"vtk([GS]et)Macro\((\w+)", public)}
        assert {name for name in vars(kind) if name[0] != "_"} <= declared
