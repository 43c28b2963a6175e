"""Fixtures that all tests share."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from saakscope.cli import INTERRUPTED, main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans that SAAKSCOPE_DATA names; tests that need it skip without."""
    folder = os.environ.get("SAAKSCOPE_DATA")
    if not folder:
        pytest.skip("SAAKSCOPE_DATA is not set")
    return Path(folder).resolve()


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line of a command that refused its input."""
        assert self.status == 2, self.out + self.err
        assert len(self.err.splitlines()) == 1, self.err
        return self.err


@pytest.fixture
def cli(capfd):
    """Run the command line in this process: ``cli("compare", a, b, "--json").json``."""

    def run(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        if status == INTERRUPTED:  # It was meant for the test run, and would fail just this test.
            raise KeyboardInterrupt
        return Finished(status, *capfd.readouterr())

    return run
