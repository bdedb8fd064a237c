"""Accuracy overall, per class, and per group of classes."""

from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints
from .intervals import Interval, mean_share_interval

GROUPS = ("many", "medium", "few")
DEFAULT_GROUP_LIMITS = (20, 100)

Groups = dict[str, Bools]
"""Which classes are in each group. Empty without training counts."""


def group_classes(train_counts: Ints | None, limits: tuple[int, int]) -> Groups:
    """Few is below the first limit and many is above the second (Liu et al., 2019)."""
    if train_counts is None:
        return {}
    few, many = train_counts < limits[0], train_counts > limits[1]
    return dict(zip(GROUPS, (many, ~many & ~few, few), strict=True))


NEAR_CHANCE = (
    "Accuracy is near chance: a likely mismatch in class order or preprocessing, or a model that"
    " has not learned"
)


def near_chance(accuracy: float, samples: int, classes: int) -> bool:
    return samples >= 20 and accuracy < min(1.5 / classes + 0.01, 1 / classes + 0.1)


def balancing_weights(labels: Ints) -> Floats:
    """Sample weights that sum to 1 and give each class present the same total."""
    counts = np.bincount(labels)
    weights: Floats = 1 / (counts[labels] * np.count_nonzero(counts))
    return weights


@dataclass(frozen=True)
class Accuracy:
    """Counts per class. `right` may have a leading axis, such as one row per τ."""

    right: Ints
    support: Ints

    @classmethod
    def of(cls, predicted: Ints, labels: Ints, classes: int) -> "Accuracy":
        right = np.bincount(labels[predicted == labels], minlength=classes)
        return cls(right, np.bincount(labels, minlength=classes))

    @property
    def overall(self) -> float:
        return float(self.right.sum() / self.support.sum())

    @property
    def per_class(self) -> Floats:
        """Recall; NaN for a class that the split lacks."""
        return self.right / np.where(self.support > 0, self.support, np.nan)

    def means(self, among: Bools | bool = True) -> Floats | None:
        """Mean recall of the classes `among` that the split has; None if it has none."""
        present = (self.support > 0) & among
        return np.asarray(self.per_class[..., present].mean(axis=-1)) if present.any() else None

    @property
    def balanced(self) -> float:
        return float(np.nanmean(self.per_class))

    def by_group(self, groups: Groups) -> dict[str, float | None]:
        means = {name: self.means(groups.get(name, False)) for name in GROUPS}
        return {name: None if mean is None else float(mean) for name, mean in means.items()}

    def interval(self, among: Bools | bool = True) -> Interval | None:
        present = (self.support > 0) & among
        if not present.any():
            return None
        return mean_share_interval(self.per_class[present], self.support[present])
