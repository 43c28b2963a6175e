"""What all commands share: how they are declared and what they return."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from saakscope.progress import Progress

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[Any]
else:
    Commands = argparse.Action


class Parser(argparse.ArgumentParser):
    """An argument parser whose complaints are one line, like all our others."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"saakscope: {message} (see '{self.prog} --help')\n")


@dataclass(frozen=True)
class Outcome:
    """A command's result, for people (`text`) and for programs (`data`, printed by --json)."""

    text: str
    data: Mapping[str, Any]
    warnings: Sequence[str] = ()
    status: int = 0


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace, Progress], Outcome],
) -> argparse.ArgumentParser:
    """Declare a command with the options that all have."""
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--job",
        action="store_true",
        help="for calling programs: report progress as lines on standard error, "
        "and stop when standard input closes",
    )
    parser.set_defaults(run=run)
    return parser


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lay out rows in columns: the first to the left, the others to the right."""
    lines = [
        list(header),
        *([("-" if cell is None else str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )
