"""Labelled cases: read from a table, and checked before the long work starts."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.errors import InputError, blaming
from saakscope.files.cases import CaseFiles, read_case_table
from saakscope.files.images import read_image
from saakscope.files.paths import PathLike
from saakscope.files.segmentations import read_segmentation
from saakscope.matching import differences, match_segments
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume, bounding_box

Case = tuple[Volume, Segmentation]

FEWEST_CASES = 5
"""An average of fewer scans would be too close to one patient's image."""
MOST_CASES = 500

_KEPT_BYTES = 500_000_000
_FAULTS_NAMED = 8


@dataclass
class _Checked:
    files: CaseFiles
    segments: tuple[Segment, ...]
    drawn: tuple[Segment, ...]
    digest: bytes
    kept: Case | None


class Cases(Sequence[Case]):
    """Cases whose structures share their label values. Large ones are read again when needed."""

    def __init__(self, checked: Sequence[_Checked], standard: _Checked) -> None:
        self._checked, self._standard = checked, standard
        self.names = [case.files.name for case in checked]
        self.digests = [case.digest for case in checked]

    def __len__(self) -> int:
        return len(self._checked)

    def __getitem__(self, index: Any) -> Any:
        case = self._checked[index]
        image, segmentation = case.kept or _read(case.files)
        labels = segmentation.labels
        changes = [(a, b) for a, b in match_segments(case.drawn, self._standard.drawn) if a and b]
        if any(own.value != wanted.value for own, wanted in changes):
            largest = max(wanted.value for _, wanted in changes)
            renumbered = np.zeros(labels.shape, np.min_scalar_type(largest))
            for own, wanted in changes:
                renumbered[labels.voxels == own.value] = wanted.value
            labels = labels.with_voxels(renumbered)
        return image, Segmentation.from_labels(labels, self._standard.segments)


def input_files(table: PathLike) -> list[Path]:
    """The table and every file that it names, none of which an output may replace."""
    named = [path for row in read_case_table(table) for path in (row.image, row.labels) if path]
    return [Path(table), *named]


def read_cases(
    table: PathLike,
    progress: Progress = silent,
    fewest: int = FEWEST_CASES,
    complete: bool = True,
    like: Cases | None = None,
) -> Cases:
    """Read every case once, and raise one `InputError` that names the cases that won't do.

    `complete` asks for different scans that are labelled throughout. With `like`, the cases must
    have its structures and none of its scans.
    """
    rows = read_case_table(table)
    if not fewest <= len(rows) <= MOST_CASES:
        amount = "few" if len(rows) < fewest else "many"
        raise InputError(
            f"{table}: too {amount} cases ({len(rows)}); list {fewest} to {MOST_CASES}"
        )
    checked, faults, room = [], [], _KEPT_BYTES
    for number, row in enumerate(rows):
        progress(number / len(rows), "Checking the cases")
        try:
            image, segmentation = case = _read(row)
            with blaming(str(row.labels)):
                drawn = _drawn(image, segmentation, complete)
        except InputError as error:
            faults.append(f"line {row.line}: {error}")
            continue
        room -= image.voxels.nbytes + segmentation.labels.voxels.nbytes
        values = np.ascontiguousarray(image.canonical().voxels[::3], np.float32)
        digest = hashlib.sha256(values.data).digest()
        checked.append(
            _Checked(row, segmentation.segments, drawn, digest, case if room > 0 else None)
        )
    if checked:
        standard = like._standard if like else _most_usual(checked)
        faults += filter(None, (_difference(case, standard) for case in checked))
        faults += _repeats(checked, like) if complete else []
    if faults:
        more = len(faults) - _FAULTS_NAMED
        listed = "; ".join(faults[:_FAULTS_NAMED]) + (f"; and {more} more" if more > 0 else "")
        raise InputError(f"{table}: {listed}")
    return Cases(checked, standard)


def _read(files: CaseFiles) -> Case:
    assert files.labels
    image = read_image(files.image, files.series)
    if image.voxels.min() == image.voxels.max():
        raise InputError(f"{files.image}: all its voxels have the same value")
    with blaming(files.labels):
        return image, read_segmentation(files.labels).flattened()


def _drawn(image: Volume, segmentation: Segmentation, complete: bool) -> tuple[Segment, ...]:
    """The segments that have voxels, once it is clear that they belong to the image."""
    labels = segmentation.labels
    labels = labels.crop(bounding_box(labels.voxels > 0))
    if not labels.voxels.size:
        raise InputError("has no labels")
    on_image = labels.resampled(image.crop(image.box_around(labels.corners(), 1)), order=0)
    inside = np.count_nonzero(on_image.voxels) * image.voxel_volume
    if complete and 2 * inside < np.count_nonzero(labels.voxels) * labels.voxel_volume:
        raise InputError("its labels lie mostly outside the image")
    for others in ((1, 2), (0, 2), (0, 1)):
        used = np.asarray(labels.voxels.any(axis=others))
        if complete and not (used[1:] & used[:-1]).any():
            raise InputError("is drawn on single slices only; complete it with 'saakscope segment'")
    values = set(np.unique((on_image if complete else labels).voxels).tolist())
    return tuple(segment for segment in segmentation.segments if segment.value in values)


def _most_usual(checked: Sequence[_Checked]) -> _Checked:
    """The first case with the commonest labels, with names from others where it has none."""
    keys = [frozenset(segment.name.casefold() for segment in case.drawn) for case in checked]
    usual = checked[keys.index(Counter(keys).most_common(1)[0][0])]
    named = {
        wanted.value: replace(own, value=wanted.value)
        for case in reversed(checked)
        for own, wanted in match_segments(case.drawn, usual.drawn)
        if own and wanted and _is_unnamed(wanted) and not _is_unnamed(own)
    }
    segments = tuple(named.get(segment.value, segment) for segment in usual.segments)
    return replace(usual, segments=segments)


def _is_unnamed(segment: Segment) -> bool:
    return segment.name == Segment.unnamed(segment.value).name


def _difference(case: _Checked, standard: _Checked) -> str | None:
    if not (phrases := differences(case.drawn, standard.drawn)):
        return None
    return (
        f"line {case.files.line}: {case.files.labels}: its labels differ from those of "
        f"{standard.files.name}: it {' and '.join(phrases[:3])}"
    )


def _repeats(checked: Sequence[_Checked], others: Cases | None) -> list[str]:
    first = dict.fromkeys(others.digests, "a training case") if others else {}
    faults = []
    for case in checked:
        line = f"line {case.files.line}"
        if first.setdefault(case.digest, line) != line:
            faults.append(f"{line}: {case.files.image}: is the same scan as {first[case.digest]}")
    return faults
