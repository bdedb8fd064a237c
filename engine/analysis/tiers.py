"""Many, medium and few: classes by their number of training images (Liu et al., 2019)."""

from typing import Literal, get_args

import numpy as np

from ..types import Bools, Ints

Tier = Literal["many", "medium", "few"]
TIERS: tuple[Tier, ...] = get_args(Tier)
DEFAULT_GROUP_LIMITS = (20, 100)
"""Few is below the first, and many is above the second. `--groups` sets them."""

LEAST_IMBALANCE = 3
"""Counts that are closer than this ratio have no tail to set apart."""


def tier_limits(train_counts: Ints, limits: tuple[int, int]) -> tuple[int, int]:
    """`limits`, unless they are the default and put every class of a long tail in one tier.

    The range of the counts is then cut in thirds, on a log scale.
    """
    counts = train_counts[train_counts > 0]
    if limits != DEFAULT_GROUP_LIMITS or not len(counts):
        return limits
    one_tier = any(among.all() for among in _between(counts, limits).values())
    if not one_tier or counts.max() < LEAST_IMBALANCE * counts.min():
        return limits
    _, few, many, _ = np.geomspace(counts.min(), counts.max(), 4)
    return int(np.ceil(few)), int(many)


def tier_classes(train_counts: Ints | None, limits: tuple[int, int]) -> dict[Tier, Bools]:
    """Which classes are in each tier; empty without training counts."""
    if train_counts is None:
        return {}
    return _between(train_counts, tier_limits(train_counts, limits))


def _between(counts: Ints, limits: tuple[int, int]) -> dict[Tier, Bools]:
    lower, upper = limits
    few, many = counts < lower, counts > upper
    return {"many": many, "medium": ~many & ~few, "few": few & ~many}
