"""``saakscope register``: fit MR to ultrasound landmarks, and carry files across."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saakscope.annotation.methods import DEFAULT_METHOD, METHODS
from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress

if TYPE_CHECKING:
    from saakscope.annotation.registration import Registration
    from saakscope.files.points import Points


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "register",
        "Fit MR to ultrasound by landmark pairs, and carry labels, an image or points across.",
        run,
    )
    add = parser.add_argument
    add("pairs", type=Path, metavar="PAIRS", help="a file of pairs, MR first; or the MR's points")
    add("second", type=Path, nargs="?", metavar="PAIRS2", help="the ultrasound's points")
    add(
        "--method",
        type=_method_name,
        choices=list(METHODS),
        default=DEFAULT_METHOD,
        help="the fit (default: %(default)s, which is " + METHODS[DEFAULT_METHOD] + ")",
    )
    add("--exclude", type=int, nargs="+", default=[], metavar="N", help="pairs to skip, from 1")
    repeatable: dict[str, Any] = {"type": Path, "action": "append", "default": []}
    add("--carry", **repeatable, metavar="FILE", help="MR labels, image or points; may be repeated")
    add("--onto", type=Path, metavar="ULTRASOUND", help="the scan on whose grid results are put")
    add("-o", "--output", **repeatable, metavar="OUT", help="one for each --carry")
    add("--kind", choices=("labels", "image"), help="what FILE is, where its values mislead")
    add("--no-smooth", action="store_true", help="leave out the paper's smoothing of labels")
    add("--trim", action="store_true", help="drop what of a label lies outside the scanned region")


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.annotation import registration
    from saakscope.annotation.transfer import Transfer
    from saakscope.files.points import read_pairs

    if len(args.carry) != len(args.output):
        raise InputError("give one -o OUT for each --carry FILE")
    mr, ultrasound = read_pairs(args.pairs, args.second)
    with blaming(args.pairs):
        if unknown := [number for number in args.exclude if not 1 <= number <= len(mr)]:
            raise InputError(f"there is no pair {unknown[0]} to exclude; it has {len(mr)}")
        excluded = [number - 1 for number in args.exclude]
        fitted = registration.register(mr.positions, ultrasound.positions, args.method, excluded)
    lines, data = _describe(fitted, mr)

    transfer = Transfer(fitted, args.pairs, args.onto, not args.no_smooth, args.trim, args.kind)
    for source, output in zip(args.carry, args.output, strict=True):
        transfer.check(source, output, [args.pairs, args.second, args.onto, *args.carry])
    if len({output.resolve() for output in args.output}) < len(args.output):
        raise InputError("two outputs have the same name")
    warnings, data["carried"] = list(fitted.warnings), []
    results = transfer.carry_all(list(zip(args.carry, args.output, strict=True)), progress)
    for carried, output in zip(results, args.output, strict=True):
        data["carried"].append(asdict(carried))
        lines.append(f"Carried the {carried.kind} to {output}")
        for segment in carried.segments:
            outside = f"{segment.outside_fraction:.1%} falls outside the scanned region"
            lines.append(f"  {segment.name}: {segment.volume_ml:.2f} ml; {outside}")
            if segment.outside_fraction > 0.5:
                warnings.append(f'of "{segment.name}", {outside}')
    return Outcome("\n".join(lines), data, warnings)


def _method_name(text: str) -> str:
    name = text.lower().replace("_", "-")
    return {"tps": "thin-plate", "thinplate": "thin-plate", "default": DEFAULT_METHOD}.get(
        name, name
    )


def _describe(fitted: "Registration", mr: "Points") -> tuple[list[str], dict[str, Any]]:
    pairs = list(zip(mr.names, fitted.error_before, fitted.error, fitted.notes, strict=True))
    rows = [
        (number, name, f"{before:.2f}", f"{error:.2f}", note)
        for number, (name, before, error, note) in enumerate(pairs, 1)
    ]
    table = format_table(["pair", "name", "before mm", "leave-one-out mm", ""], rows)
    return [table, "", fitted.summary], {
        "method": fitted.method,
        "pairs": int(fitted.used.sum()),
        "error_before_mm": fitted.mean_error_before,
        "leave_one_out_mm": fitted.mean_error,
        "landmarks": [
            {
                "name": name,
                "error_before_mm": before,
                "leave_one_out_mm": error,
                "outlier": note == "outlier",
                "excluded": note == "excluded",
            }
            for name, before, error, note in pairs
        ],
        "frame": "RAS",
        "matrix": fitted.warp.matrix.tolist() if fitted.warp.is_linear else None,
    }
