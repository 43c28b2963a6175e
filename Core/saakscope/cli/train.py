"""``saakscope train``: make a model from scans that are already labelled."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part

if TYPE_CHECKING:
    from saakscope.segment.cases import Cases
    from saakscope.segment.trained import Trained

_LOW_DICE = 0.7


def register(commands: Commands) -> None:
    """Declare the command and its three kinds."""
    summary = "make a model from labelled scans, for 'segment --model'"
    train = commands.add_parser("train", help=summary, description=summary)
    kinds = train.add_subparsers(title="kinds", metavar="KIND", required=True)
    slices = add_command(
        kinds, "slices", "learn what tissues look like, wherever they lie", _slices
    )
    atlas = add_command(kinds, "atlas", "learn structures that have a place in the anatomy", _atlas)
    shape = add_command(kinds, "shape", "learn the shapes of smooth organs", _shape)
    for parser in (slices, atlas, shape):
        parser.add_argument("cases", metavar="CASES.csv", help="columns: image, labels")
        parser.add_argument("-o", "--output", metavar="MODEL", required=True, help="file to write")
    atlas.add_argument(
        "--stages",
        type=int,
        choices=range(1, 7),
        default=3,
        metavar="N",
        help="forests in the sequence, 1 to 6 (default 3)",
    )
    add_shape_options(shape)
    shape.add_argument(
        "--separate", action="store_true", help="single-organ models, not a joint one"
    )
    shape.add_argument("--linear", action="store_true", help="linear PCA, not kernel PCA")


def add_shape_options(parser: argparse.ArgumentParser) -> None:
    """Declare the options that training and evaluating a shape model share."""
    for option, meaning in (
        ("--organ", "model only this segment"),
        ("--convex-hull", "model this segment by its convex hull"),
    ):
        parser.add_argument(
            option,
            action="append",
            default=[],
            metavar="NAME",
            help=f"{meaning} (a name or label value; may be repeated)",
        )
    parser.add_argument("--modes", type=int, default=10, metavar="N", help="modes (default 10)")
    parser.add_argument(
        "--width", type=float, metavar="MM", help="the kernel's width (default: from the data)"
    )


def _read(args: argparse.Namespace, progress: Progress, **demands: Any) -> Cases:
    from saakscope.files.atomic import check_output
    from saakscope.segment.cases import input_files, read_cases

    check_output(args.output, inputs=input_files(args.cases))
    return read_cases(args.cases, part(progress, 0, 0.05), **demands)


def _slices(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.models import write_model
    from saakscope.segment.slices.model import SliceModel

    cases = _read(args, progress, fewest=1, complete=False)
    with blaming(args.cases):
        model = SliceModel.train(cases, part(progress, 0.05, 1))
        if model.problem:
            raise InputError(model.problem)
    write_model(args.output, model.to_file())
    dice = model.held_out_dice
    mean = sum(dice.values()) / len(dice)
    segments = [
        {"name": s.name, "value": s.value, "dice": dice.get(s.name)} for s in model.segments
    ]
    data = {"kind": model.kind, "model": args.output, "cases": len(cases), "dice": mean}
    table = format_table(("Structure", "Held-out Dice"), [(n, f"{d:.3f}") for n, d in dice.items()])
    return Outcome(
        f"{table}\nWrote {args.output}", data | {"segments": segments, "stages": [], "per_case": []}
    )


def _atlas(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.models import write_model
    from saakscope.segment.atlas.model import AtlasModel

    cases = _read(args, progress)
    with blaming(args.cases):
        model = AtlasModel.train(cases, part(progress, 0.05, 1), args.stages)
    write_model(args.output, model.to_file())
    return _report(model, model.kind, cases.names, args.output)


def _shape(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.models import write_model
    from saakscope.segment.shape.model import ShapeModel
    from saakscope.segment.shape.shapes import Variant

    variant = Variant(args.separate, args.linear, args.modes, args.width)
    cases = _read(args, progress)
    with blaming(args.cases):
        report = part(progress, 0.05, 1)
        model = ShapeModel.train(cases, report, variant, args.organ, args.convex_hull)
    write_model(args.output, model.to_file())
    return _report(model, model.kind, cases.names, args.output)


def _report(model: Trained, kind: str, names: list[str], output: str) -> Outcome:
    record = model.validation
    stages = [
        {"stage": stage, "dice": float(dice.mean()), "segments": dice.mean(axis=0).tolist()}
        for stage, dice in zip(record.stages, record.dice, strict=True)
    ]
    data = {
        "kind": kind,
        "model": output,
        "cases": len(names),
        "dice": record.mean,
        "segments": [
            {"name": structure.name, "value": structure.value, "dice": dice}
            for structure, dice in zip(model.structures, record.by_segment.tolist(), strict=True)
        ],
        "stages": stages,
        "per_case": [
            {"case": name, "dice": dice}
            for name, dice in zip(names, record.by_case.tolist(), strict=True)
        ],
    }
    warnings = [
        f"{names[case]}: alignment failed or the labels are unusual "
        f"(cross-validated Dice {record.by_case[case]:.2f}); check this case"
        for case in record.failed_cases
    ]
    warnings += [
        f'"{structure.name}" has a cross-validated Dice of only {dice:.2f}'
        for structure, dice in zip(model.structures, record.by_segment, strict=True)
        if dice < _LOW_DICE
    ]
    columns = [*record.dice.mean(axis=1).T, record.by_stage]
    titles = [*(structure.name for structure in model.structures), "Mean"]
    rows = [[t, *(f"{d:.3f}" for d in column)] for t, column in zip(titles, columns, strict=True)]
    text = (
        f"Cross-validated Dice on {len(names)} cases\n"
        f"{format_table(['Structure', *record.stages], rows)}\nWrote {output}"
    )
    return Outcome(text, data, warnings)
