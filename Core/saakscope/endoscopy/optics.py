"""What a rigid endoscope's lens does to the view."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from saakscope.endoscopy.scope import Pose
from saakscope.errors import InputError

ANGLES = (0, 30, 45, 70)
"""The directions of view, in degrees off the shaft, that sinus endoscopes are made with."""

_RIM = 0.88
_END_ON = 0.25


@dataclass(frozen=True)
class Optics:
    """Angles are degrees. At `rotation` 0 an angled lens looks up, at 90 to the picture's right."""

    angle: float = 0
    rotation: float = 0
    field_of_view: float = 90
    round_image: bool = True
    brightness: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.field_of_view < 180:
            raise InputError("the field of view must lie between 0 and 180 degrees")

    def view(self, shaft: Pose) -> Pose:
        """Where the picture looks. Turning the shaft doesn't spin it: the camera is held still."""
        if not self.angle:
            return shaft
        angle, rotation = math.radians(self.angle), math.radians(self.rotation)
        aside = shaft.up * math.cos(rotation) + shaft.right * math.sin(rotation)
        forward = shaft.forward * math.cos(angle) + aside * math.sin(angle)
        tilted_aside = aside * math.cos(angle) - shaft.forward * math.sin(angle)
        return Pose(shaft.position, forward, shaft.up + (tilted_aside - aside) * math.cos(rotation))


class Mark(NamedTuple):
    """Text in the picture, whose centre is (0, 0) and whose rim is 1 away; y points up."""

    text: str
    x: float
    y: float


def side_marks(view: Pose) -> list[Mark]:
    """The patient's right and left: on the rim, or in words when the view runs along that axis."""
    x, y = float(view.right[0]), float(view.up[0])
    length = math.hypot(x, y)
    if length < _END_ON:
        ahead, behind = "RL" if view.forward[0] > 0 else "LR"
        return [Mark(f"{ahead} ahead", 0, _RIM), Mark(f"{behind} behind", 0, -_RIM)]
    x, y = _RIM * x / length, _RIM * y / length
    return [Mark("R", x, y), Mark("L", -x, -y)]
