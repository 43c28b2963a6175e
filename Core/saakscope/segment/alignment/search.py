"""Try a template at every place in a scan, and at several tilts, by Fourier transform.

The measure is weighted correlation over the voxels that both have (Padfield, IEEE Trans Image
Process 2012), so that neither the field of view nor the intensity scale matters.
"""

import itertools

import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

from saakscope.geometry import voxel_centres
from saakscope.segment.alignment.sampling import (
    blurred,
    grid_around,
    local_contrast,
    pulled,
    translation,
)
from saakscope.volume import Array, Volume

LEAST_OVERLAP = 0.2
_CELLS_ALONG_TEMPLATE = 18
_CONTRAST_CELLS = 2.0
_MOST_CELLS = 600_000
# Degrees about R, A and S. A head nods further than it leans or turns.
_TILTS = [(nod, 0, 0) for nod in (0, -18, 18, -36, 36)] + [
    (nod, lean, turn)
    for nod, (lean, turn) in itertools.product((-14, 14), ((-22, 0), (22, 0), (0, -22), (0, 22)))
]


def merit(correlation: Array | float, overlap: Array | float) -> Array:
    """How good a match is. A small overlap correlates well by chance, so it counts for less."""
    return np.asarray(correlation * np.sqrt(np.clip(overlap, 0, 1)))


def likely_poses(
    template: Volume, weight: Volume, scan: Volume, near: tuple[Array, float] | None = None
) -> list[Array]:
    """The best rigid pose (4 x 4, template to scan) at each tilt, the most likely first.

    `near` is a RAS point and a distance, within which the template's origin must land.
    """
    cell = max(
        float(np.max(template.shape * template.spacing)) / _CELLS_ALONG_TEMPLATE,
        (scan.voxels.size * scan.voxel_volume / _MOST_CELLS) ** (1 / 3),
    )
    field = pulled(blurred(scan, cell / 2), grid_around(scan.corners(), cell))
    measured = np.isfinite(field.voxels)
    if not measured.any() or np.nanmin(field.voxels) == np.nanmax(field.voxels):
        return []
    values = np.nan_to_num(local_contrast(field.voxels, _CONTRAST_CELLS))

    window = grid_around(template.corners(), cell)
    middle = np.array(window.shape) // 2
    shape = [
        fft.next_fast_len(int(n), True) for n in np.maximum(field.shape + middle, window.shape)
    ]
    spectra = [fft.rfftn(part, shape) for part in (measured.astype(np.float32), values, values**2)]
    # Where the template's origin lands when the window's middle is on each cell.
    landing = voxel_centres(field) - window.to_world(middle)
    allowed = True if near is None else np.linalg.norm(landing - near[0], axis=-1) <= near[1] + cell
    template, weight = blurred(template, cell / 2), blurred(weight, cell / 2)
    sigma = _CONTRAST_CELLS * cell / template.spacing[0]
    template = template.with_voxels(local_contrast(template.voxels, sigma))

    def correlate(spectrum: Array, kernel: Array) -> Array:
        sums = np.roll(fft.irfftn(spectrum * kernel.conj(), shape), middle, (0, 1, 2))
        return np.asarray(sums[tuple(map(slice, field.shape))])

    found = []
    for tilt in _TILTS:
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_rotvec(tilt, degrees=True).as_matrix()
        t, w = (pulled(part, window, turn.T).voxels for part in (template, weight))
        w, t = np.nan_to_num(w * np.isfinite(t)), np.nan_to_num(t)
        if not w.any():
            continue
        kernels = [fft.rfftn(w / w.sum() * t**power, shape) for power in range(3)]
        overlap = np.maximum(correlate(spectra[0], kernels[0]), 1e-3)
        t1, t2, s1, s2, both = (
            correlate(spectra[i], kernels[j]) / overlap
            for i, j in ((0, 1), (0, 2), (1, 0), (2, 0), (1, 1))
        )
        spread = np.sqrt(np.maximum(t2 - t1**2, 1e-2) * np.maximum(s2 - s1**2, 1e-4))
        score = merit((both - t1 * s1) / spread, overlap) * ((overlap > LEAST_OVERLAP) & allowed)
        best = np.unravel_index(score.argmax(), score.shape)
        if score[best] > 0:
            found.append((float(score[best]), translation(landing[best]) @ turn))
    return [pose for _, pose in sorted(found, key=lambda entry: -entry[0])]
