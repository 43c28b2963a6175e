"""Starting a drawing, the list of drawn slices, and drafts. None of this runs the engine."""

import numpy as np
import pytest
import slicer

from host.transforms import gantry_tilt, put_under_linear, put_under_warp, rigid_matrix
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume
from SaakScopeLib import nodes

DRAWN = [[f"axial slice {index}", "drawn"] for index in (8, 16, 24)]


def start(app, panel, preset="Sinus CT: soft tissue and bone", plane="axial", count=3):
    app.choose(panel.slices.ui.presetBox, preset)
    app.choose(panel.slices.ui.planeBox, plane)
    app.enter(panel.slices.ui.countBox, count)
    app.click(panel.slices.ui.startButton)


def test_the_button_says_what_is_missing(app, balls):
    panel = app.open("SaakSegment")
    said = [panel.slices.ui.segmentNeeds.text]
    nodes.volume_to_node(balls.image, "balls")
    said.append(panel.slices.ui.segmentNeeds.text)
    start(app, panel)
    app.open("SaakSegment")
    assert said == ["Choose a volume.", "Start a drawing, or choose one."]
    assert panel.slices.ui.segmentNeeds.text.startswith("Nothing is drawn")
    assert not panel.slices.ui.segmentButton.enabled


def test_a_preset_opens_the_editor_on_an_oblique_volumes_own_plane(app, panel, balls):
    oblique = Volume(balls.image.voxels, rigid_matrix((25, 10, -20), 7) @ balls.image.affine)
    app.choose(panel.ui.imageSelector, image := nodes.volume_to_node(oblique, "oblique"))
    start(app, panel, "Nasal airway", "coronal")
    app.paint(balls.drawn((20,), 1).labels.voxels > 0, "nasopharynx")
    app.click(panel.guide.next)
    assert app.module == "SegmentEditor"
    assert app.editor.sourceVolumeNode() is image
    segments = nodes.describe_segments(app.editor.segmentationNode())
    assert len(segments) == 5
    assert "360955006^Nasopharynx" in segments[-1].tags["TerminologyEntry"]
    to_ras = slicer.util.arrayFromVTKMatrix(app.view("Green").node.GetSliceToRAS())
    in_view = oblique.to_index(to_ras[:3, 3] + 10 * to_ras[:3, :2].T)
    np.testing.assert_allclose(in_view[:, 1], 9, atol=1e-3)
    app.open("SaakSegment")
    assert app.rows(panel.slices.ui.slicesTable) == [
        [f"coronal slice {i}", "drawn" if i == 20 else "to draw"] for i in (9, 20, 31)
    ]


def test_own_segments_start_with_one_and_another_preset_leaves_a_drawing_alone(app, drawn, balls):
    first = drawn.logic.state.drawing
    start(app, drawn, "Structures at risk")
    assert drawn.logic.state.drawing is not first
    assert len(nodes.segment_ids(first)) == 2
    app.choose(app.open("SaakSegment").slices.ui.drawingSelector, None)
    start(app, drawn, "My own segments")
    assert len(nodes.segment_ids(app.editor.segmentationNode())) == 1


def test_slices_are_proposed_inside_the_region(app, panel):
    roi = panel.slices.ui.roiSelector.addNode()
    assert roi.GetSize()[2] == pytest.approx(31 * 1.5 / 2)
    start(app, panel, count=2)
    assert [row.plane.index for row in panel.logic.drawing.rows()] == [12, 19]


@pytest.mark.parametrize(("axis", "name"), [(0, "axial"), (1, "coronal"), (2, "sagittal")])
def test_painted_slices_are_found_along_any_axis_and_a_click_goes_there(
    app, panel, balls, axis, name
):
    start(app, panel, count=1)
    app.paint(balls.drawn((12, 21), axis).labels.voxels > 0, "bone")
    app.open("SaakSegment")
    rows = app.rows(panel.slices.ui.slicesTable)
    assert [row[0] for row in rows if row[1] == "drawn"] == [f"{name} slice 12", f"{name} slice 21"]
    app.click_row(panel.slices.ui.slicesTable, rows.index([f"{name} slice 21", "drawn"]))
    view = app.view(("Red", "Green", "Yellow")[axis]).node
    centre = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]
    assert balls.image.to_index(centre)[axis] == pytest.approx(21)
    assert panel.slices.ui.segmentButton.enabled


def test_overlaps_and_solid_paint_are_named_beside_the_button(app, drawn, balls):
    one, other = balls.drawn(), balls.drawn((16,))
    segments = (one.segments[0], type(one.segments[0])(3, "<b>twin</b>", (0, 0, 1), layer=1))
    layered = Segmentation((one.layers[0], other.layers[0]), segments)
    app.choose(drawn.slices.ui.drawingSelector, nodes.segmentation_to_node(layered, "layered"))
    assert '"soft tissue" and "<b>twin</b>" overlap' in drawn.slices.ui.segmentNeeds.text
    assert drawn.slices.ui.segmentNeeds.textFormat == 0
    app.choose(
        drawn.slices.ui.drawingSelector, nodes.segmentation_to_node(balls.drawn(range(32)), "solid")
    )
    assert "solid" in drawn.slices.ui.segmentNeeds.text
    assert "--slices" not in drawn.slices.ui.segmentNeeds.text


def test_an_oversampled_cropped_drawing_lands_on_the_right_slices(app, panel, balls):
    fine = Volume.from_spacing(np.zeros((56, 70, 70)), (0.75, 0.5, 0.5), (-14.25, -7.25, -27.375))
    app.choose(
        panel.slices.ui.drawingSelector,
        nodes.segmentation_to_node(balls.drawn().resampled(fine), "fine"),
    )
    assert app.rows(panel.slices.ui.slicesTable) == DRAWN


@pytest.mark.parametrize("warped", [False, True])
def test_the_list_follows_parent_transforms(app, drawn, warped):
    state = drawn.logic.state
    if warped:
        put_under_warp(gantry_tilt, state.image, state.drawing)
        expected = DRAWN
    else:
        put_under_linear(rigid_matrix((0, 0, 0), (0, 0, 3)), state.drawing)
        expected = [[f"axial slice {index}", "drawn"] for index in (10, 18, 26)]
    assert app.rows(drawn.slices.ui.slicesTable) == expected


def test_a_threshold_draft_counts_only_once_accepted_with_its_corrections(app, panel, balls):
    start(app, panel)
    app.click(app.open("SaakSegment").slices.ui.thresholdButton)
    drawing = panel.logic.state.drawing
    assert app.editor.segmentationNode() is not drawing
    correction = np.zeros(balls.truth.shape, bool)
    correction[16, 2:5, 2:5] = correction[12, 15:25, 15:25] = True
    app.paint(correction, "bone")
    app.open("SaakSegment")
    assert {row[1] for row in app.rows(panel.slices.ui.slicesTable)} == {"draft, not accepted"}
    assert not panel.slices.ui.segmentButton.enabled
    assert not balls.labels_of(drawing).any()

    app.click(panel.slices.ui.acceptButton)
    assert app.rows(panel.slices.ui.slicesTable) == [
        [f"axial slice {i}", "drawn"] for i in (5, 12, 16, 26)
    ]
    expected = np.where(correction, 40, balls.drawn((5, 16, 26)).labels.voxels)
    assert np.count_nonzero(balls.labels_of(drawing) != expected) < 10
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [drawing]


def test_accepting_keeps_what_an_oversampled_drawing_had(app, panel, balls):
    fine = Volume.from_spacing(
        np.zeros((32, 80, 96), np.uint8), (1.5, 0.5, 0.5), (-20.25, -10.25, -30)
    )
    fine.voxels[10, 21:44, 33:50] = 3
    labels = Segmentation.from_labels(fine, balls.drawn().segments)
    app.choose(
        panel.slices.ui.drawingSelector, drawing := nodes.segmentation_to_node(labels, "fine")
    )
    start(app, panel, count=1)
    app.click(app.open("SaakSegment").slices.ui.thresholdButton)
    app.click(app.open("SaakSegment").slices.ui.acceptButton)
    after = nodes.segmentation_from_node(drawing, fine)
    np.testing.assert_array_equal(after.mask(after.segments[0]).voxels[10], fine.voxels[10] > 0)
    assert after.mask(after.segments[1]).voxels[16].any()


def test_a_discarded_draft_leaves_the_drawing_as_it_was(app, drawn, balls, tmp_path):
    start(app, drawn, count=2)
    app.open("SaakSegment")
    app.choose(drawn.slices.ui.planeBox, "coronal")
    app.click(drawn.slices.ui.startButton)
    app.click(app.open("SaakSegment").slices.ui.thresholdButton)
    app.save_and_reopen(tmp_path)
    for sure in (False, True):
        app.answer(sure)
        app.click(app.open("SaakSegment").slices.ui.discardButton)
        assert bool(drawn.logic.drawing.draft) != sure
    np.testing.assert_array_equal(
        balls.labels_of(drawn.logic.state.drawing), balls.drawn().labels.voxels
    )
    assert not drawn.slices.ui.draftRow.visible


def test_a_slice_can_be_declared_empty_and_that_taken_back(app, drawn):
    start(app, drawn, count=12)
    app.open("SaakSegment")
    app.click_row(drawn.slices.ui.slicesTable, 0)
    app.click(drawn.slices.ui.emptyButton)
    assert app.rows(drawn.slices.ui.slicesTable)[0] == ["axial slice 1", "empty"]
    assert [plane.index for plane in drawn.logic.drawing.survey().declared] == [1, 8, 16, 24]
    app.click(drawn.slices.ui.emptyButton)
    assert not drawn.logic.drawing.survey().declared
