"""Top-label calibration: the reliability diagram and the errors read from it."""

import math
from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints
from .calibration_gaps import Gaps
from .intervals import Interval
from .sampling_error import Z, sums

BINS = 15
BINNINGS = ("width", "mass")
# A given probability of 0.8 must stay on its bin's edge through a log and a softmax.
EDGE_TOLERANCE = 1e-12
# Of the test of the overall gap, and of that of the classes. The ECE's test adds about as much.
TEST_LEVEL = 0.02
# An ECE that luck alone gives, from which on passing the tests says little.
TELLING_FLOOR = 0.05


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
    gap_fails: bool
    """Whether the gap is more than luck explains."""
    class_surprise: Floats
    """For each answered class that fails its test, its gap as a normal deviate; else 0."""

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
    def worst_class(self) -> int | None:
        """The answered class whose confidence is most clearly not its precision, if any is."""
        return int(np.abs(self.class_surprise).argmax()) if self.class_surprise.any() else None

    @property
    def verdict(self) -> str:
        """What the tests of the gap, the ECE and each answered class found, in a phrase."""
        over, under = (self.class_surprise > 0).any(), (self.class_surprise < 0).any()
        if self.gap_fails or self.ece_interval[0] > 0:
            if abs(self.gap) >= self.ece / 2 or self.ece_interval[0] == 0:
                return "over-confident" if self.gap > 0 else "under-confident"
            return "over- and under-confident"
        if over and under:
            return "over- and under-confident"
        if over or under:
            return "over-confident" if over else "under-confident"
        # A large gap passes only where a handful of errors or clusters make it.
        if self.noise_floor >= TELLING_FLOOR or abs(self.gap) > 3.5 * self.gap_noise + 1e-9:
            return "too few samples to tell"
        return "calibrated within noise"


def reliability(
    confidence: Floats,
    right: Bools,
    bins: int = BINS,
    binning: str = "width",
    weights: Floats | None = None,
    answers: Ints | None = None,
    clusters: Ints | None = None,
) -> Reliability:
    """Bin samples by confidence (Naeini et al., 2015; equal mass: Nixon et al., 2019).

    With `answers`, the verdict also tests each answered class. Samples with one number in
    `clusters` are taken as dependent.
    """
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
        return sums(index, weights * values, bins)

    mass = total(1.0)
    filled = np.where(mass > 0, mass, np.nan)
    accuracy = total(right) / filled
    mean_confidence = total(confidence) / filled
    # Calibrated, a bin's gap is about normal, and E|N(0, σ²)| = σ·√(2/π).
    variance = total(weights * confidence * (1 - confidence))
    noise_floor = float(np.sqrt(np.maximum(variance, 0)).sum() * math.sqrt(2 / math.pi))
    gap_noise = math.sqrt(max(variance.sum(), 0))

    def gaps(part: Ints, parts: int) -> Gaps:
        return Gaps.of(part, parts, confidence, right, weights, clusters)

    overall = gaps(np.zeros(len(right), np.intp), 1)
    class_surprise: Floats = np.zeros(0)
    if answers is not None:
        class_surprise = gaps(answers.astype(np.intp), int(answers.max()) + 1).failing(TEST_LEVEL)
    residuals = weights * (confidence - right - np.nan_to_num(mean_confidence - accuracy)[index])
    return Reliability(
        edges=edges,
        bin=index,
        count=np.bincount(index, minlength=bins),
        mass=mass,
        accuracy=accuracy,
        confidence=mean_confidence,
        noise_floor=noise_floor,
        gap_noise=gap_noise,
        ece_interval=_ece_interval(gaps(index, bins), overall, sums(index, residuals**2, bins)),
        gap_fails=bool(overall.failing(TEST_LEVEL).any()),
        class_surprise=class_surprise,
    )


def _ece_interval(bins: Gaps, overall: Gaps, seen_variance: Floats) -> Interval:
    """The interval of the true ECE, which noise in the bins only ever inflates on average."""
    ece = float(np.abs(bins.gap).sum())
    variance = np.maximum(bins.variance, seen_variance * bins.design_effect)
    # Clusters tie the bins together, which only the overall variance shows.
    deviation = math.sqrt(max(variance.sum(), overall.variance.item()))
    floor = float(np.sqrt(variance).sum()) * math.sqrt(2 / math.pi)
    # An absolute value keeps 0.6 of a deviation; with one bin, this is 2.1 deviations in all.
    low = ece - floor - 1.3 * deviation
    unseen = overall.error_weight.item()
    high = ece + unseen + Z * math.hypot(deviation, unseen)
    return max(low, 0.0), min(high, 1.0)
