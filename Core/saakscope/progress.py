"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done (0 to 1) and a few words on the present step."""


def silent(fraction: float, step: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Give a sub-task the stretch from `start` to `end` of its parent's bar."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)
