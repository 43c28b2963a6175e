"""``saakscope compare``: how well a segmentation agrees with a reference."""

import argparse
from dataclasses import asdict, astuple, fields
from statistics import fmean

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part

_HEADER = ("Structure", "Dice", "IoU", "HD95 mm", "Mean mm", "Result ml", "Reference ml")
_FORMATS = (".3f", ".3f", ".2f", ".2f", ".3f", ".3f")


def register(commands: Commands) -> None:
    """Declare the command."""
    parser = add_command(commands, "compare", "score a segmentation against a reference", run)
    parser.add_argument("result", metavar="RESULT", help="a .seg.nrrd file or a label map")
    parser.add_argument("reference", metavar="REFERENCE", help="the same; it may have another grid")
    parser.add_argument("-o", "--output", metavar="SCORES.csv", help="also write the table")


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Score each structure."""
    from saakscope.files.atomic import check_output
    from saakscope.files.segmentations import read_segmentation
    from saakscope.files.tables import write_table
    from saakscope.matching import differences
    from saakscope.scores import Score, compare

    if args.output:
        check_output(args.output, (".csv",), (args.result, args.reference))
    progress(0, "Reading")
    result, reference = read_segmentation(args.result), read_segmentation(args.reference)
    if not (result.segments or reference.segments):
        raise InputError(f"{args.reference}: has no labels, and neither has {args.result}")
    with blaming(args.result):
        scores = compare(result, reference, part(progress, 0.2, 1))
    if args.output:
        write_table(args.output, [field.name for field in fields(Score)], map(astuple, scores))

    warnings = [f"the result {each}" for each in differences(result.segments, reference.segments)]
    dices = [score.dice for score in scores if score.dice is not None]
    if result.segments and reference.segments and dices and not any(dices):
        warnings.append("nothing overlaps; check that both belong to the same scan")

    rows = [[score.name, *map(_cell, astuple(score)[2:], _FORMATS)] for score in scores]
    mean_dice = fmean(dices) if dices else None
    text = f"{format_table(_HEADER, rows)}\nMean Dice {_cell(mean_dice, '.3f')}"
    return Outcome(text, {"segments": [*map(asdict, scores)], "mean_dice": mean_dice}, warnings)


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
