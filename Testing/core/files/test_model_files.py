import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from saakscope.errors import InputError
from saakscope.files import models
from saakscope.files.models import ModelFile, read_model, write_model

MODEL = ModelFile(
    "example",
    {"name": "é", "scales": [0.5, 2]},
    {"forest/values": np.arange(6, dtype=np.float32).reshape(2, 3), "none": np.zeros((0, 3), bool)},
)
DESCRIPTION = {"format": "saakscope-model", "version": 1, "kind": "example", "info": {}}


def assert_is_the_example(model):
    assert (model.kind, model.info) == (MODEL.kind, MODEL.info)
    for name, array in model.arrays.items():
        np.testing.assert_array_equal(array, MODEL.arrays[name], strict=True)


def crafted(path, array=None, description=DESCRIPTION, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("model.json", json.dumps(description))
        if array is not None:
            archive.writestr("a.npy", array)
    return path


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_a_model_is_written_under_its_exact_name_and_reproducibly(tmp_path):
    write_model(tmp_path / "a", MODEL)
    write_model(tmp_path / "b.v2", MODEL)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b.v2").read_bytes()
    assert_is_the_example(read_model(tmp_path / "a"))
    assert np.load(tmp_path / "a")["forest/values"].shape == (2, 3)


def test_the_first_versions_sample_opens():
    model = read_model(Path(__file__).parents[2] / "samples" / "container-1.model")
    assert model.arrays.keys() == MODEL.arrays.keys()
    assert_is_the_example(model)


def test_a_pickle_is_never_run(tmp_path, refusal):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    refusal(read_model, crafted(tmp_path / "m", npy(np.array([Trap()]))))
    assert not (tmp_path / "ran").exists()


def test_no_memory_is_taken_on_a_headers_word(tmp_path, refusal):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    )
    tracemalloc.start()
    refusal(read_model, crafted(tmp_path / "m", header.getvalue()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_compression_bomb_is_refused_and_none_is_written(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(models, "MAX_BYTES", 10**6)
    zeros = np.zeros(10**6)
    bomb = crafted(tmp_path / "m", npy(zeros), method=zipfile.ZIP_DEFLATED)
    assert "over the limit" in refusal(read_model, bomb)
    assert "over the limit" in refusal(
        write_model, tmp_path / "n", ModelFile("x", {}, {"a": zeros})
    )
    refusal(read_model, crafted(tmp_path / "m", method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "update SaakScope"),
        ({"format": "other"}, "not a SaakScope model"),
        ({"kind": []}, "damaged"),
        ({"info": {"x": float("nan")}}, "damaged"),
    ],
)
def test_other_descriptions_are_refused(tmp_path, refusal, change, cause):
    assert cause in refusal(read_model, crafted(tmp_path / "m", description=DESCRIPTION | change))


def test_a_fuzzed_archive_is_refused_or_unchanged(tmp_path, fuzz):
    write_model(tmp_path / "m", MODEL)
    for model in fuzz(read_model, tmp_path / "m", 400):
        assert_is_the_example(model)


def test_a_fuzzed_array_with_a_right_checksum_is_refused_or_plain(tmp_path, fuzz):
    def read(path):
        return read_model(crafted(path, path.read_bytes()))

    (tmp_path / "m").write_bytes(npy(np.eye(2)))
    assert all(m.arrays["a"].dtype.kind in "biuf" for m in fuzz(read, tmp_path / "m", 400, 80))


def test_arrays_are_handed_out_checked():
    assert MODEL.array("forest/values", (None, 3)).shape == (2, 3)
    broken = ModelFile("x", {}, {"a": np.array([np.nan]), "b": np.ones(2)})
    for arguments in (("a", [1]), ("b", [3]), ("b", [2, 1]), ("b", [2], "iu"), ("c", [])):
        with pytest.raises(InputError, match="damaged"):
            broken.array(*arguments)
