"""The multi-stage Saak transform (Kuo and Chen 2018), applied densely.

A stage projects each voxel's neighbourhood on a DC kernel and on principal components of what
is left. Each AC kernel is paired with its negative and rectified, and the pairs feed the next
stage. Where the paper subsamples, later stages here reach further, so every voxel has features.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from saakscope.errors import InputError
from saakscope.volume import Array, Box, Volume

_CUBE = np.array([(0, 0, 0), *(o for o in itertools.product((-1, 0, 1), repeat=3) if any(o))])
_STAR = _CUBE[np.abs(_CUBE).sum(axis=1) <= 1]
_CHUNK = 4096
_SAMPLE_SIDE = 40
_SAMPLE_POINTS = 20_000

REACHES = (1.0, 2.0, 5.0)
"""How far each stage looks, in multiples of the transform's unit length."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Orthonormal kernels, DC first, of which the first `passed` feed the next stage."""

    reach: float
    kernels: Array
    passed: int


@dataclass(frozen=True, eq=False)
class Saak:
    """A learned transform. Reaches are millimetres, so it serves scans of any spacing."""

    stages: tuple[Stage, ...]

    @classmethod
    def learn(
        cls,
        samples: Sequence[Volume],
        unit: float | None = None,
        reaches: Sequence[float] = REACHES,
        kept: Sequence[int] | None = (8, 6, 5),
        passed: int = 3,
    ) -> Saak:
        """Learn kernels from scans, or from the middle of each where they are large.

        `unit` is millimetres, by default the finest spacing. Stage `n` keeps `kept[n]` kernels
        and hands `passed` of them on. With `kept` None all are kept, and `invert` undoes it.
        """
        unit = unit or float(np.median([sample.spacing.min() for sample in samples]))
        middles = [
            sample.crop(
                tuple(
                    slice(max(n - _SAMPLE_SIDE, 0) // 2, (n + _SAMPLE_SIDE) // 2)
                    for n in sample.shape
                )
            )
            for sample in samples
        ]
        stages: list[Stage] = []
        random = np.random.default_rng(0)
        for depth, reach in enumerate(reaches):
            blank = Stage(reach * unit, np.empty((0, 0)), 0)
            patches = []
            for middle in middles:
                field = cls((*stages, blank)).field(middle)
                chosen = random.integers(middle.voxels.size, size=_SAMPLE_POINTS // len(middles))
                places = field.places(np.array(np.unravel_index(chosen, middle.shape)).T)
                patches.append(field.patches(depth, places))
            kernels = _learn_kernels(np.concatenate(patches))
            if kept is None:
                stages.append(Stage(blank.reach, kernels, len(kernels)))
            else:
                stages.append(Stage(blank.reach, kernels[: kept[depth]], min(passed, kept[depth])))
        return cls(tuple(stages))

    @property
    def size(self) -> int:
        """Features per voxel: its own value, then every stage's signed responses."""
        return 1 + sum(len(stage.kernels) for stage in self.stages)

    def offsets(self, spacing: Array) -> list[Array]:
        """Each stage's neighbours in voxels, the voxel itself first."""
        return [
            (_STAR if depth else _CUBE)
            * np.clip(np.round(stage.reach / spacing), 1, 32).astype(int)
            for depth, stage in enumerate(self.stages)
        ]

    def margin(self, spacing: Array) -> Array:
        """How many voxels around a voxel sway its features, along each axis."""
        return np.asarray(sum(offsets.max(axis=0) for offsets in self.offsets(spacing)))

    def field(self, image: Volume, box: Box = (slice(None),) * 3) -> SaakField:
        """Prepare for features at any voxel of a scan, or of its `box`: 45 bytes a voxel."""
        return SaakField(self, image, box)

    def with_energies(self, features: Array) -> Array:
        """Add the length of each stage's AC responses, which no turn of the scan changes much."""
        stage_of = [-1]
        for depth, stage in enumerate(self.stages):
            stage_of += [-1, *[depth] * (len(stage.kernels) - 1)]
        members = np.equal.outer(stage_of, range(len(self.stages))).astype(np.float32)
        return np.vstack([features.T, np.sqrt(members.T @ np.square(features.T))]).T

    def invert(self, responses: Array) -> Array:
        """Recover voxel values from the last stage's responses, if all kernels were kept."""
        for depth in reversed(range(len(self.stages))):
            patches = responses @ self.stages[depth].kernels
            own = patches[:, : patches.shape[1] // len(_STAR if depth else _CUBE)]
            positive, negative = np.split(own[:, 1:], 2, axis=1)
            responses = np.hstack([own[:, :1], positive - negative])
        return np.asarray(responses[:, 0])

    def to_arrays(self, prefix: str = "saak") -> dict[str, Array]:
        arrays = {f"{prefix}_kernels_{n}": stage.kernels for n, stage in enumerate(self.stages)}
        arrays[f"{prefix}_reaches"] = np.array([stage.reach for stage in self.stages])
        arrays[f"{prefix}_passed"] = np.array([stage.passed for stage in self.stages])
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "saak") -> Saak:
        """Rebuild a transform from a model file. Raises `InputError` if it doesn't add up."""
        try:
            stages, width = [], len(_CUBE)
            pairs = zip(arrays[f"{prefix}_reaches"], arrays[f"{prefix}_passed"], strict=True)
            for depth, (reach, passed) in enumerate(pairs):
                kernels = arrays[f"{prefix}_kernels_{depth}"].astype(np.float32)
                count, inputs = kernels.shape
                stage = Stage(float(reach), kernels, int(passed))
                sound = inputs == width and 1 <= stage.passed <= min(count, 16) and count <= width
                if not (sound and depth < 5 and 0 < reach < np.inf and np.abs(kernels).max() <= 1):
                    raise ValueError
                stages.append(stage)
                width = len(_STAR) * (2 * stage.passed - 1)
            if not stages:
                raise ValueError
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError("the model's Saak kernels are damaged") from error
        return cls(tuple(stages))


class SaakField:
    """The input of every stage over a padded scan, flattened so that a neighbour is an offset."""

    def __init__(self, saak: Saak, image: Volume, box: Box) -> None:
        self._stages = saak.stages
        margin = saak.margin(image.spacing)
        ends = np.array([part.indices(n)[:2] for part, n in zip(box, image.shape, strict=True)])
        wanted = ends + np.c_[-margin, margin]
        present = np.clip(wanted, 0, np.array(image.shape)[:, None])
        voxels = image.voxels[tuple(itertools.starmap(slice, present))]
        padded = np.pad(voxels, np.abs(wanted - present), "edge").astype(np.float32, copy=False)
        self._corner, self._shape = wanted[:, 0], padded.shape
        self._inner = tuple(slice(m, -m) for m in margin)
        self._strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1])
        self._offsets = [offsets @ self._strides for offsets in saak.offsets(image.spacing)]
        self._inputs, unused = [np.ascontiguousarray(padded).reshape(1, -1)], 0
        for stage, offsets in zip(saak.stages[:-1], self._offsets, strict=False):
            unused += offsets.max()
            kernels = stage.kernels[: stage.passed]
            self._inputs.append(_apply_densely(kernels, self._inputs[-1], offsets, unused))

    def value_and_dc(self) -> tuple[Array, Array]:
        """The first two features of every voxel in the box, which are at hand already."""
        value, dc = (each[0].reshape(self._shape)[self._inner] for each in self._inputs[:2])
        return value, dc

    def places(self, indices: Array) -> Array:
        return np.asarray((indices - self._corner) @ self._strides)

    def patches(self, depth: int, places: Array) -> Array:
        """What stage `depth` sees around each place, neighbour by neighbour."""
        inputs = self._inputs[depth]
        around = np.add.outer(self._offsets[depth], np.arange(0, inputs.size, inputs.shape[1]))
        return inputs.take(around.reshape(-1, 1) + places, mode="clip").T

    def at(self, indices: Array) -> Array:
        """Features, shape (n, size), of the scan's voxels at `indices`, shape (n, 3)."""
        places = self.places(indices)
        ends = np.cumsum([1, *(len(stage.kernels) for stage in self._stages)])
        features = np.empty((ends[-1], len(places)), np.float32)
        features[0] = self._inputs[0].take(places)
        for start in range(0, len(places), _CHUNK):
            some = slice(start, start + _CHUNK)
            for depth, stage in enumerate(self._stages):
                responses = features[ends[depth] : ends[depth + 1], some]
                np.matmul(stage.kernels, self.patches(depth, places[some]).T, out=responses)
        return features.T


def _learn_kernels(patches: Array) -> Array:
    basis = helmert(patches.shape[1], full=True)
    dc, ac_space = basis[:1], basis[1:]
    _, components = np.linalg.eigh(np.cov(ac_space @ patches.T))
    ac = components.T[::-1] @ ac_space
    # An eigenvector's sign is arbitrary, and varies between LAPACK builds.
    ac *= np.sign(ac[np.arange(len(ac)), np.abs(ac).argmax(axis=1)])[:, None]
    return np.vstack([dc, ac]).astype(np.float32)


def _apply_densely(kernels: Array, channels: Array, offsets: Array, unused: int) -> Array:
    """One stage everywhere but in the `unused` ends: DC, then rectified AC and negated AC."""
    size = channels.shape[1]
    augmented = np.vstack([kernels, -kernels[1:]])
    output = np.zeros((len(augmented), size), np.float32)
    length = min(_CHUNK, size - 2 * unused)
    windows = np.lib.stride_tricks.sliding_window_view(channels, length, axis=1).swapaxes(0, 1)
    last = size - unused - length
    for start in (*range(unused, last, length), last):
        patches = windows[start + offsets].reshape(-1, length)
        np.matmul(augmented, patches, out=output[:, start : start + length])
    np.maximum(output[1:], 0, out=output[1:])
    return output
