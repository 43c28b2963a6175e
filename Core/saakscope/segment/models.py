"""What every kind of saved model offers, and the one loader for all of them."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from saakscope.errors import InputError, blaming
from saakscope.files.models import ModelFile, read_model
from saakscope.files.paths import PathLike
from saakscope.progress import Progress, silent
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume

_CLASS_OF_KIND = {"slices": "SliceModel", "atlas": "AtlasModel", "shape": "ShapeModel"}


@dataclass(frozen=True, eq=False)
class Prediction:
    """A result on the image's grid. `uncertainty` is the chance, 0 to 1, that a label is wrong."""

    segmentation: Segmentation
    uncertainty: Volume | None = None
    warnings: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further facts, as JSON."""


class Model(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def segments(self) -> Sequence[Segment]: ...

    def to_file(self) -> ModelFile: ...

    def apply(self, image: Volume, progress: Progress = silent) -> Prediction:
        """Segment a scan. Raises `InputError` for one that the model doesn't fit."""
        ...


def load_model(path: PathLike) -> Model:
    """Read a segmentation model of any kind."""
    stored = read_model(path)
    with blaming(path):
        if stored.kind not in _CLASS_OF_KIND:
            raise InputError(f"this is a {stored.kind!r} model, which doesn't segment")
        module = importlib.import_module(f"saakscope.segment.{stored.kind}.model")
        model: Model = getattr(module, _CLASS_OF_KIND[stored.kind]).from_file(stored)
    return model
