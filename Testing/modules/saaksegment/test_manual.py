"""What the manual promises: its snippets run, and a scene of the first version opens."""

import slicer

from host import ROOT


def test_the_scripting_example_runs(app):
    logic = app.run_snippets("docs/saaksegment.md")["logic"]
    assert len(logic.drawing.survey().painted) == 7


def test_the_sample_scene_opens_with_its_result_and_draft(app):
    slicer.util.loadScene(str(ROOT / "Testing" / "samples" / "saaksegment-1.mrb"), {})
    panel = app.open("SaakSegment")
    assert panel.logic.state.node.GetParameter("StateVersion") == "1"
    states = sorted(row[1] for row in app.rows(panel.slices.ui.slicesTable))
    assert states == ["draft, not accepted", "drawn", "drawn", "drawn"]
    assert [row[0] for row in app.rows(panel.ui.resultTable)] == ["soft tissue", "bone"]
    assert panel.slices.ui.segmentButton.text == "Update"
