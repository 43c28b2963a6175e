import shutil

import pytest

from saakscope.annotation.study import Study
from saakscope.phantoms.brain import write_cases


@pytest.fixture(scope="session")
def _generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    write_cases(folder, ultrasound_side=64)
    Study(folder).configure(raters=["rater-a", "rater-b"])
    return folder


@pytest.fixture
def folder(_generated, tmp_path):
    """A fresh copy of the generated study, whose ultrasounds have 64 voxels a side."""
    return shutil.copytree(_generated, tmp_path / "étude one")


class Desk:
    """The panel, with the moves that most tests make."""

    def __init__(self, app):
        self.app = app
        self.panel = app.open("AnnotationQA")
        self.ui, self.logic = self.panel.ui, self.panel.logic

    def open_folder(self, folder):
        self.app.answer(folder)
        self.app.click(self.ui.openFolder)

    def become(self, name):
        if name.startswith("rater"):
            self.app.choose(self.ui.person, name)
        else:
            self.app.answer(name)
            self.app.choose(self.ui.person, "Someone else...")

    def open_mask(self, name):
        self.app.click_row(self.ui.maskTable, list(self.states).index(name))

    @property
    def states(self):
        return dict(self.app.rows(self.ui.maskTable))

    def paint(self, mask, erase=False):
        self.app.click(self.ui.edit)
        self.app.paint(mask, self.logic.case.task.structure, erase)
        self.app.click(self.panel.mask_tab.guide.back)

    def grade(self, rater, comment="", **scores):
        self.become(rater)
        for code, score in scores.items():
            self.app.choose(self.ui.tabs, "Grade")
            self.app.click(self.panel.grade_tab.buttons[code, score])
        self.app.enter(self.ui.comment, comment)
        self.logic.sheet.save()


@pytest.fixture
def empty_desk(app):
    return Desk(app)


@pytest.fixture
def desk(empty_desk, folder):
    """The annotator has the first mask open."""
    empty_desk.open_folder(folder)
    empty_desk.become("annotator")
    return empty_desk
