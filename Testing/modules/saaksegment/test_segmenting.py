"""From drawn slices to a result in the views, by clicking and painting only."""

import re

import numpy as np
import pytest
import slicer

from host.transforms import gantry_tilt, put_under_linear, put_under_warp, rigid_matrix
from saakscope.files.images import read_image, write_image
from saakscope.files.models import read_model
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.scores import dice
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume
from SaakScopeLib import nodes, views


def segment(app, panel):
    app.click(panel.slices.ui.segmentButton)
    app.wait_for_job(panel)
    return panel.logic.state.result


def test_the_nasal_ct_from_loading_to_a_reopened_scene_equals_the_command_line(
    app, cli, real_data, tmp_path
):
    scan = next((real_data / "nasal").glob("*-image.*"))
    truth = read_image(next((real_data / "nasal").glob("*-labels.*")))
    first, *_, last = np.flatnonzero(truth.voxels.any(axis=(1, 2)))
    slices = [round(first + (k + 0.5) / 6 * (last - first)) for k in range(6)]
    drawn = np.zeros(truth.shape, np.uint8)
    drawn[slices] = truth.voxels[slices]

    app.load_volume(scan)
    panel = app.open("SaakSegment")
    app.choose(panel.slices.ui.presetBox, "Nasal airway")
    app.choose(panel.slices.ui.planeBox, "axial")
    app.click(panel.slices.ui.startButton)
    for value, found in enumerate(nodes.describe_segments(app.editor.segmentationNode()), 1):
        app.paint(truth.with_voxels(drawn == value), found.name)
    segment(app, app.open("SaakSegment"))
    shown = app.rows(panel.ui.resultTable)
    app.save_and_reopen(tmp_path)

    write_image(labels := tmp_path / "drawn.nrrd", truth.with_voxels(drawn))
    report = cli("segment", scan, "--labels", labels, "-o", tmp_path / "out.nrrd", "--json").json
    expected = read_segmentation(tmp_path / "out.nrrd").labels
    result = nodes.segmentation_from_node(panel.logic.state.result, expected)
    np.testing.assert_array_equal(result.labels.voxels, expected.voxels)
    assert app.rows(panel.ui.resultTable) == shown
    assert [float(row[1]) for row in shown] == pytest.approx(
        [entry["volume_ml"] for entry in report["segments"]], rel=1e-3
    )


def test_a_result_has_the_users_segments_shows_in_2d_and_3d_and_is_scored(app, drawn, balls):
    state = drawn.logic.state
    views.show_volume(state.image)
    state.drawing.GetDisplayNode().SetAllSegmentsVisibility(False)
    before = [app.view(name).image() for name in ("Green", "1")]
    result = segment(app, drawn)

    assert nodes.describe_segments(result) == nodes.describe_segments(state.drawing)
    assert dice(balls.labels_of(result) == 40, balls.truth == 40) > 0.9
    np.testing.assert_array_equal(balls.labels_of(state.drawing), balls.drawn().labels.voxels)
    for name, image in zip(("Green", "1"), before, strict=True):
        redder = app.view(name).image().astype(int) @ (1, 0, -1) - image.astype(int) @ (1, 0, -1)
        assert np.count_nonzero(redder > 30) > 100, name
    bone = app.rows(drawn.ui.resultTable)[1]
    assert float(bone[1]) == pytest.approx((balls.labels_of(result) == 40).sum() * 1.5e-3, rel=1e-3)
    assert (
        "expected Dice 0." in drawn.ui.resultSummary.text or "1.00" in drawn.ui.resultSummary.text
    )

    app.click(drawn.ui.uncertaintyBox)
    layers = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode()
    assert layers.GetForegroundVolumeID() == state.uncertainty.GetID()
    app.click(drawn.ui.uncertaintyBox)
    assert layers.GetForegroundVolumeID() is None

    assert drawn.ui.compareNeeds.text == "Choose a reference."
    reference = nodes.segmentation_to_node(balls.drawn(range(32)), "truth")
    app.choose(drawn.ui.referenceSelector, reference)
    app.click(drawn.ui.compareButton)
    app.wait_for_job(drawn)
    name, score, *_ = app.rows(slicer.app.layoutManager().tableWidget(0).tableView())[1]
    assert name == "bone"
    assert float(score) == round(dice(balls.labels_of(result) == 40, balls.truth == 40), 3)

    app.click(drawn.ui.endoscopyButton)
    endoscopy = slicer.util.getModuleLogic("VirtualEndoscopy").state
    assert app.module == "VirtualEndoscopy"
    assert (endoscopy.image, endoscopy.segmentation) == (state.image, result)


def test_the_next_slice_is_prefilled_corrected_accepted_and_updates_the_result(
    app, drawn, balls, tmp_path
):
    state = drawn.logic.state
    first = balls.labels_of(segment(app, drawn))
    app.click(drawn.slices.ui.nextButton)
    [plane] = [row.plane for row in drawn.logic.drawing.rows() if row.status != "drawn"]
    prefilled = balls.labels_of(app.editor.segmentationNode())
    np.testing.assert_array_equal(plane.of(prefilled), plane.of(first))
    assert np.count_nonzero(prefilled) == np.count_nonzero(plane.of(first))
    correction = np.zeros(first.shape, bool)
    plane.of(correction)[1:4, 1:4] = True
    app.paint(correction, "bone")

    app.save_and_reopen(tmp_path)
    app.open("SaakSegment")
    assert plane not in drawn.logic.drawing.survey().painted
    assert drawn.slices.ui.segmentNeeds.text == "Accept or discard the draft first."
    app.click(drawn.slices.ui.acceptButton)
    assert drawn.slices.ui.nextNeeds.text == "Update the result first."
    assert drawn.slices.ui.segmentButton.text == "Update"
    result = state.result
    assert segment(app, drawn) is result
    assert (balls.labels_of(result)[correction] == 40).all()
    assert len(state.report["drawn_slices"]) == 4

    # Work by hand on a result is kept: the update goes to a new node.
    views.open_segment_editor(result, state.image)
    app.paint(correction, "bone", erase=True)
    edited = balls.labels_of(result)
    assert segment(app, app.open("SaakSegment")) is not result
    np.testing.assert_array_equal(balls.labels_of(result), edited)


@pytest.mark.parametrize("case", ["own parents", "both tilted", "image tilted"])
def test_the_result_is_right_in_world_space(app, drawn, balls, case):
    state, truth = drawn.logic.state, nodes.segmentation_to_node(balls.drawn(range(32)), "truth")
    if case == "own parents":
        turn, shift = rigid_matrix((20, 0, 30), (4, 5, 6)), rigid_matrix((0, 0, 0), (0, 0, -9))
        put_under_linear(turn, state.image, truth)
        moved = Volume(balls.drawn().labels.voxels, np.linalg.inv(shift) @ balls.image.affine)
        labels = Segmentation.from_labels(moved, balls.drawn().segments)
        nodes.segmentation_to_node(labels, "", node=state.drawing)
        put_under_linear(turn @ shift, state.drawing)
    else:
        put_under_warp(gantry_tilt, state.image, state.drawing, truth)
    if case == "image tilted":
        nodes.segmentation_to_node(
            nodes.segmentation_from_node(state.drawing), "", node=state.drawing
        )
    world = nodes.grid_from_node(state.image)
    found, wanted = (nodes.segmentation_from_node(n, world) for n in (segment(app, drawn), truth))
    assert dice(found.labels.voxels == 40, wanted.labels.voxels == 40) > 0.9
    assert state.report["segments"][1]["volume_ml"] == pytest.approx(5.4, rel=0.1)


def test_a_large_result_gets_its_surfaces_only_when_asked(app, drawn, balls, monkeypatch, tmp_path):
    monkeypatch.setattr("SaakSegmentLib.results._SURFACES_UNASKED", 1000)
    result = segment(app, drawn)
    assert not result.GetSegmentation().ContainsRepresentation("Closed surface")
    app.click(drawn.ui.surfacesButton)
    assert result.GetClosedSurfaceInternalRepresentation("Segment_2").GetNumberOfPolys() > 1000
    assert not drawn.ui.surfacesButton.visible
    assert slicer.util.saveNode(result, str(tmp_path / "result.seg.nrrd"), {})
    assert read_segmentation(tmp_path / "result.seg.nrrd").labels.same_grid(balls.image)


def test_a_region_limits_the_result(app, drawn, balls):
    roi = drawn.slices.ui.roiSelector.addNode()
    roi.SetCenter(*balls.image.to_world((16, 20, 12)))
    roi.SetSize(24, 100, 100)
    labels = balls.labels_of(segment(app, drawn))
    assert labels[12, :, :24].any()
    assert not labels[12, :, 26:].any()


def test_a_saved_model_segments_another_scan_into_a_new_node(app, drawn, balls, tmp_path):
    drawn.logic.state.image.SetName("patient name")
    app.answer(model := tmp_path / "mödel 1.saak")
    app.click(drawn.slices.ui.saveButton)
    app.wait_for_job(drawn)
    first = drawn.logic.state.result
    assert drawn.slices.ui.modelPath.currentPath == str(model)
    assert not re.search("patient name|temporary", str(read_model(model).info))
    other = balls.image.with_voxels(np.roll(balls.image.voxels, 5, axis=2))
    app.choose(drawn.ui.imageSelector, nodes.volume_to_node(other, "other"))
    app.click(drawn.slices.ui.applyButton)
    app.wait_for_job(drawn)
    labels = balls.labels_of(drawn.logic.state.result)
    assert dice(labels == 40, np.roll(balls.truth, 5, axis=2) == 40) > 0.9
    assert dice(balls.labels_of(first) == 40, balls.truth == 40) > 0.9
    assert drawn.slices.ui.segmentButton.text == "Segment"
    assert not drawn.slices.ui.nextButton.visible


def test_a_file_that_is_no_model_is_named_beside_the_button(app, panel, balls, tmp_path):
    app.enter(panel.slices.ui.modelPath, path := tmp_path / "drawn.seg.nrrd")
    assert panel.slices.ui.applyNeeds.text == f"There is no file {path}."
    write_segmentation(path, balls.drawn())
    panel.logic.changed.emit()
    assert panel.slices.ui.applyNeeds.text.startswith(f"{path}: ")
    assert not panel.slices.ui.applyButton.enabled


def test_closing_the_scene_during_a_run_drops_everything_and_the_next_run_works(app, drawn):
    app.click(drawn.slices.ui.segmentButton)
    app.close_scene()
    assert not drawn.logic.busy
    assert drawn.slices.ui.segmentNeeds.text == "Choose a volume."
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    app.run_snippets("docs/install.md")  # The self-test.
    assert len(app.rows(drawn.ui.resultTable)) == 5


def test_inputs_deleted_during_a_run_do_not_lose_the_result(app, drawn, balls):
    app.click(drawn.slices.ui.segmentButton)
    slicer.mrmlScene.RemoveNode(drawn.logic.state.drawing)
    slicer.mrmlScene.RemoveNode(drawn.logic.state.image)
    app.wait_for_job(drawn)
    assert dice(balls.labels_of(drawn.logic.state.result) == 40, balls.truth == 40) > 0.9


def test_sample_data_lists_the_example(app):
    app.load_sample("Generated sinus CT with drawn slices")
    panel = slicer.util.getModuleWidget("SaakSegment")
    assert app.module == "SaakSegment"
    assert [row[1] for row in app.rows(panel.slices.ui.slicesTable)] == ["drawn"] * 6
