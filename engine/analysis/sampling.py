"""Fixed, stratified choices of rows."""

import numpy as np

from ..types import Bools, Floats, Ints

LEAST_FIFTH = 200
LEAST_FIFTH_PER_CLASS = 5


def rank_in_class(labels: Ints, seed: int = 0) -> Ints:
    """Each sample's place in a shuffle of its own class."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    rank = np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return rank


def can_spare_a_fifth(labels: Ints) -> bool:
    """Whether a fifth of a split is enough to choose on. A smaller one is better cross-fitted."""
    return len(labels) / 5 >= max(LEAST_FIFTH, LEAST_FIFTH_PER_CLASS * len(np.unique(labels)))


def fifth_note(split: str, *, spared: bool) -> str:
    """Say what became of the one held-out split that the user gave."""
    if spared:
        return f"Validation is a fixed fifth of the given {split} split, and test is the rest"
    return f"The given {split} split is too small to divide, so all of it is test, cross-fitted"


def validation_fifth(labels: Ints) -> Bools:
    """A fifth of each class, to the nearest sample; at least one sample overall."""
    rank = rank_in_class(labels)
    chosen: Bools = rank < np.round(np.bincount(labels) / 5)[labels]
    if not chosen.any():
        chosen[::5] = len(labels) > 1
    return chosen


def deal(labels: Ints, hands: int, clusters: Ints | None = None) -> Ints:
    """Deal each class out evenly, and return each sample's hand. A cluster stays together."""
    if clusters is None:
        return np.asarray((rank_in_class(labels) + labels) % hands)
    _, first, cluster = np.unique(clusters, return_index=True, return_inverse=True)
    return deal(labels[first], hands)[cluster]


def stratified(labels: Ints, size: int, *, even: bool = False) -> Ints:
    """`size` rows in the classes' proportions or, if `even`, in equal numbers while they last."""
    return np.sort(stratified_order(labels, even=even)[:size])


def stratified_order(labels: Ints, *, even: bool = False) -> Ints:
    """All rows, in an order whose every beginning is `stratified`."""
    priority: Floats = rank_in_class(labels) + np.random.default_rng(0).random(len(labels))
    if not even:
        # Each class's first sample comes before any class's second.
        priority = np.where(priority < 1, priority - 1, priority / np.bincount(labels)[labels])
    return np.argsort(priority)
