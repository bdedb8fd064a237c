"""Which split or fold each group of images goes to.

A group's place follows from its hash alone, so new images leave the others where they were. Only
where chance would leave a part far too small, or a class with nothing to train on, do groups move.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..types import Bools, Floats, Ints

HELD_OUT = 0.15
"""The share of a pool's groups that goes to test, and again to validation."""

LEAST = 1 / 3
"""A part has at least this much of its share of the images."""


@dataclass(frozen=True)
class Clusters:
    """Images that must stay together. Both arrays have one value per image."""

    numbers: Ints
    positions: Floats
    """From 0 to 1, by the hash of the image's cluster."""

    def __getitem__(self, rows: Ints) -> "Clusters":
        return Clusters(self.numbers[rows], self.positions[rows])

    @property
    def count(self) -> int:
        return len(np.unique(self.numbers))


def spanned(groups: Ints, labels: Ints) -> Ints:
    """Count, for each class, the groups that have an image of it."""
    width = int(groups.max()) + 1
    return np.bincount(np.unique(labels.astype(np.int64) * width + groups) // width)


def assign_splits(groups: Clusters, labels: Ints) -> dict[str, Bools]:
    """Which images train, choose and score. Every class keeps a training image."""
    test, val, train = range(3)
    pinned = np.zeros(len(labels), bool)
    while True:
        parts = np.full(len(labels), train)
        free = np.flatnonzero(~pinned)
        parts[free] = _divide(groups[free], [HELD_OUT, HELD_OUT, 1 - 2 * HELD_OUT])
        untrained = np.setdiff1d(labels, labels[parts == train])
        if not len(untrained):
            return {"train": parts == train, "val": parts == val, "test": parts == test}
        for label in untrained:
            if not pinned[labels == label].any():
                pinned |= _last_group(groups, labels == label)


def assign_fifth(groups: Clusters) -> Bools:
    """Which images belong to a fifth of the groups."""
    return np.asarray(_divide(groups, [0.2, 0.8]) == 0)


def assign_folds(groups: Clusters, labels: Ints, count: int) -> Ints:
    """Each image's fold, from 0 to `count` - 1. No fold is empty.

    A class in several groups is spread over several folds, so that each fold can train on it.
    """
    if groups.count < count:
        raise InputError(f"{count} folds need {count} groups of images; there are {groups.count}")
    folds = _divide(groups, [1 / count] * count)
    divisible = np.flatnonzero(spanned(groups.numbers, labels) > 1)
    moved = np.zeros(len(labels), bool)
    # A move can gather another class in one fold. No group moves twice, so this ends.
    while True:
        spread = spanned(folds, labels)
        before = moved.sum()
        for label in divisible[spread[divisible] == 1]:
            members = labels == label
            if np.ptp(folds[members]) == 0 and not moved[members].all():
                group = _last_group(groups, members & ~moved)
                folds[group] = (folds[group] + 1) % count
                moved |= group
        if moved.sum() == before:
            return folds


def _last_group(groups: Clusters, among: Bools) -> Bools:
    """The images of the group that has the highest position among some images."""
    last = groups.numbers[among][groups.positions[among].argmax()]
    return np.asarray(groups.numbers == last)


def _divide(groups: Clusters, shares: Sequence[float]) -> Ints:
    """Each image's part, where the parts take stretches of the positions in turn."""
    positions, group, sizes = np.unique(groups.positions, return_inverse=True, return_counts=True)
    before = np.append(0, np.cumsum(sizes)) / max(len(group), 1)
    ends, start = [], 0
    for index, share in enumerate(shares[:-1]):
        later = shares[index + 1 :]
        by_hash = np.searchsorted(positions, 1 - sum(later))
        enough = np.searchsorted(before, before[start] + LEAST * share)
        # What is left must be at least half of what is due to it.
        leaving = np.searchsorted(before, 1 - sum(later) / 2, side="right") - 1
        end = min(max(min(by_hash, leaving), enough), len(positions) - len(later))
        start = max(int(end), start)
        ends.append(start)
    return np.searchsorted(ends, group, side="right")
