"""Tell which segments of two segmentations are the same structure."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from saakscope.segmentation import Segment

Pair = tuple[Segment | None, Segment | None]

_AUTOMATIC_NAME = re.compile(r"(segment|label) ?\d*")


def match_segments(result: Sequence[Segment], reference: Sequence[Segment]) -> list[Pair]:
    """Pair segments by name where both have one, else by label value; the reference's go first."""
    partners: dict[int, Segment] = {}
    unpaired = list(result)
    # Sides with no name in common were named in other words, which leaves only the values.
    names_tell = bool({*map(given_name, result)} & {*map(given_name, reference)} - {""})
    keys: list[Callable[[Segment], Hashable]] = [
        lambda segment: given_name(segment) and (given_name(segment), segment.layer, segment.value),
        given_name,
        lambda segment: (segment.layer, segment.value),
    ]
    for key in keys:
        counts = Counter(map(key, unpaired))
        offered = {key(segment): segment for segment in unpaired if counts[key(segment)] == 1}
        taken = set()
        for number, wanted in enumerate(reference):
            found = offered.get(key(wanted)) if key(wanted) and number not in partners else None
            if found and not (names_tell and _named_differently(found, wanted)):
                partners[number] = offered.pop(key(wanted))
                taken.add(id(found))
        unpaired = [segment for segment in unpaired if id(segment) not in taken]
    pairs: list[Pair] = [(partners.get(number), wanted) for number, wanted in enumerate(reference)]
    return pairs + [(found, None) for found in unpaired]


def differences(result: Sequence[Segment], reference: Sequence[Segment]) -> list[str]:
    """Phrases for what `result` lacks, also has, or calls by another name."""
    phrases = []
    for found, wanted in match_segments(result, reference):
        if found and wanted and _named_differently(found, wanted):
            phrases.append(f'has "{found.name}" for "{wanted.name}" (label {wanted.value})')
        elif found and not wanted:
            phrases.append(f'also has "{found.name}" (label {found.value})')
        elif wanted and not found:
            phrases.append(f'lacks "{wanted.name}" (label {wanted.value})')
    return phrases


def given_name(segment: Segment) -> str:
    """The name as it is matched; empty if a program made it up."""
    name = " ".join(segment.name.casefold().replace("_", " ").replace("-", " ").split())
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name


def _named_differently(a: Segment, b: Segment) -> bool:
    return bool(given_name(a) and given_name(b)) and given_name(a) != given_name(b)
