"""What a cohort run keeps beside each result, so that a later run knows what is up to date."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from saakscope.errors import InputError
from saakscope.files.atomic import write_text
from saakscope.files.paths import MEGABYTE, read_json
from saakscope.segmentation import Segmentation

VERSION = 1


@dataclass(frozen=True)
class CaseRecord:
    """Digests of what a result was made from, and of its labels as they were written."""

    inputs: str
    labels: str
    warnings: list[str]


def labels_digest(segmentation: Segmentation) -> str:
    """Changes when someone paints or renames. Stored records hold it, so it must stay as it is."""
    # A file may keep a name's spaces and control characters in another way.
    names = [[int(s.value), "".join(filter(str.isalnum, s.name))] for s in segmentation.segments]
    digest = hashlib.sha256(json.dumps(names).encode())
    for layer in segmentation.layers:
        for plane in layer.voxels:
            digest.update(plane.astype("<u4", order="C"))
    return digest.hexdigest()


def record_path(result: Path) -> Path:
    """Where the record of a result file is."""
    return result.parent / ".records" / f"{result.name}.json"


def read_record(result: Path) -> CaseRecord | None:
    """The record of a result file, unless it has none that can be used."""
    try:
        stored = read_json(record_path(result), MEGABYTE)
    except InputError:
        return None
    match stored:
        case {
            "version": version,
            "inputs": str(inputs),
            "labels": str(labels),
            "warnings": [*said],
        }:
            return CaseRecord(inputs, labels, [*map(str, said)]) if version == VERSION else None
    return None


def write_record(result: Path, record: CaseRecord) -> None:
    """Store the record of a result file."""
    write_text(record_path(result), json.dumps({"version": VERSION, **asdict(record)}, indent=1))
