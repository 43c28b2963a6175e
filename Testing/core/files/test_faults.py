"""Faults that are brought about for real, in a process of their own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from nibabel.externals.netcdf import netcdf_file
from pydicom.encaps import encapsulate
from pydicom.uid import JPEG2000Lossless

from saakscope.files.segmentations import write_segmentation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")

WAIT_WHILE_WRITING = """
import os, time
def wait(descriptor):
    print("writing", flush=True)
    time.sleep(60)
os.fsync = wait
"""
# Root may write anywhere. Another user may be unable to read our code, so load that first.
AS_A_PLAIN_USER = """
import os, saakscope.scores, saakscope.files.segmentations, saakscope.files.tables
import saakscope.cli, saakscope.files.dicom.volume; saakscope.cli.build_parser()
if os.getuid() == 0:
    os.setuid(65534)
"""


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def start(tmp_path, layered):
    """Start ``compare`` after some `setup` code, in a folder that holds an earlier output."""
    write_segmentation(tmp_path / "a.seg.nrrd", layered)
    (tmp_path / "scores.csv").write_text("earlier")

    def run(setup="", result="a.seg.nrrd", output="scores.csv", stdout=subprocess.PIPE):
        script = f"{setup}\nimport sys; from saakscope.cli import main; sys.exit(main())"
        arguments = ["compare", result, "a.seg.nrrd", *(["-o", output] if output else [])]
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.Popen(
            command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True
        )

    return run


def ending(process):
    said = process.communicate(timeout=60)[1]
    return process.returncode, said


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stop_while_writing_is_one_line_and_changes_nothing(start, tmp_path, name):
    before = files_in(tmp_path)
    # A test run in the background would hand down an ignored SIGINT.
    at_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(at_a_terminal + WAIT_WHILE_WRITING)
    assert process.stdout.readline() == "writing\n"
    process.send_signal(getattr(signal, name))
    assert ending(process) == (130, "saakscope: stopped; no file was left half written\n")
    assert files_in(tmp_path) == before


def test_a_kill_while_writing_leaves_the_earlier_file_and_the_next_run_tidies_up(start, tmp_path):
    before = files_in(tmp_path)
    process = start(WAIT_WHILE_WRITING)
    assert process.stdout.readline() == "writing\n"
    process.kill()
    ending(process)
    assert before.items() < files_in(tmp_path).items()
    assert ending(start()) == (0, "")
    assert files_in(tmp_path).keys() == before.keys()


def test_a_full_disk_is_one_line_and_changes_nothing(start, tmp_path):
    before = files_in(tmp_path)
    process = start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))")
    assert ending(process) == (2, "saakscope: scores.csv: can't be written: File too large\n")
    assert files_in(tmp_path) == before


def test_a_full_standard_output_is_named_and_a_closed_one_is_no_fault(start):
    with Path("/dev/full").open("w") as full:
        status, said = ending(start(stdout=full))
    assert status == 2
    assert said == "saakscope: standard output can't be written: No space left on device\n"
    reader, writer = os.pipe()
    os.close(reader)
    assert ending(start(stdout=writer)) == (0, "")
    os.close(writer)


def test_folders_without_permission_are_named(start, tmp_path):
    (tmp_path / "closed").mkdir(0o000)
    tmp_path.chmod(0o555)
    unwritten = ending(start(AS_A_PLAIN_USER))
    unread = ending(start(AS_A_PLAIN_USER, "closed", None))
    for folder in (tmp_path, tmp_path / "closed"):
        folder.chmod(0o700)
    assert unwritten == (2, "saakscope: scores.csv: can't be written: Permission denied\n")
    assert unread == (2, "saakscope: closed: Permission denied\n")


def write_headers(folder, side):
    """Small files that claim `side` cubed voxels."""
    folder.mkdir()
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    (folder / "a.nii").write_bytes(header.binaryblock + bytes(100))
    sizes = f"{side} {side} {side}"
    (folder / "a.nrrd").write_text(
        f"NRRD0004\ntype: float\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: gz\n\nx"
    )
    (folder / "a.mha").write_text(
        f"NDims = 3\nDimSize = {sizes}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\nx"
    )
    axes = ("zspace", "yspace", "xspace")
    with netcdf_file(str(folder / "a.mnc"), "w") as minc:
        for axis in axes:
            minc.createDimension(axis, 7)
        minc.createVariable("image", "f", axes)
    small = (folder / "a.mnc").read_bytes()
    (folder / "a.mnc").write_bytes(small.replace((7).to_bytes(4), side.to_bytes(4), 3))
    return sorted(folder.iterdir())


def write_huge_minc2(path):
    with h5py.File(path, "w") as file:
        image = file.create_dataset("minc-2.0/image/0/image", (3000,) * 3, "f", chunks=True)
        image.attrs["dimorder"] = np.bytes_("zspace,yspace,xspace")
        for name in ("image-min", "image-max"):
            file[f"minc-2.0/image/0/{name}"] = 0.0
        for axis in "xyz":
            group = file.create_group(f"minc-2.0/dimensions/{axis}space")
            group.attrs["spacing"] = np.bytes_("regular__")
    return path


def claiming_huge_slices(data):
    data.Rows = data.Columns = 30000
    data.PixelData = encapsulate([b"\xff\x4f"])
    data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
    data.file_meta.TransferSyntaxUID = JPEG2000Lossless


def test_huge_inputs_are_refused_under_a_memory_cap(tmp_path, dicom):
    cut, huge = write_headers(tmp_path / "cut", 700), write_headers(tmp_path / "huge", 30000)
    dicom.series(tmp_path / "dicom", change=claiming_huge_slices)
    huge += [tmp_path / "dicom", write_huge_minc2(tmp_path / "a.mnc2")]
    for name in ("a.csv", "a.tag", "a.model"):
        huge.append(tmp_path / name)
        with huge[-1].open("wb") as file:
            file.truncate(2 * 10**9)
    script = """
import resource, sys, bs4, h5py
from saakscope.errors import InputError
from saakscope.files import images, itk_formats, models, nibabel_formats, points, tables
from saakscope.files.dicom import volume
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000,) * 2)
readers = {"csv": tables.read_table, "tag": points.read_points, "model": models.read_model}
for path in sys.argv[1:]:
    try:
        readers.get(path.split(".")[-1], images.read_image)(path)
    except InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, *cut, *huge], capture_output=True)
    assert done.stderr.decode() == ""
    causes = ["cut short"] * len(cut) + ["over the limit"] * len(huge)
    for cause, line in zip(causes, done.stdout.decode().splitlines(), strict=True):
        assert cause in line
