"""``saakscope segment`` and ``saakscope demo`` as a user runs them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import protocol
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation
from saakscope.segmentation import Segmentation


def scores(path, truth, slices):
    return protocol.structure_dice(read_segmentation(path).labels.voxels, truth, 0, slices)


def test_tissue_classes_keep_their_values_names_colours_and_drawn_voxels(cli, draw, head, tmp_path):
    soft, bone = head.tissues.segments
    segments = (
        replace(soft, value=300),
        replace(bone, value=7),
        replace(bone, value=9, name="spare"),
    )
    truth = np.array([0, 300, 7], np.uint16)[head.tissues.labels.voxels]
    scan, drawn, slices = draw(
        head.image, Segmentation.from_labels(head.image.with_voxels(truth), segments)
    )
    before = scan.read_bytes(), drawn.read_bytes()
    output, doubt = tmp_path / "résultat 1.SEG.NRRD", tmp_path / "doubt.nii.gz"

    report = cli(
        "segment", scan, "--labels", drawn, "-o", output, "--uncertainty", doubt, "--json"
    ).json

    result = read_segmentation(output)
    assert [(s.value, s.name) for s in result.segments] == [(s.value, s.name) for s in segments]
    np.testing.assert_allclose(
        [s.colour for s in result.segments], [s.colour for s in segments], atol=1e-3
    )
    assert result.labels.same_grid(head.image)
    assert np.array_equal(result.labels.voxels[slices], truth[slices])
    true_dice = scores(output, truth, slices)
    assert min(true_dice) > 0.88
    assert report["expected_dice"] == pytest.approx(np.mean(true_dice), abs=0.05)
    assert [entry["index"] for entry in report["drawn_slices"]] == slices
    assert report["next_slice"]["index"] not in slices
    assert report["segments"][2] == {
        "name": "spare",
        "value": 9,
        "volume_ml": 0,
        "expected_dice": None,
    }
    assert 0.3 < read_image(doubt).voxels.max() <= 1
    assert (scan.read_bytes(), drawn.read_bytes()) == before


def test_same_input_same_output(cli, draw, head, tmp_path):
    scan, drawn, _ = draw(head.image, head.airway, count=6, axis=1)
    for name in ("a.nrrd", "b.nrrd"):
        assert (
            "Drawn: coronal:" in cli("segment", scan, "--labels", drawn, "-o", tmp_path / name).out
        )
    assert (tmp_path / "a.nrrd").read_bytes() == (tmp_path / "b.nrrd").read_bytes()


def test_the_real_nose_from_six_slices(cli, draw, real_data, tmp_path):
    image, truth = protocol.load_case(*protocol.case_paths(real_data, "nasal")[0])
    scan, drawn, slices = draw(image, Segmentation.from_labels(image.with_voxels(truth)), count=6)
    cli("segment", scan, "--labels", drawn, "-o", tmp_path / "out.nii.gz")
    assert np.mean(scores(tmp_path / "out.nii.gz", truth, slices)) > 0.9


def test_bad_input_names_the_file_and_the_cause_and_writes_nothing(cli, draw, head, tmp_path):
    scan, drawn, _ = draw(head.image, head.tissues)
    paint = read_segmentation(drawn).labels
    empty, astray, cut = (tmp_path / f"{name}.nrrd" for name in ("empty", "astray", "cut"))
    write_image(empty, paint.with_voxels(0 * paint.voxels))
    write_image(
        astray, replace(paint, affine=paint.affine + np.outer([1, 0, 0, 0], [0, 0, 0, 900]))
    )
    cut.write_bytes(scan.read_bytes()[:-999])
    output = tmp_path / "out.nrrd"
    for arguments, culprit, cause in [
        ((scan, "--labels", empty), empty, "nothing is drawn"),
        ((scan, "--labels", astray), astray, "outside the image"),
        ((cut, "--labels", drawn), cut, "cut"),
        ((drawn, "--labels", scan), scan, ""),
        ((scan, "--model", drawn), drawn, "model"),
        ((scan, "--labels", drawn, "--slices", "axial:999"), scan, "no axial slice 999"),
        ((scan, "--labels", drawn, "--roi", *[900] * 6), scan, "outside the scan"),
        ((scan, "--labels", drawn, "--uncertainty", output), output, "two outputs"),
        ((scan, "--labels", drawn, "--save-model", drawn), drawn, "also an input"),
    ]:
        message = cli("segment", *arguments, "-o", output).refusal
        assert message.startswith(f"saakscope: {culprit}: "), message
        assert cause in message.removeprefix(f"saakscope: {culprit}")
        assert not output.exists()


def test_a_job_stops_when_its_caller_goes_and_leaves_the_earlier_output(draw, head, tmp_path):
    scan, drawn, _ = draw(head.image, head.airway, count=6)
    output = tmp_path / "out.nrrd"
    output.write_text("earlier")
    command = [sys.executable, "-m", "saakscope", "segment", scan, "--labels", drawn, "-o", output]
    with subprocess.Popen(
        [*command, "--job"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        assert job.stderr.readline().startswith(b"progress: ")
        job.stdin.close()
        assert b"Traceback" not in job.stderr.read()
    assert job.returncode == 130
    assert output.read_text() == "earlier"


def test_help_loads_no_heavy_library():
    probe = "import sys, saakscope.cli as c; c.build_parser(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0


def test_the_demo_leaves_a_users_files_alone(cli, tmp_path):
    (tmp_path / "ct.nrrd").write_text("a patient")
    assert "would be overwritten" in cli("demo", "-o", tmp_path).refusal
    assert (tmp_path / "ct.nrrd").read_text() == "a patient"
