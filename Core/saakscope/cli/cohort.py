"""``saakscope segment CASES.csv``: one model over many scans, resuming where a run stopped.

Imported only when it runs, so it may import the engine at the top.
"""

import argparse
import hashlib
import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from saakscope import __version__
from saakscope.cli import BAD_INPUT
from saakscope.cli.command import Outcome, format_table
from saakscope.errors import InputError, collected_warnings
from saakscope.files.atomic import check_output, check_output_folder, together
from saakscope.files.cases import CaseFiles, read_case_table
from saakscope.files.cohorts import CaseRecord, labels_digest, read_record, write_record
from saakscope.files.images import read_image
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.files.sources import fingerprint
from saakscope.files.tables import write_table
from saakscope.progress import Progress, part
from saakscope.segment.models import Model, load_model
from saakscope.segmentation import Segmentation

SUMMARY = "volumes.csv"


@dataclass(frozen=True)
class _Row:
    """What became of one case. `volumes` are millilitres by structure."""

    case: CaseFiles
    status: str
    volumes: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    cause: str | None = None
    resumed: bool = False

    @property
    def note(self) -> str:
        """For the table, which must name no source file."""
        cause = (self.cause or "").removeprefix(f"{self.case.image}: ")
        cause = re.sub(r"^its file .* is (?=cut|damaged)", "one of its files is ", cause)
        return cause or "; ".join(self.warnings)


def run_cohort(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Segment every case of the table `args.image` with `args.model` into `args.output`."""
    cases = read_case_table(args.image, with_labels=False)
    folder = Path(args.output)
    _check_outputs(folder, cases, [Path(args.image), Path(args.model)])
    model = load_model(args.model)
    engine = f"{__version__} {fingerprint(args.model)}"
    rows = []
    for number, case in enumerate(cases):

        def report(fraction: float, step: str, number: int = number) -> None:
            progress((number + fraction) / len(cases), f"Case {number + 1} of {len(cases)}: {step}")

        series, result = case.series or args.series, _result_path(folder, case)
        try:
            rows.append(_run_case(case, series, model, engine, result, report))
        except KeyboardInterrupt:
            advice = f"run the same command to go on from case {number + 1} of {len(cases)}"
            raise KeyboardInterrupt(advice) from None
    return _summary(folder, rows)


def _result_path(folder: Path, case: CaseFiles) -> Path:
    return folder / f"{case.name}.seg.nrrd"


def _check_outputs(folder: Path, cases: list[CaseFiles], given: list[Path]) -> None:
    check_output_folder(folder)
    check_output(folder / SUMMARY, inputs=given)
    listed = [*given, *(path for case in cases for path in (case.image, case.labels) if path)]
    inputs = {str(path.absolute().resolve()).casefold(): path for path in listed}
    for result in (_result_path(folder, case) for case in cases):
        if source := inputs.get(str(result.resolve()).casefold()):
            check_output(result, inputs=[source])


def _run_case(
    case: CaseFiles, series: str | None, model: Model, engine: str, result: Path, progress: Progress
) -> _Row:
    progress(0, "Reading")
    try:
        inputs = hashlib.sha256(f"{engine} {series} {fingerprint(case.image)}".encode()).hexdigest()
        if earlier := _earlier_row(case, inputs, result):
            return earlier
        with collected_warnings() as repairs:
            image = read_image(case.image, series, part(progress, 0, 0.2))
        prediction = model.apply(image, part(progress, 0.2, 1))
        _check_replaceable(result, prediction.segmentation)
    except InputError as error:
        return _Row(case, "failed", cause=str(error))
    except MemoryError:
        return _Row(case, "failed", cause="not enough memory")
    except Exception as error:
        return _Row(case, "failed", cause=f"SaakScope failed on this scan: {error!r}")
    # Outside the try: a full disk would fail every later case too, so it ends the run.
    segmentation = prediction.segmentation
    warnings = [*(said.removeprefix(f"{case.image}: ") for said in repairs), *prediction.warnings]
    with together():
        write_segmentation(result, segmentation)
        write_record(result, CaseRecord(inputs, labels_digest(segmentation), warnings))
    return _Row(case, "done", _volumes(segmentation), warnings)


def _earlier_row(case: CaseFiles, inputs: str, result: Path) -> _Row | None:
    """The row of a result that needn't be made again. Corrections by hand are never replaced."""
    if not (record := read_record(result)):
        return None
    try:
        segmentation = read_segmentation(result)
    except InputError:
        if result.exists() and not os.access(result, os.R_OK):
            raise InputError(f"{result.name} may not be read, and may hold corrections") from None
        return None
    status = "done" if labels_digest(segmentation) == record.labels else "edited"
    if record.inputs == inputs:
        return _Row(case, status, _volumes(segmentation), record.warnings, resumed=True)
    if status == "edited":
        raise InputError(
            f"the model or the image has changed, but {result.name} was edited; "
            "move it away to segment this case again"
        )
    return None


def _check_replaceable(result: Path, segmentation: Segmentation) -> None:
    """A file with no record may be someone's drawing, or a correction copied from elsewhere."""
    if read_record(result) or not result.exists():
        return
    with suppress(InputError):
        if labels_digest(read_segmentation(result)) == labels_digest(segmentation):
            return
    raise InputError(
        f"{result.name} is in the output folder but is no result of this cohort; "
        "move it away to segment this case"
    )


def _volumes(segmentation: Segmentation) -> dict[str, float]:
    counts = Counter(segment.name for segment in segmentation.segments)
    volumes = {}
    for segment in segmentation.segments:
        name = segment.name if counts[segment.name] == 1 else f"{segment.name} {segment.value}"
        volumes[name] = segmentation.mask(segment).millilitres
    return volumes


def _summary(folder: Path, rows: list[_Row]) -> Outcome:
    names = list(dict.fromkeys(name for row in rows for name in row.volumes))
    header = ["case", "line", "status", *(f"{name} (ml)" for name in names), "note"]
    cells = [
        [
            row.case.name,
            row.case.line,
            row.status,
            *(f"{row.volumes[name]:.6g}" if name in row.volumes else None for name in names),
            row.note,
        ]
        for row in rows
    ]
    write_table(folder / SUMMARY, header, cells)
    failed = sum(row.cause is not None for row in rows)
    resumed = sum(row.resumed for row in rows)
    counts = {"segmented": len(rows) - failed - resumed, "resumed": resumed, "failed": failed}
    lines = [
        format_table(header[:-1], [line[:-1] for line in cells]),
        f"{counts['segmented']} segmented, {resumed} already done, {failed} failed. "
        f"The table is in {folder / SUMMARY}",
    ]
    cases = [
        {
            "case": row.case.name,
            "line": row.case.line,
            "status": row.status,
            "resumed": row.resumed,
            "volumes_ml": row.volumes,
            "note": row.note,
        }
        for row in rows
    ]
    warnings = [f"{row.case.name} failed: {row.cause}" for row in rows if row.cause]
    warnings += [f"{row.case.name}: {warning}" for row in rows for warning in row.warnings]
    status = BAD_INPUT if failed == len(rows) else 0
    return Outcome("\n".join(lines), {"cases": cases, **counts}, warnings, status)
