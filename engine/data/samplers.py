"""How often each class is drawn in training (Kang et al., 2020)."""

import numpy as np

from ..types import Floats, Ints

POWERS = {"instance": 1.0, "sqrt": 0.5, "class": 0.0}


def class_shares(sampler: str, counts: Ints, epoch: int, epochs: int) -> Floats:
    """p ∝ countᵠ; `progressive` moves from instance in the first epoch to class in the last."""
    if sampler == "progressive":
        done = epoch / max(epochs - 1, 1)
        start, end = (class_shares(name, counts, epoch, epochs) for name in ("instance", "class"))
        return (1 - done) * start + done * end
    weights = np.where(counts > 0, counts.astype(np.float64) ** POWERS[sampler], 0)
    shares: Floats = weights / weights.sum()
    return shares


def epoch_order(labels: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """One epoch's samples, by systematic sampling: each comes as often as it should, to within one.

    With instance shares that is a plain shuffle.
    """
    expected = shares[labels] / np.bincount(labels)[labels] * len(labels)
    shuffled = rng.permutation(len(labels))
    points = np.arange(len(labels)) + rng.uniform(0.01, 0.99)
    return rng.permutation(shuffled[np.searchsorted(np.cumsum(expected[shuffled]), points)])
