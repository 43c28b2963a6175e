"""Cues from the last round's result: its neighbourhood, its local contrast, its connectedness."""

import numpy as np
from scipy.special import expit

from saakscope.segment.slices.geodesic import diffuse
from saakscope.segment.slices.lattice import smooth
from saakscope.segment.slices.outlines import Cues
from saakscope.segment.slices.scene import Scene
from saakscope.segment.slices.structure import Structure, log_odds, path_cues
from saakscope.volume import Array

EXCLUDED = -9.0
"""The log-odds of nodes that are no candidates."""

_BINS = 32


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
    edges = [scene.edges[axis][box] for axis in range(3)]
    typical = np.mean([edge.take(flat).mean() for edge in edges]) + 1e-6 if flat.size else 1.0
    conductances = [
        (step**2 / (1 + (1.5 * edge / typical) ** 2) ** 2).astype(np.float32)
        for edge, step in zip(edges, per_unit.tolist(), strict=True)
    ]
    maps = {
        "close": close,
        "near": near,
        "wide": wide,
        "diffused": diffuse(chance, conductances, known, 10),
    }
    cues |= {f"context {name}": log_odds(values.take(flat)) for name, values in maps.items()}
    paths = path_cues(scene, box, known, drawn, chance, "context path")
    cues |= {name: values.take(flat) for name, values in paths.items()}

    sharp, blurred = (np.ascontiguousarray(image[box]) for image in (scene.coarse, scene.blurred))
    whole_mean = np.average(sharp, weights=chance + 1e-9)
    for name, sigma, share in (("near", 2.0, near), ("wide", 4.5, wide)):
        lit = smooth(chance * sharp, sigma * per_unit).take(flat)
        mean = smooth(sharp, sigma * per_unit).take(flat)
        inside = (lit + 0.01 * whole_mean) / (share.take(flat) + 0.01)
        outside = (mean - lit + 0.01 * mean) / (1.01 - share.take(flat))
        cues[f"contrast {name}"] = np.abs(inside - outside) / typical
        cues[f"contrast {name} sharp"] = side(sharp.take(flat), inside, outside, typical)
        cues[f"contrast {name} blurred"] = side(blurred.take(flat), inside, outside, typical)
    for name, image in (("sharp", sharp), ("blurred", blurred)):
        cues[f"contrast histogram {name}"] = _histogram_odds(image.take(flat), chance.take(flat))
    return rows, cues


def side(values: Array, inside: Array, outside: Array, noise: float) -> Array:
    """Positive where a value is nearer the local mean inside than the one outside."""
    contrast = inside - outside
    return np.asarray(4 * (values - (inside + outside) / 2) * contrast / (contrast**2 + noise**2))


def _histogram_odds(values: Array, chance: Array) -> Array:
    bins = np.clip((values + 4) * _BINS / 8, 0, _BINS - 1)
    whole = bins.astype(int)
    inside, outside = (np.bincount(whole, share, _BINS) + 1 for share in (chance, 1 - chance))
    odds = np.log(inside / inside.sum() / (outside / outside.sum()))
    return np.asarray(np.interp(bins - 0.5, np.arange(_BINS), odds))
