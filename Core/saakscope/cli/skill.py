"""``saakscope skill``: measure practice runs, fit a score model, and score with it."""

from __future__ import annotations

import argparse
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part

if TYPE_CHECKING:
    from saakscope.files.tables import Table
    from saakscope.skill.fitting import Validation
    from saakscope.skill.model import ScoreModel

_ADDED_COLUMNS = ("predicted_score", "predicted_level", "prediction_note")


def register(commands: Commands) -> None:
    summary = "Measure practice runs, fit a score model, and score runs with it"
    skill = commands.add_parser("skill", help=summary, description=summary)
    actions = skill.add_subparsers(title="actions", metavar="ACTION", required=True)

    parser = add_command(actions, "metrics", "Measure each tool of each run", _metrics)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN.csv")
    parser.add_argument(
        "--route", type=Path, help="the planned route (.mrk.json), for runs that don't record it"
    )

    parser = add_command(actions, "fit", "Fit and compare score models, and save one", _fit)
    parser.add_argument(
        "table", type=Path, metavar="TABLE.csv", help="trainee, score, and metric columns or run"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--time", metavar="COLUMN", help="the column of the time taken")

    parser = add_command(actions, "score", "Add predicted_score to a table", _score)
    parser.add_argument("table", type=Path, metavar="TABLE.csv", help="metric columns or run")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.csv")


def _metrics(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.points import read_points
    from saakscope.files.runs import read_run
    from saakscope.skill.metrics import metrics_table, run_metrics
    from saakscope.skill.task import length_of

    route_mm = length_of(read_points(args.route).positions) if args.route else None
    reports, texts = [], []
    for number, path in enumerate(args.runs):
        progress(number / len(args.runs), "Measuring the runs")
        whole, tools = run_metrics(read_run(path), route_mm)
        reports.append({"run": path.name, "metrics": whole, "tools": tools})
        header, rows = metrics_table(whole, tools)
        texts.append(format_table([path.name, *header], rows))
    return Outcome("\n\n".join(texts), {"runs": reports})


def _fit(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.atomic import check_output
    from saakscope.files.tables import read_table
    from saakscope.skill.table import run_files, scored_runs

    table = read_table(args.table, required=("trainee", "score"))
    check_output(args.output, inputs=[args.table, *run_files(table)])
    runs = scored_runs(table, args.time, part(progress, 0, 0.5))

    from saakscope.skill.fitting import fit_score_model

    with blaming(args.table):
        model, comparison = fit_score_model(
            runs.names, runs.metrics, runs.scores, runs.trainees, part(progress, 0.5, 1)
        )
    model.save(args.output)
    data = {
        "runs": model.runs,
        "trainees": model.trainees,
        "metrics": runs.names,
        "comparison": {method: asdict(result) for method, result in comparison.items()},
        "chosen": model.method,
        "predictive": model.predictive,
        "scale": model.line.scale,
        "weights": dict(zip(model.names, model.line.weights.tolist(), strict=True)),
        "level_edges": model.level_edges.tolist(),
    }
    return Outcome(_describe(model, comparison), data, runs.warnings)


def _describe(model: ScoreModel, comparison: dict[str, Validation]) -> str:
    from saakscope.skill.fitting import METHODS
    from saakscope.skill.model import NOT_PREDICTIVE

    rows = [
        (
            METHODS[method],
            f"{result.rmse:.3g}",
            None if result.correlation is None else f"{result.correlation:.2f}",
            f"{result.level_accuracy:.0%}",
            f"{result.within_one_level:.0%}",
        )
        for method, result in comparison.items()
    ]
    why = "clearly beat" if model.method == "linear" else "don't clearly beat"
    weights = zip(model.names, model.line.weights, strict=True)
    return "\n".join(
        [
            f"{model.runs} runs by {model.trainees} trainees, each trainee left out in turn:",
            format_table(["", "Error (RMS)", "Correlation", "Right level", "Within one"], rows),
            "",
            f"Saved: {METHODS[model.method]}, since the other metrics {why} time alone.",
            f"Weights ({model.line.scale} scale): "
            + ", ".join(f"{name} {weight:+.3g}" for name, weight in weights),
            "It predicts new trainees' scores better than the average score does."
            if model.predictive
            else f"It is {NOT_PREDICTIVE}.",
        ]
    )


def _score(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.atomic import check_output
    from saakscope.files.tables import SUFFIXES, column_key, read_table, write_table
    from saakscope.skill.model import NOT_PREDICTIVE, ScoreModel
    from saakscope.skill.table import metrics_to_score, run_files

    model = ScoreModel.load(args.model)
    table = read_table(args.table)
    check_output(args.output, SUFFIXES[:1], inputs=[args.table, args.model, *run_files(table)])
    scores = []
    for row, metrics in enumerate(metrics_to_score(table, model.names, progress)):
        try:
            scores.append(model.score(metrics))
        except InputError as error:
            raise table.error(row, str(error)) from error

    added = set(map(column_key, _ADDED_COLUMNS))
    kept = [name for name in table.columns if name and column_key(name) not in added]
    cells = zip(*(_with_decimal_points(table, name) for name in kept), strict=True)
    results = [(float(f"{score.value:.6g}"), score.level, score.note) for score in scores]
    rows = [(*old, *new) for old, new in zip(cells, results, strict=True)]
    write_table(args.output, [*kept, *_ADDED_COLUMNS], rows)
    shown = [
        (line, f"{score.value:.4g}", score.level, score.note)
        for line, score in zip(table.lines, scores, strict=True)
    ]
    return Outcome(
        format_table(["Line", "Score", "Level", ""], shown),
        {"predictive": model.predictive, "scores": [vars(score) for score in scores]},
        [] if model.predictive else [NOT_PREDICTIVE],
    )


def _with_decimal_points(table: Table, column: str) -> list[object]:
    """A column's cells as they were, unless their decimal commas would clash with our points."""
    cells = table.text(column)
    if any("," in cell for cell in cells) and table.is_numeric(column):
        with suppress(InputError):
            return list(table.numbers(column, allow_blank=True))
    return list(cells)
