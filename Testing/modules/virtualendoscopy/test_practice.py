import csv
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer

from saakscope.endoscopy.scope import Pose
from saakscope.files.runs import read_run
from saakscope.skill.model import ScoreModel
from SaakScopeLib.nodes import points_to_node, segmentation_to_node
from VirtualEndoscopyLib.sections.practice import PracticeSection

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def ui(app, flown, tmp_path):
    ui = flown.section(PracticeSection).ui
    app.answer(tmp_path)
    app.click(ui.folderButton)
    app.enter(ui.traineeEdit, "trainee 1")
    return ui


@pytest.fixture
def fly(flown, monkeypatch):
    """Sample at 10 Hz on a scripted clock, after `each(seconds)` has moved the scope."""
    now = [time.monotonic()]
    monkeypatch.setattr(
        "VirtualEndoscopyLib.practice.recording.time",
        type("Clock", (), {"monotonic": lambda: now[0]}),
    )

    def run(seconds, each):
        for step in range(1, round(seconds * 10) + 1):
            now[0] += 0.1
            each(step / 10)
            flown.logic.practice.sample()

    return run


def shown(app, ui):
    return {title: float(value) for title, value in app.rows(ui.metricsTable)}


def test_a_run_ends_when_all_targets_are_seen_and_shows_its_metrics(app, flown, ui, fly, tmp_path):
    logic, route = flown.logic, flown.logic.route
    logic.state.targets = points_to_node([route.at(20), route.at(40)], "targets")
    logic.scope.seek(30)
    app.click(ui.runButton)
    fly(2, lambda t: logic.scope.seek(10 * t))
    assert "1 of 2 targets seen" in ui.runLabel.text
    on_disk = read_run(tmp_path / "trainee 1" / "run-001.csv")["endoscope"]
    assert on_disk.time[-1] == pytest.approx(2)
    assert "in_margin" not in on_disk.events
    fly(3, lambda t: logic.scope.seek(20 + 10 * t))

    assert ui.runButton.text == "Start run"
    metrics = shown(app, ui)
    assert (metrics["Targets seen"], metrics["Wall contacts"]) == (2, 0)
    assert metrics["Distance moved (mm)"] == pytest.approx(35, abs=2)
    assert metrics["Economy"] == pytest.approx(30 / 35, abs=0.07)
    assert "No model" in ui.scoreLabel.text
    assert ui.chartLabel.visible


def test_keys_lens_shaver_and_margin_are_recorded(app, flown, head, ui, fly):
    logic = flown.logic
    logic.state.risk_segmentation = segmentation_to_node(head.at_risk, "at risk")
    logic.state.margin = 200.0
    app.click(ui.runButton)
    fly(1, lambda t: logic.scope.seek(20 * t))
    for _ in range(8):
        app.view("Endoscope").key_down("d")
        logic.controls._fly(0.3)
        app.view("Endoscope").key_up("d")
    logic.state.lens = 30
    fly(1, lambda t: logic.rehearsal.switch(t < 0.5))
    app.click(ui.runButton)
    metrics = shown(app, ui)
    assert (metrics["Camera uses"], metrics["Shaver uses"], metrics["Wall contacts"]) == (1, 1, 1)
    assert (metrics["Inside risk margin (s)"], metrics["Targets seen"]) == (2, 0)
    assert metrics["Economy"] == 0


def test_a_trackers_run_is_recorded_and_replayed(app, flown, ui, fly):
    logic = flown.logic
    tracker = logic.state.tracker = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")

    def pose_at(t):
        return Pose.upright(logic.route.at(10 + 5 * t) + np.array([0, 0, -8 * t]), (t, -1, 0.2))

    def move(t):
        tracker.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(pose_at(t).matrix))

    move(0)
    app.click(ui.runButton)
    fly(2, move)
    app.click(ui.runButton)
    assert shown(app, ui)["Wall contacts"] >= 1

    logic.practice.replay.start(logic.practice.shown.path)
    logic.practice.replay.step(0.55)
    np.testing.assert_allclose(logic.scope.pose.matrix, pose_at(0.5).matrix, atol=1e-3)
    app.wait_until(lambda: ui.replayButton.text == "Replay")
    np.testing.assert_allclose(logic.scope.pose.matrix, pose_at(2).matrix, atol=1e-3)


def test_a_model_gives_the_score_its_reasons_and_its_warning(app, flown, ui, tmp_path):
    app.answer(SAMPLES / "run-1.csv")
    app.click(ui.openButton)
    app.answer(SAMPLES / "skill-1.model")
    app.click(ui.modelButton)
    assert ui.scoreLabel.text.startswith(f"Score {150 - 20 * np.log(2):.0f} ")
    assert "Raised by: Time (s) 2 (+82)" in ui.scoreLabel.text

    model = ScoreModel.load(SAMPLES / "skill-1.model")
    for change, words in (({"predictive": False}, "Not predictive"), ({"names": ("x",)}, "lacks")):
        replace(model, **change).save(tmp_path / "other")
        flown.logic.practice.use_model(tmp_path / "other")
        assert words in ui.scoreLabel.text


def test_earlier_runs_are_listed_plotted_and_never_overwritten(app, flown, ui, tmp_path):
    own = tmp_path / "Trainee 2"
    own.mkdir()
    shutil.copy(SAMPLES / "run-1.csv", own / "run-002.csv")
    (own / "run-010.csv").write_text("cut")
    app.enter(ui.traineeEdit, "trainee 2")
    assert "run-010.csv" in ui.scoreLabel.text
    app.choose(ui.runBox, "run-002.csv")
    assert shown(app, ui)["Distance moved (mm)"] == 20
    assert ui.chartLabel.visible
    app.click(ui.runButton)
    app.close_scene()
    assert flown.logic.practice.recording is None
    assert read_run(own / "run-011.csv")["endoscope"].time[0] < 1

    (tmp_path / "scores.csv").write_text("an instructor's work")
    app.click(ui.sheetButton)
    with (tmp_path / "scores-2.csv").open() as sheet:
        assert next(csv.DictReader(sheet)) == {
            "trainee": "Trainee 2",
            "score": "",
            "run": "Trainee 2/run-002.csv",
        }


def test_the_panel_says_what_a_run_still_needs(app, flown, ui, tmp_path):
    app.enter(ui.traineeEdit, "../other")
    assert not ui.runButton.enabled
    assert "becomes a folder" in ui.runLabel.text
    app.enter(ui.traineeEdit, "trainee 1")
    flown.logic.state.targets = points_to_node([(900, 0, 0)], "far away")
    app.click(ui.runButton)
    assert "Target 1 lies beyond the walls" in app.take_message()
    assert not list(tmp_path.iterdir())


def test_the_manuals_script_runs(app, flown, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    app.run_snippets("docs/practice.md")
    assert flown.logic.rehearsal.shaver.removed_ml > 0
    assert flown.logic.practice.shown.metrics["distance_mm"] > 5
