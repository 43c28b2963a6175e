"""The rater's side: the form, the keyboard, blinding and disputes."""

import numpy as np
import slicer

from saakscope.annotation.study import Study
from saakscope.phantoms.brain import Brain

SUPPLIED = "Case2-US-before-tumor"


def grades_on_disk(folder, name=SUPPLIED):
    study = Study(folder)
    return study.status(study.task(name)).grades


def test_a_rater_starts_at_the_first_waiting_mask_with_nothing_preselected(app, empty_desk, folder):
    desk = empty_desk
    desk.open_folder(folder)
    assert "Say who you are" in desk.ui.studyName.text
    desk.become("rater-a")
    assert desk.states == {SUPPLIED: "awaiting grades"}
    buttons = desk.panel.grade_tab.buttons
    assert {code for code, _ in buttons} == {"SMT", "IdT", "ExT"}
    assert not any(button.checked for button in buttons.values())
    assert "1 major improvement needed" in desk.ui.scaleWords.text
    assert not desk.ui.saveGrade.enabled
    assert desk.ui.gradeMissing.text == "SMT has no answer yet."

    truth = Brain(2, 64).true_mask()
    middle = truth.to_world(np.argwhere(truth.voxels).mean(axis=0))
    assert np.linalg.norm(desk.logic.rows.crossing() - middle) < 1
    app.view("Green+").node.SetSliceOffset(7.0)
    assert abs(app.view("Green").node.GetSliceOffset() - 7) < 1e-6


def test_a_round_by_keyboard(app, desk, folder):
    desk.open_mask("Case2-US-after-resection")
    desk.paint(Brain(2, 64).true_mask("after").voxels)
    app.click(desk.ui.submit)
    desk.become("rater-a")
    app.choose(desk.ui.queue, "To grade")
    app.choose(desk.ui.tabs, "Grade")
    app.press("Ctrl+B")
    assert desk.logic.state.task == SUPPLIED

    outline = desk.logic.state.mask.GetDisplayNode()
    app.press("O")
    assert not outline.GetVisibility()
    app.press("O")
    assert outline.GetVisibility()
    start = desk.logic.rows.crossing()
    for key in ("4", "1", "Backspace", "0", "5", "PgUp", "PgUp", "P", "C", "o", "2", "Return"):
        app.press(key)
    (grade,) = grades_on_disk(folder)
    assert (grade.scores, grade.comment) == ({"SMT": 4, "IdT": None, "ExT": 5}, "o2")
    assert abs(np.linalg.norm(grade.pins[0] - start) - 2) < 0.01

    for key in ("3", "2", "Return"):
        app.press(key)
    assert grades_on_disk(folder, "Case2-US-after-resection")[0].scores == {"SMT": 3, "IdR": 2}
    assert desk.states == {}
    assert "No other mask" in desk.ui.notice.text
    assert "Saved what rater-a said of Case2-US-after-resection" in desk.ui.notice.text


def test_a_slip_neither_discards_a_form_nor_changes_the_rater(app, empty_desk, folder):
    desk = empty_desk
    desk.open_folder(folder)
    desk.become("rater-a")
    app.press("Down", desk.ui.person)
    assert desk.logic.state.person == "rater-a"

    app.choose(desk.ui.queue, "All masks")
    app.press("4")
    for leave in (
        lambda: app.click(desk.ui.next),
        lambda: app.click(desk.ui.reload),
        lambda: desk.open_mask("Case1-US-before-tumor"),
        lambda: desk.become("rater-b"),
    ):
        app.answer(False)
        leave()
        assert (desk.logic.state.task, desk.logic.state.answers) == (SUPPLIED, {"SMT": 4})
    app.answer(True)
    app.click(desk.ui.reload)
    assert (desk.logic.state.answers, desk.ui.queue.currentText) == ({}, "All masks")


def test_grading_keys_are_off_in_other_tabs_and_modules(app, desk):
    desk.open_mask(SUPPLIED)
    desk.become("rater-a")
    app.choose(desk.ui.tabs, "Mask")
    app.press("4")
    app.choose(desk.ui.tabs, "Grade")
    desk.logic.drafting.edit()
    desk.logic.changed.emit()
    app.press("4")
    assert desk.logic.state.answers == {}


def test_others_grades_show_nowhere_until_ones_own_is_saved(app, desk):
    desk.open_mask(SUPPLIED)
    desk.become("rater-a")
    desk.logic.sheet.pin()
    desk.grade("rater-a", "ragged", SMT=1, IdT=4, ExT=4)
    desk.become("rater-b")
    assert not desk.ui.feedbackGroup.visible
    assert desk.logic.state.raters_pins.GetNumberOfControlPoints() == 0
    app.click(desk.ui.showReport)
    app.wait_for_job(desk.panel)
    assert desk.logic.reporting.table("scores").GetNumberOfRows() == 0

    desk.grade("rater-b", SMT=5, IdT=4, ExT=4)
    assert "ragged" in desk.ui.feedback.text
    assert desk.logic.state.raters_pins.GetNumberOfControlPoints() == 1
    assert desk.states[SUPPLIED] == "disputed"
    desk.become("chair")
    app.click(desk.ui.rulePass)
    assert desk.states[SUPPLIED] == "passed"
    assert "adjudicated by chair" in desk.ui.openMask.text


def test_an_author_is_told_why_they_cannot_grade(app, desk):
    desk.become("rater-a")
    desk.paint(Brain(1, 64).true_mask().voxels)
    app.click(desk.ui.submit)
    app.choose(desk.ui.tabs, "Grade")
    assert "You are an author" in desk.ui.gradeMissing.text
    assert not desk.ui.formArea.enabled


def test_a_study_defines_its_own_raters_and_criteria(app, desk, folder):
    app.enter(desk.ui.raters, "rater-a, rater-c")
    app.enter(desk.ui.ratersNeeded, 1)
    desk.ui.criteria.item(0, 0).setText("")
    for column, text in enumerate(["Dep", "Depth <i>covered</i>"]):
        desk.ui.criteria.item(4, column).setText(text)
    desk.ui.criteria.setCurrentCell(4, 2)
    slicer.util.findChildren(desk.ui.criteria, className="QLineEdit")[0].text = "Tumour"
    desk.ui.saveSettings.click()  # As on macOS, without taking the focus from that cell.
    desk.open_mask(SUPPLIED)
    desk.grade("rater-c", IdT=3, ExT=3, Dep=3)
    assert desk.states[SUPPLIED] == "passed"
    assert Study(folder).settings.criteria[-1].applies_to == ("tumor",)
    assert slicer.util.findChildren(desk.ui.formArea, text="*Depth <i>covered</i>")
