import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from saakscope.errors import InputError
from saakscope.files.atomic import (
    atomic_path,
    check_output,
    check_output_folder,
    together,
    write_text,
)
from saakscope.files.images import WRITABLE, write_image
from saakscope.volume import Volume


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_interrupted_group_leaves_nothing_new(tmp_path):
    def write():
        with together():
            write_text(tmp_path / "a", "later")
            write_text(tmp_path / "new" / "deep" / "b", "later")
            raise KeyboardInterrupt

    write_text(tmp_path / "a", "earlier")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert contents(tmp_path) == {"a": b"earlier"}


def test_a_group_is_taken_back_if_one_file_is_locked(tmp_path, monkeypatch):
    def replace(source, target):
        if target.name == "open-in-excel":
            raise PermissionError(errno.EACCES, "Permission denied")
        os.replace(source, target)  # noqa: PTH105

    def write(text, names):
        with together():
            for name in names:
                write_text(tmp_path / name, text)

    write("earlier", ["a", "open-in-excel"])
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match="open-in-excel: can't be written: Permission denied"):
        write("later", ["a", "b", "open-in-excel"])
    assert contents(tmp_path) == {"a": b"earlier", "open-in-excel": b"earlier"}


@contextmanager
def disk_with_room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", WRITABLE)
def test_a_full_disk_is_named_and_leaves_the_earlier_file(tmp_path, refusal, suffix, compress):
    noise = Volume.from_spacing(np.random.default_rng(0).integers(0, 255, (50, 50, 50), np.uint8))
    write_image(tmp_path / f"a{suffix}", noise, compress)
    earlier = contents(tmp_path)
    for room in (20_000, max(map(len, earlier.values())) - 10):
        with disk_with_room_for(room):
            message = refusal(write_image, tmp_path / f"a{suffix}", noise, compress)
        assert message == "can't be written: File too large"
        assert contents(tmp_path) == earlier


def test_an_output_may_not_be_an_input_under_any_name(tmp_path, refusal):
    source = tmp_path / "a.nrrd"
    source.write_text("scan")
    (tmp_path / "link.nrrd").hardlink_to(source)
    for output in (source, tmp_path / "x" / ".." / "a.nrrd", tmp_path / "link.nrrd"):
        assert "also an input" in refusal(check_output, output, WRITABLE, [None, source])


def test_unusable_outputs_are_refused_before_the_work(tmp_path, refusal):
    (tmp_path / "file").write_text("x")
    assert "unknown format" in refusal(check_output, tmp_path / "a.png", WRITABLE)
    assert "is a folder" in refusal(check_output, tmp_path)
    assert "can't be written" in refusal(check_output, tmp_path / "file" / "a.nrrd")
    assert "can't be written" in refusal(check_output, tmp_path / ("a" * 300))
    assert "can't be written" in refusal(check_output_folder, tmp_path / "file")
    check_output(tmp_path / "new" / "A.NII.GZ", WRITABLE)
    assert list(contents(tmp_path)) == ["file"]


def test_a_write_protected_file_is_not_replaced(tmp_path, refusal):
    write_text(tmp_path / "a", "earlier")
    (tmp_path / "a").chmod(0o444)
    assert "write-protected" in refusal(check_output, tmp_path / "a")
    assert "write-protected" in refusal(write_text, tmp_path / "a", "later")


def test_a_live_writer_of_the_same_file_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "a") as scratch:
        scratch.write_text("slow")
        with ThreadPoolExecutor() as other:
            other.submit(write_text, tmp_path / "a", "quick").result()
    assert contents(tmp_path) == {"a": b"slow"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_a_replaced_file_keeps_its_links_and_privacy(tmp_path):
    write_text(tmp_path / "real", "earlier")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_path(tmp_path / "link") as scratch:
        scratch.write_text("later")
    assert (tmp_path / "real").read_text() == "later"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
