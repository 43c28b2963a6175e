"""From landmarks to a passed and exported mask, by clicks."""

import json

import numpy as np
import slicer

from saakscope.files.images import read_image
from saakscope.phantoms.brain import Brain
from saakscope.scores import dice

MASK = "Case1-US-before-tumor"


def test_a_case_goes_from_landmarks_to_failed_revised_and_passed(app, desk, folder):
    ui, logic, truth = desk.ui, desk.logic, Brain(1, 64).true_mask()
    assert desk.states[MASK] == "not started"

    app.click(ui.worstPair)
    assert app.rows(ui.pairTable)[6][3] == "outlier"
    app.click(ui.excludePair)
    assert [row[3] for row in app.rows(ui.pairTable) if row[3]] == ["excluded"]
    app.click(ui.carry)
    app.wait_for_job(desk.panel)
    assert dice(logic.case.mask.voxels, truth.voxels) > 0.96
    assert "0.0% fell outside the scanned region" in ui.notice.text
    assert logic.state.registered_mr.GetImageData().GetDimensions() == (64, 64, 64)
    assert desk.states[MASK] == "draft"

    spill = np.zeros(truth.shape, bool)
    spill[40:50, 26:38, 26:38] = True
    desk.paint(spill)
    app.click(ui.submit)
    assert desk.states[MASK] == "awaiting grades"

    fault = truth.to_world([45, 32, 32])
    for rater in ("rater-a", "rater-b"):
        desk.become(rater)
        app.choose(ui.queue, "To grade")
        desk.open_mask(MASK)
        app.choose(ui.tabs, "Grade")
        assert not ui.feedbackGroup.visible
        for code, score in {"SMT": 3, "IdT": 4, "ExT": 2}.items():
            app.click(desk.panel.grade_tab.buttons[code, score])
        app.enter(ui.comment, f"<b>spills</b>, says {rater}")
        logic.sheet.jump_to(fault)
        app.click(ui.placePin)
        app.view("Red").click(fault)
        app.click(ui.saveGrade)
        assert logic.state.task == "Case2-US-before-tumor"

    desk.become("annotator")
    app.choose(ui.queue, "To revise")
    assert desk.states == {MASK: "needs revision"}
    desk.open_mask(MASK)
    assert "rater-b: SMT 3, IdT 4, ExT 2. <b>spills</b>, says rater-b" in ui.feedback.text
    app.click_row(ui.pinList, 1)
    assert np.linalg.norm(logic.rows.crossing() - fault) < 1
    desk.paint(spill & ~truth.voxels, erase=True)
    assert desk.states == {MASK: "draft"}
    app.click(ui.submit)

    app.choose(ui.queue, "All masks")
    assert desk.states[MASK] == "awaiting grades"
    desk.grade("rater-a", SMT=4, IdT=4, ExT=5)
    desk.grade("rater-b", SMT=3, IdT=None, ExT=4)
    assert desk.states[MASK] == "passed"

    app.click(ui.exportMasks)
    app.wait_for_job(desk.panel)
    exported = read_image(folder / "export/Case1" / f"{MASK}.nii.gz")
    assert exported.same_grid(read_image(folder / "Case1/US/Case1-US-before.nii.gz"))
    assert dice(exported.voxels > 0, truth.voxels) > 0.96
    record = json.loads((folder / "export/Case1" / f"{MASK}.json").read_text())
    assert "Adaptive fit to 14 pairs" in record["steps"][0]

    app.choose(ui.reportTable, "Between annotators and revisions")
    app.click(ui.showReport)
    app.wait_for_job(desk.panel)
    table = logic.reporting.table("comparisons")
    assert 0.9 < slicer.util.arrayFromTableColumn(table, "dice")[0] < 1
    assert logic.reporting.table("masks").GetCellText(0, 1) == "passed"
    app.answer(folder / "report.html")
    app.click(ui.saveReport)
    app.wait_for_job(desk.panel)
    assert "needs revision" in (folder / "report.html").read_text(encoding="utf-8")

    desk.become("rater-a")
    assert logic.reporting.table("masks") is None
    app.choose(ui.tabs, "Grade")
    assert app.view("Red+").image().max() > 100


def test_self_test(app):
    app.self_test("AnnotationQA")
    assert slicer.util.getModuleLogic("AnnotationQA").status.state == "passed"


def test_sample_data_opens_the_example(app):
    app.load_sample("Generated ultrasound study")
    panel = app.open("AnnotationQA")
    assert len(app.rows(panel.ui.maskTable)) == 7
    assert "Adaptive fit to 15 pairs" in panel.ui.fitSummary.text


def test_the_manuals_snippets_run(app):
    app.open("AnnotationQA")
    assert app.run_snippets("docs/annotationqa.md")["logic"].status.state == "passed"
