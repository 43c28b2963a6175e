"""Coarse generated scans, and one model of each kind trained on them by the command line."""

import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from saakscope.cli import main
from saakscope.files.images import write_image
from saakscope.files.segmentations import write_segmentation
from saakscope.files.tables import write_table
from saakscope.phantoms.jaw import generate_jaw
from saakscope.phantoms.pelvis import generate_pelvis
from saakscope.scores import compare
from saakscope.segment.models import load_model
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume


def _write_cases(folder, cases):
    rows = [(f"scan {n}.nrrd", f"labels {n}.seg.nrrd") for n in range(len(cases))]
    for (image, labels), (image_name, labels_name) in zip(cases, rows, strict=True):
        write_image(folder / image_name, image)
        write_segmentation(folder / labels_name, labels)
    write_table(folder / "cases.csv", ("image", "labels"), rows)
    return folder / "cases.csv"


@pytest.fixture
def write_cases():
    return _write_cases


@pytest.fixture
def egg():
    """A tiny scan of a bright egg beside a dark ball, with the egg labelled."""

    def generate(seed):
        random = np.random.default_rng(seed)
        places = np.moveaxis(np.indices((20, 20, 20)), 0, -1) - 9.5 - random.uniform(-1, 1, 3)
        inside = np.linalg.norm(places / (random.uniform(0.9, 1.1, 3) * (4, 5, 6)), axis=-1) < 1
        ball = np.linalg.norm(places - (5, 5, 0), axis=-1) < 3
        values = 100.0 * inside - 80 * ball + random.normal(0, 8, inside.shape)
        image = Volume.from_spacing(values.astype(np.float32), 2.0)
        labels = image.with_voxels(inside.astype(np.uint8))
        return image, Segmentation.from_labels(labels, [Segment(1, "Egg", (1, 1, 0))])

    return generate


@pytest.fixture
def dice_of():
    """The Dice of each structure of a prediction."""
    return lambda prediction, truth: [s.dice for s in compare(prediction.segmentation, truth)]


@dataclass
class Trained:
    path: Path
    report: dict
    model: object


def _train(folder, cases, kind, *options):
    table, path = _write_cases(folder, cases), folder / "trained.model"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["train", kind, str(table), "-o", str(path), "--json", *options]) == 0
    return Trained(path, json.loads(printed.getvalue()), load_model(path))


@pytest.fixture(scope="session")
def atlas(tmp_path_factory):
    cases = [generate_jaw(seed, 4.0) for seed in range(5)]
    return _train(tmp_path_factory.mktemp("patient records"), cases, "atlas", "--stages", "2")


@pytest.fixture(scope="session")
def new_jaw():
    return generate_jaw(11, 4.0)


@pytest.fixture(scope="session")
def shape(tmp_path_factory):
    cases = [generate_pelvis(day, spacing=4.0) for day in range(5)]
    return _train(tmp_path_factory.mktemp("patient records"), cases, "shape")


@pytest.fixture(scope="session")
def new_pelvis():
    return generate_pelvis(11, spacing=4.0)
