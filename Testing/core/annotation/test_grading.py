"""The rules by which masks pass, and who may see and give grades."""

from dataclasses import replace

import pytest

from saakscope.annotation.settings import Criterion
from saakscope.annotation.study import Study
from saakscope.errors import InputError


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [
        ((3, 3, 3), (3, 3, 3), "passed"),
        ((3, 3, 3), (5, 5, 5), "passed"),
        ((4, 4, None), (4, 4, 3), "passed"),
        ((5, 5, 2), (5, 5, 3), "needs revision"),
        ((5, 5, None), (5, 5, 2), "needs revision"),
        ((None, 5, 2), (None, 5, 2), "needs revision"),
        ((4, 4, 2), (4, 4, 4), "disputed"),
        ((1, 1, 1), (1, 1, 3), "disputed"),
        ((4, 4, None), (4, 4, None), "disputed"),
        ((4, 4, 4), (None, None, None), "disputed"),
    ],
)
def test_two_grades_decide(submitted, first, second, state):
    submitted.grade("rater-a", *first)
    assert submitted.status().state == "awaiting grades"
    submitted.grade("rater-b", *second)
    assert submitted.status().state == state


def test_states_before_grading(tumour, ball):
    tumour.save(ball(0), submit=False)
    assert tumour.status().state == "not started"
    tumour.save(ball(4), submit=False)
    assert tumour.status().state == "draft"
    with pytest.raises(InputError, match="not been submitted"):
        tumour.grade("rater-a", 4, 4, 4)
    tumour.save(ball(0))
    assert tumour.status().state == "deliberately empty"
    tumour.grade("rater-a", 1)
    tumour.grade("rater-b", 1)
    assert tumour.status().state == "needs revision"


def test_a_rater_counts_once_by_their_latest_grade_and_history_is_kept(submitted):
    submitted.grade("rater-a", 1, 1, 1)
    submitted.grade("RATER-A ", 4, 4, 4)
    assert submitted.status().state == "awaiting grades"
    submitted.grade("rater-b", 4, 4, 4)
    assert (submitted.status().state, len(submitted.status().history)) == ("passed", 3)


def test_a_changed_mask_returns_to_the_queue(submitted, ball):
    seen = submitted.store.latest()
    for rater in ("rater-a", "rater-b"):
        submitted.grade(rater, 2, 2, 2, comment="too small")
    submitted.save(ball(7), submit=False)
    drafting = submitted.status("annotator")
    assert (drafting.state, drafting.to_revise, drafting.grades[0].comment) == (
        "draft",
        True,
        "too small",
    )
    submitted.save(ball(7))
    status = submitted.status("rater-a")
    assert (status.state, status.to_grade, status.grades) == ("awaiting grades", True, [])
    with pytest.raises(InputError, match="revised after you opened"):
        submitted.study.grade(submitted.task, seen, "rater-a", {"SMT": 4, "IdT": 4, "ExT": 4})


def test_only_listed_raters_who_are_not_authors_may_grade(tumour, ball):
    tumour.save(ball(7), "Rater-A")
    revision = tumour.save(ball(6))
    own = tumour.grade("rater-b", 5, 5, 5)
    tumour.study.grade_book.append(replace(own, rater="rater-a", hash=revision.hash))
    assert [grade.rater for grade in tumour.status().grades] == ["rater-b"]
    with pytest.raises(InputError, match="author"):
        tumour.grade("rater-a", 5, 5, 5)
    with pytest.raises(InputError, match="list of raters"):
        tumour.grade("visitor", 5, 5, 5)
    with pytest.raises(InputError, match="1 to 5"):
        tumour.grade("rater-c", 5, 5, 6)


def test_an_undone_slip_of_a_raters_brush_changes_nothing(submitted, ball):
    submitted.grade("rater-a", 5, 5, 5)
    submitted.grade("rater-b", 5, 5, 5)
    submitted.save(ball(7), "rater-a", submit=False)
    submitted.save(ball(6), "rater-a", submit=False)
    assert submitted.status().state == "passed"


def test_a_rater_learns_nothing_before_grading(submitted):
    submitted.grade("rater-a", 1, 1, 1)
    submitted.grade("rater-b", 1, 1, 1)
    for viewer in ("rater-c", ""):
        blind = submitted.status(viewer)
        assert (blind.state, blind.grades, blind.history, blind.to_revise) == (
            "awaiting grades",
            [],
            [],
            False,
        )
    assert len(submitted.status("rater-a").grades) == len(submitted.status("annotator").grades) == 2


def test_a_ruling_settles_a_dispute_until_a_grade_in_it_changes(submitted):
    def rule(by, passes):
        submitted.study.adjudicate(submitted.task, submitted.store.latest(), by, passes)

    submitted.grade("rater-a", 5, 5, 5)
    with pytest.raises(InputError, match="not disputed"):
        rule("chair", True)
    submitted.grade("rater-b", 5, 5, 2)
    with pytest.raises(InputError, match="author"):
        rule("annotator", True)
    rule("chair", False)
    assert submitted.status().state == "needs revision"
    submitted.grade("rater-b", 5, 5, 1)
    assert submitted.status().state == "disputed"
    rule("chair", True)
    assert submitted.status().state == "passed"
    submitted.grade("rater-c", 1, 1, 1)
    assert submitted.status().state == "disputed"


def test_a_new_criterion_sends_masks_back_to_the_raters(submitted):
    submitted.grade("rater-a", 5, 5, 5)
    submitted.grade("rater-b", 5, 5, 5)
    study = submitted.study
    study.configure(criteria=[*study.settings.criteria, Criterion("Dep", "Depth")])
    assert submitted.status("rater-a").to_grade
    assert submitted.status("rater-a").history == submitted.status().history
    with pytest.raises(InputError, match="no criterion applies"):
        study.configure(criteria=[Criterion("Dep", "Depth", ["tumor"])])


def test_whoever_declares_a_mask_empty_cannot_confirm_it(tumour, ball):
    tumour.save(ball(5), submit=False)
    tumour.save(ball(0), submit=False)
    tumour.save(ball(0), "rater-a")
    with pytest.raises(InputError, match="author"):
        tumour.grade("rater-a", 5)


def test_an_open_study_follows_new_settings_and_does_not_save_over_them(submitted):
    first, second = Study(submitted.study.folder), Study(submitted.study.folder)
    submitted.grade("rater-a", 5, 5, 5)
    submitted.grade("rater-b", 5, 5, 5)
    submitted.study.configure(raters_needed=3)
    assert first.status(submitted.task).state == "awaiting grades"
    with pytest.raises(InputError, match="someone else"):
        second.configure(raters=["rater-a"])
    assert second.settings.raters_needed == 3


def test_the_latest_grade_counts_when_syncing_has_split_a_raters_file(submitted):
    submitted.grade("rater-a", 5, 5, 5)
    (file,) = submitted.study.grade_book.folder.iterdir()
    shared = file.read_bytes()
    submitted.grade("rater-a", 2, 2, 2)
    file.rename(file.with_stem(f"{file.stem} (conflicted copy)"))
    file.write_bytes(shared)
    status = submitted.status()
    assert (status.grades[0].scores["SMT"], len(status.history)) == (2, 2)
