"""Register MR to ultrasound from landmark pairs, with checks and an honest error."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from saakscope.annotation import fits
from saakscope.annotation.adaptive import adaptive_left_out, fit_adaptive
from saakscope.annotation.methods import DEFAULT_METHOD, METHODS
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.volume import Array, Volume

MOST_PAIRS = 500

_FITS: dict[str, tuple[Callable[[Array, Array], Warp], int]] = {
    "adaptive": (fit_adaptive, 2),
    "rigid": (fits.fit_rigid, 2),
    "similarity": (fits.fit_similarity, 2),
    "affine": (fits.fit_affine, 3),
    "thin-plate": (fits.fit_thin_plate, 3),
}
"""Each fit, and the number of dimensions that its points must span."""

_LEFT_OUT = {"adaptive": adaptive_left_out, "thin-plate": fits.thin_plate_left_out}
"""Shortcuts for the fits that are too slow to make anew without each pair."""

_WIDEST_MM = 2000.0
_FLATTEST = 0.05
_OUTLIER_RATIO = 2.6
"""Under Gaussian placement noise, one error in a thousand is this many times the median."""
_PLACEMENT_MM = 2.0
"""No error under this is suspect: careful people differ by nearly as much."""
_OTHER_FRAME = np.array([-1.0, -1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Registration:
    """A fitted warp. Arrays have an entry for every pair given, excluded ones too."""

    method: str
    warp: Warp
    mr: Array
    ultrasound: Array
    used: Array
    error: Array
    """Millimetres by which each pair is missed by the fit to the other pairs in use."""
    outliers: Array
    warnings: tuple[str, ...]

    @property
    def error_before(self) -> Array:
        return np.asarray(np.linalg.norm(self.ultrasound - self.mr, axis=1))

    @property
    def mean_error(self) -> float:
        return float(self.error[self.used].mean())

    @property
    def mean_error_before(self) -> float:
        return float(self.error_before[self.used].mean())

    @property
    def worst(self) -> int:
        """The index of the pair in use with the largest error."""
        return int(np.argmax(self.error * self.used))

    @property
    def summary(self) -> str:
        return (
            f"{self.method.capitalize()} fit to {self.used.sum()} pairs: leave-one-out error "
            f"{self.mean_error:.2f} mm, from {self.mean_error_before:.2f} mm before"
        )

    @property
    def notes(self) -> list[str]:
        """For each pair "excluded", "outlier" or nothing."""
        return np.where(self.used, np.where(self.outliers, "outlier", ""), "excluded").tolist()


def fit(mr: Array, ultrasound: Array, method: str = DEFAULT_METHOD) -> Warp:
    """Fit RAS points, shape (n, 3). Refuses too few, flat or mirrored points, and a fold."""
    if method not in _FITS:
        raise InputError(f'"{method}" is not a fit; choose from {", ".join(METHODS)}')
    _refuse_unfit(mr, ultrasound, method)
    warp = _FITS[method][0](mr, ultrasound)
    warp.refuse_folds(_probes(mr))
    return warp


def register(
    mr: Array, ultrasound: Array, method: str = DEFAULT_METHOD, excluded: Collection[int] = ()
) -> Registration:
    """Fit all pairs but the `excluded` indices, and measure the leave-one-out error of each."""
    used = ~np.isin(np.arange(len(mr)), list(excluded))
    warp = fit(mr[used], ultrasound[used], method)
    fitter, dimensions = _FITS[method]

    def miss(index: int, among: Array) -> float:
        rest = among & (np.arange(len(mr)) != index)
        refit = fitter if _dimensions(mr[rest]) >= 2 else fits.fit_shift
        predicted = refit(mr[rest], ultrasound[rest]).forward(mr[index])
        return float(np.linalg.norm(predicted - ultrasound[index]))

    error = np.linalg.norm(warp.forward(mr) - ultrasound, axis=1)
    # The shortcuts hold only while the remaining pairs can fix the fit.
    if method in _LEFT_OUT and all(
        _dimensions(np.delete(mr[used], index, 0)) >= dimensions for index in range(used.sum())
    ):
        predicted = _LEFT_OUT[method](mr[used], ultrasound[used])
        error[used] = np.linalg.norm(predicted - ultrasound[used], axis=1)
    else:
        error[used] = [miss(index, used) for index in np.flatnonzero(used).tolist()]

    # A blunder spoils its neighbours' errors too, so each is tried again without the worse ones.
    outliers = np.zeros_like(used)
    limit = max(_OUTLIER_RATIO * np.median(error[used]), _PLACEMENT_MM)
    for index in (i for i in np.argsort(-error) if used[i] and error[i] > limit):
        outliers[index] = miss(index, used & ~outliers) > limit

    warnings = [
        f"pair {index + 1} is {error[index]:.1f} mm from where the others put it; check it"
        for index in np.flatnonzero(outliers)
    ]
    if used.sum() == dimensions + 1:
        warnings.append(
            f"with one of {used.sum()} pairs left out, the rest can't fix this fit, so the "
            "error is only a rough guide; add pairs"
        )
    if np.trace(fits.best_rotation(mr[used], ultrasound[used])) < 1:
        warnings.append("the fit turns by more than 90 degrees; is one side in LPS, not RAS?")
    return Registration(method, warp, mr, ultrasound, used, error, outliers, tuple(warnings))


def refuse_misplaced(points: Array, volume: Volume, side: str, partners: Array) -> None:
    """Raise `InputError` if one side's landmarks clearly don't belong to that side's scan.

    A scan may be cropped tighter than the landmarks, so missing it alone is not enough.
    """
    if not len(points) or volume.contains(points).mean() >= 0.25:
        return
    if volume.contains(partners).mean() > 0.75:
        cause = "their partners lie inside it, so the two sides look swapped"
    elif volume.contains(points * _OTHER_FRAME).mean() > 0.75:
        cause = "they would fit with R and A negated, so they look like LPS"
    elif not volume.voxels[volume.box_around(points)].size:
        cause = "are they from another case?"
    else:
        return
    raise InputError(f"the {side} landmarks lie outside the {side}: {cause}")


def _refuse_unfit(mr: Array, ultrasound: Array, method: str) -> None:
    needed = _FITS[method][1]
    if len(mr) > MOST_PAIRS:
        raise InputError(f"{len(mr)} pairs are over the limit of {MOST_PAIRS}")
    if len(mr) <= needed:
        raise InputError(f"too few pairs: the {method} fit needs {needed + 1}, and has {len(mr)}")
    for side, points in (("MR", mr), ("ultrasound", ultrasound)):
        if (width := np.ptp(points, axis=0).max()) > _WIDEST_MM:
            raise InputError(
                f"the {side} points lie {width / 1000:.1f} metres apart; are they in millimetres, "
                "and is each decimal mark in its place?"
            )
        if (spanned := _dimensions(points)) < needed:
            shape = "too flat (nearly in one plane)" if spanned == 2 else "nearly in one line"
            other = f", or use the {DEFAULT_METHOD} fit" if spanned == 2 else ""
            raise InputError(
                f"the {side} points are {shape} for the {method} fit; add a pair off it{other}"
            )
    mirrored = _rigid_miss(mr * [-1, 1, 1], ultrasound)
    if _rigid_miss(mr, ultrasound) > max(3 * mirrored, _PLACEMENT_MM):
        raise InputError(
            "the MR and ultrasound points are mirror images of each other; "
            "one side has an axis flipped or two coordinates swapped"
        )
    if method == "thin-plate" and pdist(mr).min() < 0.01:
        raise InputError("two pairs have the same MR point, which a thin-plate fit can't follow")


def _dimensions(points: Array) -> int:
    extents = np.linalg.svd(fits.centred(points), compute_uv=False)
    return int(np.count_nonzero(extents > max(_FLATTEST * extents[0], 1e-6)))


def _rigid_miss(mr: Array, ultrasound: Array) -> float:
    misses = fits.fit_rigid(mr, ultrasound).forward(mr) - ultrasound
    return float(np.sqrt(np.mean(np.sum(misses**2, axis=1))))


def _probes(mr: Array) -> Array:
    """Where to look for folds: a lattice over the landmarks, and just beside each of them."""
    lattice = np.meshgrid(*np.linspace(mr.min(axis=0), mr.max(axis=0), 12).T)
    beside = mr[:, None] + 0.1 * np.vstack([np.eye(3), -np.eye(3)])
    return np.vstack([np.stack(lattice, axis=-1).reshape(-1, 3), beside.reshape(-1, 3)])
