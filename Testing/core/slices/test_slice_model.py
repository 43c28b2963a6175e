"""A saved few-slice model on other patients' scans."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import protocol
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.models import ModelFile, write_model
from saakscope.phantoms.head import generate_head
from saakscope.segment.drafts import BONE_HU, SOFT_TISSUE_HU
from saakscope.segment.models import load_model
from saakscope.segment.slices.model import SliceModel
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume

SAMPLE = Path(__file__).parents[2] / "samples" / "slices-1.model"


@pytest.fixture(scope="module")
def model(head):
    return SliceModel.train([(head.image, head.tissues)])


@pytest.fixture(scope="module")
def other():
    return generate_head(spacing=(2.5, 1.2, 1.2), seed=4)


def dice(model, image, truth):
    return protocol.structure_dice(model.apply(image).segmentation.labels.voxels, truth, 0, [])


@pytest.mark.parametrize(
    "window",
    [
        lambda hu: hu,
        lambda hu: (hu + 1024).astype(np.uint16),
        lambda hu: hu / 3000,
        lambda hu: ((np.clip(hu, -1000, 1000) + 1000) * 0.1275).astype(np.uint8),
        lambda hu: np.clip(hu, -650, 1350),
    ],
)
def test_another_patient_spacing_and_window(model, other, window):
    image = other.image.with_voxels(window(other.image.voxels))
    soft, bone = dice(model, image, other.tissues.labels.voxels)
    assert (soft > 0.96, bone > 0.87) == (True, True), (soft, bone)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda ct: ct.with_voxels(-ct.voxels), "unlike"),
        (lambda ct: ct.with_voxels(np.random.default_rng(0).normal(0, 300, ct.shape)), "unlike"),
        (lambda ct: ct.with_voxels(np.clip(ct.voxels, -1000, 0)), "too narrow|unlike"),
        (lambda ct: ct.with_voxels(0 * ct.voxels), "one value"),
        (lambda ct: Volume.from_spacing(ct.voxels, 0.01), "spacing"),
    ],
)
def test_a_scan_that_does_not_fit_is_refused(model, other, spoil, cause):
    with pytest.raises(InputError, match=cause):
        model.apply(spoil(other.image))


def test_a_real_ct_model_serves_other_cts_and_refuses_mr_and_ultrasound(real_data):
    def tissues(ct):
        return np.digitize(ct.voxels, (SOFT_TISSUE_HU, BONE_HU)).astype(np.uint8)

    nose = read_image(real_data / "nasal" / "P001-image.nrrd")
    model = SliceModel.train([(nose, Segmentation.from_labels(nose.with_voxels(tissues(nose))))])
    chest = read_image(real_data / "formats" / "slicerio" / "CTChest4.nrrd")
    assert min(dice(model, chest.with_voxels(chest.voxels + 1024), tissues(chest))) > 0.85
    strangers = ["glioma/pat1-image.nii.gz", "hippocampus/003-image.nii.gz", "resect/*US*.nii*"]
    for pattern in strangers:
        with pytest.raises(InputError, match="unlike"):
            model.apply(read_image(min(real_data.glob(pattern))))


def test_structures_told_apart_by_place_do_not_transfer(cli, draw, head, tmp_path):
    scan, drawn, _ = draw(head.image, head.airway, count=6)
    saved, output = tmp_path / "model", tmp_path / "out.nrrd"
    first = cli("segment", scan, "--labels", drawn, "-o", output, "--save-model", saved)
    assert "can't be used on other scans" in first.err
    assert "train atlas" in cli("segment", scan, "--model", saved, "-o", output).refusal


def test_a_model_saved_from_three_slices_segments_the_next_patient(
    cli, draw, head, other, tmp_path
):
    scan, drawn, _ = draw(head.image, head.tissues)
    saved, output = tmp_path / "tissues", tmp_path / "out.nrrd"
    cli("segment", scan, "--labels", drawn, "-o", output, "--save-model", saved)
    write_image(tmp_path / "next.mha", other.image)
    report = cli("segment", tmp_path / "next.mha", "--model", saved, "-o", output, "--json").json
    assert [segment["name"] for segment in report["segments"]] == ["soft tissue", "bone"]
    assert protocol.mean_dice(read_image(output).voxels, other.tissues.labels.voxels, 0, []) > 0.92


def test_scans_in_different_units_train_one_model(head, other):
    rescaled = other.image.with_voxels(other.image.voxels / 10 + 500)
    model = SliceModel.train([(head.image, head.tissues), (rescaled, other.tissues)])
    assert min(model.held_out_dice.values()) > 0.87


def test_the_first_releases_model_still_segments(other):
    assert min(dice(load_model(SAMPLE), other.image, other.tissues.labels.voxels)) > 0.85


def test_a_model_with_damaged_arrays_works_or_is_refused(model, head, tmp_path):
    stored, random = model.to_file(), np.random.default_rng(0)
    piece = head.image.crop(np.s_[::2, ::2, ::2])
    refusals = 0
    for name, array in stored.arrays.items():
        scrambled = random.permutation(array.ravel()).reshape(array.shape)
        for damaged in (array[:-1], array[None], -1 - array.astype(float), scrambled):
            write_model(
                tmp_path / "m", ModelFile("slices", stored.info, {**stored.arrays, name: damaged})
            )
            try:
                assert load_model(tmp_path / "m").classifier.label(piece)[0].max() <= 2
            except InputError:
                refusals += 1
    assert refusals > 2 * len(stored.arrays)
