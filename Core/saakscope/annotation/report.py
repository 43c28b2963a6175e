"""A study's report: the state of each mask, the scores, and how far people agree."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from saakscope.annotation.agreement import intraclass_correlation, weighted_kappa
from saakscope.annotation.masks import COMPARISON
from saakscope.annotation.records import now
from saakscope.annotation.settings import SCALE, Settings
from saakscope.annotation.study import HIDDEN, Status, Study
from saakscope.annotation.verdict import State, scores_on
from saakscope.files.atomic import together
from saakscope.files.pages import write_page
from saakscope.files.tables import write_table

TABLES = ("masks", "scores", "agreement", "comparisons")
SUFFIXES = (".html", ".htm", ".csv")
EVERYONE = "all raters"


class Table(NamedTuple):
    header: Sequence[str]
    rows: list[list[Any]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class Report:
    states: dict[str, int]
    """The number of masks in each state."""
    tables: dict[str, Table]
    warnings: list[str]
    questions: dict[str, str]
    """What each criterion asks, by its code."""
    time: str = field(default_factory=now)

    def write(self, path: Path) -> None:
        """One HTML page, or a CSV file for each table: see `report_files`."""
        if path.suffix.lower() == ".csv":
            with together():
                for file, name in zip(report_files(path), TABLES, strict=True):
                    write_table(file, *self.tables[name])
        else:
            template = Path(__file__).with_name("report.html")
            write_page(path, template, title="Annotation quality report", report=self, scale=SCALE)


def report_files(path: Path) -> list[Path]:
    """For report.csv, also report-scores.csv, report-agreement.csv and report-comparisons.csv."""
    others = TABLES[1:] if path.suffix.lower() == ".csv" else ()
    return [path, *(path.with_stem(f"{path.stem}-{name}") for name in others)]


def build_report(study: Study, viewer: str | None = None) -> Report:
    """Sum up a study. A `viewer` who is a rater gets no grades of what they haven't graded."""
    statuses, settings = study.statuses(viewer), study.settings
    counts = Counter(status.state for status in statuses)
    comparisons = [
        [status.task.name, *(_rounded(entry[column]) for column in COMPARISON)]
        for status in statuses
        for entry in status.revision.comparisons
    ]
    tables = (
        _masks(statuses, settings),
        _scores(statuses, settings),
        _agreement(statuses, settings),
        Table(("mask", *COMPARISON), comparisons),
    )
    warnings = [*study.grade_book.warnings, *filter(None, (s.warning for s in statuses))]
    if len(settings.raters) < settings.raters_needed:
        warnings.append(
            f"a mask needs {settings.raters_needed} raters, but the study lists "
            f"{len(settings.raters)}, so none can pass"
        )
    if hidden := sum(status.reason == HIDDEN for status in statuses):
        warnings.append(f"masks whose grades are left out until {viewer} has graded them: {hidden}")
    states = {str(state): counts[state] for state in State}
    questions = {criterion.code: criterion.question for criterion in settings.criteria}
    return Report(states, dict(zip(TABLES, tables, strict=True)), warnings, questions)


def _masks(statuses: Sequence[Status], settings: Settings) -> Table:
    codes = [criterion.code for criterion in settings.criteria]
    header = ["mask", "state", "reason", "revision", "authors", "volume_ml", "grades", "stale"]
    rows = []
    for status in statuses:
        revision = status.revision
        grades = status.grades if revision.submitted else ()
        rows.append(
            [
                *(status.task.name, str(status.state), status.reason, revision.number),
                ", ".join(revision.authors),
                _rounded(revision.volume_ml) if revision.number else None,
                sum(not grade.is_ruling for grade in grades),
                sum(grade.hash != revision.hash for grade in status.history),
                *(_mean(scores_on(code, grades)) for code in codes),
                " | ".join(f"{g.rater}: {g.comment}" for g in status.grades if g.comment),
            ]
        )
    return Table([*header, *(f"mean_{code}" for code in codes), "comments"], rows)


def _scores(statuses: Sequence[Status], settings: Settings) -> Table:
    """How often each score is given to the masks as they are now."""
    counts: dict[tuple[str, str | None], Counter[int | None]] = defaultdict(Counter)
    for status in statuses:
        for grade in status.grades if status.revision.submitted else ():
            for code, score in grade.scores.items():
                counts[code, settings.rater_named(grade.rater)][score] += 1
                counts[code, None][score] += 1
    rows = [
        [
            *(criterion.code, rater or EVERYONE),
            *(given[score] for score in (*SCALE, None)),
            _mean([score for score in given.elements() if score]),
        ]
        for criterion, rater in itertools.product(settings.criteria, (None, *settings.raters))
        if (given := counts[criterion.code, rater])
    ]
    return Table(["criterion", "rater", *map(str, SCALE), "cannot_judge", "mean"], rows)


def _agreement(statuses: Sequence[Status], settings: Settings) -> Table:
    groups: list[Sequence[str]] = list(itertools.combinations(settings.raters, 2))
    if len(settings.raters) > 2:
        groups.append(settings.raters)
    first_scores, rows = _first_scores(statuses, settings), []
    for criterion, group in itertools.product(settings.criteria, groups):
        by_rater = [first_scores[criterion.code, rater] for rater in group]
        shared = [key for key in by_rater[0] if all(given.get(key) for given in by_rater)]
        if not shared:
            continue
        scores = np.array([[given[key] for given in by_rater] for key in shared])
        estimates = (
            weighted_kappa(*scores.T) if len(group) == 2 else None,
            intraclass_correlation(scores),
        )
        figures = [_rounded(x, 4) for estimate in estimates for x in estimate or [None] * 3]
        who = " and ".join(group) if len(group) == 2 else EVERYONE
        rows.append([criterion.code, who, len(shared), *figures])
    intervals = [f"{name}{end}" for name in ("kappa", "icc") for end in ("", "_low", "_high")]
    return Table(["criterion", "raters", "masks", *intervals], rows)


def _first_scores(statuses: Sequence[Status], settings: Settings) -> dict[Any, dict[Any, Any]]:
    """By criterion and rater, the first score given to each version of each mask.

    A later one may have been swayed by the others' grades. Versions that failed stay in, since
    agreement on passed masks alone would say little.
    """
    scores: dict[Any, dict[Any, Any]] = defaultdict(dict)
    for status in statuses:
        for grade in status.history:
            if not status.revision.has_author(grade.rater):
                rater = settings.rater_named(grade.rater)
                for code, score in grade.scores.items():
                    scores[code, rater].setdefault((grade.mask, grade.hash), score)
    return scores


def _mean(scores: Sequence[int]) -> float | None:
    return round(fmean(scores), 2) if scores else None


def _rounded(value: Any, digits: int = 3) -> Any:
    return round(value, digits) if isinstance(value, float) else value
