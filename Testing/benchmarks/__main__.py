"""Measure everything and write docs/benchmarks.md: ``python -m benchmarks DATA [PART ...]``.

Each ``bench_PART.py`` has ``measure(data, scratch)``, which returns a list of sections. Results
are kept beside the plots, so that one part can be measured again alone.
"""

import argparse
import compileall
import importlib
import json
import os
import platform
import tempfile
from dataclasses import asdict
from pathlib import Path

import saakscope
from benchmarks.measuring import PLOTS, Figure, markdown_table

INTRODUCTION = """# Benchmarks

This page is written by `cd Testing && python -m benchmarks DATA`, after
`pip install -e ".[test,benchmark]"`, on Linux with GNU time and Xvfb. `DATA` is the folder of
public scans that [data.md](data.md) describes. Name parts after it to measure only those: {parts}.

Command times are wall time of the whole process, with bytecode compiled; memory is its peak.
Module times come from the test host, not from desktop Slicer. Machine: {machine}.
"""
FIRST = ("slices", "speed", "ablation", "trained", "endoscopy")


def figure_row(figure):
    target, met = "", ""
    if figure.at_most is not None:
        target, met = f"at most {round(figure.at_most, 4):,g}", figure.measured <= figure.at_most
    if figure.at_least is not None:
        target, met = f"at least {round(figure.at_least, 4):,g}", figure.measured >= figure.at_least
    measured = f"{figure.measured:.{4 if 0.9 < figure.measured < 1 else 3}g}"
    if figure.measured >= 1000:
        measured = f"{figure.measured:,.0f}"
    verdict = {"": "", True: "met", False: "**missed**"}[met]
    return figure.what, f"{measured} {figure.unit}".strip(), target, verdict


def render(section):
    rows = [figure_row(Figure(**figure)) for figure in section["figures"]]
    table = markdown_table(["Figure", "Measured", "Target", ""], rows) if rows else ""
    pieces = [f"## {section['title']}", section["method"], table, section["details"]]
    return "\n\n".join(piece.strip() for piece in pieces if piece) + "\n"


def main():
    found = {path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")}
    parts = [part for part in FIRST if part in found] + sorted(found - set(FIRST))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    args = parser.parse_args()

    compileall.compile_dir(Path(saakscope.__file__).parent, quiet=1)
    PLOTS.mkdir(exist_ok=True)
    for part in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark = importlib.import_module(f"benchmarks.bench_{part}")
            sections = [asdict(s) for s in benchmark.measure(args.data.resolve(), Path(scratch))]
        saved = json.dumps(sections, indent=1, default=float)
        (PLOTS / f"{part}.json").write_text(saved + "\n")
        print(*map(render, json.loads(saved)), sep="\n", flush=True)

    machine = (
        f"{os.cpu_count()} {platform.machine()} cores, no GPU, Python {platform.python_version()}"
    )
    page = [INTRODUCTION.format(parts=", ".join(f"`{part}`" for part in parts), machine=machine)]
    for saved in (PLOTS / f"{part}.json" for part in parts):
        if saved.exists():
            page += map(render, json.loads(saved.read_text()))
    PLOTS.with_suffix(".md").write_text("\n".join(page), encoding="utf-8")


if __name__ == "__main__":
    main()
