"""One case through the command line, stored in the ways that users have it."""

import gzip
import zipfile

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from saakscope.cli import main
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation
from saakscope.scores import dice
from saakscope.volume import Volume

Z, Y, X = np.indices((24, 28, 32))
TUBE = np.hypot((Z - 11.6) / 1.3, X - 15.2 - 2 * np.sin(Y / 6)) < 6
VALUES = np.random.default_rng(0).normal(ndimage.gaussian_filter(40 - 1000.0 * TUBE, 0.6), 20)
SCAN = Volume.from_spacing(VALUES.clip(-1024).astype(np.int16), (1.25, 1, 1), (-9, 4, 20))
DRAWN = SCAN.with_voxels((TUBE & np.isin(Z, (7, 12, 16))).astype(np.uint8))


def turned(volume):
    swapped = Volume(volume.voxels.transpose(2, 0, 1), volume.affine[:, [2, 0, 1, 3]])
    return swapped.crop(np.s_[::-1, :, ::-1])


def segment(image, drawn, output, *options):
    words = ["segment", image, "--labels", drawn, "-o", output, *options]
    assert main([str(word) for word in words]) == 0
    result = read_segmentation(output).labels
    assert result.same_grid(read_image(image))
    return result


def saved(path, volume):
    write_image(path, volume)
    return path


def as_dicom(dicom, folder, volume, **attributes):
    """Slices of a volume whose rows and columns run along -A and -R."""
    lps = volume.affine * [[-1], [-1], [1], [1]]
    for number, plane in enumerate(volume.voxels):
        data = dicom.dataset(Rows=len(plane), Columns=len(plane[0]), **attributes)
        data.ImagePositionPatient = (lps @ (number, 0, 0, 1))[:3].round(4).tolist()
        data.ImageOrientationPatient, data.PixelSpacing = [1, 0, 0, 0, 1, 0], [1, 1]
        data.PixelRepresentation, data.PixelData = 1, plane.tobytes()
        dicom.save(data, folder / f"IM{number}")
    return folder


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    files = saved(folder / "scan.nrrd", SCAN), saved(folder / "drawn.nrrd", DRAWN)
    result = segment(*files, folder / "out.nrrd")
    assert dice(result.voxels > 0, TUBE) > 0.9
    return result.voxels


@pytest.mark.parametrize(
    ("suffix", "scan", "drawn"),
    [
        (".nii.gz", turned(SCAN), turned(DRAWN)),
        (
            ".mha",
            SCAN.with_voxels(SCAN.voxels + np.float32(1024)),
            DRAWN.with_voxels(DRAWN.voxels * 1.0),
        ),
        (".NRRD", SCAN, turned(DRAWN.crop(np.s_[7:17, :, 5:28]))),
    ],
    ids=["reoriented", "floats with an offset", "labels cropped and flipped"],
)
def test_storage_changes_no_voxel_of_the_result(tmp_path, plain, suffix, scan, drawn):
    folder = tmp_path / "données du cas 1"
    files = saved(folder / f"Scan é{suffix}", scan), saved(folder / f"Tracé{suffix}", drawn)
    result = segment(*files, folder / f"Résultat{suffix}")
    np.testing.assert_array_equal(result.resampled(SCAN, order=0).voxels, plain)


def test_a_skewed_nifti_gives_a_result_with_its_geometry(tmp_path, plain):
    affine = SCAN.affine[:, [2, 1, 0, 3]]
    affine[0, 1] += 0.004
    for name, volume in (("scan.nii", SCAN), ("drawn.nii", DRAWN)):
        nibabel.Nifti1Image(volume.voxels.T, affine).to_filename(tmp_path / name)
    result = segment(tmp_path / "scan.nii", tmp_path / "drawn.nii", tmp_path / "out.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.nii").affine, affine, atol=1e-5)
    assert dice(result.voxels > 0, plain > 0) > 0.99


@pytest.mark.filterwarnings("ignore::saakscope.errors.InputWarning")
def test_a_tilted_series_that_lacks_a_slice_is_segmented_in_its_place(tmp_path, dicom, capfd):
    tilt = np.eye(4)
    tilt[0, 2] = 0.3
    scan, drawn, truth = (
        Volume(voxels, tilt @ SCAN.affine).crop(np.s_[:, ::-1, ::-1])
        for voxels in (SCAN.voxels, DRAWN.voxels, TUBE.astype(np.uint8))
    )
    (as_dicom(dicom, tmp_path / "dicom", scan) / "IM10").unlink()
    result = segment(tmp_path / "dicom", saved(tmp_path / "a.nrrd", drawn), tmp_path / "b.nrrd")
    assert dice(result.voxels > 0, truth.resampled(result, order=0).voxels > 0) > 0.9
    assert f"warning: {tmp_path / 'dicom'}: slices are missing" in capfd.readouterr().err


def test_no_output_holds_an_identifier_or_a_source_path(tmp_path, dicom, cli, plain, capfd):
    source, out = tmp_path / "Source^Folder", tmp_path / "out"
    identifiers = {"PatientID": "id-of-patient", "InstitutionName": "name-of-clinic"}
    as_dicom(dicom, source, SCAN.crop(np.s_[:, ::-1, ::-1]), **identifiers)
    drawn = saved(source / "drawn.nrrd", DRAWN)
    extras = ("--save-model", out / "a.model", "--uncertainty", out / "doubt.nii.gz")
    result = segment(source, drawn, out / "a.seg.nrrd", *extras)
    np.testing.assert_array_equal(result.resampled(SCAN, order=0).voxels, plain)
    printed = "".join(capfd.readouterr())

    (tmp_path / "cases.csv").write_text(f"image,labels\n{source},{out / 'a.seg.nrrd'}\n")
    start, target = SCAN.to_world([(12, 3, 16), (12, 24, 14)])
    for words in (
        ("train", "slices", tmp_path / "cases.csv", "-o", out / "b.model"),
        ("segment", tmp_path / "cases.csv", "--model", out / "b.model", "-o", out),
        ("compare", drawn, out / "a.seg.nrrd", "-o", out / "scores.csv"),
        ("fly", source, "--from", *start, "--to", *target, "--no-film", "-o", out),
    ):
        done = cli(*words, "--json")
        assert done.status == 0, done.err
        printed += done.out + done.err

    private = ["PLACEHOLDER", source.name, dicom.dataset().SeriesInstanceUID, *identifiers.values()]
    assert [word for word in private if word in printed] == []
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".model":
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        elif path.suffix == ".gz":
            content = gzip.decompress(content)
        assert [w for w in (*private, tmp_path.name) if w.encode() in content] == [], path.name
