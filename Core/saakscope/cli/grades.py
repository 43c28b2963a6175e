"""``saakscope grades``: report on a study, and export its masks."""

import argparse
from pathlib import Path

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.errors import InputError
from saakscope.progress import Progress

_MASKS_LISTED = 60


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "grades", "Report on the masks and grades of a study, and export its masks.", run
    )
    parser.add_argument(
        "study", type=Path, metavar="STUDY", help="a folder in RESECT's naming, or a CSV of cases"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="REPORT",
        help="write the report as .html or .csv; may be repeated",
    )
    parser.add_argument("--export", type=Path, metavar="DIR", help="write the passed masks here")
    parser.add_argument("--all", action="store_true", help="export every submitted mask instead")
    parser.add_argument(
        "--as", dest="viewer", metavar="NAME", help="show only the grades that this rater may see"
    )


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.annotation.export import export_masks
    from saakscope.annotation.report import SUFFIXES, build_report, report_files
    from saakscope.annotation.study import Study
    from saakscope.annotation.verdict import State
    from saakscope.files.atomic import check_output, check_output_folder

    progress(0, "Reading the study")
    study = Study(args.study)
    for file in (file for path in args.output for file in report_files(path)):
        check_output(file, SUFFIXES, study.inputs())
    if args.all and not args.export:
        raise InputError("--all says which masks to export; name their folder with --export")
    if args.export:
        check_output_folder(args.export)

    report = build_report(study, args.viewer)
    data: dict[str, object] = {
        "states": report.states,
        "columns": {name: table.header for name, table in report.tables.items()},
        **{name: table.records() for name, table in report.tables.items()},
    }
    masks = [
        (name, state, "" if state == State.DAMAGED else reason)  # A warning tells that one.
        for name, state, reason, *_ in report.tables["masks"].rows
    ]
    blocks = [
        format_table(["mask", "state", "reason"], masks) if len(masks) <= _MASKS_LISTED else "",
        ", ".join(f"{count} {state}" for state, count in report.states.items() if count),
        *(
            format_table(*table)
            for name, table in report.tables.items()
            if name != "masks" and 0 < len(table.rows) <= _MASKS_LISTED
        ),
    ]
    warnings = report.warnings
    if args.export:
        exported = export_masks(
            study, args.export, only_passed=not args.all, viewer=args.viewer, progress=progress
        )
        data["exported"] = exported.names
        blocks.append(f"Masks exported: {len(exported.names)}")
        warnings = [*warnings, *exported.warnings]
    for path in args.output:
        report.write(path)
    return Outcome("\n\n".join(filter(None, blocks)), data, warnings)
