"""VR frames, the shaver, run metrics and score models."""

import sys

import numpy as np

from benchmarks.bench_endoscopy import SCANS
from benchmarks.measuring import Figure, Section, markdown_table, run_process, run_saakscope
from benchmarks.score_tables import KINDS, NAMES, generate_table
from saakscope.files.runs import Track
from saakscope.files.tables import write_table
from saakscope.skill.fitting import fit_score_model
from saakscope.skill.metrics import tool_metrics

SEEDS = range(1000, 1020)


def write_run(path, seconds, rate, tools=("endoscope",)):
    path.parent.mkdir(parents=True, exist_ok=True)
    time = np.arange(0, seconds, 1 / rate)
    columns = np.column_stack([time, 9 * np.sin(time), 30 * np.cos(time / 7), np.sin(time * 2)])
    with path.open("w") as file:
        file.write("time_s,r,a,s,tool,qw,qx,qy,qz\n")
        for tool in tools:
            np.savetxt(file, columns, f"%.4f,%.3f,%.3f,%.3f,{tool},1,0,0,0")
    return path


def in_module(data, scratch):
    for number in range(1, 31):
        write_run(scratch / "trainee 1" / f"run-{number:03}.csv", 120, 30)
    targets, others = [], {}
    for name, (image, _, start, (target, *_)) in SCANS.items():
        found = run_process(
            sys.executable,
            "-m",
            "benchmarks.practice_module",
            data / image,
            scratch,
            *start,
            *target,
        ).json
        targets += [
            Figure(f"`{name}`: VR frame, {mode}, {kind}", found[mode][kind], "ms", at_most=2)
            for mode in ("ride", "scope in hand")
            for kind in ("mean", "95th percentile")
        ]
        targets.append(Figure(f"`{name}`: slowest of 25 bites", found["bite"], "ms", at_most=100))
        others[name] = {
            "Triangles in the wall": found["triangles"],
            "Start VR (ms)": found["start"],
            "One update of the desktop during VR (ms)": found["ride"]["desktop"],
            "Undo a stroke of 25 bites (ms)": found["undo"],
            "Start a run (ms)": found["start run"],
            "Record one sample (ms)": found["sample"],
            "Show a trainee with 30 runs of 2 minutes (ms)": found["history"],
        }
    rows = [
        [what, *(f"{round(each[what], 1):,g}" for each in others.values())] for what in others[name]
    ]
    return Section(
        "Headset and shaver",
        "In the test host with a scripted headset, without rendering and without copying the "
        "endoscope's picture. A frame is the module's answer to the headset's pose. "
        "The mean also includes the frame's share, at 90 Hz, of the desktop's "
        "five updates a second. A bite includes patching the wall and handing it to the views.",
        targets,
        markdown_table(["", *(f"`{name}`" for name in others)], rows),
    )


def analytic_error(rate):
    """The worst relative error of distance, smoothness and idle time, in percent."""
    time = np.linspace(0, 12, 12 * rate + 1)
    cases = []
    for omega in (0.6, 3.0, 9.0):
        path = np.column_stack([10 * np.cos(omega * time), 10 * np.sin(omega * time), 3 * time])
        length = 12 * np.hypot(10 * omega, 3)
        jerk = (10 * omega**3) ** 2 * 12**6 / length**2
        cases.append((path, {"distance_mm": length, "smoothness": -np.log(jerk)}))
    halting = np.outer(np.interp(time, [0, 3, 7, 12], [0, 60, 60, 0]), [0, 0.6, 0.8])
    cases.append((halting, {"distance_mm": 120, "idle_s": 4, "economy": 0.5}))
    errors = []
    for path, expected in cases:
        found = tool_metrics(Track(time, path, np.tile([1.0, 0, 0, 0], (len(time), 1)), {}), 60)
        errors += [abs(found[name] / value - 1) for name, value in expected.items()]
    return 100 * max(errors)


def model_choice():
    rows, predictive = [], {}
    for kind, truth in KINDS.items():
        fits = [fit_score_model(NAMES, *generate_table(kind, seed)) for seed in SEEDS]
        linear = sum(model.method == "linear" for model, _ in fits)
        predictive[kind] = [model for model, _ in fits if model.predictive]
        errors = [f"{np.mean([c[method].rmse for _, c in fits]):.1f}" for method in fits[0][1]]
        rows.append([truth, linear, len(predictive[kind]), *errors])
    planted = [dict(zip(m.names, m.line.weights, strict=True)) for m in predictive["planted"]]
    recovered = sum(all(w.get(NAMES[k], 0) < 0 for k in (0, 2, 5)) for w in planted)
    header = ["Scores depend on", "Linear chosen", "Predictive", "Error: average"]
    return (
        [
            Figure("Planted tables with all three weights recovered", recovered, at_least=19),
            Figure("Shuffled tables called predictive", len(predictive["shuffled"]), at_most=1),
        ],
        markdown_table([*header, "log time", "linear", "logistic"], rows),
    )


def commands(scratch):
    figures = []
    for what, run in (
        ("2 minutes at 30 Hz", write_run(scratch / "small.csv", 120, 30)),
        ("an hour of two tools at 90 Hz", write_run(scratch / "large.csv", 3600, 90, "ab")),
    ):
        done = run_saakscope("skill", "metrics", run)
        figures.append(Figure(f"`skill metrics`, {what}", done.seconds, "s"))
    figures.append(Figure("Its memory", done.gigabytes, "GB"))
    table, model = scratch / "table.csv", scratch / "model"
    for runs, trainees in ((30, 8), (5000, 400)):
        metrics, scores, who = generate_table("planted", 0, runs, trainees)
        write_table(table, ["trainee", "score", *NAMES], zip(who, scores, *metrics.T, strict=True))
        for action, *options in (("fit", "-o", model), ("score", "--model", model, "-o", run)):
            done = run_saakscope("skill", action, table, *options)
            figures.append(Figure(f"`skill {action}`, {runs:,} runs", done.seconds, "s"))
    return figures


def measure(data, scratch):
    choice, details = model_choice()
    accuracy = [
        Figure(f"Worst error on analytic paths at {rate} Hz", analytic_error(rate), "%", at_most=2)
        for rate in (30, 90)
    ]
    return [
        in_module(data, scratch),
        Section(
            "Skill metrics and score",
            "The paths are three helices and a line with a pause and a reversal. The tables are "
            f"generated: {len(SEEDS)} of each kind, with 30 runs by 8 trainees and the paper's "
            "seven metrics. Errors are RMS on trainees left out; the scores' own noise is 4.5.",
            [*accuracy, *choice, *commands(scratch)],
            details,
        ),
    ]
