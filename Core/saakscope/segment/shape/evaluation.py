"""The evaluation of Chen, Radke, Lovelock and Wang: overlap ratio and maps of surface distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from saakscope.progress import Progress
from saakscope.scores import dice
from saakscope.segment.cases import Case
from saakscope.segment.examples import each
from saakscope.segment.shape.appearance import pyramid
from saakscope.segment.shape.organ import filled
from saakscope.segment.shape.shapes import Variant
from saakscope.segment.shape.training import Training
from saakscope.volume import Array, Volume, bounding_box

AZIMUTHS = np.arange(0, 360, 10)
"""Degrees from the patient's right towards the front."""
POLAR_ANGLES = np.arange(5, 180, 10)
"""Degrees from superior."""

_RAY_SAMPLES = 200


@dataclass(frozen=True)
class Result:
    """One organ of one held-out case, by one variant."""

    variant: Variant
    case: int
    organ: int
    dice: float
    overlap_ratio: float
    """The share of the drawn organ that the result covers: 1 for any result that is too large."""
    distances: Array


def variants(base: Variant, organs: int) -> list[Variant]:
    """Kernel beside linear PCA and, of several organs, joint beside single."""
    return [
        replace(base, separate=separate, linear=linear)
        for separate in ((False, True) if organs > 1 else (True,))
        for linear in (False, True)
    ]


def evaluate(
    training: Training, base: Variant, tests: Sequence[Case] | None, progress: Progress
) -> list[Result]:
    """Score each variant on `tests` or, without any, on each training case left out in turn."""

    def scored(case: int) -> list[Result]:
        left_out = case if tests is None else None
        template, shapes = training.average.template(left_out), training.shapes(base, left_out)
        if tests is None:
            example, pose = training.examples[case], training.poses[case]
        else:
            example = training.example(tests[case])
            pose = template.locate(example.scan)
        images, truth = (
            pyramid(template, example.scan, pose, training.step),
            training.truth(example),
        )
        results = []
        for variant in variants(base, len(shapes.organs)):
            found = filled(shapes.organs, replace(shapes, variant=variant).fit(images), pose, truth)
            for organ in range(len(shapes.organs)):
                result, drawn = (truth.with_voxels(v == organ + 1) for v in (found, truth.voxels))
                scores = (
                    dice(result.voxels, drawn.voxels),
                    float(result.voxels[drawn.voxels].mean()),
                )
                results.append(Result(variant, case, organ, *scores, distance_map(result, drawn)))
        return results

    cases = range(len(training.examples if tests is None else tests))
    return [result for results in each(scored, cases, progress, "Evaluating") for result in results]


def distance_map(result: Volume, drawn: Volume) -> Array:
    """How far one mask's surface lies beyond another's once their centres of gravity coincide.

    The shape is (polar angles, azimuths), in millimetres; NaN where a ray meets neither or one.
    """
    return np.asarray(_radii(result) - _radii(drawn))


def _radii(mask: Volume) -> Array:
    """The distance from the centre of gravity to the outermost surface, in each direction."""
    polar, azimuth = np.radians(np.meshgrid(POLAR_ANGLES, AZIMUTHS, indexing="ij"))
    if not mask.voxels.any():
        return np.full(polar.shape, np.nan)
    mask = mask.crop(bounding_box(mask.voxels))
    centre = mask.to_world(ndimage.center_of_mass(mask.voxels))
    reach = np.linalg.norm(mask.corners() - centre, axis=1).max() + mask.spacing.max()
    radii = np.linspace(0, reach, _RAY_SAMPLES)
    rays = np.stack(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], -1
    )
    index = np.moveaxis(mask.to_index(centre + rays[..., None, :] * radii[:, None]), -1, 0)
    inside = ndimage.map_coordinates(mask.voxels, index, float, order=1, mode="grid-constant") > 0.5
    outermost = np.max(np.where(inside, radii + radii[1] / 2, 0), axis=-1)
    return np.where(inside.any(axis=-1), outermost, np.nan)
