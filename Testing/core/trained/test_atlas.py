import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saakscope.errors import InputError
from saakscope.files.images import write_image
from saakscope.files.models import write_model
from saakscope.files.segmentations import read_segmentation
from saakscope.phantoms.jaw import generate_jaw
from saakscope.scores import compare, dice
from saakscope.segment.atlas.model import AtlasModel
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume


def test_dice_is_reported_after_the_vote_and_every_stage(atlas):
    stages = atlas.report["stages"]
    assert [stage["stage"] for stage in stages] == ["vote", "forest 1", "forest 2"]
    assert stages[-1]["dice"] == atlas.report["dice"] > stages[0]["dice"] + 0.03
    assert [segment["name"] for segment in atlas.report["segments"]] == ["Mandible", "Maxilla"]


def test_the_command_segments_a_new_scan_about_as_well_as_it_said(cli, tmp_path, atlas, new_jaw):
    write_image(tmp_path / "new.nii.gz", new_jaw[0])
    done = cli("segment", tmp_path / "new.nii.gz", "--model", atlas.path, "-o", tmp_path / "r.nrrd")
    assert (done.status, done.err) == (0, "")
    scores = [score.dice for score in compare(read_segmentation(tmp_path / "r.nrrd"), new_jaw[1])]
    assert min(scores) > 0.8
    assert np.mean(scores) == pytest.approx(atlas.report["dice"], abs=0.06)


def test_storage_order_and_intensity_scale_do_not_change_the_result(atlas, new_jaw):
    image, _ = new_jaw
    other = Volume(image.voxels.T * 0.01 + 70, image.affine[:, [2, 1, 0, 3]])
    other = other.crop((slice(None, None, -1), slice(None), slice(None)))
    first, second = (atlas.model.apply(scan) for scan in (image, other))
    assert second.segmentation.labels.same_grid(other)
    labels = [p.segmentation.labels.canonical().voxels for p in (first, second)]
    assert dice(labels[0] == 1, labels[1] == 1) > 0.995
    wrong = labels[0] != new_jaw[1].labels.voxels
    assert first.uncertainty.voxels[wrong].mean() > 10 * first.uncertainty.voxels[~wrong].mean()


def test_a_tilted_head_is_aligned(atlas, new_jaw, dice_of):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_rotvec((25, 10, -10), degrees=True).as_matrix()
    image, labels = (Volume(v.voxels, tilt @ v.affine) for v in (new_jaw[0], new_jaw[1].labels))
    assert min(dice_of(atlas.model.apply(image), Segmentation.from_labels(labels))) > 0.78


def test_another_spacing_and_field_of_view_are_adapted_to(atlas, dice_of):
    image, truth = generate_jaw(12, 2.5, field_of_view=220)
    assert min(dice_of(atlas.model.apply(image), truth)) > 0.75


def test_a_scan_that_cuts_the_structures_is_segmented_with_a_warning(atlas, new_jaw):
    image, labels = (
        v.crop((slice(None), slice(None), slice(18, None))) for v in (new_jaw[0], new_jaw[1].labels)
    )
    prediction = atlas.model.apply(image)
    assert dice(prediction.segmentation.labels.voxels > 0, labels.voxels > 0) > 0.75
    assert any("outside the scan" in warning for warning in prediction.warnings)


def test_other_anatomy_noise_and_blank_scans_are_refused(atlas, new_pelvis):
    image = new_pelvis[0]
    noise = np.random.default_rng(0).normal(size=image.shape)
    tiny = Volume.from_spacing(image.voxels, 0.004)
    for scan in (image, image.with_voxels(noise), image.with_voxels(noise * 0), tiny):
        with pytest.raises(InputError, match="alignment failed"):
            atlas.model.apply(scan)


@pytest.mark.parametrize("signs", [(-1, -1, 1), (-1, 1, -1), (1, -1, -1)])
def test_a_head_that_its_file_turns_round_is_refused(atlas, new_jaw, signs):
    image, _ = new_jaw
    with pytest.raises(InputError, match="alignment failed"):
        atlas.model.apply(Volume(image.voxels, np.diag([*signs, 1]) @ image.affine))


def test_training_is_repeatable(tmp_path, egg):
    for name in "ab":
        model = AtlasModel.train([egg(n) for n in range(5)], stages=1)
        write_model(tmp_path / name, model.to_file())
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_training_case_that_cannot_be_aligned_is_named(cli, tmp_path, write_cases, egg):
    cases = [egg(n) for n in range(6)]
    image, truth = cases[3]
    cases[3] = image.with_voxels(np.roll(image.voxels, 7, axis=0)), truth
    table = write_cases(tmp_path, cases)
    done = cli("train", "atlas", table, "-o", tmp_path / "m", "--stages", 1, "--json")
    assert done.status == 0, done.err
    assert [w.split(":")[0] for w in done.json["warnings"] if "alignment failed" in w] == ["scan 3"]
