import gzip
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from saakscope.files.atomic import check_output
from saakscope.files.images import WRITABLE, read_image, write_image
from saakscope.files.itk import from_itk, to_itk
from saakscope.files.sources import fingerprint


def assert_same(a, b):
    np.testing.assert_array_equal(a.voxels, b.voxels)
    np.testing.assert_allclose(a.affine, b.affine, atol=1e-4)


def nifti(scan, affine=None):
    return nibabel.Nifti1Image(
        scan.voxels.T, scan.affine[:, [2, 1, 0, 3]] if affine is None else affine
    )


@pytest.mark.parametrize("suffix", WRITABLE)
def test_itk_and_we_read_each_others_files(tmp_path, scan, suffix):
    write_image(tmp_path / f"ours{suffix}", scan)
    sitk.WriteImage(to_itk(scan), tmp_path / f"theirs{suffix}")
    assert_same(from_itk(sitk.ReadImage(tmp_path / f"ours{suffix}")), scan)
    assert_same(read_image(tmp_path / f"theirs{suffix}"), scan)


@pytest.mark.parametrize("suffix", WRITABLE)
def test_upper_case_long_and_accented_paths(tmp_path, scan, suffix):
    path = tmp_path.joinpath(*["dossier très long 頭部"] * 15, f"Scan é 1{suffix.upper()}")
    write_image(path, scan, compress=True)
    assert path.name in [file.name for file in path.parent.iterdir()]
    assert_same(read_image(path), scan)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8_is_refused_not_a_crash(tmp_path, scan, refusal):
    write_image(tmp_path / "a.nrrd", scan)
    assert "rename" in refusal(read_image, (tmp_path / "a.nrrd").rename(tmp_path / "\udce9.nrrd"))


@pytest.mark.parametrize("kind", [bool, np.float16, ">i2", np.int64, np.float64])
@pytest.mark.parametrize("suffix", [".nrrd", ".nii"])
def test_any_array_type_can_be_written(tmp_path, scan, kind, suffix):
    volume = scan.with_voxels(scan.voxels.astype(kind)).canonical()
    write_image(tmp_path / f"a{suffix}", volume)
    assert_same(read_image(tmp_path / f"a{suffix}"), volume)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", WRITABLE)
def test_a_file_cut_anywhere_is_refused(tmp_path, scan, refusal, suffix, compress):
    path = tmp_path / f"a{suffix}"
    write_image(path, scan, compress)
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        for size in np.linspace(0, len(whole) - 20, 12, dtype=int):
            file.write_bytes(whole[:size])
            refusal(read_image, path)
        file.write_bytes(whole)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
def test_damage_inside_compressed_data_is_noticed(tmp_path, scan, refusal, suffix):
    path = tmp_path / f"a{suffix}"
    write_image(path, scan, compress=True)
    data = bytearray(path.read_bytes())
    data[-200] ^= 0x10
    path.write_bytes(data)
    assert "damaged" in refusal(read_image, path)


@pytest.mark.parametrize("suffix", [*WRITABLE, ".mnc", ".png", ""])
def test_foreign_missing_and_empty_files_are_refused(tmp_path, refusal, suffix):
    path = tmp_path / f"a{suffix}"
    assert "No such file" in refusal(read_image, path)
    path.write_bytes(b"")
    assert "empty" in refusal(read_image, path)
    path.write_bytes(b"\x89PNG not a scan\n" * 100)
    refusal(read_image, path)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
def test_flat_colour_and_4d_images_are_refused(tmp_path, refusal, suffix):
    path = tmp_path / f"a{suffix}"
    for shape, vector, cause in [
        ((4, 5), False, "2D"),
        ((2, 4, 5, 6), False, "4D"),
        ((4, 5, 6, 3), True, "colour"),
    ]:
        sitk.WriteImage(sitk.GetImageFromArray(np.ones(shape, np.uint8), vector), path)
        assert cause in refusal(read_image, path)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
def test_a_fourth_axis_of_one_entry_is_dropped(tmp_path, scan, suffix):
    sitk.WriteImage(sitk.JoinSeries([to_itk(scan)]), tmp_path / f"a{suffix}")
    assert_same(read_image(tmp_path / f"a{suffix}"), scan)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e300])
@pytest.mark.parametrize("suffix", [".nrrd", ".nii"])
def test_nans_are_counted_and_refused(tmp_path, scan, refusal, suffix, bad):
    voxels = scan.voxels.astype(float)
    voxels[2, 3, 4:7] = bad
    write_image(tmp_path / f"a{suffix}", scan.with_voxels(voxels))
    assert "3 of its voxels are NaN" in refusal(read_image, tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_slightly_skewed_nifti_loads_and_its_result_has_its_geometry(tmp_path, scan, suffix):
    skewed = scan.affine[:, [2, 1, 0, 3]]
    skewed[0, 1] += 0.004
    nifti(scan, skewed).to_filename(tmp_path / "in.nii")
    write_image(tmp_path / f"out{suffix}", read_image(tmp_path / "in.nii"))
    written = read_image(tmp_path / f"out{suffix}").affine[:, [2, 1, 0, 3]]
    np.testing.assert_allclose(written, skewed, atol=1e-5)


@pytest.mark.parametrize("sform_code", [0, 1, 2, 4])
@pytest.mark.parametrize("qform_code", [0, 1])
def test_disagreeing_nifti_affines_are_settled_as_itk_does(tmp_path, scan, sform_code, qform_code):
    image = nifti(scan)
    image.header.set_sform(image.affine, sform_code)
    image.header.set_qform(image.affine + np.outer([5, 6, 7, 0], [0, 0, 0, 1]), qform_code)
    nibabel.Nifti1Image(scan.voxels.T, None, image.header).to_filename(tmp_path / "a.nii")
    assert_same(read_image(tmp_path / "a.nii"), from_itk(sitk.ReadImage(tmp_path / "a.nii")))


@pytest.mark.parametrize(("unit", "scale"), [("micron", 0.001), ("meter", 1000), ("unknown", 1)])
def test_nifti_units_become_millimetres(tmp_path, scan, unit, scale):
    image = nifti(scan)
    image.header.set_xyzt_units(unit, "sec")
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_allclose(
        read_image(tmp_path / "a.nii").corners(), scan.corners() * scale, 1e-5
    )


def test_scaled_big_endian_nifti2_under_the_wrong_name(tmp_path, scan):
    header = nibabel.Nifti2Header(endianness=">")
    image = nibabel.Nifti2Image(scan.voxels.T, nifti(scan).affine, header, dtype=np.int16)
    image.header.set_slope_inter(0.5, 10)
    (tmp_path / "a.nii").write_bytes(gzip.compress(image.to_bytes()))
    assert_same(read_image(tmp_path / "a.nii"), scan.with_voxels(scan.voxels / 2 + 10))


def test_a_fuzzed_nifti_header_is_read_or_refused(tmp_path, scan, fuzz, capfd):
    write_image(tmp_path / "a.nii", scan)
    for volume in fuzz(read_image, tmp_path / "a.nii", 600, within=352):
        assert np.isfinite(volume.affine).all()
        assert volume.voxel_volume > 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_fuzzed_text_header_is_read_or_refused(tmp_path, layered, fuzz, capfd, suffix):
    write_image(tmp_path / f"a{suffix}", layered.layers[0])
    for volume in fuzz(read_image, tmp_path / f"a{suffix}", within=420):
        assert volume.voxel_volume > 0
    assert capfd.readouterr() == ("", "")


def test_nrrd_needs_none_of_the_other_formats_libraries(tmp_path):
    script = """
import sys, numpy
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation
from saakscope.volume import Volume
write_image(sys.argv[1], Volume.from_spacing(numpy.ones((2, 2, 2))))
read_image(sys.argv[1]), read_segmentation(sys.argv[1])
print(sorted({"nibabel", "pydicom", "jinja2", "h5py", "scipy", "joblib"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, tmp_path / "a.nrrd"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_headers_data_is_an_input_and_part_of_the_fingerprint(tmp_path, scan, refusal, suffix):
    write_image(tmp_path / f"a{suffix}", scan)
    (data,) = tmp_path.glob("*.raw")
    assert "also an input" in refusal(check_output, data, (), [tmp_path / f"a{suffix}"])
    before = fingerprint(tmp_path / f"a{suffix}")
    (tmp_path / "unrelated.txt").write_text("notes")
    assert fingerprint(tmp_path / f"a{suffix}") == before
    write_image(tmp_path / f"a{suffix}", scan.with_voxels(scan.voxels + 1))
    assert fingerprint(tmp_path / f"a{suffix}") != before


@pytest.mark.parametrize("name", ["tiny.mnc", "small.mnc"])
def test_real_minc_lies_where_its_nifti_twin_does(real_data, tmp_path, refusal, name):
    source = real_data / "formats" / "nibabel" / name
    minc = nibabel.load(source)
    nibabel.Nifti1Image(minc.get_fdata(dtype=np.float32), minc.affine).to_filename(
        tmp_path / "a.nii"
    )
    twin = from_itk(sitk.ReadImage(tmp_path / "a.nii"))
    assert_same(read_image(source).canonical(), twin.canonical())
    (tmp_path / "a.MNC.GZ").write_bytes(gzip.compress(source.read_bytes()))
    assert_same(read_image(tmp_path / "a.MNC.GZ"), read_image(source))
    (tmp_path / name).write_bytes(source.read_bytes()[:-500])
    assert "cut short" in refusal(read_image, tmp_path / name)
