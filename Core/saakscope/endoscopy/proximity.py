"""Distances to bone and to the segments at risk."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.volume import Array

DEFAULT_MARGIN_MM = 3.0
NOT_ASSESSED = "not assessed"
WITHIN_MARGIN = "within margin"
BEYOND_MARGIN = "beyond margin"

# No green: nothing here is ever declared safe.
_RED, _AMBER, _BLUE = (215, 38, 38), (245, 166, 35), (60, 140, 230)


@dataclass(frozen=True)
class Proximity:
    """Millimetres from one point. `bone` is infinite if the case has none."""

    bone: float
    risks: dict[str, float]
    margin: float

    @property
    def nearest(self) -> tuple[str, float] | None:
        return min(self.risks.items(), key=lambda risk: risk[1], default=None)

    @property
    def state(self) -> str:
        if self.nearest is None:
            return NOT_ASSESSED
        return WITHIN_MARGIN if self.nearest[1] < self.margin else BEYOND_MARGIN

    @property
    def text(self) -> str:
        bone = f"Bone {self.bone:.1f} mm" if np.isfinite(self.bone) else "No bone found"
        if self.nearest is None:
            return f"{bone}; at risk: {NOT_ASSESSED}"
        name, distance = self.nearest
        warning = f", within the {self.margin:g} mm margin" if self.state == WITHIN_MARGIN else ""
        return f"{bone}; {name} {distance:.1f} mm{warning}"


def proximity(anatomy: Anatomy, point: ArrayLike, margin: float = DEFAULT_MARGIN_MM) -> Proximity:
    """Measure from the tip."""
    risks: dict[str, float] = {}
    for risk in anatomy.risks:
        # Segments may share a name, as a left and a right "orbit" do.
        risks[risk.name] = min(float(risk.distance(point)), risks.get(risk.name, np.inf))
    return Proximity(float(anatomy.skeleton.distance(point)), risks, margin)


def distances(anatomy: Anatomy, points: ArrayLike) -> tuple[Array, Array | None]:
    """From each point to bone, and to the nearest segment at risk if any is chosen."""
    risks = [risk.distance(points) for risk in anatomy.risks]
    return anatomy.skeleton.distance(points), np.min(risks, axis=0) if risks else None


def distance_colours(millimetres: ArrayLike, margin: float = DEFAULT_MARGIN_MM) -> Array:
    """Red within the margin, then from amber to blue at three margins. Bytes, shape (..., 3)."""
    distance = np.asarray(millimetres, float)[..., None]
    beyond = np.clip((distance - margin) / max(2 * margin, 1.0), 0, 1)
    blend = (1 - beyond) * _AMBER + beyond * _BLUE
    return np.where(distance < margin, _RED, blend).astype(np.uint8)
