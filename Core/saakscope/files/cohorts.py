"""What a cohort run keeps beside each result, so that a later run knows what is up to date."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from saakscope.errors import InputError
from saakscope.files.atomic import write_text
from saakscope.files.paths import MEGABYTE, read_json

VERSION = 1


@dataclass(frozen=True)
class CaseRecord:
    """Digests of what a result was made from, and of its labels as they were written."""

    inputs: str
    labels: str
    warnings: list[str]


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
