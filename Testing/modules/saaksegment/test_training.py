"""The atlas and shape tabs: train, see the cross-validated Dice, apply."""

from pathlib import Path

import numpy as np
import pytest
import slicer

from saakscope.scores import compare
from SaakScopeLib import nodes
from SaakSegmentLib import examples


@pytest.fixture(autouse=True)
def _coarse_examples(monkeypatch):
    monkeypatch.setattr(examples, "_CASE_SPACING_MM", 4.0)


def open_example(app, title):
    panel = app.open("SaakSegment")
    app.choose(panel.ui.tabs, title)
    app.click(panel.ui.exampleButton)
    return panel


def run(app, panel, button):
    app.click(button)
    app.wait_for_job(panel)


def mean_dice(state):
    result, reference = map(nodes.segmentation_from_node, (state.result, state.reference))
    return np.mean([score.dice for score in compare(result, reference)])


def test_an_atlas_is_trained_shows_its_dice_and_segments_a_new_scan(app, tmp_path):
    panel = open_example(app, "Atlas")
    ui = panel.atlas.ui
    assert ui.applyNeeds.text == "Choose or make a model."
    app.enter(ui.stagesBox, 1)
    app.answer(tmp_path / "jaws.saak")
    run(app, panel, ui.trainButton)
    vote, forest = app.rows(ui.validationTable)
    assert (vote[0], forest[0]) == ("vote", "forest 1")
    assert float(forest[1]) > 0.7
    assert "on 5 scans" in ui.validationSummary.text
    run(app, panel, ui.applyButton)
    assert mean_dice(panel.logic.state) > 0.7
    assert [row[0] for row in app.rows(panel.ui.resultTable)] == ["Mandible", "Maxilla"]


def test_a_shape_model_is_trained_applied_and_restarted_from_a_click(app, tmp_path):
    panel = open_example(app, "Shape model")
    ui, state = panel.shape.ui, panel.logic.state
    app.enter(ui.hullsEdit, "Bladder")
    app.answer(tmp_path / "pelvis.saak")
    run(app, panel, ui.trainButton)
    assert "Cross-validated Dice 0." in ui.validationSummary.text
    run(app, panel, ui.applyButton)
    assert mean_dice(state) > 0.75
    [found] = nodes.points_from_node(state.start)
    assert ui.startLabel.text == "Start: automatic"

    app.click(ui.placeButton)
    app.view("Red").click(clicked := found + np.array([4, -4, 0]))
    assert ui.startLabel.text == "Start: your point"
    run(app, panel, ui.applyButton)
    np.testing.assert_allclose(state.report["start"], clicked, atol=1)
    assert mean_dice(state) > 0.75
    app.click(ui.automaticButton)
    assert panel.logic.start.corrected is None


def test_a_start_placed_on_one_volume_is_not_used_for_another(app, panel, balls):
    app.click(panel.shape.ui.placeButton)
    app.view("Red").click((1, 2, 0))
    assert panel.logic.start.corrected is not None
    app.choose(panel.ui.imageSelector, nodes.volume_to_node(balls.image, "other"))
    assert panel.logic.start.corrected is None


def test_cancelled_training_leaves_no_model_and_too_few_cases_are_named(app, tmp_path):
    panel = open_example(app, "Shape model")
    ui = panel.shape.ui
    app.answer(tmp_path / "pelvis.saak")
    app.click(ui.trainButton)
    app.wait_until(lambda: panel.job_bar.step.text != "Starting" or not panel.logic.busy)
    app.click(panel.job_bar.cancel)
    assert not list(tmp_path.iterdir())
    assert not list(Path(slicer.app.temporaryPath).glob("saakscope-*"))

    cases = Path(ui.casesPath.currentPath)
    few = cases.with_name("few.csv")
    few.write_text("\n".join(cases.read_text().splitlines()[:3]))
    app.enter(ui.casesPath, few)
    app.answer(tmp_path / "pelvis.saak")
    run(app, panel, ui.trainButton)
    assert "few.csv" in app.take_message()
    assert not ui.modelPath.currentPath
