"""Write a shape model's evaluation as tables and as a page with the distance maps."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from saakscope.files.atomic import together
from saakscope.files.pages import write_page
from saakscope.files.tables import write_table
from saakscope.segment.shape.evaluation import AZIMUTHS, POLAR_ANGLES, Result
from saakscope.volume import Array

FILES = ("report.html", "scores.csv", "distances.csv")

_BLUE_WHITE_RED = np.array([(33, 102, 172), (247, 247, 247), (178, 24, 43)])
_UNKNOWN_GREY = 150
_PIXELS_PER_CELL = 8


@dataclass(frozen=True)
class Summary:
    """The results of one organ by one variant."""

    organ: str
    results: Sequence[Result]

    @property
    def title(self) -> dict[str, str]:
        variant = self.results[0].variant
        return {
            "organ": self.organ,
            "model": "single" if variant.separate else "joint",
            "pca": "linear" if variant.linear else "kernel",
        }

    @property
    def distances(self) -> Array:
        return np.ma.masked_invalid([result.distances for result in self.results])

    def figures(self) -> dict[str, Any]:
        """Means over the cases."""
        return self.title | {
            "overlap_ratio": float(np.mean([result.overlap_ratio for result in self.results])),
            "dice": float(np.mean([result.dice for result in self.results])),
            "distance_mm": _mean_size(self.distances),
        }


def summarise(results: Sequence[Result], organs: Sequence[str]) -> list[Summary]:
    """Group the results by organ, then by variant."""
    variants = dict.fromkeys(result.variant for result in results)
    return [
        Summary(name, [r for r in results if (r.organ, r.variant) == (organ, variant)])
        for (organ, name), variant in itertools.product(enumerate(organs), variants)
    ]


def write_report(
    folder: Path, summaries: Sequence[Summary], cases: Sequence[str], how: str
) -> None:
    """Write `FILES`, all or none. `how` says which scans were held out."""
    titles = list(summaries[0].title)
    scores, distances = [], []
    for summary in summaries:
        title = list(summary.title.values())
        for r in summary.results:
            size = _mean_size(np.ma.masked_invalid(r.distances))
            scores.append([cases[r.case], *title, r.overlap_ratio, r.dice, size])
        means = (
            np.ma.filled(d.mean(axis=0), np.nan).round(3).ravel()
            for d in (summary.distances, abs(summary.distances))
        )
        angles = itertools.product(POLAR_ANGLES.tolist(), AZIMUTHS.tolist())
        distances += [[*title, *angle, *pair] for angle, *pair in zip(angles, *means, strict=True)]
    maps = [np.ma.filled(summary.distances.mean(axis=0), np.nan) for summary in summaries]
    limit = float(f"{np.percentile(np.abs(np.nan_to_num(maps)), 99):.1g}") or 1.0
    rows = [
        s.figures() | {"map": _coloured(m / limit)} for s, m in zip(summaries, maps, strict=True)
    ]
    page, score_table, distance_table = (folder / name for name in FILES)
    with together():
        write_table(score_table, ["case", *titles, "overlap_ratio", "dice", "distance_mm"], scores)
        write_table(
            distance_table,
            [*titles, "polar_deg", "azimuth_deg", "signed_mm", "absolute_mm"],
            distances,
        )
        template = Path(__file__).with_name("report.html")
        write_page(page, template, title="Shape model evaluation", rows=rows, limit=limit, how=how)


def _mean_size(distances: Array) -> float | None:
    return float(abs(distances).mean()) if np.ma.count(distances) else None


def _coloured(values: Array) -> Array:
    """Pixels from blue at -1 to red at 1."""
    colours = np.stack([np.interp(values, (-1, 0, 1), part) for part in _BLUE_WHITE_RED.T], axis=-1)
    pixels = np.nan_to_num(colours, nan=_UNKNOWN_GREY).astype(np.uint8)
    return pixels.repeat(_PIXELS_PER_CELL, axis=0).repeat(_PIXELS_PER_CELL, axis=1)
