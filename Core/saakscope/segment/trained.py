"""What atlas and shape models share: segments, a template, and their record on held-out scans."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.errors import InputError
from saakscope.files.models import ModelFile
from saakscope.files.segmentations import segments_from_json, segments_to_json
from saakscope.segment.alignment.template import Template
from saakscope.segment.validation import Validation
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume

_MOST_VOXELS_ALONG = 128


@dataclass(frozen=True, eq=False)
class Trained:
    segments: tuple[Segment, ...]
    """All segments of a result, empty ones too."""
    structures: tuple[Segment, ...]
    """Those that the model finds: class 1, class 2, and so on."""
    template: Template
    validation: Validation

    def segmentation(self, classes: Volume) -> Segmentation:
        """Turn classes into the segments' own label values."""
        values = np.array([0, *(structure.value for structure in self.structures)])
        labels = values.astype(np.min_scalar_type(values.max()))[classes.voxels]
        return Segmentation.from_labels(classes.with_voxels(labels), self.segments)

    def stored(self, kind: str, info: dict[str, Any], arrays: dict[str, Array]) -> ModelFile:
        """A model file of these shared parts and a kind's own."""
        mean = self.template.mean
        shared = {
            "segments": segments_to_json(self.segments),
            "structures": [structure.value for structure in self.structures],
            "validation": self.validation.to_info(),
            "blank_is_missing": self.template.padded,
        }
        template = grid_arrays("template", mean.with_voxels(np.nan_to_num(mean.voxels)))
        template["template_weight"] = self.template.weight.voxels
        return ModelFile(kind, shared | info, template | arrays)


def shared_parts(
    stored: ModelFile,
) -> tuple[tuple[Segment, ...], tuple[Segment, ...], Template, Validation]:
    """Read the fields of `Trained`. Call it inside `reading_model`."""
    segments = segments_from_json(stored.info["segments"])
    by_value = {segment.value: segment for segment in segments}
    structures = tuple(by_value[value] for value in stored.info["structures"])
    validation = Validation.from_info(stored.info["validation"])
    mean = read_grid(stored, "template")
    weight = stored.array("template_weight", mean.shape).astype(np.float32)
    require(validation.dice.shape[2] == len(structures) <= len(segments))
    require(weight.min() >= 0 and weight.max() == 1 and np.abs(mean.voxels).max() < 1e3)
    require(min(mean.shape) >= 8 and all(segment.layer == 0 for segment in segments))
    mean = mean.with_voxels(np.where(weight > 0, mean.voxels, np.float32(np.nan)))
    require(isinstance(padded := stored.info["blank_is_missing"], bool))
    template = Template(mean, mean.with_voxels(weight), padded)
    return segments, structures, template, validation


def grid_arrays(name: str, grid: Volume) -> dict[str, Array]:
    """Store a volume of cubic voxels along +S, +A, +R: its values, and its spacing and origin."""
    return {name: grid.voxels, f"{name}_grid": np.array([grid.spacing[0], *grid.affine[:3, 3]])}


def read_grid(stored: ModelFile, name: str) -> Volume:
    voxels = stored.array(name, (None,) * 3)
    spacing, *origin = stored.array(f"{name}_grid", (4,))
    require(2 <= min(voxels.shape) <= max(voxels.shape) <= _MOST_VOXELS_ALONG)
    require(1e-9 < spacing < 1e9 and np.abs(origin).max() < 1e4 * spacing)
    return Volume.from_spacing(voxels.astype(np.float32), spacing, origin)


def require(condition: object) -> None:
    if not condition:
        raise ValueError


@contextmanager
def reading_model() -> Iterator[None]:
    """Report entries that are missing, or that don't fit each other, as a damaged model."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError("the model is damaged: its parts don't fit together") from error
