"""Carry files from the MR's side to the ultrasound's, whatever kind each is."""

from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from saakscope.annotation.carry import CarriedSegment, carry_image, carry_labels
from saakscope.annotation.registration import Registration, refuse_misplaced
from saakscope.errors import InputError, blaming
from saakscope.files import images, points
from saakscope.files.atomic import check_output, together
from saakscope.files.paths import suffix_of
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.parallel import thread_map
from saakscope.progress import Progress, silent
from saakscope.volume import Array, Volume

_MOST_CHANGES = 0.25
"""In a label map, fewer of the labelled voxels than this differ from a labelled neighbour."""


@dataclass(frozen=True)
class Carried:
    kind: str
    segments: Sequence[CarriedSegment] = ()


@dataclass(frozen=True)
class Transfer:
    """A registration with the ultrasound and options for all that it carries."""

    registration: Registration
    pairs: Path
    """The landmarks' file, to be named if they don't suit the scans."""
    onto: Path | None = None
    smooth: bool = True
    trim: bool = False
    kind: str | None = None
    """Either "labels" or "image"; by default each volume's values tell."""

    def check(self, source: Path, output: Path, inputs: Sequence[Path | None]) -> None:
        """Refuse what would only fail after the work."""
        if suffix_of(source, points.SUFFIXES):
            check_output(output, points.SUFFIXES, inputs)
        elif self.onto is None:
            raise InputError(f"{source}: to carry a volume, name the ultrasound with --onto")
        else:
            check_output(output, images.WRITABLE, inputs)

    def carry_all(
        self, files: Sequence[tuple[Path, Path]], progress: Progress = silent
    ) -> list[Carried]:
        """Carry each source to its output, side by side. All outputs are written, or none."""
        if not files:
            return []
        progress(0, "Reading the ultrasound")
        ultrasound = self._read_ultrasound(self.onto) if self.onto else None
        with together():
            # Each thread needs the context, for its file to be held back with the others.
            jobs = [
                (copy_context(), *pair, silent if n else progress) for n, pair in enumerate(files)
            ]
            return thread_map(lambda job: job[0].run(self._carry, ultrasound, *job[1:]), jobs)

    def _carry(
        self, ultrasound: Volume | None, source: Path, output: Path, progress: Progress
    ) -> Carried:
        warp = self.registration.warp
        if suffix_of(source, points.SUFFIXES):
            marked = points.read_points(source, side=0)
            points.write_points(output, replace(marked, positions=warp.forward(marked.positions)))
            return Carried("points")

        assert ultrasound, "`check` refuses a volume without one"
        layers = images.read_layers(source)[0]
        if self.kind == "labels" or (not self.kind and looks_like_labels(layers[0].voxels)):
            labels = read_segmentation(source)
            with blaming(self.pairs):
                carried, segments = carry_labels(
                    labels, warp, ultrasound, smooth=self.smooth, trim=self.trim, progress=progress
                )
            if segments and not any(segment.volume_ml for segment in segments):
                self._refuse_misplaced_on(layers[0])
            write_segmentation(output, carried)
            return Carried("labels", segments)

        progress(0.2, "Carrying the image")
        self._refuse_misplaced_on(layers[0])
        with blaming(self.pairs):
            image = carry_image(layers[0], warp, ultrasound)
        progress(0.7, "Writing")
        images.write_image(output, image.with_voxels(_as_type(image.voxels, layers[0].voxels)))
        return Carried("image")

    def _read_ultrasound(self, path: Path) -> Volume:
        volume = images.read_image(path)
        with blaming(self.pairs):
            refuse_misplaced(
                self.registration.ultrasound, volume, "ultrasound", self.registration.mr
            )
        return volume

    def _refuse_misplaced_on(self, volume: Volume) -> None:
        with blaming(self.pairs):
            refuse_misplaced(self.registration.mr, volume, "MR", self.registration.ultrasound)


def looks_like_labels(voxels: Array) -> bool:
    """Tell a label map from a scan: whole numbers from 0 up, which seldom change within a row."""
    rows = voxels.reshape(-1, voxels.shape[-1])
    rows = rows[rows.any(axis=1)]
    rows = rows[:: 1 + len(rows) // 2000]
    if rows.min(initial=0) < 0 or np.abs(rows - np.rint(rows)).max(initial=0) > 0.02:
        return False
    labelled = (rows[:, 1:] > 0.5) & (rows[:, :-1] > 0.5)
    changes = labelled & (rows[:, 1:] != rows[:, :-1])
    return bool(changes.sum() <= _MOST_CHANGES * labelled.sum())


def _as_type(values: Array, source: Array) -> Array:
    """Keep a scan of whole numbers whole, which halves the file and the time to compress it."""
    return np.rint(values).astype(source.dtype) if source.dtype.kind in "iu" else values
