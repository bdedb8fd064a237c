"""The sampling error of a weighted mean, where a few samples or clusters may carry much of it."""

import math
from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints

Z = 1.959963984540054


def student_stretch(clusters: Floats | float) -> Floats:
    """Student's 97.5% quantile over the normal one, by Fisher's series, for so many clusters."""
    freedom = np.maximum(np.asarray(clusters) - 1, 0.5)
    return np.asarray(1 + (Z**2 + 1) / (4 * freedom) + (5 * Z**4 + 16 * Z**2 + 3) / 96 / freedom**2)


def sums(index: Ints, values: Floats | Bools, length: int = 0) -> Floats:
    """The total of the values at each index."""
    return np.bincount(index, values, length).astype(np.float64, copy=False)


def cautious_effect(
    clustered: Floats | float,
    independent: Floats | float,
    one_error: Floats | float,
    size: Floats | float,
) -> Floats:
    """The ratio of two variances, drawn towards the clusters' size while errors are few.

    `one_error` is what one error adds to the independent variance.
    """
    seen = np.maximum(clustered / np.maximum(independent, 1e-300), 1)
    doubt = one_error / np.maximum(independent + one_error, 1e-300)
    return np.asarray(np.minimum(seen, size) ** (1 - doubt) * size**doubt)


@dataclass(frozen=True)
class ClusterCells:
    """The samples that share both a part, such as a class or a bin, and a cluster."""

    index: Ints
    """The cell of each sample."""
    part: Ints
    """The part of each cell."""
    parts: int

    @classmethod
    def of(cls, part: Ints, parts: int, clusters: Ints) -> "ClusterCells":
        cluster = np.unique(clusters, return_inverse=True)[1]
        keys, index = np.unique(cluster * parts + part, return_inverse=True)
        return cls(index, keys % parts, parts)

    def squares(self, values: Floats) -> Floats:
        """Per part, the sum of its cells' squared totals."""
        return sums(self.part, sums(self.index, values) ** 2, self.parts)

    def design_effect(self, residuals: Floats, weights: Floats, caution: int = 1) -> Floats:
        """Per part, how many times the clusters multiply the variance of the residuals' sum.

        It is 1 for independent samples, and at most a cluster's size, as for copies. Few errors
        or few clusters cannot show that samples are independent, so they leave it near the most.
        `caution` is how many times it allows for few clusters.
        """
        part = self.part[self.index]
        tiny = np.finfo(np.float64).tiny
        mass = np.maximum(sums(part, weights, self.parts), tiny)
        alone = np.maximum(sums(part, weights**2, self.parts), tiny)
        together = np.maximum(self.squares(weights), tiny)
        size, count = together / alone, mass**2 / together
        independent = sums(part, residuals**2, self.parts)
        clustered = self.squares(residuals) * count / np.maximum(count - 1, 0.1)
        effect = cautious_effect(clustered, independent, (alone / mass) ** 2, size)
        return np.minimum(effect * student_stretch(count) ** (2 * caution), size)


def share_design_effect(
    hit: Bools, part: Ints, parts: int, clusters: Ints | None, weights: Floats | None = None
) -> Floats:
    """Per part, the design effect of its share of hits."""
    if clusters is None:
        return np.ones(parts)
    weights = np.ones(len(hit)) if weights is None else weights
    share = sums(part, weights * hit, parts) / np.maximum(sums(part, weights, parts), 1e-300)
    return ClusterCells.of(part, parts, clusters).design_effect(
        weights * (hit - share[part]), weights
    )


def unseen_effect(effects: Floats, counts: Ints) -> float:
    """The most that one more sample could move a figure, given each class's effect and count.

    A sample joins the m that matter as much or more, so it has m / (m + 1) of its effect.
    """
    order = np.argsort(-effects)
    peers = np.cumsum(counts[order])
    return float((effects[order] * peers / (peers + 1))[counts[order] > 0].max(initial=0))


@dataclass(frozen=True)
class Margin:
    """How far the truth may lie on one side of an estimate."""

    shift: float
    deviation: float

    @property
    def width(self) -> float:
        return self.shift + Z * self.deviation

    def p_value(self, distance: float) -> float:
        """The two-sided level at which the margin would just reach so far."""
        if distance <= self.shift:
            return 1.0
        return math.erfc((distance - self.shift) / max(self.deviation, 1e-300) / math.sqrt(2))
