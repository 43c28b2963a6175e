import numpy as np
import pytest

from benchmarks.score_tables import NAMES, generate_table
from saakscope.files.tables import write_table


@pytest.fixture
def run_file(tmp_path):
    """Write a run in which each tool moves along R at its speed; events are functions of time."""

    def write(name="run.csv", seconds=10, rate=30, tools=(("endoscope", 10),), **events):
        rows = [
            [t, tool, speed * t, 0, 0, 1, 0, 0, 0, *(float(event(t)) for event in events.values())]
            for t in np.linspace(0, seconds, round(seconds * rate) + 1)
            for tool, speed in tools
        ]
        header = ["time_s", "tool", "r", "a", "s", "qw", "qx", "qy", "qz", *events]
        write_table(tmp_path / name, header, rows)
        return tmp_path / name

    return write


@pytest.fixture
def table_file(tmp_path):
    def write(kind="planted", seed=0):
        metrics, scores, trainees = generate_table(kind, seed)
        rows = [
            [who, score, *row] for who, score, row in zip(trainees, scores, metrics, strict=True)
        ]
        write_table(tmp_path / "table.csv", ["trainee", "score", *NAMES], rows)
        return tmp_path / "table.csv"

    return write
