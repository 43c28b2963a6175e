import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from saakscope.cli import cohort
from saakscope.errors import InputError
from saakscope.files.cohorts import labels_digest, read_record, record_path
from saakscope.files.images import write_image
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.files.tables import read_table
from saakscope.progress import silent
from saakscope.segment.models import Prediction
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume


class Study:
    """A folder of cases, and a model that labels what is above the number in its file."""

    def __init__(self, folder):
        self.folder, self.applied, self.stop_at = folder, 0, None
        self.out = folder / "out"
        (folder / "model").write_text("5")

    def apply(self, image, progress):
        if self.applied == self.stop_at:
            raise KeyboardInterrupt
        self.applied += 1
        progress(0.5, "Thresholding")
        bright = image.voxels > int((self.folder / "model").read_text())
        if not bright.any():
            raise InputError("the model doesn't fit this scan")
        labels = image.with_voxels(bright.astype(np.uint8))
        return Prediction(Segmentation((labels,), (Segment(1, "=bright", (1, 1, 0)),)))

    def scan(self, name, top=9):
        voxels = np.minimum(np.indices((10, 10, 10))[0], top).astype(np.int16)
        write_image(self.folder / name, Volume.from_spacing(voxels, (1, 2, 5)))
        return name

    def run(self, *rows, header="image", progress=silent):
        (self.folder / "cases.csv").write_text("\n".join([header, *rows]), "utf-8")
        args = argparse.Namespace(
            image=self.folder / "cases.csv",
            model=self.folder / "model",
            output=self.out,
            series=None,
        )
        return cohort.run_cohort(args, progress)

    @property
    def table(self):
        return read_table(self.out / "volumes.csv")


@pytest.fixture
def study(tmp_path, monkeypatch):
    made = Study(tmp_path)
    monkeypatch.setattr(cohort, "load_model", lambda path: made)
    return made


def test_it_goes_on_after_bad_cases_and_tabulates_them(study, dicom):
    cut = dicom.series(study.folder / "secret" / "dicom", prefix="1.2.840.")[0]
    os.truncate(cut, 700)
    fractions = []
    rows = ["secret/gone.nii", study.scan("a.nrrd"), study.scan("dark.mha", 2), "secret\\dicom"]
    outcome = study.run(*rows, progress=lambda fraction, step: fractions.append(fraction))
    assert (outcome.status, outcome.data["segmented"], outcome.data["failed"]) == (0, 1, 3)
    assert study.table.text("status") == ["failed", "done", "failed", "failed"]
    assert study.table.numbers("=bright (ml)", allow_blank=True)[1] == 4
    assert study.table.text("note")[2] == "the model doesn't fit this scan"
    assert "gone.nii: No such file" in outcome.warnings[0]
    assert fractions == sorted(fractions)
    assert fractions[-1] > 0.75
    stored = b"".join(path.read_bytes() for path in study.out.rglob("*") if path.is_file())
    assert not any(word in stored for word in (b"secret", b"1.2.840", b"PLACEHOLDER", b"pytest"))


def test_it_fails_if_every_case_does(study):
    assert study.run("gone.nii").status == 2


def test_it_resumes_after_an_interruption(study):
    rows = [study.scan(f"{name}.nrrd") for name in "abc"]
    study.stop_at = 2
    with pytest.raises(KeyboardInterrupt, match="go on from case 3 of 3"):
        study.run(*rows)
    study.stop_at = None
    assert study.run(*rows[::-1]).data["resumed"] == 2
    assert study.applied == 3
    assert study.table.numbers("=bright (ml)").tolist() == [4, 4, 4]


@pytest.mark.parametrize(
    ("change", "volumes", "applied"),
    [
        (lambda study: (study.folder / "model").write_text("7"), [2, 2], 4),
        (lambda study: study.scan("a.nrrd", top=8), [4, 4], 3),
        (lambda study: (study.out / "a.seg.nrrd").unlink(), [4, 4], 3),
        (lambda study: os.truncate(study.out / "a.seg.nrrd", 100), [4, 4], 3),
        (lambda study: record_path(study.out / "a.seg.nrrd").write_text("[]"), [4, 4], 3),
        (lambda study: os.utime(study.folder / "a.nrrd", (0, 0)), [4, 4], 2),
    ],
    ids=["model", "image", "result deleted", "result cut", "record damaged", "only touched"],
)
def test_resuming_redoes_exactly_what_changed(study, change, volumes, applied):
    rows = [study.scan("a.nrrd"), study.scan("b.nii.gz")]
    study.run(*rows)
    change(study)
    study.run(*rows)
    assert (study.table.numbers("=bright (ml)").tolist(), study.applied) == (volumes, applied)


def test_a_corrected_result_is_measured_and_never_replaced(study):
    study.run(study.scan("a.nrrd"))
    corrected = read_segmentation(study.out / "a.seg.nrrd")
    corrected.layers[0].voxels[0] = 1
    write_segmentation(study.out / "a.seg.nrrd", corrected)
    (case,) = study.run("a.nrrd").data["cases"]
    assert (case["status"], case["volumes_ml"]) == ("edited", {"=bright": pytest.approx(5)})
    (study.folder / "model").write_text("7")
    assert "was edited" in study.run("a.nrrd").warnings[0]
    assert read_segmentation(study.out / "a.seg.nrrd").labels.voxels[0].all()


def test_a_renamed_segment_is_a_correction_too(study):
    study.run(study.scan("a.nrrd"))
    result = read_segmentation(study.out / "a.seg.nrrd")
    renamed = replace(result, segments=(replace(result.segments[0], name="bone"),))
    write_segmentation(study.out / "a.seg.nrrd", renamed)
    assert study.run("a.nrrd").data["cases"][0]["status"] == "edited"


@pytest.mark.parametrize("readable", [True, False])
def test_a_drawing_with_the_name_of_a_result_is_never_replaced(study, readable):
    drawing = study.folder / study.scan("out/a.seg.nrrd")
    drawing.write_bytes(before := drawing.read_bytes()[: None if readable else -9])
    assert "move it away" in study.run(study.scan("a.nrrd")).warnings[0]
    assert drawing.read_bytes() == before


def test_an_unforeseen_error_fails_one_case_only(study, monkeypatch):
    faults, apply = [TypeError("unforeseen")], study.apply

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return apply(*arguments)

    monkeypatch.setattr(study, "apply", fail_once)
    study.run(study.scan("a.nrrd"), study.scan("b.nrrd"))
    assert study.table.text("status") == ["failed", "done"]


def test_a_missing_slice_is_noted_also_after_resuming(study, dicom):
    dicom.series(study.folder / "secret", [0, 1, 2, 4, 5])
    for _ in range(2):
        study.run("secret")
        assert study.table.text("note")[0].startswith("slices are missing")


def test_scans_with_the_same_name_get_a_result_each(study):
    study.run(study.scan("left/ct.nrrd"), study.scan("right/CT.nrrd"))
    names = {path.name.lower() for path in study.out.glob("*.seg.nrrd")}
    assert names == {f"{name.lower()}.seg.nrrd" for name in study.table.text("case")}
    assert len(names) == 2


def test_columns_name_the_case_and_its_series(study, dicom):
    for number in (2, 3):
        dicom.series(study.folder / "dicom", range(2 * number), prefix=f"s{number}", number=number)
    study.run("../thin,dicom,3", header="case,image,series")
    assert read_segmentation(study.out / "_thin.seg.nrrd").labels.shape[0] == 6


def test_the_listed_labels_are_never_overwritten(study):
    study.scan("out/a.seg.nrrd")
    with pytest.raises(InputError, match="also an input"):
        study.run(study.scan("a.nrrd") + ",out/a.seg.nrrd", header="image,labels")


def test_the_first_versions_record_opens(tmp_path):
    record_path(tmp_path / "a").parent.mkdir()
    sample = Path(__file__).parents[2] / "samples" / "cohort-record-1.json"
    shutil.copy(sample, record_path(tmp_path / "a"))
    assert read_record(tmp_path / "a").warnings == ["a generated sample"]
    labels = Volume.from_spacing(np.arange(8).reshape(2, 2, 2) % 2)
    assert read_record(tmp_path / "a").labels == labels_digest(Segmentation.from_labels(labels))
