"""``saakscope evaluate``: how variants of the shape model do on held-out scans."""

import argparse
from pathlib import Path

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.cli.train import add_shape_options
from saakscope.errors import blaming
from saakscope.progress import Progress, part

_HEADER = ("Organ", "Model", "PCA", "Overlap ratio", "Dice", "Distance mm")


def register(commands: Commands) -> None:
    """Declare the command."""
    summary = "compare shape models on held-out scans: kernel and linear, joint and single"
    parser = add_command(commands, "evaluate", summary, run)
    parser.add_argument("cases", metavar="CASES.csv", help="columns: image, labels")
    parser.add_argument(
        "--test", metavar="TEST.csv", help="the held-out cases (default: each of CASES in turn)"
    )
    parser.add_argument("-o", "--output", metavar="DIR", help="write a report and tables there")
    add_shape_options(parser)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Train every variant and score it."""
    from saakscope.files.atomic import check_output
    from saakscope.segment.cases import input_files, read_cases
    from saakscope.segment.shape.evaluation import evaluate
    from saakscope.segment.shape.report import FILES, summarise, write_report
    from saakscope.segment.shape.shapes import Variant
    from saakscope.segment.shape.training import Training

    variant = Variant(modes=args.modes, width=args.width)
    inputs = input_files(args.cases) + (input_files(args.test) if args.test else [])
    for name in FILES if args.output else ():
        check_output(Path(args.output, name), inputs=inputs)
    cases, tests = read_cases(args.cases, part(progress, 0, 0.03)), None
    how = f"Each of {len(cases)} scans was segmented by models of the others."
    if args.test:
        tests = read_cases(args.test, part(progress, 0.03, 0.05), fewest=1, like=cases)
        how = f"Models of {len(cases)} scans segmented {len(tests)} others."
    with blaming(args.cases):
        training = Training(cases, args.organ, args.convex_hull, part(progress, 0.05, 0.45))
    results = evaluate(training, variant, tests, part(progress, 0.45, 1))
    summaries = summarise(results, [organ.name for organ in training.structures])
    if args.output:
        write_report(Path(args.output), summaries, (tests or cases).names, how)

    figures = [summary.figures() for summary in summaries]
    rows = [[f"{v:.3f}" if isinstance(v, float) else v for v in row.values()] for row in figures]
    text = f"{how}\n{format_table(_HEADER, rows)}"
    if args.output:
        text += f"\nWrote {Path(args.output, FILES[0])}"
    return Outcome(text, {"cases": len(tests or cases), "results": figures})
