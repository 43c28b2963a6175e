"""Small networks that weigh the cues. They see no image values and no millimetres.

Their weights are fitted by ``Testing/benchmarks/fit_fusion.py``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from saakscope.segment.slices.outlines import Cues
from saakscope.segment.slices.perceptron import Layers, forward
from saakscope.volume import Array

FOR_SLICES = Path(__file__).with_name("fusion-slices.npz")
FOR_SCRIBBLES = Path(__file__).with_name("fusion-scribbles.npz")


@dataclass(frozen=True, eq=False)
class Network:
    """Perceptrons from named cues to log-odds.

    Fits from different random starts part ways on unfamiliar scans, so their mean is taken.
    """

    names: tuple[str, ...]
    members: tuple[Layers, ...]

    def __call__(self, cues: Cues, count: int) -> Array:
        table = cue_table(cues, self.names, count)
        return np.asarray(np.mean([forward(layers, table)[0] for layers in self.members], axis=0))


def cue_table(cues: Cues, names: Sequence[str], count: int) -> Array:
    """Cues by rows, squashed to within 6. One that a kind of drawing lacks is 0."""
    table = np.zeros((len(names), count), np.float32)
    for row, name in zip(table, names, strict=True):
        if name in cues:
            row[:] = cues[name]
            row /= 1 + np.abs(row) / 6
    return table


def load_networks(path: Path) -> list[Network]:
    """The networks of each round on the lattice, then the one for full resolution."""
    with np.load(path) as stored:
        return [
            Network(
                tuple(stored[f"{turn} names"].tolist()),
                tuple(zip(*(stored[f"{turn} layer {depth}"] for depth in range(3)), strict=True)),
            )
            for turn in range(len(stored.files) // 4)
        ]


def save_networks(networks: Sequence[Network], path: Path) -> None:
    arrays = {}
    for turn, network in enumerate(networks):
        arrays[f"{turn} names"] = np.array(network.names)
        for depth, layers in enumerate(zip(*network.members, strict=True)):
            arrays[f"{turn} layer {depth}"] = np.array(layers)
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
