"""A review with nothing left to grade."""

from saakscope.annotation.study import Study

MASK = "Case2-US-before-tumor"


def test_a_finished_review_reopens_and_a_grade_can_be_changed(app, empty_desk, folder):
    desk = empty_desk
    desk.open_folder(folder)
    for rater in ("rater-a", "rater-b"):
        desk.become(rater)
        app.choose(desk.ui.queue, "All masks")
        desk.open_mask(MASK)
        desk.grade(rater, SMT=4, IdT=4, ExT=4)
    app.reset()

    desk = type(desk)(app)
    desk.open_folder(folder)
    desk.become("rater-a")
    app.choose(desk.ui.queue, "To grade")
    assert desk.states == {}
    app.choose(desk.ui.queue, "All masks")
    assert desk.states[MASK] == "passed"
    desk.open_mask(MASK)
    desk.grade("rater-a", SMT=5, IdT=4, ExT=4)
    study = Study(folder)
    assert sorted(grade.scores["SMT"] for grade in study.status(study.task(MASK)).grades) == [4, 5]
