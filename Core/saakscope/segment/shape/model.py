"""The shape model: a template to find the organs' place, and kernel PCA for their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from saakscope.errors import InputError
from saakscope.files.models import ModelFile
from saakscope.progress import Progress, part, silent
from saakscope.segment.alignment.sampling import measured_part, sample, shrunk, translation
from saakscope.segment.alignment.template import Alignment
from saakscope.segment.cases import MOST_CASES, Case
from saakscope.segment.models import Prediction
from saakscope.segment.shape.appearance import BINS, DEPTHS, SCALES, Appearance, pyramid
from saakscope.segment.shape.organ import POINTS, Organ, filled
from saakscope.segment.shape.shapes import Shapes, Variant
from saakscope.segment.shape.training import MOST_ORGANS, Training
from saakscope.segment.trained import (
    Trained,
    grid_arrays,
    read_grid,
    reading_model,
    require,
    shared_parts,
)
from saakscope.volume import Array, Volume, transform_points


@dataclass(frozen=True, eq=False)
class ShapeModel(Trained):
    shapes: Shapes

    kind = "shape"

    @classmethod
    def train(
        cls,
        cases: Sequence[Case],
        progress: Progress = silent,
        variant: Variant | None = None,
        organs: Sequence[str] = (),
        hulls: Sequence[str] = (),
    ) -> ShapeModel:
        """Learn from five or more scans, of one patient or of many.

        `organs` (by default all) and `hulls` are segment names or label values.
        """
        variant = variant or Variant()
        training = Training(cases, organs, hulls, part(progress, 0, 0.6))
        validation = training.validation(variant, part(progress, 0.6, 1))
        template, shapes = training.average.template(), training.shapes(variant)
        return cls(training.segments, training.structures, template, validation, shapes)

    def apply(
        self, image: Volume, progress: Progress = silent, start: ArrayLike | None = None
    ) -> Prediction:
        """Segment a scan. `start`, a RAS point, is roughly the middle of the organs."""
        progress(0, "Finding the organs")
        step = self.shapes.looks[0].step
        scan = shrunk(measured_part(image, self.template.padded), step)
        if start is None:
            alignment = self.template.align(scan)
            place, framed = transform_points(alignment.pose, self.shapes.middle), None
            usual = transform_points(alignment.pose, self.shapes.points.mean(axis=0))
            seen = float(np.isfinite(sample(scan, usual)).mean())
            if failure := self.validation.failure(alignment.correlation, seen):
                raise InputError(f"{failure}; if it shows the organs, give a starting place")
        else:
            place = np.asarray(start, float)
            alignment = self._aligned_near(scan, place)
            framed = transform_points(np.linalg.inv(alignment.pose), place)

        progress(0.5, "Fitting pose and shape")
        images = pyramid(self.template, scan, alignment.pose, step)
        points = self.shapes.fit(images, framed)
        progress(0.8, "Labelling the scan")
        classes = image.with_voxels(filled(self.shapes.organs, points, alignment.pose, image))
        warnings = self.validation.doubts(
            alignment.correlation, np.isfinite(sample(images[-1], points)).mean()
        )
        details = self.validation.details(alignment.correlation) | {
            "start": place.round(2).tolist()
        }
        return Prediction(self.segmentation(classes), None, warnings, details)

    def _aligned_near(self, scan: Volume, place: Array) -> Alignment:
        """Align the template around the user's place, or simply put it there."""
        if not (np.isfinite(place).all() and scan.contains(place)):
            flipped = np.isfinite(place).all() and scan.contains(place * (-1, -1, 1))
            hint = "; it would fit if it were LPS, but must be RAS" if flipped else ""
            raise InputError(f"the starting place lies outside the scan{hint}")
        origin, leeway = place - self.shapes.middle, self.shapes.leeway
        pose = self.template.locate(scan, (origin, leeway))
        if np.linalg.norm(transform_points(pose, self.shapes.middle) - place) < 2 * leeway:
            alignment = self.template.align(scan, pose)
            if not self.validation.failure(alignment.correlation):
                return alignment
        return self.template.align(scan, translation(origin))

    def to_file(self) -> ModelFile:
        organs, looks = self.shapes.organs, self.shapes.looks
        arrays = {
            "points": self.shapes.points,
            "mean_points": np.array([organ.points for organ in organs]),
            "hulls": np.array([organ.hull for organ in organs]),
            "levels": np.array([look.levels for look in looks]),
            "evidence": np.array([look.evidence for look in looks]),
        }
        for number, organ in enumerate(organs):
            arrays |= grid_arrays(f"distance_{number}", organ.distance)
        info = {"variant": asdict(self.shapes.variant), "step_mm": looks[0].step}
        return self.stored(self.kind, info, arrays)

    @classmethod
    def from_file(cls, stored: ModelFile) -> ShapeModel:
        with reading_model():
            shared = _, structures, template, _ = shared_parts(stored)
            count, step = len(structures), float(stored.info["step_mm"])
            points = stored.array("points", (None, count, POINTS, 3))
            means = stored.array("mean_points", (count, POINTS, 3))
            hulls = stored.array("hulls", (count,), "b")
            levels = stored.array("levels", (count, len(SCALES), BINS))
            evidence = stored.array("evidence", (count, len(SCALES), POINTS, len(DEPTHS), BINS))
            require(count <= MOST_ORGANS and 2 <= len(points) <= MOST_CASES)
            require(0.01 < step / template.spacing < 100 and np.abs(evidence).max() < 100)
            require(max(np.abs(points).max(), np.abs(means).max()) < 1000 * template.spacing)
            require(points.std(axis=2).min() > 1e-3 * step)
            organs = tuple(
                Organ(read_grid(stored, f"distance_{n}"), means[n], bool(hulls[n]))
                for n in range(count)
            )
            require(all(o.gap > 0 and np.isfinite(o.normals(o.points)).all() for o in organs))
            looks = tuple(Appearance(*own, step) for own in zip(levels, evidence, strict=True))
            return cls(*shared, Shapes(organs, looks, points, Variant(**stored.info["variant"])))
