"""Finding a study's cases, and keeping the revisions of its masks."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saakscope.annotation.landmarks import Landmarks
from saakscope.annotation.masks import fingerprint
from saakscope.annotation.records import file_stem
from saakscope.annotation.revisions import NewerRevisionError
from saakscope.annotation.settings import same_person
from saakscope.annotation.study import Study
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.volume import Volume


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_resects_layout_gives_the_papers_mask_names_in_case_order(tmp_path):
    touch(
        tmp_path,
        "MINC/Case2/US/Case2-US-before.mnc",
        *(f"NIFTI/Case2/US/Case2-US-{stage}.nii.gz" for stage in ("after", "before", "during")),
        *("NIFTI/Case2/MRI/Case2-T1.nii.gz", "NIFTI/Case2/MRI/Case2-FLAIR.nii.gz"),
        "NIFTI/Case2/Landmarks/Case2-MRI-afterUS.tag",
        *("Case10_us_before.NII", "._Case11-US-before.nii.gz", "notes.txt"),
    )
    tasks = Study(tmp_path).tasks
    assert [task.name for task in tasks] == [
        *("Case2-US-before-tumor", "Case2-US-during-resection", "Case2-US-after-resection"),
        "Case10-US-before-tumor",
    ]
    assert (tasks[0].ultrasound.suffix, tasks[0].mr.name) == (".gz", "Case2-FLAIR.nii.gz")
    assert [bool(task.landmarks) for task in tasks] == [False, False, True, False]


def test_any_layout_opens_through_a_table_as_excel_saves_it(tmp_path):
    rows = ["Case;Stage;Ultrasound;MR labels", "", "Pé 1;;a\\1.nrrd;l.nrrd", "Pé 1;After;a/2.nrrd;"]
    text = "\r\n".join(["Our cases", *rows])
    (tmp_path / "list.csv").write_bytes(text.encode("utf-8-sig"))
    study = Study(tmp_path / "list.csv")
    assert [task.name for task in study.tasks] == [
        "Pé 1-US-before-tumor",
        "Pé 1-US-after-resection",
    ]
    assert (study.tasks[0].ultrasound, study.tasks[0].mr_labels) == (
        tmp_path / "a/1.nrrd",
        tmp_path / "l.nrrd",
    )
    study.configure(raters=["rater-a"])
    assert Study(tmp_path).tasks == study.tasks


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1.nii\nA,2.nii", "listed twice"),
        ("../a,1.nii", "can't name a file"),
        ("a,", "no ultrasound"),
    ],
)
def test_a_bad_table_is_refused(cli, tmp_path, rows, cause):
    (tmp_path / "cases.csv").write_text(f"case,ultrasound\n{rows}\n")
    assert cause in cli("grades", tmp_path).refusal


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"raters": "ab"},
        {"raters": ["a", "A"]},
        {"raters": [1]},
        {"raters_needed": 0},
        {"criteria": [3]},
        {"cases": 5},
    ],
)
def test_bad_settings_are_refused_by_name(cli, study, change):
    path = study.folder / "study.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert "study.json" in cli("grades", study.folder).refusal


def test_a_folder_without_cases_says_what_is_expected(cli, tmp_path):
    assert "Case1-US-before.nii.gz" in cli("grades", tmp_path).refusal


def test_earlier_revisions_are_kept_and_an_unchanged_mask_adds_none(tumour, ball):
    first = tumour.save(ball(5), submit=False)
    assert tumour.save(ball(5), submit=False) == tumour.store.latest()
    assert tumour.save(ball(6), "colleague").number == 2
    assert np.array_equal(tumour.store.load(first).voxels, ball(5).voxels)
    assert tumour.store.latest().authors == ["annotator", "colleague"]


@pytest.mark.parametrize("radius", [5, 7])
def test_saving_over_a_newer_revision_is_refused(tumour, ball, radius):
    base = tumour.save(ball(5))
    tumour.save(ball(6), "colleague")
    with pytest.raises(NewerRevisionError, match="colleague saved revision 2"):
        tumour.store.save(ball(radius), "annotator", base, submit=True)
    folder = tumour.store.history.folder
    assert sorted(path.name for path in folder.iterdir() if path.is_dir()) == ["0001", "0002"]
    kept = [read_image(path).voxels.sum() for path in folder.glob("refused-annotator-*")]
    assert kept == ([] if radius == 5 else [ball(7).voxels.sum()])


def test_landmarks_are_guarded_in_the_same_way(study):
    store = study.landmarks(study.tasks[0])
    base = store.latest()
    store.save(Landmarks([[1, 2, 3]]), "colleague", base)
    with pytest.raises(NewerRevisionError):
        store.save(Landmarks([[4, 5, 6]]), "annotator", base)
    assert store.latest().landmarks.mr == [[1, 2, 3]]


def test_the_hash_covers_voxels_and_geometry(ball):
    mask = ball(5)
    moved = Volume(mask.voxels, mask.affine + 0.01 * np.eye(4, k=3))
    assert len({fingerprint(m) for m in (mask, ball(5), ball(5.2), moved)}) == 3


def test_a_stored_mask_that_was_overwritten_is_noticed(cli, submitted, ball, tmp_path):
    revision = submitted.store.latest()
    write_image(submitted.store.file(revision), ball(3))
    with pytest.raises(InputError, match="changed since"):
        submitted.store.load(revision)
    exported = cli("grades", submitted.study.folder, "--export", tmp_path / "o", "--all")
    assert "was not exported: revisions/Case1-US-before-tumor/0001/mask.nii.gz" in exported.err
    assert not (tmp_path / "o").exists()


def test_a_supplied_mask_is_graded_and_goes_stale_only_when_its_voxels_change(study, ball):
    path = study.folder / "Case1-US-before-tumor.nii.gz"
    write_image(path, ball(5).crop(np.s_[20:3:-1, 2:, :]))
    study = Study(study.folder)
    task = study.tasks[0]
    assert study.status(task, "rater-a").to_grade
    revision = study.masks(task).latest()
    assert np.array_equal(study.masks(task).load(revision).voxels, ball(5).voxels)
    for rater in ("rater-a", "rater-b"):
        study.grade(task, revision, rater, {"SMT": 4, "IdT": 4, "ExT": 4})
    os.utime(path, (0, 0))
    assert study.status(task).state == "passed"
    write_image(path, ball(5))
    assert study.status(task).state == "passed"
    write_image(path, ball(6))
    assert study.status(task).state == "awaiting grades"


def test_saving_a_supplied_file_again_does_not_undo_corrections(study, ball):
    path = study.folder / "Case1-US-before-tumor.nii.gz"
    write_image(path, ball(5).crop(np.s_[2:, 2:, :]))
    study = Study(study.folder)
    store = study.masks(study.tasks[0])
    store.save(ball(6), "annotator", store.latest(), submit=True)
    write_image(path, ball(5))
    assert np.array_equal(store.load(store.latest()).voxels, ball(6).voxels)
    assert store.latest().submitted


def test_an_old_export_copied_among_the_scans_does_not_undo_a_revision(submitted, ball):
    submitted.save(ball(7))
    write_image(submitted.study.folder / "Case1-US-before-tumor.nii.gz", ball(6))
    study = Study(submitted.study.folder)
    assert study.status(study.tasks[0]).revision.hash == fingerprint(ball(7))


def test_a_supplied_mask_whose_file_is_missing_waits_for_no_rater(tmp_path):
    (tmp_path / "cases.csv").write_text("case,ultrasound,mask\na,1.nii,typo.nii\n")
    (status,) = Study(tmp_path).statuses()
    assert (status.state, status.reason) == ("not started", "its supplied file is missing")


def test_two_patients_with_one_case_name_are_not_mixed(tmp_path):
    touch(tmp_path, "site a/Case1-US-before.nii.gz", "site b/Case1-US-before.nii.gz")
    assert len(Study(tmp_path).tasks) == 1
    (tmp_path / "site b/Case1-US-before.nii.gz").write_text("another")
    with pytest.raises(InputError, match=r"site a.*site b.*differ"):
        Study(tmp_path)


def test_nothing_is_saved_where_a_moved_study_used_to_be(submitted, ball, tmp_path):
    study, base = submitted.study, submitted.store.latest()
    study.folder.rename(tmp_path / "moved")
    for save in (
        lambda: submitted.store.save(ball(7), "annotator", base),
        lambda: study.grade(submitted.task, base, "rater-a", {"SMT": 4, "IdT": 4, "ExT": 4}),
        lambda: study.remember("annotator", submitted.task),
        lambda: study.configure(raters_needed=1),
    ):
        with pytest.raises(InputError, match="folder is gone"):
            save()
    assert not study.folder.exists()


def test_export_writes_passed_masks_with_a_record_and_no_path(cli, submitted, ball, tmp_path):
    folder, out = submitted.study.folder, submitted.study.folder / "export"
    assert cli("grades", folder, "--export", out, "--json").json["exported"] == []
    submitted.grade("rater-a", 4, 4, 4)
    submitted.grade("rater-b", 4, 4, 4)
    cli("grades", folder, "--export", out)
    mask = read_image(out / "Case1/Case1-US-before-tumor.nii.gz")
    assert mask.same_grid(ball(6))
    assert np.array_equal(mask.voxels, ball(6).voxels)
    record = (out / "Case1/Case1-US-before-tumor.json").read_text()
    assert (json.loads(record)["hash"], len(json.loads(record)["grades"])) == (
        fingerprint(ball(6)),
        2,
    )
    assert tmp_path.name not in record

    cli("grades", folder, "--export", out, "--all", "--as", "rater-c")
    assert (out / "Case1/Case1-US-before-tumor.json").read_text() == record

    submitted.save(ball(7))
    assert "earlier export was removed" in cli("grades", folder, "--export", out).err
    assert not list((out / "Case1").iterdir())
    write_image(out / "Case1/Case1-US-before-tumor.nii.gz", ball(2))
    assert "earlier export was kept" in cli("grades", folder, "--export", out).err
    assert "inputs" in cli("grades", folder, "--export", folder).refusal


def test_each_person_resumes_where_they_were(study):
    study.remember("rater-a", study.tasks[1])
    assert (study.resume("Rater-A"), study.resume("rater-b")) == (study.tasks[1], None)
    next((study.folder / "positions").iterdir()).write_text("")
    assert study.resume("rater-a") is None


@given(st.text(), st.text())
def test_any_two_names_get_plain_and_different_files(first, second):
    assert file_stem(first).replace("-", "").isalnum()
    assert (file_stem(first) == file_stem(second)) == same_person(first, second)


def test_an_author_is_known_however_their_accents_are_typed(tumour, ball):
    tumour.study.configure(raters=["rat\u00e9r"])
    tumour.save(ball(5), "Rate\u0301r")
    with pytest.raises(InputError, match="is an author"):
        tumour.grade("rat\u00e9r", 4, 4, 4)


def test_the_sample_of_version_1_opens(tmp_path):
    study = Study(shutil.copytree(Path(__file__).parents[2] / "samples/study-v1", tmp_path / "s"))
    task = study.resume("rater-a")
    status = study.status(task)
    assert (status.state, status.grades[-1].rater) == ("passed", "chair")
    assert status.grades[0].pins == [[1, 2, 3]]
    assert study.masks(task).load(status.revision).voxels.sum() == 64
    assert study.landmarks(task).latest().landmarks.register().used.sum() == 4
