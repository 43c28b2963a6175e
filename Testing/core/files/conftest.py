"""Generated scans, label maps and DICOM series for the file tests."""

import random

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

from saakscope.errors import InputError
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume


@pytest.fixture
def scan():
    """Noise on an oblique grid with three different sizes and spacings."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", (0.3, -0.2, 0.5)).as_matrix() * (2.5, 0.7, 0.4)
    affine[:3, 3] = (11, -22, 33)
    return Volume(np.random.default_rng(0).integers(-1000, 2000, (6, 9, 12), np.int16), affine)


@pytest.fixture
def layered(scan):
    """Two layers that reuse a value and overlap, with an empty segment."""
    first, second = np.zeros((2, *scan.shape), np.uint8)
    first[1:4, 2:6, 3:9] = 1
    first[4:, :3] = 7
    second[2:5, 4:8, 5:11] = 1
    segments = (
        Segment(1, "sinus côté := droit", (0.1, 0.2, 1 / 3), tags={"TerminologyEntry": "a~b:c"}),
        Segment(7, "骨 \\n bone", (1.0, 1.0, 0.0)),
        Segment(300, "empty", (0.0, 0.0, 0.0)),
        Segment(1, "tumour", (0.5, 0.5, 0.5), layer=1),
    )
    return Segmentation((scan.with_voxels(first), scan.with_voxels(second)), segments)


@pytest.fixture
def refusal(capfd):
    """Call a reader that must refuse its file in one line that names it, printing nothing."""

    def call(reader, path, *arguments):
        with pytest.raises(InputError) as raised:
            reader(path, *arguments)
        message = str(raised.value)
        assert message.startswith(f"{path}: ")
        assert "\n" not in message
        assert capfd.readouterr() == ("", "")
        return message.removeprefix(f"{path}: ")

    return call


@pytest.fixture
def fuzz():
    """Read seeded mutations of a file: each is read, or refused by name. Returns what was read."""
    pieces = [*(bytes([byte]) for byte in b'\0\xff\x7f\n\r",;=-.e9[{ '), b"1e999", b"nan", b"null"]

    def run(reader, path, count=300, within=None):
        original, chance, results = path.read_bytes(), random.Random(0), []
        messages = []
        for _ in range(count):
            data = bytearray(original)
            for _ in range(chance.choice((1, 1, 2, 5))):
                start = chance.randrange(min(len(data), within or len(data)) or 1)
                piece = chance.choice([*pieces, b"", chance.randbytes(1), chance.randbytes(4)])
                data[start : start + chance.choice((len(piece), len(piece), 0, 7, 10**6))] = piece
            path.write_bytes(data)
            try:
                results.append(reader(path))
            except InputError as error:
                messages.append(str(error))
        assert messages
        assert all(message.startswith(f"{path}: ") for message in messages)
        return results

    return run


class DicomWriter:
    """Writes CT slices of a ramp, whose value at any place is known."""

    rows, columns = 10, 14
    spacing = (0.8, 0.5)

    @staticmethod
    def ramp(ras):
        return np.asarray(ras) @ (-7.0, 11.0, 13.0)

    def pixels(self, origin, cosines):
        across, down = np.reshape(cosines, (2, 3))
        row, column = np.indices((self.rows, self.columns))[..., None]
        lps = origin + row * down * self.spacing[0] + column * across * self.spacing[1]
        return np.rint(self.ramp(lps * (-1, -1, 1)) + 1024).astype(np.uint16)

    def dataset(self, number=2, **attributes):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        data.update(
            {
                "SOPClassUID": CTImageStorage,
                "SOPInstanceUID": generate_uid(),
                "SeriesInstanceUID": generate_uid(entropy_srcs=[str(number)]),
                "SeriesNumber": number,
                "SeriesDescription": "PLACEHOLDER^NAME",
                "PatientName": "PLACEHOLDER^NAME",
                "Modality": "CT",
                "Rows": self.rows,
                "Columns": self.columns,
                "SamplesPerPixel": 1,
                "PhotometricInterpretation": "MONOCHROME2",
                "BitsAllocated": 16,
                "BitsStored": 16,
                "HighBit": 15,
                "PixelRepresentation": 0,
                **attributes,
            }
        )
        return data

    def save(self, data, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        data.file_meta.MediaStorageSOPClassUID = data.SOPClassUID
        data.file_meta.MediaStorageSOPInstanceUID = data.SOPInstanceUID
        if pydicom.__version_info__[0] == "2":
            data.is_little_endian, data.is_implicit_VR = True, False
            data.save_as(path, write_like_original=False)
        else:
            data.save_as(path, enforce_file_format=True)
        return path

    def series(self, folder, heights=range(6), tilt=0.0, prefix="IM", change=None, **attributes):
        """Files without extensions, whose names are in another order than their slices."""
        cosines = np.round([1, 0, 0, 0, np.cos(tilt), np.sin(tilt)], 6)
        names = np.random.default_rng(1).permutation(len(heights))
        files = []
        for name, height in zip(names, heights, strict=True):
            origin = np.array([-3.0, 2.0, height])
            data = self.dataset(**attributes)
            data.ImagePositionPatient = origin.tolist()
            data.ImageOrientationPatient = cosines.tolist()
            data.PixelSpacing = list(self.spacing)
            data.RescaleSlope, data.RescaleIntercept = 1, -1024
            data.PixelData = self.pixels(origin, cosines).tobytes()
            if change:
                change(data)
            files.append(self.save(data, folder / f"{prefix}{name}"))
        return files

    def error(self, volume, where=Ellipsis):
        """How far each voxel is from the ramp."""
        places = volume.to_world(np.moveaxis(np.indices(volume.shape), 0, -1))
        return np.abs(volume.voxels - self.ramp(places))[where]


@pytest.fixture
def dicom():
    return DicomWriter()
