"""What a model file says about itself, read without loading its engine."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.models import read_model


class ModelSummary(NamedTuple):
    kind: str
    segments: list[str]
    stages: list[tuple[str, list[float]]]
    """Each step of the method with its cross-validated Dice per segment; none if unknown."""
    cases: int

    @property
    def dice(self) -> float:
        return float(np.mean(self.stages[-1][1]))


def summarise(path: Path) -> ModelSummary:
    """Raises `InputError` for a file that is no model."""
    return _summarise(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _summarise(path: Path, modified: int) -> ModelSummary:
    model = read_model(path)
    try:
        names = [str(segment["name"]) for segment in model.info.get("segments", ())]
        if "validation" not in model.info:
            return ModelSummary(model.kind, names, [], 0)
        stages, dice = (model.info["validation"][key] for key in ("stages", "dice"))
        means = np.nanmean(np.array(dice, float), axis=1).tolist()
        return ModelSummary(model.kind, names, list(zip(stages, means, strict=True)), len(dice[0]))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(_("{path}: the model is damaged").format(path=path)) from error
