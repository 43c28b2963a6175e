import numpy as np
import pytest

from saakscope.annotation.study import Study
from saakscope.files.images import write_image
from saakscope.volume import Volume


@pytest.fixture
def ball():
    """Makes masks on the grid of the `study` fixture's scans."""

    def make(radius):
        distance = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0)
        return Volume.from_spacing(distance < radius, 0.5, (3, -2, 7))

    return make


@pytest.fixture
def study(tmp_path, ball):
    """One case with a tumour and a cavity to draw, and three raters of whom two are needed."""
    for stage in ("before", "after"):
        write_image(tmp_path / "study" / f"Case1-US-{stage}.nii.gz", ball(11))
    made = Study(tmp_path / "study")
    made.configure(raters=["rater-a", "rater-b", "rater-c"])
    return made


class Mask:
    """The first task of a study, with short ways to submit and grade it."""

    def __init__(self, study):
        self.study, self.task = study, study.tasks[0]
        self.store = study.masks(self.task)

    def save(self, mask, by="annotator", submit=True):
        return self.store.save(mask, by, self.store.latest(), submit=submit)

    def grade(self, rater, *scores, comment=""):
        revision = self.store.latest()
        codes = [criterion.code for criterion in self.study.form(self.task, revision)]
        answers = dict(zip(codes, scores, strict=True))
        return self.study.grade(self.task, revision, rater, answers, comment)

    def status(self, viewer=None):
        return Study(self.study.folder).status(self.task, viewer)


@pytest.fixture
def tumour(study):
    return Mask(study)


@pytest.fixture
def submitted(tumour, ball):
    tumour.save(ball(6))
    return tumour
