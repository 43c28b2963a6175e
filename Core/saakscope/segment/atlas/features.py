"""What a forest sees at a voxel: its appearance, and the previous stage's maps around it."""

import numpy as np
from scipy import ndimage

from saakscope.segment.atlas.prior import Scene
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.volume import Array

_ROWS_AT_ONCE = 65_536
_NEAR_AND_FAR = (2.0, 5.0)
_SETTLED = 0.995


class Features:
    """The filtered volumes of one scene and one stage, from which rows are gathered."""

    def __init__(self, scene: Scene, saak: Saak, chances: Array) -> None:
        """`chances`, shape (rows, structures), come from the vote or the previous forest."""
        self._scene, self._saak = scene, saak.field(scene.image)
        self._unit = unit = saak.stages[0].reach
        image = scene.image.voxels

        def blur(voxels: Array, units: float) -> Array:
            sigmas = units * unit / scene.image.spacing
            return np.asarray(ndimage.gaussian_filter(voxels, sigmas, truncate=2.5))

        fine, wide = blur(image, 0.7), blur(image, 2.5)
        slope = np.sqrt(sum(part**2 for part in np.gradient(fine, *scene.image.spacing)))
        maps = [scene.spread(column) for column in chances.T]
        inside = np.sum(maps, axis=0)
        share, within = blur(inside, 2.5), blur(inside * image, 2.5)
        # The structures' and the background's own local levels make shading irrelevant.
        bright, dark = within / (share + 0.01), (wide - within) / (1.01 - np.minimum(share, 1))
        self._around = [fine, *(blur(part, 1.0) for part in maps)]
        self._here = [
            *(image - fine, fine - wide, slope, image - bright, image - dark),
            image - (bright + dark) / 2,
            ndimage.maximum_filter(image, 3) - image,
            image - ndimage.minimum_filter(image, 3),
            *(inside, share, *maps, *self._around),
        ]

    def of(self, rows: Array | slice) -> Array:
        """The features of some of the band's rows."""
        scene = self._scene
        band, shape = scene.band[rows], scene.image.shape
        places = np.ravel_multi_index(tuple(band.T), shape)
        columns = [volume.take(places) for volume in self._here]
        for distance in _NEAR_AND_FAR:
            for step in (*scene.steps, *-scene.steps):
                offset = np.rint(step * distance * self._unit).astype(np.int32)
                there = np.ravel_multi_index(tuple((band + offset).T), shape, mode="clip")
                columns += [volume.take(there) for volume in self._around]
        parts = [self._saak.at(band), scene.votes[rows], scene.whereabouts[rows]]
        return np.hstack([*parts, np.array(columns).T], dtype=np.float32)


def improved(scene: Scene, saak: Saak, chances: Array, forest: Forest) -> Array:
    """Run one stage: new chances of each structure for every row of the band."""
    features = Features(scene, saak, chances)
    result = np.zeros_like(chances)
    for start in range(0, len(chances), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        result[rows] = forest.probabilities(features.of(rows), _SETTLED)[:, 1:]
    return result
