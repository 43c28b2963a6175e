"""A study's raters and grading form, kept in study.json."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from saakscope.annotation.records import encode, folded, read_record, require_folder
from saakscope.errors import InputError
from saakscope.files.atomic import write_text

SETTINGS_FILE = "study.json"
TUMOUR, CAVITY = "tumor", "resection"
"""The two structures, spelled as in the paper's file names."""

SCALE = {
    1: "major improvement needed",
    2: "minor improvement needed",
    3: "acceptable",
    4: "good quality",
    5: "excellent",
}
PASS_MARK = 3


@dataclass(frozen=True)
class Criterion:
    """One line of the grading form."""

    code: str
    question: str
    applies_to: Sequence[str] = ()
    """The structures for which it is asked; all if empty."""

    @property
    def scale(self) -> Mapping[int, str]:
        return _EMPTY_SCALE if self == EMPTINESS else SCALE


PAPER_CRITERIA = (
    Criterion("SMT", "Smoothness of the boundary"),
    Criterion("IdT", "Identification of cancerous tissue", (TUMOUR,)),
    Criterion("ExT", "Exclusion of non-cancerous tissue", (TUMOUR,)),
    Criterion("IdR", "Quality of the resection cavity", (CAVITY,)),
)
EMPTINESS = Criterion("Empty", "Is the mask rightly empty?")
"""The whole form of a mask that was declared empty."""
_EMPTY_SCALE = {1: "no, something should be outlined", 5: "yes, there is nothing to outline"}


@dataclass(frozen=True)
class Settings:
    """Who grades, how many of them each mask needs, and by which criteria."""

    raters: Sequence[str] = ()
    raters_needed: int = 2
    criteria: Sequence[Criterion] = PAPER_CRITERIA
    cases: str | None = None
    """The name of the table of cases in the study folder, or None for RESECT's naming."""

    def __post_init__(self) -> None:
        if isinstance(self.raters, str):
            raise InputError('"raters" must be a list of names')
        if not isinstance(self.cases, str | None):
            raise InputError('"cases" must be the name of a table')
        _refuse_blank_or_repeated("rater", self.raters)
        _refuse_blank_or_repeated("criterion", (c.code for c in (*self.criteria, EMPTINESS)))
        if not isinstance(self.raters_needed, int) or self.raters_needed < 1:
            raise InputError("the number of raters needed must be a whole number, at least 1")

    def criteria_for(self, structure: str, empty: bool = False) -> tuple[Criterion, ...]:
        """The form for one mask."""
        if empty:
            return (EMPTINESS,)
        return tuple(c for c in self.criteria if not c.applies_to or structure in c.applies_to)

    def rater_named(self, name: str) -> str | None:
        """The list's spelling of a name, or None for someone who is not on it."""
        return next((rater for rater in self.raters if same_person(rater, name)), None)

    def save(self, folder: Path) -> None:
        require_folder(folder)
        write_text(folder / SETTINGS_FILE, encode("study", asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Settings":
        """The folder's settings, or the paper's if it has none."""
        path = folder / SETTINGS_FILE
        return read_record("study", path, _from_fields) if path.exists() else cls()


def same_person(first: str, second: str) -> bool:
    return first == second or folded(first) == folded(second)


def criterion_from(
    code: str, question: str = "", applies_to: Iterable[str] | str = ()
) -> Criterion:
    """A criterion as someone typed it: structures in any spelling, listed or comma-separated."""
    names = applies_to.split(",") if isinstance(applies_to, str) else applies_to
    structures = tuple(structure_named(name) for name in names if name.strip())
    return Criterion(code.strip(), question.strip(), structures)


def structure_named(name: str) -> str:
    """A structure's name as files spell it."""
    name = name.strip().lower()
    return {"tumour": TUMOUR, "cavity": CAVITY, "resection cavity": CAVITY}.get(name, name)


def _from_fields(criteria: Sequence[Mapping[str, Any]] | None = None, **fields: Any) -> Settings:
    form = PAPER_CRITERIA if criteria is None else tuple(criterion_from(**c) for c in criteria)
    return Settings(criteria=form, **fields)


def _refuse_blank_or_repeated(what: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if not folded(name) or folded(name) in seen:
            raise InputError(f'each {what} needs a name of its own, and "{name}" is not one')
        seen.add(folded(name))
