"""How far raters agree beyond chance, with 95% intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from saakscope.annotation.settings import SCALE
from saakscope.volume import Array

_Z_95 = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def weighted_kappa(first: Array, second: Array) -> Estimate | None:
    """Cohen's kappa with quadratic weights for two raters' scores from 1 to 5.

    The interval uses the large-sample variance of Fleiss, Cohen and Everitt. None if there is
    nothing to agree on: fewer than two masks, or one score throughout.
    """
    if len(first) < 2 or np.ptp([first, second]) == 0:
        return None
    levels = np.arange(len(SCALE))
    joint = np.zeros((len(SCALE), len(SCALE)))
    np.add.at(joint, (first - 1, second - 1), 1 / len(first))
    weights = 1 - (np.subtract.outer(levels, levels) / levels[-1]) ** 2
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    by_chance = rows @ weights @ columns
    kappa = (np.sum(weights * joint) - by_chance) / (1 - by_chance)

    influence = weights - np.add.outer(weights @ columns, rows @ weights) * (1 - kappa)
    variance = np.sum(joint * influence**2) - (kappa - by_chance * (1 - kappa)) ** 2
    reach = _Z_95 * np.sqrt(max(variance, 0) / len(first)) / (1 - by_chance)
    return Estimate(float(kappa), float(max(kappa - reach, -1)), float(min(kappa + reach, 1)))


def intraclass_correlation(scores: Array) -> Estimate | None:
    """ICC(2,1) of scores shaped (masks, raters): two-way random, absolute agreement, one rater.

    The interval is from the F distribution with Satterthwaite's degrees of freedom. None if there
    are fewer than three masks, or all have the same mean score.
    """
    masks, raters = scores.shape
    if masks < 3 or np.ptp(scores.sum(axis=1)) == 0:
        return None
    if np.ptp(scores, axis=1).max() == 0:
        return Estimate(1.0, 1.0, 1.0)
    by_mask, by_rater = scores.mean(axis=1), scores.mean(axis=0)
    between_masks = raters * by_mask.var(ddof=1)
    between_raters = masks * by_rater.var(ddof=1)
    residuals = scores - by_mask[:, None] - by_rater + scores.mean()
    error = np.sum(residuals**2) / ((masks - 1) * (raters - 1))

    def correlation(mask_square: float) -> float:
        spread = mask_square + (raters - 1) * error + raters * (between_raters - error) / masks
        return float((mask_square - error) / spread)

    value = correlation(between_masks)
    rater_part = raters * value * between_raters
    error_part = (masks * (1 + (raters - 1) * value) - raters * value) * error
    freedom = (rater_part + error_part) ** 2 / (
        (rater_part**2 + error_part**2 / (masks - 1)) / (raters - 1)
    )
    with np.errstate(all="ignore"):
        low = correlation(between_masks / fdtri(masks - 1, freedom, 0.975))
        high = correlation(between_masks * fdtri(freedom, masks - 1, 0.975))
    return Estimate(value, low, high) if np.isfinite([low, high]).all() else None
