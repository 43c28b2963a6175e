"""What holds for atlas and shape models alike."""

import contextlib
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from saakscope.errors import InputError
from saakscope.files.models import read_model
from saakscope.phantoms.pelvis import generate_pelvis
from saakscope.segment.atlas.model import AtlasModel
from saakscope.segment.models import load_model
from saakscope.segment.shape.model import ShapeModel

SAMPLES = Path(__file__).parents[2] / "samples"
KINDS = {"atlas": AtlasModel, "shape": ShapeModel}


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_format_still_opens_and_works(kind, egg, dice_of):
    image, truth = egg(9)
    assert dice_of(load_model(SAMPLES / f"{kind}-1.model").apply(image), truth)[0] > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_names_no_source(kind, request):
    with zipfile.ZipFile(request.getfixturevalue(kind).path) as archive:
        description = archive.read("model.json").decode()
    assert not any(word in description for word in ("patient", "scan 0", "nrrd"))


@pytest.mark.parametrize("kind", KINDS)
def test_missing_or_cut_parts_are_refused(kind):
    stored = read_model(SAMPLES / f"{kind}-1.model")
    damaged = [replace(stored, info=stored.info | {key: []}) for key in stored.info]
    damaged += [
        replace(stored, arrays=stored.arrays | {n: a[:0]}) for n, a in stored.arrays.items()
    ]
    for model in damaged:
        with pytest.raises(InputError):
            KINDS[kind].from_file(model)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", [0, -1e3])
def test_absurd_numbers_give_a_refusal_or_a_result_but_no_crash(kind, factor, egg):
    stored, (image, _) = read_model(SAMPLES / f"{kind}-1.model"), egg(9)
    for name, array in stored.arrays.items():
        changed = replace(
            stored, arrays=stored.arrays | {name: (array * factor).astype(array.dtype)}
        )
        with contextlib.suppress(InputError):
            assert KINDS[kind].from_file(changed).apply(image).segmentation.labels.same_grid(image)


def test_training_reports_progress_and_stops_when_cancelled(tmp_path, write_cases, egg):
    table, model = write_cases(tmp_path, [egg(n) for n in range(8)]), tmp_path / "m"
    model.write_text("earlier")
    command = [sys.executable, "-m", "saakscope", "train", "atlas", table, "-o", model, "--job"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        assert any("Averaging" in line for line in job.stderr)
        job.stdin.close()
        assert job.wait(60) == 130
    assert model.read_text() == "earlier"


def test_the_generated_teeth_touch(new_jaw):
    labels = new_jaw[1].labels.voxels
    assert (ndimage.binary_dilation(labels == 1) & (labels == 2)).sum() >= 8


def test_the_generated_bladder_fills_against_a_prostate_of_low_contrast():
    cases = [generate_pelvis(day, spacing=4.0) for day in range(5)]
    volumes = [np.count_nonzero(truth.labels.voxels == 2) for _, truth in cases]
    image, labels = cases[0][0].voxels, cases[0][1].labels.voxels
    assert max(volumes) > 2 * min(volumes)
    assert (ndimage.binary_dilation(labels == 1) & (labels == 2)).any()
    assert abs(np.median(image[labels == 1]) - np.median(image[labels == 2])) < 35
