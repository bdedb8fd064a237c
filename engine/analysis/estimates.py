"""Figures as sums of one term per sample, from which their intervals and differences follow."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..types import Bools, Floats, Ints
from .samples import Samples
from .sampling_error import (
    ClusterCells,
    Margin,
    cautious_effect,
    share_design_effect,
    student_stretch,
    sums,
    unseen_effect,
)


@dataclass(frozen=True)
class Margins:
    standard_error: float
    below: Margin
    above: Margin


@dataclass(frozen=True)
class Estimate:
    value: float
    residuals: Floats
    """Per sample, its part in the value's error."""
    fall: Floats
    """Per class, how far its worst possible sample would lower the value."""
    rise: Floats
    biases: Floats = field(default_factory=lambda: np.zeros(1))
    """How far the value lies above the truth on average, under each of some assumptions."""

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from another estimate on the same samples."""
        return Estimate(
            self.value - other.value,
            self.residuals - other.residuals,
            self.fall + other.rise,
            self.rise + other.fall,
            self.biases - other.biases,
        )

    def margins(self, samples: Samples) -> Margins:
        """Normal margins, each as if one more sample had been the worst for its side.

        A rare class often shows no error at all, and then its variance alone says nothing.
        Fay and Feuer (1997) add such a sample to a weighted sum of counts.
        """
        variance = alone = float(self.residuals @ self.residuals)
        stretch = size = 1.0
        class_size: Floats = np.ones(samples.classes)
        if samples.clusters is not None and (self.fall + self.rise).any():
            reach = (self.fall + self.rise)[samples.labels]
            cluster = samples.cluster_index
            variance = max(alone, float((sums(cluster, self.residuals) ** 2).sum()))
            together = float((sums(cluster, reach) ** 2).sum())
            size = together / float(reach @ reach)
            stretch = float(student_stretch(reach.sum() ** 2 / together))
            class_size = samples.class_cluster_sizes

        def margin(effects: Floats, bias: float) -> Margin:
            # It brings its cluster along, as far as the errors that were seen do. A rare class's
            # sample weighs much, but brings only the few of its own class that a cluster holds.
            own = effects * cautious_effect(variance, alone, effects**2, class_size)
            usual = float(samples.support @ effects**2 / (samples.support @ effects + 1e-300))
            whole = usual * cautious_effect(variance, alone, usual**2, size) if size > 1 else 0
            unseen = max(unseen_effect(own, samples.support), float(whole))
            return Margin(unseen + max(bias, 0), math.sqrt(stretch**2 * variance + unseen**2))

        return Margins(
            math.sqrt(variance),
            margin(self.fall, float(self.biases.max())),
            margin(self.rise, float(-self.biases.min())),
        )


def weighted_mean(
    values: Floats,
    weights: Floats,
    samples: Samples,
    limits: tuple[float, float] = (0, 1),
    fixed_counts: bool = True,
) -> Estimate:
    """Estimate a mean of values within `limits`, where a sample has its class's weight.

    With `fixed_counts`, the weights undo the luck of how many samples each class has.
    """
    means = samples.class_means(values)
    value = float((weights * samples.support) @ means)
    residuals = values - value
    if fixed_counts:
        residuals = samples.within_classes(residuals, means - value)
    else:
        means = np.full(samples.classes, value)
    lowest, highest = limits
    fall, rise = weights * (means - lowest), weights * np.maximum(highest - means, 0)
    return Estimate(value, residuals * weights[samples.labels], fall, rise)


def class_mean(hit: Bools, samples: Samples, among: Bools | bool = True) -> Estimate:
    """Estimate the mean of a hit rate over the classes `among`, of which one must have samples."""
    counted = (samples.support > 0) & among
    weights = counted / np.maximum(samples.support, 1) / counted.sum()
    return weighted_mean(hit.astype(np.float64), weights, samples)


def macro_f1(answers: Ints, samples: Samples, among: Bools | bool = True) -> Estimate:
    """Estimate the mean F1 of the classes `among`, of which one must have samples.

    A class's F1 is 2·found / (own + found + false), each a weight of samples. One sample moves
    a rare class's far, so its effects are differences, not derivatives.
    """
    labels, classes, weights = samples.labels, samples.classes, samples.class_weights
    right = answers == labels
    hits = right.astype(np.float64)
    counted = (samples.support > 0) & among
    part = counted / counted.sum()
    count = np.maximum(samples.support, 1)
    recall = samples.class_means(hits)
    wrong = np.flatnonzero(~right)
    alarmed, alarm = answers[wrong], samples.weights[wrong]
    false = sums(alarmed, alarm, classes)
    own = np.maximum(weights * samples.support, 1e-30)
    found = weights * samples.support * recall
    total = own + found + false
    f1 = 2 * found / total

    others = total - weights * recall
    per_hit = part * 2 * weights * (own + false) / (others * (others + weights))
    pooled = float(part @ recall)
    terms = per_hit[labels] * (hits - pooled)
    alarm_cost = (part * f1)[alarmed] * alarm / np.maximum(total[alarmed] - alarm, 1e-30)
    terms[wrong] -= alarm_cost
    means = samples.class_means(terms)
    residuals = samples.within_classes(terms, means)
    if samples.mix is None:
        # Without a mix, how many samples each class has is luck too.
        per_sample = means - per_hit * (recall - pooled) + part * f1 * false / total / count
        residuals += per_sample[labels]

    # F1 is convex in the false alarms and concave in the hits. Over many rare classes, the
    # biases that follow outgrow the standard error.
    if samples.clusters is not None:
        cells = ClusterCells.of(alarmed, classes, samples.clusters[wrong])
        alarmed, alarm = cells.part, sums(cells.index, alarm)
    odds = alarm / np.maximum(total[alarmed] - alarm, 1e-30)
    flattery = float((part * f1)[alarmed] @ odds**2)
    draws = count / share_design_effect(right, labels, classes, samples.clusters)
    lone = draws < 2
    lone_recall = (recall[lone & counted].sum() + 0.5) / ((lone & counted).sum() + 1)
    likely = np.where(lone, lone_recall, recall)
    spread = likely * (1 - likely) / np.where(lone, draws, draws - 1)
    harshness = part * 2 * (own + false) * own**2 * spread / (own * (1 + likely) + false) ** 3
    # Each bias is only roughly known, so either may offset just half of the other. The second
    # is a Taylor term, which falls a quarter short for classes of two samples.
    biases = np.array([flattery - harshness[~lone].sum() / 2, flattery / 2 - 1.3 * harshness.sum()])

    # A miss is also another class's false alarm, and a class may get one from the heaviest.
    heaviest = weights.max()
    per_error = per_hit + weights * np.mean(part * f1 / (total + heaviest))
    fall = np.maximum(per_error * recall, part * f1 * heaviest / (total + heaviest))
    return Estimate(float(part @ f1), residuals, fall, per_error * (1 - recall), biases)
