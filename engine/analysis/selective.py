"""Answering only when confident: risk against coverage (Geifman and El-Yaniv, 2017)."""

from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats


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
