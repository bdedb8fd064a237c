"""How far confidence lies from accuracy in each part of the samples, and whether that is luck."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..types import Bools, Floats, Ints
from .sampling_error import ClusterCells, sums


@dataclass(frozen=True)
class Gaps:
    """Per part, such as a bin or an answered class. Every sum is of weights that add up to 1."""

    gap: Floats
    """The sum of confidence minus rightness."""
    from_errors: Floats
    """The part of a calibrated model's variance in that sum that is due to its errors."""
    from_hits: Floats
    error_weight: Floats
    """The weight that errors come in."""
    hit_weight: Floats
    design_effect: Floats

    @classmethod
    def of(
        cls,
        part: Ints,
        parts: int,
        confidence: Floats,
        right: Bools,
        weights: Floats,
        clusters: Ints | None,
    ) -> "Gaps":
        residuals = weights * (confidence - right)
        effect: Floats = np.ones(parts)
        if clusters is not None:
            effect = ClusterCells.of(part, parts, clusters).design_effect(residuals, weights)
        # Under a mix, weight follows the label, so errors and hits weigh differently. A part may
        # lack its heaviest ones by luck, so one of each is added.
        heaviest = weights.max()
        typical = np.full(2 * parts, heaviest)
        if weights.min() < heaviest:
            outcome = part + parts * right
            typical = (sums(outcome, weights**2, 2 * parts) + heaviest**2) / (
                sums(outcome, weights, 2 * parts) + heaviest
            )
        error_weight, hit_weight = typical.reshape(2, parts) * effect
        spread = weights * np.maximum(confidence * (1 - confidence), 0)
        by_errors = sums(part, spread * confidence, parts)
        by_hits = np.maximum(sums(part, spread, parts) - by_errors, 0)
        return cls(
            sums(part, residuals, parts),
            error_weight * by_errors,
            hit_weight * by_hits,
            error_weight,
            hit_weight,
            effect,
        )

    @property
    def variance(self) -> Floats:
        return self.from_errors + self.from_hits

    @property
    def surprise(self) -> Floats:
        """Each gap as a normal deviate, with its sign.

        A confident model's errors are rare events, which a normal test takes for miscalibration.
        So this is the signed root of a Poisson deviance, with a correction for continuity.
        """
        variance = np.maximum(self.variance, 1e-12 * self.error_weight**2)
        error_share = np.where(self.variance > 0, self.from_errors / variance, self.gap > 0)
        step = np.where(
            self.gap > 0, self.error_weight * error_share, self.hit_weight * (1 - error_share)
        )
        step = np.maximum(step, 1e-3 * np.minimum(self.error_weight, self.hit_weight))
        excess = np.maximum(np.abs(self.gap) - step / 4, 0) * step / variance
        deviance = 2 * variance / step**2 * ((1 + excess) * np.log1p(excess) - excess)
        return np.asarray(np.sign(self.gap) * np.sqrt(np.maximum(deviance, 0)))

    def failing(self, level: float) -> Floats:
        """The surprise of the parts that fail a test at this level for all together; else 0."""
        tested = max(int(((self.variance > 0) | (self.gap != 0)).sum()), 1)
        surprise = self.surprise
        return np.where(np.abs(surprise) > -NormalDist().inv_cdf(level / 2 / tested), surprise, 0)
