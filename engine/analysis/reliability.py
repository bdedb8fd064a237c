"""Top-label calibration: the reliability diagram and the errors read from it."""

import math
from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints
from .intervals import Interval, mean_interval

BINS = 15
BINNINGS = ("width", "mass")
# A given probability of 0.8 must stay on its bin's edge through a log and a softmax.
EDGE_TOLERANCE = 1e-12


def bin_of(confidence: Floats, bins: int) -> Ints:
    """Equal-width bins (lo, hi], with 0 in the first."""
    upper = np.ceil((confidence.astype(np.float64) - EDGE_TOLERANCE) * bins)
    return np.clip(upper.astype(np.intp) - 1, 0, bins - 1)


@dataclass(frozen=True)
class Reliability:
    """Per bin, with NaN accuracy and confidence where a bin is empty."""

    edges: Floats
    bin: Ints
    """The bin of each sample."""
    count: Ints
    mass: Floats
    accuracy: Floats
    confidence: Floats
    noise_floor: float
    """The ECE expected of a perfectly calibrated model with these confidences."""
    gap_noise: float
    """The standard deviation of that model's gap."""
    ece_interval: Interval

    @property
    def ece(self) -> float:
        return float(np.nansum(self.mass * np.abs(self.confidence - self.accuracy)))

    @property
    def mce(self) -> float:
        return float(np.nanmax(np.abs(self.confidence - self.accuracy)))

    @property
    def gap(self) -> float:
        """Mean confidence minus accuracy: positive when over-confident."""
        return float(np.nansum(self.mass * (self.confidence - self.accuracy)))

    @property
    def verdict(self) -> str:
        if self.ece <= max(2 * self.noise_floor, 0.005):
            if self.noise_floor < 0.05:
                return "calibrated within noise"
            # Too few for fifteen bins may still be plenty for their sum.
            if abs(self.gap) < 2 * self.gap_noise:
                return "too few samples to tell"
        if abs(self.gap) < self.ece / 2:
            return "over- and under-confident"
        return "over-confident" if self.gap > 0 else "under-confident"


def reliability(
    confidence: Floats,
    right: Bools,
    bins: int = BINS,
    binning: str = "width",
    weights: Floats | None = None,
) -> Reliability:
    """Bin samples by confidence (Naeini et al., 2015; equal mass: Nixon et al., 2019)."""
    confidence = confidence.astype(np.float64, copy=False)
    weights = np.full(len(right), 1 / len(right)) if weights is None else weights / weights.sum()
    edges = np.linspace(0, 1, bins + 1)
    if binning == "mass":
        # Edges are values that occur, so equal confidences always share a bin.
        shares = edges[1:-1] - EDGE_TOLERANCE
        edges[1:-1] = np.quantile(confidence, shares, weights=weights, method="inverted_cdf")
        index: Ints = np.searchsorted(edges[1:-1], confidence)
    else:
        index = bin_of(confidence, bins)

    def total(values: Floats | Bools | float) -> Floats:
        return np.bincount(index, weights * values, bins).astype(np.float64)

    mass = total(1.0)
    filled = np.where(mass > 0, mass, np.nan)
    accuracy = total(right) / filled
    mean_confidence = total(confidence) / filled
    # Calibrated, a bin's gap is about normal, and E|N(0, σ²)| = σ·√(2/π).
    variance = total(weights * confidence * (1 - confidence))
    noise_floor = float(np.sqrt(np.maximum(variance, 0)).sum() * math.sqrt(2 / math.pi))
    gap_noise = math.sqrt(max(variance.sum(), 0))
    # With each bin's sign held fixed, ECE is a plain mean over samples.
    terms = np.sign(mean_confidence - accuracy)[index] * (confidence - right)
    count = np.bincount(index, minlength=bins)
    interval = mean_interval(terms, weights)
    return Reliability(
        edges, index, count, mass, accuracy, mean_confidence, noise_floor, gap_noise, interval
    )
