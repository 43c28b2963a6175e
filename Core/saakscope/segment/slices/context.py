"""Cues from the last round's result: its neighbourhood, its local contrast, its connectedness."""

import numpy as np
from scipy.special import expit

from saakscope.segment.slices.contrast import across_the_border, drawn_level, histogram_odds, side
from saakscope.segment.slices.lattice import smooth
from saakscope.segment.slices.outlines import Cues
from saakscope.segment.slices.scene import Scene
from saakscope.segment.slices.structure import Structure, log_odds, path_cues
from saakscope.volume import Array

EXCLUDED = -9.0
"""The log-odds of nodes that are no candidates."""


def context_cues(
    scene: Scene, structure: Structure, odds: Array, rival: Array
) -> tuple[Array, Cues]:
    """Which candidates are still worth a look, and their cues.

    `odds` and `rival`, the best other structure's, are log-odds over the structure's box.
    """
    inner, box = structure.around(odds > -4, 3)
    known, drawn = structure.known[inner], structure.drawn[inner]
    chance = np.where(known, drawn, expit(odds[inner]))
    per_unit = 1 / scene.lattice.spacing
    close, near, wide = (smooth(chance, sigma * per_unit) for sigma in (0.9, 2.0, 4.5))

    places = np.full(odds.shape, -1)
    in_doubt = (near > 0.01) & (near < 0.995) | (np.abs(odds[inner]) < 4)
    places[inner] = np.where(in_doubt, np.arange(chance.size).reshape(chance.shape), -1)
    rows = np.flatnonzero(places.take(structure.candidates) >= 0)
    chosen = structure.candidates[rows]
    flat = places.take(chosen)

    cues = {"last odds": odds.take(chosen), "last rival": rival.take(chosen)}
    maps = {"close": close, "near": near, "wide": wide}
    cues |= {f"context {name}": log_odds(values.take(flat)) for name, values in maps.items()}
    paths = path_cues(scene, box, known, drawn, chance, "context path")
    cues |= {name: values.take(flat) for name, values in paths.items()}

    sharp, blurred = (np.ascontiguousarray(image[box]) for image in (scene.coarse, scene.blurred))
    noise = 1e-6 + sum(edge[box].take(flat).sum() for edge in scene.edges) / (3 * len(flat) + 1)
    whole_mean = np.average(sharp, weights=chance + 1e-9)
    for scale, sigma, share in (("wide", 4.5, wide), ("near", 2.0, near)):
        lit = smooth(chance * sharp, sigma * per_unit).take(flat)
        mean = smooth(sharp, sigma * per_unit).take(flat)
        inside = (lit + 0.01 * whole_mean) / (share.take(flat) + 0.01)
        outside = (mean - lit + 0.01 * mean) / (1.01 - share.take(flat))
        cues[f"contrast {scale}"] = np.abs(inside - outside) / noise
        cues[f"contrast {scale} sharp"] = side(sharp.take(flat), inside, outside, noise)
        cues[f"contrast {scale} blurred"] = side(blurred.take(flat), inside, outside, noise)
    for name, values in across_the_border((sharp + blurred) / 2, close, flat, per_unit):
        cues[f"contrast {name}"] = side(values, inside, outside, noise)
    for name, image in (("sharp", sharp), ("blurred", blurred)):
        cues[f"contrast histogram {name}"] = histogram_odds(image.take(flat), chance.take(flat))
    at_border = (each.take(flat) for each in (known, drawn, close))
    return rows, cues | drawn_level(cues["contrast near sharp"], *at_border)
