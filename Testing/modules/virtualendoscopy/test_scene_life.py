import pytest
import slicer

from host import ROOT
from VirtualEndoscopyLib.sections.export import ExportSection
from VirtualEndoscopyLib.sections.flight import FlightSection


def models():
    nodes = slicer.util.getNodesByClass("vtkMRMLModelNode")
    return sorted(node.GetName() for node in nodes if not node.GetHideFromEditors())


def test_self_test(app):
    app.self_test("VirtualEndoscopy")


def test_the_manuals_script_runs(app):
    app.run_snippets("docs/virtualendoscopy.md")
    assert slicer.util.getModuleLogic("VirtualEndoscopy").notes.plan.bookmarks


def test_a_saved_scene_opens_where_it_was_left(app, flown, tmp_path):
    logic = flown.logic
    logic.state.lens, logic.state.overview_bone = 45, True
    for distance in (28, 29, 30):
        logic.scope.seek(distance)
    logic.notes.add_bookmark("turbinate", 'à gauche\n<swollen> & "pale" 100%')
    plan, pose, names = logic.notes.plan.to_json(), logic.scope.pose, models()

    app.save_and_reopen(tmp_path)
    assert not logic.notes.node.GetHideFromEditors()  # The Save dialog would skip it.
    assert logic.notes.plan.to_json() == plan
    app.wait_until(lambda: logic.anatomy, 120)
    assert models() == names
    assert logic.optics.angle == 45
    assert logic.scope.pose.matrix == pytest.approx(pose.matrix, abs=1e-3)
    assert flown.section(FlightSection).ui.positionSlider.value == pytest.approx(30, abs=0.5)
    logic.scope.seek(31)
    assert logic.trace.node.GetPolyData().GetNumberOfLines() == 3
    assert app.view("Endoscope").image().mean() > 30


def test_the_sample_scene_opens_with_its_plan_and_rehearsal(app):
    slicer.util.loadScene(str(ROOT / "Testing" / "samples" / "virtualendoscopy-1.mrb"), {})
    logic = app.open("VirtualEndoscopy").logic
    assert logic.state.node.GetParameter("StateVersion") == "1"
    plan = logic.notes.plan
    assert (plan.label, plan.bookmarks[0].name) == ("generated passage", "Plug")
    assert plan.checklist["right"]["Lamina papyracea"].note == "close to the passage"
    assert (logic.optics.angle, logic.state.margin) == (30, 2.5)
    app.wait_until(lambda: logic.anatomy, 120)
    assert logic.rehearsal.shaved
    assert logic.route.status == "open"  # Only through the shaved plug.
    assert logic.scope.distance == pytest.approx(4, abs=0.5)
    assert logic.readings.proximity.nearest[0] == "orbit"


def test_closing_the_scene_stops_the_flight_and_the_job(app, flown):
    view = flown.logic.views.endoscope
    renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
    job = flown.logic.explore()
    flown.logic.scope.play()
    app.close_scene()
    app.wait(0.3)
    assert not job.running
    assert not flown.logic.scope.playing
    assert flown.logic.anatomy is None
    assert not models()
    assert not any(light.GetPositional() for light in renderer.GetLights())
    assert not flown.section(FlightSection).ui.playButton.enabled


def test_deleted_models_come_back_with_the_next_route(app, flown):
    names = models()
    for name in [*names, "Scope pose", "Clearance", "Route figures"]:
        slicer.mrmlScene.RemoveNode(slicer.mrmlScene.GetFirstNodeByName(name))
    flown.logic.scope.seek(10)
    app.click(flown.ui.planButton)
    app.click(flown.section(FlightSection).ui.overviewBoneBox)
    assert len(models()) == len(names)
    assert flown.logic.models.scope.GetParentTransformNode() is flown.logic.state.pose


def test_an_edited_scan_is_noticed_and_not_exported(app, flown):
    image = flown.logic.state.image
    image.GetDisplayNode().SetWindowLevel(400, 40)
    assert not flown.logic.outdated
    slicer.util.arrayFromVolume(image)[0] = 0
    slicer.util.arrayFromVolumeModified(image)
    flown.logic.changed.emit()
    assert "has changed" in flown.ui.warningLabel.text
    assert not flown.section(ExportSection).ui.exportButton.enabled
    app.open("SaakSegment")
    app.open("VirtualEndoscopy")
    app.wait_until(lambda: flown.logic.busy, 5)
