import io
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom.data import get_testdata_file
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate
from pydicom.uid import DeflatedExplicitVRLittleEndian, EnhancedCTImageStorage, JPEG2000Lossless

from saakscope.errors import InputWarning, collected_warnings
from saakscope.files.atomic import check_output
from saakscope.files.dicom.scan import dicom_files
from saakscope.files.images import read_image
from saakscope.files.itk import from_itk
from saakscope.files.sources import fingerprint


def as_jpeg2000(data):
    pixels = np.frombuffer(data.PixelData, np.uint16).reshape(data.Rows, data.Columns)
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG2000", no_jp2=True, num_resolutions=2)
    data.PixelData = encapsulate([encoded.getvalue()])
    data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
    data.file_meta.TransferSyntaxUID = JPEG2000Lossless


def deflated(data):
    data.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian


def item(**attributes):
    data = Dataset()
    data.update(attributes)
    return [data]


@pytest.mark.parametrize("change", [None, as_jpeg2000, deflated])
def test_nested_shuffled_files_among_scouts_strays_and_copies(tmp_path, dicom, capfd, change):
    files = dicom.series(tmp_path / "dossier é" / "ST0" / "SE2", change=change)
    shutil.copy(files[0], tmp_path / "copy.dcm")
    dicom.series(tmp_path, range(9), prefix="scout", number=1, ImageType=["ORIGINAL", "LOCALIZER"])
    dicom.series(tmp_path, [0, 9, 18], prefix="survey", number=3)
    dicom.series(tmp_path, [2], tilt=np.pi / 2, prefix="reference")
    dicom.save(dicom.dataset(9, SOPClassUID="1.2.840.10008.5.1.4.1.1.88.67"), tmp_path / "dose")
    (tmp_path / "README.TXT").write_text("Open the viewer")
    (tmp_path / "viewer.dat").write_bytes(b"\x08\x00\x05\x00" + bytes(range(256)))
    volume = read_image(tmp_path)
    assert (volume.shape, volume.voxels.dtype) == ((6, 10, 14), np.int16)
    assert dicom.error(volume).max() <= 0.5
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("codec", ["JPEG", "RLE", "old implicit"])
def test_other_transfer_syntaxes(tmp_path, dicom, codec):
    for file in dicom.series(tmp_path):
        data = pydicom.dcmread(file)
        if codec == "RLE":
            data.compress(pydicom.uid.RLELossless)
        elif codec == "JPEG":
            writer = sitk.ImageFileWriter()
            writer.SetImageIO("GDCMImageIO")
            writer.SetFileName(str(file))
            writer.SetUseCompression(True)
            writer.SetCompressor("JPEG")
            writer.Execute(sitk.GetImageFromArray(data.pixel_array))
            compressed = pydicom.dcmread(file)
            data["PixelData"] = compressed["PixelData"]
            data.file_meta.TransferSyntaxUID = compressed.file_meta.TransferSyntaxUID
            assert "JPEG Lossless" in data.file_meta.TransferSyntaxUID.name
        data.save_as(file)
        if codec == "old implicit":
            bare = pydicom.filebase.DicomBytesIO()
            bare.is_little_endian = bare.is_implicit_VR = True
            pydicom.filewriter.write_dataset(bare, data)
            file.write_bytes(bare.getvalue())
    assert dicom.error(read_image(tmp_path)).max() <= 0.5


@pytest.mark.parametrize("encoding", ["jpeg_ls_lossless", "bigendian", "padded"])
def test_pydicoms_samples_decode_to_their_plain_twin(tmp_path, encoding):
    data = pydicom.dcmread(get_testdata_file(f"MR_small_{encoding}.dcm", download=False))
    for height in range(2):
        data.ImagePositionPatient = [0, 0, height]
        data.save_as(tmp_path / str(height))
    plain = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False)).pixel_array
    np.testing.assert_array_equal(read_image(tmp_path).voxels, [plain, plain])


def test_an_oblique_series_of_scaled_signed_values(tmp_path, dicom):
    def turned(data):
        cosines = np.array([0.6, 0.8, 0, 0, 0, -1])
        origin = data.ImagePositionPatient[2] * np.array([1.6, -1.2, 0])
        data.ImageOrientationPatient, data.ImagePositionPatient = cosines.tolist(), origin.tolist()
        data.PixelRepresentation, data.RescaleSlope, data.RescaleIntercept = 1, 0.5, 0
        data.PixelData = ((dicom.pixels(origin, cosines).astype(np.int16) - 1024) * 2).tobytes()

    dicom.series(tmp_path, change=turned)
    assert dicom.error(read_image(tmp_path)).max() <= 0.5 + 1e-6


def test_one_file_stands_for_its_series(tmp_path, dicom):
    dicom.series(tmp_path, range(5), prefix="a", number=2)
    files = dicom.series(tmp_path, range(8), prefix="b", number=3)
    assert read_image(files[3]).shape[0] == 8


def test_several_series_are_listed_without_identifiers(tmp_path, dicom, refusal):
    dicom.series(tmp_path / "a", range(5), number=2, ConvolutionKernel="B31s")
    dicom.series(tmp_path / "b", range(0, 16, 2), number=11)
    message = refusal(read_image, tmp_path)
    assert message.endswith(
        "--series: 2 (CT B31s axial 14 x 10 x 5, 1 mm apart); 11 (CT axial 14 x 10 x 8, 2 mm apart)"
    )
    assert read_image(tmp_path, "11").shape[0] == 8
    assert "has no series 4" in refusal(read_image, tmp_path, "4")


def test_echoes_can_be_chosen_and_other_repeats_are_4d(tmp_path, dicom, refusal):
    for echo in (1, 2):
        dicom.series(tmp_path / "echoes", prefix=f"e{echo}", EchoNumbers=echo)
        dicom.series(tmp_path / "times", prefix=f"t{echo}")
    assert "2.2 (" in refusal(read_image, tmp_path / "echoes")
    assert dicom.error(read_image(tmp_path / "echoes", "2.2")).max() <= 0.5
    assert "4D" in refusal(read_image, tmp_path / "times")


@pytest.mark.parametrize("tilt", [-0.4, 0.25])
def test_a_tilted_gantry_gives_a_rectangular_grid_with_all_in_its_place(tmp_path, dicom, tilt):
    dicom.series(tmp_path, range(0, 12, 2), tilt)
    volume = read_image(tmp_path)
    directions = volume.affine[:3, :3] / volume.spacing
    np.testing.assert_allclose(directions.T @ directions, np.eye(3), atol=1e-5)
    assert np.all((dicom.error(volume) <= 1).sum(axis=(1, 2)) >= (dicom.rows - 1) * dicom.columns)


@pytest.mark.parametrize(
    ("heights", "step"), [([0, 1, 2, 4, 5, 6], 1), ([0, 0.5, 1, 1.5, 3.5, 5.5, 7.5], 0.5)]
)
def test_missing_slices_and_uneven_spacing_are_interpolated(tmp_path, dicom, heights, step):
    dicom.series(tmp_path, heights)
    with pytest.warns(InputWarning, match="gaps of up to 2 mm were interpolated"):
        volume = read_image(tmp_path)
    assert (volume.spacing[0], volume.shape[0]) == (step, heights[-1] / step + 1)
    assert dicom.error(volume).max() <= 1


def test_rounded_positions_are_not_taken_for_uneven_spacing(tmp_path, dicom):
    dicom.series(tmp_path, np.round(np.arange(20) * 0.625, 1))
    with collected_warnings() as said:
        assert read_image(tmp_path).shape[0] == 20
    assert not said


def test_a_wide_gap_is_not_invented(tmp_path, dicom, refusal):
    dicom.series(tmp_path, [0, 1, 2, 3, 40, 41])
    assert "missing over 37 mm" in refusal(read_image, tmp_path)


def test_enhanced_frames_each_have_their_place_and_scale(tmp_path, dicom):
    heights, cosines = [4, 0, 8, 2, 6], [1, 0, 0, 0, 1, 0]
    data = dicom.dataset(SOPClassUID=EnhancedCTImageStorage, NumberOfFrames=len(heights))
    data.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=cosines),
        PixelMeasuresSequence=item(PixelSpacing=list(dicom.spacing)),
    )
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, height]),
            PixelValueTransformationSequence=item(RescaleSlope=1 / scale, RescaleIntercept=-1024),
        )[0]
        for height, scale in zip(heights, [2, 1, 4, 1, 2], strict=True)
    ]
    frames = [dicom.pixels(np.array([0, 0, height]), cosines) for height in heights]
    data.PixelData = (np.array(frames) * np.uint16([2, 1, 4, 1, 2])[:, None, None]).tobytes()
    volume = read_image(dicom.save(data, tmp_path / "all.DCM"))
    assert volume.shape[0] == 5
    assert dicom.error(volume).max() <= 0.5


def test_a_multi_frame_file_written_by_itk(tmp_path):
    image = sitk.GetImageFromArray(np.arange(120, dtype=np.uint16).reshape(4, 5, 6))
    image.SetSpacing((0.5, 0.75, 2))
    image.SetOrigin((1, 2, 3))
    sitk.WriteImage(image, tmp_path / "a.dcm")
    volume = read_image(tmp_path)
    assert volume.same_grid(from_itk(image))
    np.testing.assert_array_equal(volume.voxels, from_itk(image).voxels)


@pytest.mark.parametrize("change", [None, as_jpeg2000])
def test_a_cut_slice_is_named_not_filled_in(tmp_path, dicom, refusal, change):
    file = dicom.series(tmp_path, change=change)[2]
    whole = file.read_bytes()
    for size in range(132, len(whole) - 8, 23):
        file.write_bytes(whole[:size])
        assert f"{file.name} is cut short" in refusal(read_image, tmp_path)


def test_folders_without_a_scan_say_what_they_hold(tmp_path, dicom, refusal):
    assert "no DICOM files" in refusal(read_image, tmp_path)
    dicom.series(tmp_path, [0])
    assert "no 3D scan" in refusal(read_image, tmp_path)
    dicom.series(tmp_path, PhotometricInterpretation="RGB")
    assert "colour" in refusal(read_image, tmp_path)


@pytest.mark.filterwarnings("ignore::saakscope.errors.InputWarning")
def test_a_fuzzed_slice_is_read_or_refused(tmp_path, dicom, fuzz, capfd):
    file = dicom.series(tmp_path, range(3))[1]
    for volume in fuzz(read_image, file, 150, within=file.stat().st_size - 280):
        assert volume.shape[1:] >= (10, 14)
    assert capfd.readouterr() == ("", "")


def test_a_slice_is_an_input_and_part_of_the_fingerprint(tmp_path, dicom, refusal):
    files = dicom.series(tmp_path)
    assert "also an input" in refusal(check_output, files[0], (), [tmp_path])
    assert "also an input" in refusal(check_output, files[0], (), [files[1]])
    before = fingerprint(tmp_path)
    (tmp_path / "result.seg.nrrd").write_text("an earlier result")
    check_output(tmp_path / "result.seg.nrrd", inputs=[tmp_path])
    assert fingerprint(tmp_path) == before
    files[0].unlink()
    assert fingerprint(tmp_path) != before


def test_real_jpeg2000_slices_match_itks_series_reader(real_data, tmp_path):
    for file in dicom_files(real_data / "head-ct" / "dicom"):
        if 700 <= pydicom.dcmread(file, stop_before_pixels=True).ImagePositionPatient[2] < 708:
            shutil.copy(file, tmp_path)
    expected = from_itk(
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    )
    volume = read_image(tmp_path)
    assert volume.same_grid(expected)
    np.testing.assert_array_equal(volume.voxels, expected.voxels)
