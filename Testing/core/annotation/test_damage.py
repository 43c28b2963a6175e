"""A revision that is cut, or has not fully arrived, spoils its own mask and no other."""

import json
import shutil

import pytest

from saakscope.annotation.revisions import NewerRevisionError
from saakscope.annotation.study import Study
from saakscope.files.images import write_image


def edited(change):
    return lambda path: path.write_text(json.dumps(change(json.loads(path.read_text()))))


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:300]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "not arrived": lambda path: [file.unlink() for file in path.parent.iterdir()],
    "an older one": lambda path: shutil.copy(path.parents[1] / "0001/record.json", path),
    "field lost": edited(lambda record: {k: v for k, v in record.items() if k != "submissions"}),
    "wrong kind": edited(lambda record: record | {"submissions": [1]}),
    "newer version": edited(lambda record: record | {"version": 2}),
    "other frame": edited(lambda record: record | {"coordinates": "LPS mm"}),
}


@pytest.fixture
def passed(submitted):
    for rater in ("rater-a", "rater-b"):
        submitted.grade(rater, 4, 4, 4)
    return submitted


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_named_and_no_older_one_stands_in(cli, passed, ball, tmp_path, damage):
    study, base = passed.study, passed.store.latest()
    cli("grades", study.folder, "--export", tmp_path / "out")
    other = study.masks(study.tasks[1])
    other.save(ball(4), "annotator", other.latest(), submit=True)
    passed.save(ball(7))
    DAMAGE[damage](passed.store.history.place(2) / "record.json")

    run = cli("grades", study.folder, "--export", tmp_path / "out", "--all", "--json").json
    assert [row["state"] for row in run["masks"]] == ["damaged", "awaiting grades"]
    assert run["masks"][0]["reason"].startswith("revisions/Case1-US-before-tumor/0002/record.json")
    assert run["exported"] == ["Case1-US-after-resection"]
    assert "may be out of date" in run["warnings"][-1]
    assert tmp_path.name not in json.dumps(run)
    with pytest.raises(NewerRevisionError, match=r"0002/record\.json.*refused-annotator"):
        passed.store.save(ball(5), "annotator", base)


def test_grades_of_a_revision_that_has_not_arrived_are_pointed_out(cli, passed, ball):
    passed.save(ball(7))
    passed.grade("rater-a", 1, 1, 1)
    assert not passed.status().warning
    shutil.rmtree(passed.store.history.place(2))
    assert "a newer revision may be missing" in cli("grades", passed.study.folder).err


def test_a_damaged_old_revision_does_not_stop_a_new_one(passed, ball):
    passed.save(ball(7), submit=False)
    DAMAGE["cut"](passed.store.history.place(1) / "record.json")
    assert passed.save(ball(7)).comparisons[-1]["dice"] is None
    assert passed.status().state == "awaiting grades"


def test_a_supplied_mask_that_is_cut_later_spoils_only_itself(study, ball):
    path = study.folder / "Case1-US-before-tumor.nii.gz"
    write_image(path, ball(5))
    study = Study(study.folder)
    study.masks(study.tasks[0]).latest()
    path.write_bytes(path.read_bytes()[:60])
    assert [status.state for status in study.statuses()] == ["damaged", "not started"]
