"""The atlas model: a template, voted priors, and a sequence of auto-context forests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saakscope.errors import InputError
from saakscope.files.models import ModelFile
from saakscope.progress import Progress, part, silent
from saakscope.scores import dice
from saakscope.segment.alignment.sampling import measured_part, shrunk
from saakscope.segment.atlas import training
from saakscope.segment.atlas.features import improved
from saakscope.segment.atlas.prior import Prior
from saakscope.segment.cases import Case
from saakscope.segment.examples import Survey
from saakscope.segment.forest import Forest
from saakscope.segment.models import Prediction
from saakscope.segment.saak import Saak
from saakscope.segment.trained import Trained, reading_model, require, shared_parts
from saakscope.volume import Volume

MOST_STAGES = 6
_MOST_WORKING_VOXELS = 100_000_000


@dataclass(frozen=True, eq=False)
class AtlasModel(Trained):
    prior: Prior
    saak: Saak
    forests: tuple[Forest, ...]

    kind = "atlas"

    @classmethod
    def train(
        cls, cases: Sequence[Case], progress: Progress = silent, stages: int = 3
    ) -> AtlasModel:
        """Learn from five or more scans whose structures are labelled throughout."""
        if not 1 <= stages <= MOST_STAGES:
            raise InputError(f"the number of stages must be from 1 to {MOST_STAGES}")
        survey = Survey.of(cases, part(progress, 0, 0.03))
        prior, saak, forests, record = training.train(
            cases, survey, stages, part(progress, 0.03, 1)
        )
        shared = survey.segments, survey.structures, prior.template, record
        return cls(*shared, prior, saak, tuple(forests))

    def apply(self, image: Volume, progress: Progress = silent) -> Prediction:
        """Segment a scan. Raises `InputError` if the template can't be found in it."""
        progress(0, "Aligning the template")
        scan = shrunk(measured_part(image, self.template.padded), self.prior.spacing)
        alignment = self.template.align(scan)
        anywhere = self.prior.votes.sum(axis=0)
        seen = float(anywhere[np.isfinite(alignment.view)].sum() / anywhere.sum())
        if failure := self.validation.failure(alignment.correlation, seen):
            raise InputError(f"{failure}; is it the same kind of scan, of the same anatomy?")
        progress(0.25, "Voting")
        scene = self.prior.scene(scan, alignment)
        chances = scene.votes
        for stage, forest in enumerate(self.forests):
            progress(0.35 + 0.5 * stage / len(self.forests), f"Applying forest {stage + 1}")
            chances = improved(scene, self.saak, chances, forest)

        progress(0.85, "Labelling the scan")
        warnings = self.validation.doubts(alignment.correlation, seen)
        agreement = dice(chances.sum(axis=1) > 0.5, scene.votes.sum(axis=1) > 0.5)
        if agreement < 0.7 * self.validation.by_stage[0]:
            warnings.append(
                f"the result overlaps the aligned atlas by only {agreement:.2f} (Dice), "
                "so the alignment may have failed; check the result"
            )
        classes, doubt = (
            image.canonical().with_voxels(voxels).oriented_like(image).voxels
            for voxels in scene.labelled(chances, image.canonical())
        )
        segmentation = self.segmentation(image.with_voxels(classes))
        details = self.validation.details(alignment.correlation)
        return Prediction(segmentation, image.with_voxels(doubt), warnings, details)

    def to_file(self) -> ModelFile:
        arrays = {"votes": self.prior.votes, "spacing": self.prior.spacing} | self.saak.to_arrays()
        for stage, forest in enumerate(self.forests):
            arrays |= forest.to_arrays(f"forest_{stage}")
        return self.stored(self.kind, {"reach_mm": self.prior.reach}, arrays)

    @classmethod
    def from_file(cls, stored: ModelFile) -> AtlasModel:
        with reading_model():
            shared = _, structures, template, validation = shared_parts(stored)
            grid = template.mean
            votes = stored.array("votes", (len(structures), *grid.shape)).astype(np.float32)
            spacing, reach = stored.array("spacing", (3,)), float(stored.info["reach_mm"])
            require(votes.min() >= 0 and votes.max() <= 1 and votes.any(axis=(1, 2, 3)).all())
            require(spacing.min() > 0 and spacing.max() < 100 * template.spacing and reach > 0)
            require(grid.voxels.size * grid.voxel_volume < _MOST_WORKING_VOXELS * spacing.prod())
            forests = tuple(
                Forest.from_arrays(stored.arrays, f"forest_{stage}")
                for stage in range(len(validation.stages) - 1)
            )
            saak = Saak.from_arrays(stored.arrays)
            require(forests and all(f.class_count == len(structures) + 1 for f in forests))
            require(spacing.min() / 2 < saak.stages[0].reach < 2 * spacing.max())
        return cls(*shared, Prior(template, votes, spacing, reach), saak, forests)
