"""Answering only when confident: risk against coverage (Geifman and El-Yaniv, 2017)."""

from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats

TARGET_ACCURACY = 0.99


@dataclass(frozen=True)
class RiskCoverage:
    """One point per distinct confidence, highest first, accepting samples at or above it."""

    threshold: Floats
    coverage: Floats
    risk: Floats

    @classmethod
    def of(cls, confidence: Floats, right: Bools, weights: Floats) -> "RiskCoverage":
        levels, index = np.unique(-confidence, return_inverse=True)
        accepted = np.bincount(index, weights).cumsum()
        wrong = np.bincount(index, weights * ~right).cumsum()
        return cls(-levels, accepted / accepted[-1], wrong / accepted)

    @property
    def area(self) -> float:
        return float((np.diff(self.coverage, prepend=0) * self.risk).sum())

    def threshold_for(self, accuracy: float) -> float | None:
        """The lowest threshold that reaches `accuracy`, or None if none does."""
        reached = np.flatnonzero(self.risk <= 1 - accuracy + 1e-12)
        return self.cut_after(int(reached[-1])) if len(reached) else None

    def cut_after(self, point: int) -> float:
        """Halfway to the next confidence, so that rounding cannot move a sample across it."""
        return (
            0.0 if point == len(self.risk) - 1 else float(self.threshold[point : point + 2].mean())
        )

    def at(self, threshold: float) -> "Selection":
        point = int(np.searchsorted(-self.threshold, -threshold, side="right")) - 1
        if point < 0:
            return Selection(threshold, 0.0, None)
        return Selection(threshold, float(self.coverage[point]), 1 - float(self.risk[point]))


@dataclass(frozen=True)
class Selection:
    """What a threshold leaves of a split."""

    threshold: float | None
    coverage: float
    accuracy: float | None

    @classmethod
    def of(
        cls, threshold: float | None, accepted: Bools, right: Bools, weights: Floats
    ) -> "Selection":
        kept = weights[accepted].sum()
        accuracy = float(weights[accepted & right].sum() / kept) if kept else None
        return cls(threshold, float(kept / weights.sum()), accuracy)
