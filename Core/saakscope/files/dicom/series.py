"""Sort DICOM files into stacks of parallel slices, and choose the one that is the scan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from saakscope.errors import InputError
from saakscope.files.dicom.headers import Header, Slice
from saakscope.files.limits import not_scalar
from saakscope.volume import PLANE_NAMES, Array

_FEWEST_SLICES = 2
_MOST_SCOUT_SLICES = 3
_SAME_STEP = 1e-3
_SAME_PLACE = 0.01
_MOST_LISTED = 20


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices of one series with the same size, direction and pixel spacing."""

    members: list[tuple[Header, Slice]]

    @property
    def header(self) -> Header:
        return self.members[0][0]

    @cached_property
    def normal(self) -> Array:
        down, across = self.members[0][1].steps
        normal = np.cross(across, down)
        return np.asarray(normal / np.linalg.norm(normal))

    @cached_property
    def slices(self) -> list[Slice]:
        """In their order along the normal."""
        return sorted((one for _, one in self.members), key=lambda one: one.origin @ self.normal)

    @cached_property
    def gaps(self) -> Array:
        return np.diff([one.origin @ self.normal for one in self.slices])

    @property
    def repeats_places(self) -> bool:
        pixel = np.linalg.norm(self.slices[0].steps[0])
        return bool(np.any(self.gaps < _SAME_PLACE * pixel))

    def describe(self) -> str:
        """Tell it from the others. Typed descriptions are left out: they may name the patient."""
        rows, columns = self.header.shape
        plane = PLANE_NAMES[int(np.abs(self.normal).argmax())]
        size = f"{columns} x {rows} x {len(self.slices)}"
        return f"{self.header.kind} {plane} {size}, {np.median(self.gaps):.3g} mm apart".strip()


def choose_stack(headers: Sequence[Header], series: str | None, file: Path | None) -> Stack:
    """The stack that `series` names, else the one that holds `file`, else the only real one."""
    stacks = _labelled(_stacks(headers))
    candidates = stacks
    if series is not None:
        candidates = {
            label: stack
            for label, stack in stacks.items()
            if str(series) in (label, stack.header.number, stack.header.series)
        }
    elif file:
        candidates = {
            label: stack
            for label, stack in stacks.items()
            if any(header.file == file for header, _ in stack.members)
        }
    else:
        candidates = {
            label: stack
            for label, stack in stacks.items()
            if len(stack.slices) > _MOST_SCOUT_SLICES
        } or stacks
    if len(candidates) == 1:
        (stack,) = candidates.values()
        _check_whole(stack, headers)
        return stack
    if not stacks or (file and series is None and not candidates):
        raise _no_scan([header for header in headers if file in (None, header.file)])
    listed = [f"{label} ({stack.describe()})" for label, stack in (candidates or stacks).items()]
    problem = f"holds {len(candidates)} series" if candidates else f"has no series {series}"
    raise InputError(f"{problem}; choose one with --series: {'; '.join(listed[:_MOST_LISTED])}")


def _stacks(headers: Sequence[Header]) -> list[Stack]:
    groups: dict[object, list[list[tuple[Header, Slice]]]] = defaultdict(list)
    seen = set()
    for header in headers:
        alike = groups[header.series, header.number, header.shape]
        for one in header.slices:
            # A copy of a file. Some anonymisers give all slices one identifier, hence the place.
            identity = (header.series, header.instance, one.frame, *one.origin, *one.steps.flat)
            if identity in seen:
                continue
            seen.add(identity)
            tolerance = _SAME_STEP * np.abs(one.steps).max()
            parallel = (m for m in alike if np.abs(m[0][1].steps - one.steps).max() < tolerance)
            if (members := next(parallel, None)) is None:
                alike.append(members := [])
            members.append((header, one))
    stacks = [Stack(members) for alike in groups.values() for members in alike]
    phases = [phase for stack in stacks for phase in _phases(stack)]
    return [stack for stack in phases if len(stack.slices) >= _FEWEST_SLICES]


def _phases(stack: Stack) -> list[Stack]:
    """Split a stack that passes the same places again into its echoes or acquisitions."""
    if not stack.repeats_places:
        return [stack]
    for depth in range(1, len(stack.header.phase) + 1):
        groups = defaultdict(list)
        for header, one in stack.members:
            groups[header.phase[:depth]].append((header, one))
        phases = [Stack(members) for _, members in sorted(groups.items())]
        if not any(p.repeats_places or len(p.slices) < _FEWEST_SLICES for p in phases):
            return phases
    return [stack]


def _labelled(stacks: list[Stack]) -> dict[str, Stack]:
    """Name stacks by series number, with .1, .2 and so on where a number is shared."""
    totals = Counter(stack.header.number for stack in stacks)
    seen: Counter[str] = Counter()
    labelled = {}
    for stack in sorted(stacks, key=lambda s: (s.header.number.zfill(12), s.header.series)):
        number = stack.header.number
        seen[number] += 1
        labelled[f"{number}.{seen[number]}" if totals[number] > 1 else number] = stack
    return labelled


def _check_whole(stack: Stack, headers: Sequence[Header]) -> None:
    for header in headers:
        # A file that is cut before its series identifier may belong to any series of its kind.
        unplaced = not header.series and stack.header.storage.startswith(header.storage)
        if header.damaged and (unplaced or header.series == stack.header.series):
            raise _damaged(header)
    if stack.repeats_places:
        raise InputError("is a 4D series, with several slices in one place; export a single volume")


def _no_scan(headers: Sequence[Header]) -> InputError:
    if damaged := [header for header in headers if header.damaged and header.series]:
        return _damaged(damaged[0])
    if any(header.colour for header in headers):
        return not_scalar()
    if len(headers) == 1 and headers[0].damaged:
        return InputError("holds no image, or is cut short or damaged")
    if headers:
        return InputError("holds no 3D scan: only scouts, single slices, pictures or reports")
    return InputError("holds no DICOM files; give a DICOM folder or an image file")


def _damaged(header: Header) -> InputError:
    return InputError(f"its file {header.file.name} is cut short or damaged; copy it again")
