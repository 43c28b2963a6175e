"""Segment structures that are told apart by place, in rounds that each refine the last."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from saakscope.parallel import thread_map
from saakscope.progress import Progress
from saakscope.segment.drawing import UNKNOWN
from saakscope.segment.planes import Plane
from saakscope.segment.slices.appearance import sample_examples
from saakscope.segment.slices.context import EXCLUDED, context_cues
from saakscope.segment.slices.detail import Detail
from saakscope.segment.slices.fusion import Network
from saakscope.segment.slices.gaps import gap_owners
from saakscope.segment.slices.lattice import Lattice, smooth
from saakscope.segment.slices.layout import Layout
from saakscope.segment.slices.looks import Looks
from saakscope.segment.slices.outlines import Cues
from saakscope.segment.slices.scene import NODE_BUDGET, Scene, reach_of, standardised
from saakscope.segment.slices.structure import Structure
from saakscope.volume import Array, Box, Volume

_IN_A_GAP = 2.0
"""The log-odds that a gap's nearest structure gets: likely, yet still shown as uncertain."""


def set_scene(
    image: Volume,
    classes: Array,
    planes: Sequence[Plane],
    numbers: Sequence[int],
    budget: int = NODE_BUDGET,
) -> tuple[Box, Scene]:
    """Crop to what the structures `numbers` can reach. All other classes become background."""
    scattered = {n for n in numbers if Layout.of([p.of(classes) == n for p in planes]).scattered}
    whole = tuple(slice(0, size) for size in image.shape)
    reaches = [
        whole if n in scattered else reach_of(classes == n, planes, image.spacing) for n in numbers
    ]
    box = tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*reaches, strict=True)
    )
    kept = np.zeros(256, np.uint8)
    kept[[*numbers, UNKNOWN]] = [*numbers, UNKNOWN]
    classes, image = kept[classes[box]], image.crop(box)
    inside = tuple(
        Plane(plane.axis, plane.index - box[plane.axis].start)
        for plane in planes
        if box[plane.axis].start <= plane.index < box[plane.axis].stop
    )
    typical = image.voxels[tuple(sample_examples(classes, inside, 4000).indices.T)]
    image = image.with_voxels(np.ascontiguousarray(standardised(image.voxels, typical)))
    lattice = Lattice.within(budget, image.shape, image.spacing)
    within = {
        number: tuple(
            slice(part.start - outer.start, part.stop - outer.start)
            for part, outer in zip(reach, box, strict=True)
        )
        for number, reach in zip(numbers, reaches, strict=True)
    }
    return box, Scene(image, classes, inside, within, scattered, lattice)


class Rounds:
    """Every structure's log-odds on the lattice, and the cues for the next round."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.looks = Looks.learn(scene)
        self.structures = thread_map(
            lambda number: Structure.describe(scene, self.looks, number), scene.structures
        )
        self.odds: list[Array] = []

    def cues(self, which: int) -> tuple[Array, Cues]:
        """Flat indices into a structure's box of the nodes to judge next, and their cues."""
        structure = self.structures[which]
        if not self.odds:
            return structure.candidates, structure.cues
        rows, context = context_cues(self.scene, structure, self.odds[which], self._rival(which))
        first = {name: cue[rows] if cue.ndim else cue for name, cue in structure.cues.items()}
        return structure.candidates[rows], first | context

    def advance(self, network: Network) -> None:
        def judge(which: int) -> Array:
            shape = self.structures[which].known.shape
            odds = self.odds[which].copy() if self.odds else np.full(shape, EXCLUDED, np.float32)
            flat, cues = self.cues(which)
            odds.put(flat, np.clip(network(cues, len(flat)), EXCLUDED, -EXCLUDED))
            return odds

        self.odds = thread_map(judge, range(len(self.structures)))

    def close_gaps(self) -> None:
        """Give what lies unclaimed between two look-alike structures to the nearer one."""
        scene = self.scene
        labels = np.zeros(scene.lattice.shape, np.uint8)
        for structure, odds in zip(self.structures, self.odds, strict=True):
            labels[structure.box][odds > 0] = structure.number
        alike = smooth(self.looks.coarse[0, 0], 0.6 / scene.lattice.spacing) < 0.5
        if labels.any():
            low, high = np.quantile(scene.coarse[labels > 0], (0.02, 0.98))
            alike |= (scene.coarse >= low) & (scene.coarse <= high)
        owners = gap_owners(labels, alike, scene.known_share > 0, scene.lattice.spacing)
        for structure, odds in zip(self.structures, self.odds, strict=True):
            odds[owners[structure.box] == structure.number] = _IN_A_GAP

    def details(self) -> list[tuple[Detail, Cues]]:
        """Each structure at full resolution, with the cues of its doubtful voxels."""
        details = thread_map(
            lambda n: Detail(self.scene, self.structures[n], self.odds[n], self._rival(n)),
            range(len(self.structures)),
        )
        indices = [detail.indices() for detail in details]
        wanted = np.concatenate(indices)
        votes = self.looks.at(self.scene, wanted)
        split = np.split(votes, np.cumsum([len(own) for own in indices])[:-1])
        return thread_map(
            lambda pair: (pair[0], pair[0].cues(self.looks, pair[1])),
            zip(details, split, strict=True),
        )

    def _rival(self, which: int) -> Array:
        best = np.full(self.scene.lattice.shape, EXCLUDED, np.float32)
        for other, (structure, odds) in enumerate(zip(self.structures, self.odds, strict=True)):
            if other != which:
                np.maximum(best[structure.box], odds, out=best[structure.box])
        return best[self.structures[which].box]


def decide(
    scene: Scene, details: Sequence[tuple[Detail, Cues]], network: Network
) -> tuple[Array, Array, dict[int, float]]:
    """Every voxel's class, the chance in 255ths that it is wrong, and each class's likely Dice."""

    def judge(pair: tuple[Detail, Cues]) -> Array:
        detail, cues = pair
        chance = (detail.odds > 0).astype(np.float32)
        chance.put(detail.doubtful, expit(network(cues, len(detail.doubtful))))
        return chance

    labels = np.zeros(scene.image.shape, np.uint8)
    best, total = np.zeros((2, *scene.image.shape), np.float32)
    chances = thread_map(judge, details)
    boxes = [detail.box for detail, _ in details]
    for number, box, chance in zip(scene.structures, boxes, chances, strict=True):
        labels[box][chance > best[box]] = number
        np.maximum(best[box], chance, out=best[box])
        total[box] += chance
    # Where two structures meet, neither may be likely alone though one of them surely is there.
    labels[total <= 0.5] = 0
    doubt = np.where(labels > 0, 1 - best / np.maximum(total, 1), total)
    likely_dice = {}
    for number, box, chance in zip(scene.structures, boxes, chances, strict=True):
        undrawn = scene.classes[box] == UNKNOWN
        found = undrawn & (labels[box] == number)
        either = found.sum() + chance.sum(where=undrawn)
        likely_dice[number] = float((2 * chance.sum(where=found) + 1) / (either + 1))
    return labels, (255 * doubt).astype(np.uint8), likely_dice


def segment_scene(
    scene: Scene, networks: Sequence[Network], progress: Progress
) -> tuple[Array, Array, dict[int, float]]:
    """Run every round, and return what `decide` does."""
    progress(0, "Learning from the drawing")
    rounds = Rounds(scene)
    for turn, network in enumerate(networks[:-1]):
        progress(0.5 + 0.3 * turn / len(networks), "Following the structures")
        rounds.advance(network)
    if len(scene.structures) > 1:
        rounds.close_gaps()
    progress(0.8, "Refining the borders")
    return decide(scene, rounds.details(), networks[-1])
