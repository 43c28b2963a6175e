"""The rules that turn grades into a mask's state."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from saakscope.annotation.grades import Grade
from saakscope.annotation.settings import PASS_MARK, Criterion

_DISPUTED_GAP = 2


class State(StrEnum):
    NOT_STARTED = "not started"
    DRAFT = "draft"
    EMPTY = "deliberately empty"
    AWAITING = "awaiting grades"
    PASSED = "passed"
    DISPUTED = "disputed"
    NEEDS_REVISION = "needs revision"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: str = ""
    ruling: Grade | None = None


def scores_on(code: str, grades: Sequence[Grade]) -> list[int]:
    """The scores given on one criterion, without "cannot judge"."""
    return [score for grade in grades if (score := grade.scores.get(code)) is not None]


def judge(
    criteria: Sequence[Criterion], grades: Sequence[Grade], rulings: Sequence[Grade], needed: int
) -> Verdict:
    """Judge one submission from the grades that count, one a rater, and any rulings on them."""
    if len(grades) < needed:
        return Verdict(State.AWAITING, f"{len(grades)} of {needed} grades")
    scores = {criterion.code: scores_on(criterion.code, grades) for criterion in criteria}
    judged = {code: given for code, given in scores.items() if given}
    split = [
        c for c, s in judged.items() if max(s) - min(s) >= _DISPUTED_GAP and min(s) < PASS_MARK
    ]
    failed = [code for code, given in judged.items() if fmean(given) < PASS_MARK]
    if split:
        dispute = f"raters disagree on {', '.join(split)}"
    elif failed:
        return Verdict(State.NEEDS_REVISION, f"mean under {PASS_MARK} on {', '.join(failed)}")
    elif unjudged := [code for code in scores if code not in judged]:
        dispute = f"no rater could judge {', '.join(unjudged)}"
    elif (able := sum(any(map(g.scores.get, scores)) for g in grades)) < needed:
        dispute = f"only {able} of {len(grades)} raters could judge it"
    else:
        return Verdict(State.PASSED)

    # A ruling lapses with any grade that it has not weighed.
    standing = [r for r in rulings if set(r.settles) == {grade.id for grade in grades}]
    if not standing:
        return Verdict(State.DISPUTED, dispute)
    ruling = max(standing, key=lambda r: r.time)
    state = State.PASSED if ruling.passes else State.NEEDS_REVISION
    return Verdict(state, f"{dispute}; adjudicated by {ruling.rater}", ruling)
