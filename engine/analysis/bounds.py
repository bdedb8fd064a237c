"""Thresholds that keep a promise: a target met on fresh data in 9 of 10 draws of validation."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints
from .sampling_error import ClusterCells

RISK = 0.1
"""The share of validation sets whose threshold may miss the target."""
START_RISK = RISK / 4
"""What a threshold for purity spends on each of its two ways to find a start."""
# Fewer of the top samples than this say nothing about what more of them would show.
TELLING_COUNT = 20
# How many thresholds are tested between the start and the last that could pass.
STEPS = 256


class UnsupportedError(Exception):
    """The samples cannot support the target."""

    def __init__(self, needed: int | None) -> None:
        super().__init__(needed)
        self.needed = needed
        """About how many samples would; None if, judging by these, no number would."""


def share_threshold(
    scores: Floats, weights: Floats, target: float, clusters: Ints | None = None
) -> float:
    """The highest t for which P(score ≥ t) ≥ target can be promised.

    With equal weights and no clusters, this is the order statistic of Wilks's tolerance limit.
    """
    if target >= 1:
        raise UnsupportedError(None)
    if target <= 0:
        return math.inf
    if not weights.any():
        raise UnsupportedError(_flawless_count(target, RISK))
    order = _ranking(scores, weights)
    ranked, weights = scores[order], weights[order] / weights.sum()
    mass, squares = _running(weights), _running(weights**2)
    unseen = _unseen_weight(weights)
    effect = _design_effect(mass[:-1] < 1 - target, weights, clusters, order)
    # Only the exact test can spend all of the risk.
    exact = clusters is None and weights.min() == weights.max()
    risk = RISK if exact else 0.8 * RISK

    def too_many(missed: int) -> bool:
        evidence = _Evidence(mass[missed], squares[missed], mass[-1], squares[-1], unseen)
        return bool(evidence.p_value(target, 1 / effect) > risk)

    allowed = bisect_left(range(len(ranked)), True, key=too_many) - 1
    if allowed < 0:
        # More samples shrink the heaviest weight, but it then counts in full.
        needed = round(len(scores) * weights.max() * effect * _flawless_count(target, risk))
        raise UnsupportedError(max(needed, len(scores) + 1))
    return _just_below(ranked, float(ranked[allowed]))


def purity_threshold(
    scores: Floats, right: Bools, weights: Floats, target: float, clusters: Ints | None = None
) -> float:
    """The lowest t for which P(right | score ≥ t) ≥ target can be promised; 0 keeps every sample.

    Thresholds are tested downwards until one fails, which costs nothing for the many looks
    (Learn then Test; Angelopoulos et al., 2021). The top few samples can pass no test, so half
    of the risk goes to finding a start.
    """
    if target <= 0:
        return 0.0
    if target >= 1 or not weights.any():
        raise UnsupportedError(None if target >= 1 else _flawless_count(target, START_RISK))
    order = _ranking(scores, weights)[::-1]
    ranked, wrong, weights = scores[order], ~right[order], weights[order] / weights.sum()
    # The counts that a threshold can keep: tied scores stay together.
    cuts = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True)) + 1
    mass, squares = _running(weights), _running(weights**2)
    errors, error_squares = _running(weights * wrong), _running(weights**2 * wrong)
    unseen = _unseen_weight(weights)

    def evidence(kept: Ints) -> _Evidence:
        return _Evidence(errors[kept], error_squares[kept], mass[kept], squares[kept], unseen)

    def snapped(counts: Floats) -> Ints:
        return np.unique(cuts[np.minimum(np.searchsorted(cuts, counts), len(cuts) - 1)])

    pure = cuts[errors[cuts] < (1 - target) * mass[cuts]]
    if not len(pure):
        raise UnsupportedError(None)
    most = int(pure[-1])
    effect = _design_effect(wrong[:most], weights[:most], clusters, order[:most])

    # One start is where the confidences expect the clearest pass. In case they are wrong, the
    # others keep all samples, half of them, a quarter, and so on.
    surplus = _running(weights * (np.clip(ranked, 0, 1) - target))[cuts]
    fewest = _flawless_count(target, START_RISK)
    clarity = np.where(cuts >= min(fewest, len(ranked)), surplus / np.sqrt(squares[cuts]), -np.inf)
    halvings = np.arange(max(int(math.log2(len(ranked) / fewest)), 0) + 1)
    halves = snapped(len(ranked) / 2.0**halvings)
    starts = np.append(halves, cuts[clarity.argmax()])
    risks = np.append(np.full(len(halves), START_RISK / len(halves)), START_RISK)
    passed = starts[evidence(starts).p_value(target, 1 / effect) <= risks]
    if not len(passed):
        telling = pure[pure >= min(TELLING_COUNT, (~wrong).sum())]
        if not len(telling):
            raise UnsupportedError(None)
        hopeful = evidence(telling[:: -(len(telling) // STEPS + 1)])
        raise UnsupportedError(_needed(hopeful, target, effect, len(scores)))

    steps = snapped(np.geomspace(passed.max(), most, STEPS).round())
    failed = evidence(steps).p_value(target, 1 / effect) > RISK - 2 * START_RISK
    kept = int(steps[failed.argmax() - 1]) if failed.any() else most
    return 0.0 if kept == len(ranked) else _just_below(ranked[::-1], float(ranked[kept - 1]))


def carried(threshold: float, scores: Floats, others: Floats) -> float:
    """The threshold on other scores of the same samples that keeps as many; 0 stays 0."""
    if threshold <= 0:
        return threshold
    ranked = np.sort(others)
    return _just_below(ranked, float(ranked[(scores < threshold).sum()]))


@dataclass(frozen=True)
class _Evidence:
    """Sums of weights and of their squares, over the misses and over all samples."""

    missed: Floats
    missed_squares: Floats
    mass: Floats
    squares: Floats
    unseen: float
    """The weight of a miss that validation might lack."""

    def p_value(self, target: float, copies: float) -> Floats:
        """Test whether the share of hits is below the target, had each sample so many copies.

        One more miss is added, and a beta distribution is matched to the weighted share's mean
        and variance. With equal weights, that is the exact binomial test.
        """
        from scipy.special import betainc

        mass = copies * self.mass + self.unseen
        miss = np.minimum((copies * self.missed + self.unseen) / mass, 1 - 1e-12)
        variance = (
            (copies * self.missed_squares + self.unseen**2) * (1 - miss) ** 2
            + copies * (self.squares - self.missed_squares) * miss**2
        ) / mass**2
        count = miss * (1 - miss) / np.maximum(variance, 1e-300)
        return np.asarray(betainc(count * (1 - miss), count * miss, target))


def _needed(evidence: _Evidence, target: float, effect: float, count: int) -> int | None:
    """How many samples like these would let a test start; None if no practical number would."""
    sizes = np.ceil(count * np.geomspace(1.1, 1e6, 256))

    def enough(size: float) -> bool:
        return bool(evidence.p_value(target, size / count / effect).min() <= START_RISK)

    first = bisect_left(sizes.tolist(), True, key=enough)
    return int(sizes[first]) if first < len(sizes) else None


def _flawless_count(target: float, risk: float) -> int:
    """How many samples without a miss support a target."""
    return math.ceil(math.log(risk) / math.log(target))


def _ranking(scores: Floats, weights: Floats) -> Ints:
    """The samples that have any weight, lowest score first."""
    order = np.argsort(scores)
    return order if weights.all() else order[weights[order] > 0]


def _running(values: Floats) -> Floats:
    """The sums of the first 0, 1, 2, … values."""
    return np.concatenate([[0], np.cumsum(values, dtype=np.float64)])


def _unseen_weight(weights: Floats) -> float:
    """The weight of the heaviest miss that validation might lack.

    A few heavy samples can hide no more than their classes weigh, so they count for less: the
    ratio of the binomial limit after m hits to Poisson's.
    """
    if weights.min() == weights.max():
        return float(weights[0])
    values, counts = np.unique(weights, return_counts=True)
    peers = np.cumsum(counts[::-1])
    return float((values[::-1] * peers * (1 - RISK ** (1 / peers))).max() / -math.log(RISK))


def _design_effect(missed: Bools, weights: Floats, clusters: Ints | None, rows: Ints) -> float:
    """How many dependent samples are worth one independent sample."""
    if clusters is None:
        return 1.0
    whole = np.zeros(len(rows), np.intp)
    cells = ClusterCells.of(whole, 1, clusters[rows])
    residuals = weights * (missed - weights @ missed / weights.sum())
    # A promise has no slack, and a draw that lacks its worst clusters also hides their likeness.
    return float(cells.design_effect(residuals, weights, caution=3)[0])


def _just_below(ascending: Floats, score: float) -> float:
    """A threshold that keeps this score and no lower one, clear of both."""
    if math.isinf(score):
        return score
    lower = int(np.searchsorted(ascending, score))
    if lower == 0 or math.isinf(ascending[lower - 1]):
        return score - max(abs(score) * 1e-5, 1e-30)
    halfway = (score + float(ascending[lower - 1])) / 2
    return halfway if halfway > float(ascending[lower - 1]) else score
