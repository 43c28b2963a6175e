"""Time AnnotationQA's actions in the test host, on the folders that bench_annotation.py made."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from host import application, namespace
from host.user import User
from saakscope.files.images import read_image


def timed(actions):
    seconds = {}
    for name, action in actions.items():
        start = time.perf_counter()
        action()
        seconds[name] = time.perf_counter() - start
    return seconds


def grade(logic):
    for criterion in logic.sheet.form:
        logic.sheet.answer(criterion.code, 4)
    logic.sheet.save()


def one_case(app, logic, folder):
    def open_to_grade():
        logic.open_task("Case1-US-before-tumor")
        for view in ("Red", "Green", "Yellow", "Red+", "Green+", "Yellow+"):
            app.view(view).image()

    logic.open_study(folder)
    logic.set_person("annotator")
    seconds = timed(
        {
            "Refit after excluding a pair": lambda: logic.pairs.toggle_excluded(0),
            "Carry label and FLAIR": lambda: logic.drafting.carry().wait(),
            "Submit": logic.submit,
        }
    )
    logic.worklist.step()
    truth = read_image(folder / "truth-after.nrrd").voxels > 0
    logic.drafting.edit()
    app.paint(truth & (np.arange(len(truth)) % 5 == 0), "resection")
    seconds |= timed({"Save a draft": logic.save})
    app.open("AnnotationQA")
    seconds |= timed({"Fill by interpolation": logic.drafting.fill_by_interpolation})
    logic.submit()
    logic.drafting.restore(1)
    seconds |= timed(
        {
            "Fill from the image": lambda: logic.drafting.fill_from_image().wait(),
            "Submit a revision, measured against the last": logic.submit,
        }
    )
    logic.set_person("rater-a")
    app.choose(app.open("AnnotationQA").ui.tabs, "Grade")
    return seconds | timed(
        {"Open a case to grade": open_to_grade, "Save a grade": lambda: grade(logic)}
    )


def whole_study(app, logic, folder):
    logic.set_person("rater-a")
    return timed(
        {
            "Open the study": lambda: logic.open_study(folder),
            "Read the rest of its list, while the window responds": lambda: app.wait_until(
                lambda: logic.case and not logic.worklist.unread, 120
            ),
            "Save a grade": lambda: grade(logic),
            "Report as tables": lambda: logic.reporting.make_tables().wait(),
        }
    )


def main():
    namespace.install()
    app, results = User(application.start()), {}
    for folder in map(Path, sys.argv[1:]):
        app.reset()
        logic = app.open("AnnotationQA").logic
        is_case = (folder / "truth-after.nrrd").exists()
        results[folder.name] = (
            one_case(app, logic, folder) if is_case else whole_study(app, logic, folder)
        )
    app.reset()
    print(json.dumps(results))


if __name__ == "__main__":
    main()
