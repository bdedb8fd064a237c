"""How sure a figure is. Every interval is 95%."""

from dataclasses import dataclass

import numpy as np

from ..types import Bools, Floats, Ints
from .estimates import Estimate, class_mean, macro_f1, weighted_mean
from .samples import Samples
from .sampling_error import Z as Z
from .sampling_error import share_design_effect, sums, unseen_effect
from .tally import Goal

Interval = tuple[float, float]
Ranges = tuple[Floats, Floats]
"""The low ends and the high ends of several intervals."""

# What an error costs if none was seen: the NLL of a label that was given 2%.
ERROR_LOSS = 4.0


def wilson(share: Floats, count: Floats | Ints) -> Ranges:
    """Wilson's (1927) score interval of each share; NaN where the share is.

    After one or two hits or misses, it covers only 84%. That end is then Poisson's, as Brown,
    Cai and DasGupta (2001) advise. After none, it is at least the exact one-sided 96% limit.
    """
    count = np.where(count > 0, count, 1)
    pull = Z**2 / count

    def low(share: Floats) -> Floats:
        half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
        poisson = np.interp(share * count, [0, 1, 2, 3], [0, 0.0513, 0.3554, 1.4], right=np.inf)
        highest = np.minimum(poisson / count, 0.04 ** (1 / count))
        return np.asarray(np.clip((share + pull / 2 - half) / (1 + pull), 0, highest))

    return np.minimum(low(share), share), np.maximum(1 - low(1 - share), share)


def figure_interval(
    goal: Goal, answers: Ints, samples: Samples, among: Bools | bool = True
) -> Interval | None:
    """The interval of a goal's value over the classes `among`; None if they have no samples."""
    counted = (samples.support > 0) & among
    if not counted.any():
        return None
    if goal == "accuracy":
        return share_interval(answers == samples.labels, counted[samples.labels], samples)
    return _interval(_estimate(goal, answers, samples, among), samples)


def share_interval(hit: Bools, among: Bools, samples: Samples) -> Interval | None:
    """The interval of the weighted share of `among` that are `hit`; None if there are none."""
    mass = float(samples.weights @ among)
    if mass == 0:
        return None
    if samples.mix is None:
        low, high = _counted_shares(hit, among.astype(np.intp), 2, samples.clusters)
        return float(low[1]), float(high[1])
    share = min(float(samples.weights @ (hit & among)) / mass, 1.0)
    # To first order, a ratio is a mean in which the samples left out stand at the ratio itself.
    values = share + among * (hit - share)
    error = weighted_mean(values, samples.class_weights, samples).margins(samples)
    return max(share - error.below.width / mass, 0.0), min(share + error.above.width / mass, 1.0)


def class_mean_interval(hit: Bools, samples: Samples) -> Interval:
    """The interval of the mean over classes of a hit rate."""
    return _interval(class_mean(hit, samples), samples)


def mean_interval(values: Floats, samples: Samples) -> Interval:
    """The interval of the weighted mean of a loss, such as NLL or the Brier score."""
    values = values.astype(np.float64, copy=False)
    # A loss has no upper limit. Twice the loss at which its sum typically arises stands in.
    typical = float(values @ values) / max(float(values.sum()), 1e-300)
    worst = max(2 * typical, ERROR_LOSS)
    estimate = weighted_mean(
        values, samples.class_weights, samples, (0, worst), fixed_counts=samples.mix is not None
    )
    return _interval(estimate, samples, highest=np.inf)


@dataclass(frozen=True)
class ClassIntervals:
    """Per class, and NaN where the figure is."""

    recall: Ranges
    precision: Ranges
    f1: Ranges


def class_intervals(answers: Ints, samples: Samples) -> ClassIntervals:
    """The intervals of each class's recall, precision and F1."""
    labels, classes, clusters = samples.labels, samples.classes, samples.clusters
    right = answers == labels
    recall = _counted_shares(right, labels, classes, clusters)
    if samples.mix is not None:
        return _weighted_class_intervals(answers, samples, recall)
    # F1 is 2J / (1 + J), where J is the share of hits among a class's samples and false alarms.
    rows = np.concatenate([np.arange(len(labels)), np.flatnonzero(~right)])
    involved = np.concatenate([labels, answers[~right]])
    overlap = _counted_shares(
        right[rows], involved, classes, None if clusters is None else clusters[rows]
    )
    low, high = (np.where(samples.support > 0, 2 * end / (1 + end), np.nan) for end in overlap)
    return ClassIntervals(recall, _counted_shares(right, answers, classes, clusters), (low, high))


@dataclass(frozen=True)
class Gain:
    """A difference in a goal's value between two methods on the same samples."""

    difference: float
    interval: Interval
    standard_error: float
    p_value: float
    within_noise: bool
    """Whether the interval holds 0."""


def paired_gain(goal: Goal, answers: Ints, baseline_answers: Ints, samples: Samples) -> Gain:
    """How much better the answers are than the baseline's, and how sure that is."""
    gain = _estimate(goal, answers, samples).minus(_estimate(goal, baseline_answers, samples))
    error = gain.margins(samples)
    low, high = max(gain.value - error.below.width, -1.0), min(gain.value + error.above.width, 1.0)
    towards_zero = error.below if gain.value > 0 else error.above
    p_value = towards_zero.p_value(abs(gain.value))
    return Gain(gain.value, (low, high), error.standard_error, p_value, low <= 0 <= high)


def _estimate(goal: Goal, answers: Ints, samples: Samples, among: Bools | bool = True) -> Estimate:
    if goal == "macro-f1":
        return macro_f1(answers, samples, among)
    right = answers == samples.labels
    if goal == "balanced-accuracy":
        return class_mean(right, samples, among)
    return weighted_mean(
        right.astype(np.float64),
        samples.class_weights,
        samples,
        fixed_counts=samples.mix is not None,
    )


def _interval(estimate: Estimate, samples: Samples, highest: float = 1.0) -> Interval:
    error = estimate.margins(samples)
    return (
        max(estimate.value - error.below.width, 0.0),
        min(estimate.value + error.above.width, highest),
    )


def _counted_shares(hit: Bools, part: Ints, parts: int, clusters: Ints | None) -> Ranges:
    """Wilson's interval of each part's share of hits, at its effective count."""
    count = np.bincount(part, minlength=parts)
    share = sums(part, hit, parts) / np.where(count > 0, count, np.nan)
    return wilson(share, count / share_design_effect(hit, part, parts, clusters))


def _weighted_class_intervals(answers: Ints, samples: Samples, recall: Ranges) -> ClassIntervals:
    """Take each figure's extremes on the ellipse of margins of its hits and false alarms."""
    tally, classes = samples.tally(answers), samples.classes
    wrong = answers != samples.labels
    weights = tally.weights[samples.labels]
    own = tally.weights * tally.support
    false = sums(answers, weights * wrong, classes)
    effect = share_design_effect(wrong, answers, classes, samples.clusters, weights)
    variance = effect * sums(answers, weights**2 * wrong, classes)
    # A false alarm that was not seen may come from the heaviest class.
    unseen = effect * unseen_effect(tally.weights, tally.support)
    most = false + unseen + Z * np.sqrt(variance + unseen**2)
    # The low quantile of a gamma distribution, by Wilson and Hilferty's cube.
    spread = np.sqrt(variance) / np.maximum(3 * false, 1e-300)
    fewest = false * np.maximum(1 - spread**2 - Z * spread, 0) ** 3
    now, least_found, most_found = (own * np.nan_to_num(r) for r in (tally.recall, *recall))

    # The ellipse is squared off, since a class of one sample is far from normal; and more so
    # where one cluster can bring both a miss and a false alarm.
    roundness = 0.75 if samples.clusters is None else 0.4
    angle = np.linspace(0, np.pi / 2, 7)[:, None]
    of_hits, of_alarms = np.cos(angle) ** roundness, np.sin(angle) ** roundness

    def ranges(figure: Floats, scale: float, base: Floats | float) -> Ranges:
        def towards(found: Floats, alarms: Floats) -> Floats:
            found = now + of_hits * (found - now)
            alarms = false + of_alarms * (alarms - false)
            return np.asarray(scale * found / np.maximum(base + found + alarms, 1e-300))

        low, high = towards(least_found, most).min(axis=0), towards(most_found, fewest).max(axis=0)
        return np.minimum(low, figure), np.clip(high, figure, 1)

    return ClassIntervals(recall, ranges(tally.precision, 1, 0), ranges(tally.f1, 2, own))
