"""The revisions of one mask: drafts, submissions, and masks that were made elsewhere."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.annotation.records import file_stem, now
from saakscope.annotation.revisions import (
    DamagedRevisionError,
    History,
    NewerRevisionError,
    Revision,
)
from saakscope.annotation.settings import same_person
from saakscope.annotation.tasks import Task
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume

UNKNOWN_AUTHOR = "unknown"
COMPARISON = (
    *("from_revision", "from_author", "to_revision", "to_author"),
    *("dice", "mean_surface_distance_mm", "hausdorff95_mm"),
)
_SUBMISSION = {"revision", "authors", "hash", "empty"}
_VOXELS = "mask.nii.gz"


@dataclass(frozen=True)
class MaskRevision(Revision):
    """A mask as someone saved it. Each sums up those before it, so lists read only the latest."""

    hash: str = ""
    affine: Sequence[Sequence[float]] = ()
    volume_ml: float = 0.0
    voxels_in: int = 0
    """The revision that holds the voxel file: an earlier one if they are unchanged."""
    authors: Sequence[str] = ()
    """Everyone who has changed the voxels, the latest last."""
    steps: Sequence[str] = ()
    submissions: Sequence[Mapping[str, Any]] = ()
    comparisons: Sequence[Mapping[str, Any]] = ()
    supplied: Mapping[str, Any] = field(default_factory=dict)
    """Size, time, digest and voxels' hash of the supplied mask file when it was last taken in."""

    def __post_init__(self) -> None:
        texts = (self.by, self.time, self.hash, *self.authors, *self.steps)
        if not (
            all(isinstance(text, str) for text in texts)
            and isinstance(self.voxels_in, int)
            and self.volume_ml >= 0
            and all(entry.keys() >= _SUBMISSION for entry in self.submissions)
            and all(entry.keys() >= set(COMPARISON) for entry in self.comparisons)
        ):
            raise ValueError("a field is of the wrong kind")

    @property
    def submitted(self) -> bool:
        """Whether these voxels are the ones last handed in for grading."""
        return bool(self.submissions) and self.submissions[-1]["hash"] == self.hash

    def has_author(self, name: str) -> bool:
        return any(same_person(name, author) for author in self.authors)


NOTHING = MaskRevision(0, "", "")
"""What the first revision of a mask is based on."""


def fingerprint(mask: Volume) -> str:
    """SHA-256 of a mask's shape, its affine to a tenth of a micron, and which voxels are set."""
    geometry = np.append(mask.shape, np.rint(mask.affine[:3] * 1e4)).astype("<i8")
    return hashlib.sha256(geometry.tobytes() + np.packbits(mask.voxels).tobytes()).hexdigest()


class MaskStore:
    """Saves and loads one task's mask. `base` is the revision that the work started from."""

    def __init__(self, folder: Path, task: Task) -> None:
        self.task = task
        self.history = History(folder, "mask-revision", MaskRevision)

    def latest(self, take_in: bool = True) -> MaskRevision:
        """The present revision, or `NOTHING`. A new or changed supplied mask becomes one first.

        Without `take_in`, a supplied mask that nobody has opened yet is left unread.
        """
        latest = self.history.latest() or NOTHING
        if self.task.mask and (take_in or latest.number) and self.task.mask.exists():
            return self._take_in(self.task.mask, latest)
        return latest

    def file(self, revision: MaskRevision) -> Path:
        return self.history.place(revision.voxels_in) / _VOXELS

    def load(self, revision: MaskRevision) -> Volume:
        """A revision's voxels as booleans, checked against its hash."""
        try:
            mask = Volume(read_image(self.file(revision)).voxels > 0, np.array(revision.affine))
        except InputError as error:
            raise self.history.damaged(revision.voxels_in, _VOXELS, "missing or cut") from error
        if fingerprint(mask) != revision.hash:
            raise self.history.damaged(revision.voxels_in, _VOXELS, "changed since it was saved")
        return mask

    def save(
        self,
        mask: Volume,
        by: str,
        base: MaskRevision,
        steps: Sequence[str] = (),
        *,
        submit: bool = False,
    ) -> MaskRevision:
        """Save a draft, or hand the mask in for grading: if empty, as deliberately so.

        `mask` is on the ultrasound's grid, and `steps` say what was done since `base`.
        Raises `NewerRevisionError` rather than save over someone else's work, and keeps `mask`
        beside the revisions.
        """
        if not by.strip():
            raise InputError("give your name first, so that the mask has an author")
        mask = mask.with_voxels(mask.voxels > 0)
        if not (base.number or submit or mask.voxels.any()):
            return base
        if base.number and mask.same_grid(as_before := Volume(mask.voxels, np.array(base.affine))):
            mask = as_before  # A trip through another file format is no change of geometry.
        revision = self._next(mask, by.strip(), base, steps, submit)
        if (revision.hash, revision.submitted) == (base.hash, base.submitted):
            if submit:
                self.history.refuse_if_newer(base.number)
            return base
        try:
            return self._add(revision, mask)
        except NewerRevisionError as error:
            name = f"refused-{file_stem(by)}-{revision.number}.nii.gz"
            write_image(self.history.folder / name, mask, compress=True)
            kept = f"revisions/{self.history.folder.name}/{name}"
            raise NewerRevisionError(f"{error}, but as {kept}") from error

    def _next(
        self, mask: Volume, by: str, base: MaskRevision, steps: Sequence[str], submit: bool
    ) -> MaskRevision:
        revision = replace(base, number=base.number + 1, by=by, time=now(), hash=fingerprint(mask))
        # Whoever declares a mask empty has made it, whoever cleared it.
        declares = submit and not (base.submitted or base.volume_ml)
        if revision.hash != base.hash or declares:
            steps = [f"{by}: {step}" for step in steps or ["edited"]]
            authors = [*(name for name in base.authors if not same_person(name, by)), by]
            # Undoing a slip of the brush makes nobody an author.
            restored = [s["authors"] for s in base.submissions if s["hash"] == revision.hash]
            revision = replace(
                revision,
                affine=mask.affine.tolist(),
                volume_ml=mask.millilitres,
                voxels_in=revision.number,
                authors=restored[-1] if restored else authors,
                steps=[*base.steps, *(steps if steps != list(base.steps[-1:]) else ())],
            )
        return self._handed_in(revision, mask) if submit and not revision.submitted else revision

    def _add(self, revision: MaskRevision, mask: Volume) -> MaskRevision:
        def write_voxels(folder: Path) -> None:
            if revision.voxels_in == revision.number:
                write_image(folder / _VOXELS, mask, compress=True)

        return self.history.add(revision, write_voxels)

    def _handed_in(self, revision: MaskRevision, mask: Volume) -> MaskRevision:
        """Measure against each annotator's last submission now, so that reports read no image."""
        submission = {
            "revision": revision.number,
            "authors": revision.authors,
            "hash": revision.hash,
            "empty": not revision.volume_ml,
        }
        comparisons = []
        for earlier in {entry["authors"][-1]: entry for entry in revision.submissions}.values():
            try:
                measures = _compare(mask, self.load(self.history.read(earlier["revision"])))
            except DamagedRevisionError:  # It must not keep a sound mask from being handed in.
                measures = (None, None, None)
            who = (
                earlier["revision"],
                earlier["authors"][-1],
                revision.number,
                revision.authors[-1],
            )
            comparisons.append(dict(zip(COMPARISON, (*who, *measures), strict=True)))
        return replace(
            revision,
            submissions=[*revision.submissions, submission],
            comparisons=[*revision.comparisons, *comparisons],
        )

    def _take_in(self, path: Path, latest: MaskRevision) -> MaskRevision:
        status = path.stat()
        stamp: dict[str, Any] = {"size": status.st_size, "modified_ns": status.st_mtime_ns}
        if stamp.items() <= latest.supplied.items():
            return latest
        stamp["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
        if stamp["sha256"] == latest.supplied.get("sha256"):
            return latest
        mask = _read_supplied(path, self.task.ultrasound)
        by = self.task.author or UNKNOWN_AUTHOR
        stamp["hash"] = fingerprint(mask)
        known = [latest.supplied] if latest.supplied else latest.submissions
        if any(entry.get("hash") == stamp["hash"] for entry in known):
            # A file that was merely saved again, or an old export, must not undo later work.
            revision = replace(latest, number=latest.number + 1, by=by, time=now())
        else:
            revision = self._next(mask, by, latest, ["supplied as a file"], submit=True)
        try:
            return self._add(replace(revision, supplied=stamp), mask)
        except NewerRevisionError:
            return self.latest()


def union(segmentation: Segmentation) -> Volume:
    """All segments together, as booleans."""
    first, *others = segmentation.layers
    return first.with_voxels(reduce(np.logical_or, (x.voxels for x in others), first.voxels > 0))


def read_mask(path: Path) -> Volume:
    """All of a label file's segments together."""
    return union(read_segmentation(path))


def placed_on(mask: Volume, grid: Volume) -> Volume:
    """A boolean mask on another grid."""
    voxels = mask.with_voxels(mask.voxels.view(np.uint8)).resampled(grid, order=0).voxels
    return grid.with_voxels(voxels.view(bool))


def _read_supplied(path: Path, ultrasound: Path) -> Volume:
    mask = read_mask(path)
    placed = placed_on(mask, read_image(ultrasound))
    if mask.voxels.any() and not placed.voxels.any():
        raise InputError(f"{path}: the mask lies outside its ultrasound")
    return placed


def _compare(mask: Volume, earlier: Volume) -> tuple[float | None, ...]:
    from saakscope.scores import dice, surface_distances

    earlier = placed_on(earlier, mask)
    measurable = mask.voxels.any() and earlier.voxels.any()
    hausdorff95, mean = surface_distances(mask, earlier) if measurable else (None, None)
    return dice(mask.voxels, earlier.voxels), mean, hausdorff95
