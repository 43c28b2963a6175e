"""Cues at the scan's own resolution, for the voxels that the lattice leaves in doubt."""

import numpy as np
from scipy.special import expit

from saakscope.segment.slices.contrast import across_the_border, drawn_level, side
from saakscope.segment.slices.lattice import smooth
from saakscope.segment.slices.looks import Looks
from saakscope.segment.slices.outlines import Cues, depth_within
from saakscope.segment.slices.scene import Scene
from saakscope.segment.slices.structure import Structure, log_odds
from saakscope.volume import Array

_DOUBT = 4.0


class Detail:
    """A structure's log-odds over `box` of the scene's voxels, and its `doubtful` flat indices."""

    def __init__(self, scene: Scene, structure: Structure, odds: Array, rival: Array) -> None:
        self._scene, self._structure = scene, structure
        inner, self._nodes = structure.around(odds > -_DOUBT, 2)
        self._rival = rival[inner]
        self._paint = structure.known[inner], structure.drawn[inner]
        self._coarse = np.clip(odds[inner], -7, 7)
        self.box = scene.lattice.fine_box(self._nodes)
        self.odds = self._enlarged(self._coarse)
        self.doubtful = np.flatnonzero(np.abs(self.odds) < _DOUBT)

    def indices(self) -> Array:
        """The doubtful voxels, as indices into the scene."""
        local = np.column_stack(np.unravel_index(self.doubtful, self.odds.shape))
        return np.asarray(local + [part.start for part in self.box])

    def cues(self, looks: Looks, votes: Array) -> Cues:
        """Cues of the doubtful voxels, given both forests' `votes` there."""
        scene, number, lattice = self._scene, self._structure.number, self._scene.lattice
        per_unit = 1 / lattice.spacing
        chance, coarse = expit(self._coarse), scene.coarse[self._nodes]
        near, lit, mean = (smooth(v, 1.5 * per_unit) for v in (chance, chance * coarse, coarse))
        plain, placed = (each[number][self._nodes] for each in looks.coarse)
        maps = {
            "inside": (lit + 0.01 * mean) / (near + 0.01),
            "outside": (mean - lit + 0.01 * mean) / (1.01 - near),
            "coarse": coarse,
            "chance": chance,
            "near": near,
            "forest": smooth(plain + placed, 0.7 * per_unit) / 2,
            "surroundings": looks.surroundings[number][self._nodes],
            "rival": self._rival,
        }
        fine = {name: self._enlarged(values).take(self.doubtful) for name, values in maps.items()}
        voxels = np.ascontiguousarray(scene.image.voxels[self.box])
        per_finest = scene.image.spacing.min() / scene.image.spacing
        blurred = smooth(voxels, 0.7 * per_finest)
        noise = float(np.mean([edge[self._nodes].mean() for edge in scene.edges])) + 1e-6
        brightness = {
            "sharp": voxels.take(self.doubtful),
            "blurred": blurred.take(self.doubtful),
            "coarse": fine["coarse"],
            **dict(across_the_border(blurred, self.odds, self.doubtful, per_finest)),
        }
        sides = side(coarse, maps["inside"], maps["outside"], noise)
        return {
            "last odds": self.odds.take(self.doubtful),
            "last chance": log_odds(fine["chance"]),
            "last rival": fine["rival"],
            "last near": log_odds(fine["near"]),
            "forest nearby": log_odds(fine["forest"]),
            "forest plain": log_odds(votes[:, 0, number]),
            "forest placed": log_odds(votes[:, 1, number]),
            "forest any": log_odds(1 - votes[:, 0, 0]),
            "surroundings own": log_odds(fine["surroundings"]),
            "contrast near": np.abs(fine["inside"] - fine["outside"]) / noise,
            "lattice steps": np.log(lattice.steps.prod()),
            **{
                f"contrast {name}": side(values, fine["inside"], fine["outside"], noise)
                for name, values in brightness.items()
            },
            **drawn_level(sides, *self._paint, near),
            **{name: cue.mean() for name, cue in self._structure.cues.items() if "trust" in name},
            **self._nearest_outline(),
        }

    def _enlarged(self, values: Array) -> Array:
        return self._scene.lattice.enlarge(values, tuple(p.stop - p.start for p in self.box))

    def _nearest_outline(self) -> Cues:
        """The drawn outline, pixel for pixel, which says most about the slices right beside it."""
        scene = self._scene
        indices = np.unravel_index(self.doubtful, self.odds.shape)
        apart = np.full(len(self.doubtful), 8.0, np.float32)
        outline = np.zeros_like(apart)
        spacing = np.round(scene.image.spacing / scene.lattice.unit, 4)
        for plane in scene.planes:
            others = [axis for axis in range(3) if axis != plane.axis]
            paint = plane.of(scene.classes)[tuple(self.box[axis] for axis in others)]
            mask = paint == self._structure.number
            if mask.any():
                away = np.abs(indices[plane.axis] + self.box[plane.axis].start - plane.index)
                nearer = np.flatnonzero(away * spacing[plane.axis] < apart)
                apart[nearer] = away[nearer] * spacing[plane.axis]
                distance = depth_within(mask, spacing[others])
                outline[nearer] = distance[tuple(indices[axis][nearer] for axis in others)]
        return {"slice apart": apart, "outline near": 2 * outline}
