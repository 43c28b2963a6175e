"""The command line.

Each command's module has ``register(commands)``, which declares its arguments, and imports the
engine only inside the function that does the work, so that ``--help`` answers at once.
"""

import argparse
import atexit
import gc
import importlib
import io
import json
import sys
from collections.abc import Sequence
from contextlib import suppress

from saakscope import __version__
from saakscope.cli.command import Outcome, Parser
from saakscope.cli.terminal import progress_display, stop_when_asked
from saakscope.errors import InputError, collected_warnings

_COMMANDS = (
    "demo",
    "segment",
    "train",
    "evaluate",
    "compare",
    "fly",
    "register",
    "grades",
    "skill",
)
BAD_INPUT = 2
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    """Declare every command."""
    parser = Parser(
        prog="saakscope",
        description="Segment a scan from a few drawn slices, fly through it, and check "
        "annotations. For research and teaching; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"saakscope {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        importlib.import_module(f"{__name__}.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe's code page may lack a name's letters.
    # Our threads make many short numpy calls, and would wait 5 ms for the GIL after each.
    sys.setswitchinterval(2e-4)
    # Loading libraries makes objects by the hundred thousand, and hardly any garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    args = build_parser().parse_args(argv)
    try:
        with (
            stop_when_asked(args.job),
            progress_display(args.job) as progress,
            collected_warnings() as repairs,
        ):
            outcome: Outcome = args.run(args, progress)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}", BAD_INPUT)
    except MemoryError:
        return _fail("not enough memory; crop the scan or close other programs", BAD_INPUT)
    except KeyboardInterrupt as stop:
        return _fail(f"stopped; {str(stop) or 'no file was left half written'}", INTERRUPTED)
    return _report(outcome, [*repairs, *outcome.warnings], args.json)


def _report(outcome: Outcome, warnings: list[str], as_json: bool) -> int:
    for warning in warnings:
        print(f"saakscope: warning: {warning}", file=sys.stderr)
    data = {**outcome.data, "warnings": warnings}
    try:
        print(json.dumps(data, allow_nan=False) if as_json else outcome.text, flush=True)
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # Or Python would try again as it exits.
        if not isinstance(error, BrokenPipeError):
            return _fail(f"standard output can't be written: {error.strerror}", BAD_INPUT)
    return outcome.status


def _fail(message: str, status: int) -> int:
    print("saakscope:", " ".join(message.splitlines()), file=sys.stderr)
    return status
