"""Drafts survive pauses, changes of case, other people and saved scenes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer

from saakscope.annotation.study import Study
from saakscope.errors import InputError
from saakscope.phantoms.brain import Brain

MASK = "Case1-US-before-tumor"
TRUTH = Brain(1, 64).true_mask()


def store(folder):
    study = Study(folder)
    return study.masks(study.task(MASK))


def saved(folder):
    return store(folder).load(store(folder).latest()).voxels


def paint_and_stay(app, desk):
    app.click(desk.ui.edit)
    app.paint(TRUTH.voxels, "tumor")


def test_a_draft_saves_itself_in_a_pause(app, desk, folder):
    desk.logic.autosave.setInterval(20)
    paint_and_stay(app, desk)
    app.wait_until(lambda: store(folder).latest().number, 10)
    assert np.array_equal(saved(folder), TRUTH.voxels)


def test_a_draft_is_saved_on_changing_case_even_if_hidden(app, desk, folder):
    desk.paint(TRUTH.voxels)
    desk.logic.sheet.toggle_outline()
    nodes = slicer.mrmlScene.GetNumberOfNodes()
    app.click(desk.ui.next)
    assert not desk.logic.case.mask.voxels.any()
    app.click(desk.ui.previous)
    assert np.array_equal(desk.logic.case.mask.voxels, TRUTH.voxels)
    assert store(folder).latest().number == 1
    assert slicer.mrmlScene.GetNumberOfNodes() <= nodes


def test_closing_the_scene_saves_and_resume_returns_to_the_mask(app, desk, folder):
    paint_and_stay(app, desk)
    app.close_scene()
    assert np.array_equal(saved(folder), TRUTH.voxels)
    app.open("AnnotationQA")
    assert desk.states == {}
    app.click(desk.ui.resume)
    desk.open_mask("Case3-US-after-resection")
    app.close_scene()
    app.click(desk.ui.resume)
    assert (desk.logic.state.person, desk.logic.state.task) == (
        "annotator",
        "Case3-US-after-resection",
    )


def test_quitting_saves(app, desk, folder):
    paint_and_stay(app, desk)
    app.quit()
    assert np.array_equal(saved(folder), TRUTH.voxels)


def test_saving_over_a_newer_revision_is_refused_and_loses_neither(app, desk, folder):
    theirs = TRUTH.with_voxels(np.roll(TRUTH.voxels, 3, 0))
    store(folder).save(theirs, "colleague", store(folder).latest())
    desk.paint(TRUTH.voxels)
    assert "colleague saved revision 1" in app.take_message()
    app.click(desk.ui.next)
    assert "colleague saved revision 1" in app.take_message()
    assert desk.logic.state.task == MASK
    app.click(desk.ui.reload)
    assert np.array_equal(desk.logic.case.mask.voxels, theirs.voxels)
    assert slicer.util.getNode(f"{MASK} (unsaved)").GetSegmentation().GetNumberOfSegments() == 1
    assert "kept in the scene" in desk.ui.notice.text


def test_a_saved_scene_keeps_the_case_and_a_half_filled_form(app, desk, folder, tmp_path):
    app.click(desk.ui.worstPair)
    app.click(desk.ui.excludePair)
    desk.paint(TRUTH.voxels)
    app.click(desk.ui.submit)
    desk.become("rater-a")
    app.choose(desk.ui.tabs, "Grade")
    app.click(desk.panel.grade_tab.buttons["SMT", 4])
    app.enter(desk.ui.comment, "so far")
    desk.logic.sheet.pin()

    app.save_and_reopen(tmp_path)
    assert desk.states[MASK] == "awaiting grades"
    assert app.rows(desk.ui.pairTable)[6][3] == "excluded"
    assert desk.panel.grade_tab.buttons["SMT", 4].checked
    for key in ("3", "3", "Return"):
        app.press(key)
    study = Study(folder)
    (grade,) = study.status(study.task(MASK)).grades
    assert (grade.comment, len(grade.pins), store(folder).latest().number) == ("so far", 1, 2)


def test_the_sample_scene_opens_with_its_half_filled_form(app, empty_desk, tmp_path, monkeypatch):
    samples = Path(__file__).parents[2] / "samples"
    shutil.copytree(samples / "study-v1", tmp_path / "study-v1")
    monkeypatch.chdir(tmp_path)  # The sample names its study by a relative path.
    slicer.util.loadScene(str(samples / "annotationqa-1.mrb"), {})
    logic = empty_desk.logic
    assert (logic.status.state, logic.case.mask.voxels.sum()) == ("passed", 64)
    assert (logic.state.answers, logic.sheet.pins) == ({"SMT": 4}, [[1, 2, 3]])


def test_an_old_scene_gives_way_to_newer_landmarks(app, desk, folder, tmp_path):
    study = Study(folder)
    theirs = study.landmarks(study.task(MASK))
    theirs.save(theirs.latest().landmarks.without(0), "colleague", theirs.latest())
    app.save_and_reopen(tmp_path)
    assert len(app.rows(desk.ui.pairTable)) == 14


def test_a_scene_whose_study_has_gone_says_so(app, desk, folder, tmp_path):
    path = str(tmp_path / "scene.mrb")
    slicer.util.saveScene(path, {})
    app.close_scene()
    folder.rename(tmp_path / "moved")
    slicer.util.loadScene(path, {})
    assert "can't be opened" in desk.ui.notice.text


def test_closing_the_scene_or_changing_case_cancels_a_job(app, desk, folder):
    job = desk.logic.drafting.carry()
    app.click(desk.ui.next)
    assert not job.running
    app.click(desk.ui.previous)
    job = desk.logic.drafting.carry()
    app.close_scene()
    assert not job.running
    assert store(folder).latest().number == 0


def test_deleted_nodes_and_a_damaged_scan_leave_the_study_usable(app, desk, folder):
    slicer.mrmlScene.RemoveNode(desk.logic.state.ultrasound)
    assert not desk.ui.edit.enabled
    desk.open_mask(MASK)
    assert desk.ui.edit.enabled
    (folder / "Case2/US/Case2-US-after.nii.gz").write_bytes(b"cut")
    desk.open_mask("Case2-US-after-resection")
    assert "Case2-US-after.nii.gz" in app.take_message()
    assert desk.logic.state.task == MASK


def test_next_goes_past_a_mask_that_will_not_open(app, desk, folder):
    (folder / "Case1/US/Case1-US-during.nii.gz").write_bytes(b"cut")
    app.click(desk.ui.next)
    assert "Case1-US-during.nii.gz" in app.take_message()
    app.click(desk.ui.next)
    assert desk.logic.state.task == "Case1-US-after-resection"


def test_a_damaged_record_is_named_and_leaves_the_other_masks_usable(app, desk, folder):
    desk.paint(TRUTH.voxels)
    app.click(desk.ui.submit)
    record = folder / "revisions" / MASK / "0002/record.json"
    whole = record.read_bytes()
    record.write_bytes(whole[:200])
    app.click(desk.ui.reload)
    assert (desk.states[MASK], desk.logic.case) == ("damaged", None)
    assert f"{MASK}/0002/record.json" in desk.ui.notice.text
    app.click(desk.ui.next)
    assert desk.logic.state.task == "Case1-US-during-resection"
    record.write_bytes(whole)
    desk.open_mask(MASK)
    assert (desk.states[MASK], desk.ui.notice.text) == ("awaiting grades", "")


def test_damaged_landmarks_are_neither_replaced_by_older_ones_nor_saved_over(app, desk, folder):
    desk.logic.pairs.remove(6)
    desk.logic.save()
    (folder / "revisions/Case1-US-before.landmarks/0001/record.json").unlink()
    app.click(desk.ui.reload)
    assert "landmarks/0001/record.json" in desk.ui.notice.text
    assert not desk.logic.pairs.landmarks.mr
    desk.logic.pairs.place("mr", (0, 0, 0))
    with pytest.raises(InputError, match="not saved over it"):
        desk.logic.save()
    app.click(desk.ui.reload)


def test_a_long_list_is_read_between_events_and_then_leads_to_the_waiting_mask(
    app, empty_desk, folder, monkeypatch
):
    desk = empty_desk
    monkeypatch.setattr("AnnotationQALib.worklist._SECONDS_AT_A_TIME", 0)
    monkeypatch.setattr("AnnotationQALib.worklist._MASKS_AT_A_TIME", 1)
    desk.logic.set_person("rater-a")
    desk.logic.open_study(folder)
    assert (desk.logic.case, len(desk.states)) == (None, 1)
    assert "Still reading 6" in desk.ui.studyName.text
    app.wait_until(lambda: not desk.logic.worklist.unread, 10)
    assert list(desk.states) == [desk.logic.state.task] == ["Case2-US-before-tumor"]
    app.choose(desk.ui.queue, "All masks")
    assert list(desk.states) == [task.name for task in Study(folder).tasks]


def test_landmarks_that_lose_to_a_newer_revision_stay_in_the_scene(app, desk, folder):
    study = Study(folder)
    theirs = study.landmarks(study.task(MASK))
    theirs.save(theirs.latest().landmarks.without(0).without(0), "colleague", theirs.latest())
    desk.logic.pairs.remove(6)
    app.click(desk.ui.reload)
    assert len(app.rows(desk.ui.pairTable)) == 13
    assert slicer.util.getNode("mr landmarks*(unsaved)").GetNumberOfControlPoints() == 14


def test_a_loaded_scene_is_taken_up_only_once_slicer_has_made_its_views(app, desk, tmp_path):
    scene, had_case = slicer.mrmlScene, []
    tag = scene.AddObserver(
        scene.EndBatchProcessEvent, lambda *_: had_case.append(desk.logic.has_case)
    )
    try:
        app.save_and_reopen(tmp_path)
    finally:
        scene.RemoveObserver(tag)
    assert (had_case[-1], desk.logic.has_case) == (False, True)
