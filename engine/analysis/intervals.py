"""How sure a figure is. Every interval is 95%."""

import math
from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints

Z = 1.959963984540054

Interval = tuple[float, float]


def wilson(share: Floats, count: Floats | Ints) -> tuple[Floats, Floats]:
    """Wilson's (1927) score interval of each share; NaN where the share is."""
    pull = Z**2 / np.maximum(count, 1)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.maximum(centre - half, 0), np.minimum(centre + half, 1)


def mean_share_interval(shares: Floats, counts: Ints) -> Interval:
    """For the mean of independent shares, such as balanced accuracy.

    This is Price and Bonett's (2004) adjusted Wald interval: two successes and two failures
    are spread over the classes, so that a perfect score keeps some width. Variances are the
    unbiased ones, since a rare class has few samples.
    """
    k = len(shares)
    padded = counts + 4 / k
    adjusted = (shares * counts + 2 / k) / padded
    # One sample shows no spread, so such classes pool theirs, which errs on the wide side.
    single = counts == 1
    pooled = (shares[single].sum() + 2) / (single.sum() + 4)
    variances = np.where(single, pooled * (1 - pooled), adjusted * (1 - adjusted) / (padded - 1))
    half = Z * math.sqrt(variances.sum()) / k
    centre = float(adjusted.mean())
    return max(centre - half, 0.0), min(centre + half, 1.0)


def mean_interval(values: Floats, weights: Floats) -> Interval:
    """Normal interval of a weighted mean that cannot be negative. The weights sum to 1."""
    mean = float((weights * values).sum())
    half = Z * math.sqrt(((weights * (values - mean)) ** 2).sum())
    return max(mean - half, 0.0), mean + half


@dataclass(frozen=True)
class Gain:
    """A difference in balanced accuracy between two methods on the same samples."""

    difference: float
    p_value: float

    @property
    def within_noise(self) -> bool:
        return self.p_value >= 0.05


def paired_gain(right: Bools, baseline_right: Bools, weights: Floats) -> Gain:
    """McNemar's test with a continuity correction, each sample counting by its weight."""
    changes = (weights * (right.astype(np.float64) - baseline_right))[right != baseline_right]
    if not len(changes):
        return Gain(0.0, 1.0)
    difference = float(changes.sum())
    z = max(abs(difference) - float(np.abs(changes).mean()), 0) / math.sqrt((changes**2).sum())
    return Gain(difference, math.erfc(z / math.sqrt(2)))
