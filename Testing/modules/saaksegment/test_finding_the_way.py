"""What a user who has not read the manual relies on."""

import numpy as np
import pytest
import slicer

from host.pythonqt import REPLACED, unwrap
from saakscope.scores import dice
from SaakScopeLib import nodes, views


def start(app, panel):
    app.choose(panel.slices.ui.planeBox, "axial")
    app.enter(panel.slices.ui.countBox, 3)
    app.click(panel.slices.ui.startButton)


def axial_index(app, balls):
    centre = slicer.util.arrayFromVTKMatrix(app.view("Red").node.GetSliceToRAS())[:3, 3]
    return balls.image.to_index(centre)[0]


def test_a_scan_is_drafted_checked_and_segmented_without_leaving_the_editor(app, panel, balls):
    start(app, panel)
    guide = panel.guide
    assert unwrap(app.editor)._effect == "Paint"
    assert guide.note.text.startswith("Axial slice 5 (1 of 3)\nPaint every structure")
    assert not guide.previous.enabled
    app.click(guide.threshold)
    for index in (16, 26):
        app.click(guide.next)
        assert axial_index(app, balls) == pytest.approx(index)
    assert not guide.next.enabled
    assert guide.segment.text == "Accept and segment"
    app.click(guide.segment)
    assert app.module == "SaakSegment"
    app.wait_for_job(panel)
    result = panel.logic.state.result
    assert dice(balls.labels_of(result) == 40, balls.truth == 40) > 0.9

    app.click(panel.slices.ui.editButton)
    assert not result.GetDisplayNode().GetVisibility2D()
    app.click(guide.back)
    assert result.GetDisplayNode().GetVisibility2D()


def test_a_small_organ_is_begun_where_the_user_looks_and_the_slices_lie_in_it(app, panel, balls):
    views.jump_to(balls.image.to_world((24.3, 8, 8)))
    app.view("Red").node.SetFieldOfView(20, 20, 1)
    app.choose(panel.slices.ui.presetBox, "My own segments")
    start(app, panel)
    assert axial_index(app, balls) == pytest.approx(24)
    assert app.view("Red").node.GetFieldOfView()[0] == 20
    assert "paint that axial slice" in panel.guide.note.text
    app.click(panel.guide.next)
    assert app.take_message().startswith("Paint one slice first")

    organ = np.zeros(balls.truth.shape, bool)
    organ[24, 2:15, 2:15] = True  # 13 mm wide, so from slice 20 to 28 at 1.5 mm.
    app.paint(organ, "Segment_1")
    app.click(panel.guide.next)
    assert [row.plane.index for row in panel.logic.drawing.rows()] == [21, 24, 27]
    assert axial_index(app, balls) == pytest.approx(21)
    assert panel.guide.note.text.startswith("Axial slice 21 (1 of 3)")


def test_a_scripts_drawing_stays_when_it_sets_the_volume(drawn, balls):
    state = drawn.logic.state
    drawing, state.image = state.drawing, nodes.volume_to_node(balls.image, "other")
    assert drawn.ui.imageSelector.currentNode() is state.image
    assert state.drawing is drawing


def test_the_guide_is_there_only_for_our_drawing(app, panel):
    start(app, panel)
    app.editor.setSegmentationNode(nodes.new_node("vtkMRMLSegmentationNode", "other"))
    assert not panel.guide.widget.visible
    app.editor.setSegmentationNode(panel.logic.state.drawing)
    assert panel.guide.widget.visible
    app.close_scene()
    assert not panel.guide.widget.visible


def test_another_volume_is_shown_and_does_not_inherit_the_drawing(app, panel, balls):
    start(app, panel)
    app.paint(balls.drawn().labels.voxels > 0, "bone")
    state, ui = app.open("SaakSegment").logic.state, panel.slices.ui
    first, drawing = state.image, state.drawing
    app.choose(panel.ui.imageSelector, other := nodes.volume_to_node(balls.image, "other"))
    assert views.shown_volume() is other
    assert ui.segmentNeeds.text == "Start a drawing, or choose one."
    app.choose(panel.ui.imageSelector, first)
    assert state.drawing is drawing

    app.choose(panel.ui.imageSelector, other)
    app.choose(ui.drawingSelector, drawing)
    assert 'This drawing was made on "balls".' in ui.drawingWarnings.text
    assert ui.segmentButton.enabled


def test_the_volume_in_the_views_is_the_one_first_offered(app, balls):
    nodes.volume_to_node(balls.image, "scout")
    views.show_volume(series := nodes.volume_to_node(balls.image, "series"))
    assert app.open("SaakSegment").ui.imageSelector.currentNode() is series


@pytest.mark.parametrize("name", ["OTHER.SAAK", "no suffix", ""])
def test_the_path_in_the_field_is_the_one_that_is_used(app, panel, name):
    for widget, field in (
        (panel.slices.ui.modelPath, "slices_model"),
        (panel.atlas.ui.modelPath, "atlas_model"),
        (panel.atlas.ui.casesPath, "atlas_cases"),
    ):
        app.enter(widget, "earlier.csv" if "cases" in field else "earlier.saak")
        app.enter(widget, name)
        assert getattr(panel.logic.state, field) == name


def test_a_file_dialog_starts_where_the_last_one_ended(app, monkeypatch, tmp_path):
    from SaakScopeLib.widgets import ask_open_path, ask_save_path

    app.answer(tmp_path / "first.csv")
    ask_open_path("", "")
    monkeypatch.setitem(REPLACED, ("QFileDialog", "getSaveFileName"), lambda *given: given[3])
    assert ask_save_path("", "", "model.saak") == tmp_path / "model.saak"
