"""What every benchmark returns, and how it times the command line."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

PLOTS = Path(__file__).parents[2] / "docs" / "benchmarks"


@dataclass
class Figure:
    """A measured figure and, if it has one, its target."""

    what: str
    measured: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None


@dataclass
class Section:
    """One part of docs/benchmarks.md. `method` and `details` are Markdown."""

    title: str
    method: str
    figures: list[Figure] = field(default_factory=list)
    details: str = ""


@dataclass
class Run:
    seconds: float
    gigabytes: float
    status: int
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def run_process(*command, allowed=(0,)):
    """Wall time and peak memory of a whole process, from GNU time."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", usage.name, *map(str, command)],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        kibibytes = int(usage.read().split()[-1])
    if done.returncode not in allowed:
        raise RuntimeError(f"{command} ended with {done.returncode}: {done.stderr}")
    return Run(seconds, kibibytes * 1024 / 1e9, done.returncode, done.stdout)


def run_saakscope(*arguments, allowed=(0,)):
    return run_process(sys.executable, "-m", "saakscope", *arguments, allowed=allowed)


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
