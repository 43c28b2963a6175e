"""Named, coloured structures on a voxel grid."""

from __future__ import annotations

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from saakscope.errors import InputError
from saakscope.volume import Array, Volume

Colour = tuple[float, float, float]

_GOLDEN_TURN = 0.381966


@dataclass(frozen=True)
class Segment:
    """One structure: the voxels of layer `layer` that equal `value`."""

    value: int
    name: str
    colour: Colour
    layer: int = 0
    tags: Mapping[str, str] = field(default_factory=dict)
    """Slicer's segment tags, such as the terminology entry."""

    @classmethod
    def unnamed(cls, value: int) -> Segment:
        """The segment of a plain label map, which stores neither name nor colour."""
        return cls(
            value, f"Segment_{value}", colorsys.hsv_to_rgb(value * _GOLDEN_TURN % 1, 0.6, 0.9)
        )


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Segments in one or more label maps on one grid. Segments overlap only across layers."""

    layers: tuple[Volume, ...]
    segments: tuple[Segment, ...]

    @classmethod
    def from_labels(cls, labels: Volume, segments: Sequence[Segment] | None = None) -> Segmentation:
        """Wrap one label map. Without `segments`, each value above 0 becomes one."""
        if segments is None:
            values = np.unique(labels.voxels[labels.voxels > 0])
            segments = [Segment.unnamed(int(value)) for value in values]
        return cls((labels,), tuple(segments))

    @property
    def labels(self) -> Volume:
        """The one label map. Raises `InputError` if segments overlap."""
        return self.flattened().layers[0]

    def mask(self, segment: Segment) -> Volume:
        """The voxels of one segment, as booleans."""
        layer = self.layers[segment.layer]
        return layer.with_voxels(layer.voxels == segment.value)

    def resampled(self, onto: Volume) -> Segmentation:
        """The same segments on another grid."""
        return replace(self, layers=tuple(layer.resampled(onto, order=0) for layer in self.layers))

    def flattened(self) -> Segmentation:
        """All segments in one layer, each keeping its value unless an earlier one has it.

        Raises `InputError`, naming the pair, if two segments share a voxel.
        """
        if len(self.layers) == 1:
            return self
        spare = max((segment.value for segment in self.segments), default=0)
        merged: Array = np.zeros(
            self.layers[0].shape, np.min_scalar_type(spare + len(self.segments))
        )
        placed: dict[int, Segment] = {}
        for segment in self.segments:
            mask = self.mask(segment).voxels
            if (under := merged[mask]).any():
                raise InputError(
                    f'"{placed[int(under.max())].name}" and "{segment.name}" overlap in '
                    f"{np.count_nonzero(under == under.max())} voxels; give each to one of them"
                )
            value = segment.value
            if value in placed:
                value = spare = spare + 1
            merged[mask] = value
            placed[value] = replace(segment, value=value, layer=0)
        return Segmentation((self.layers[0].with_voxels(merged),), tuple(placed.values()))
