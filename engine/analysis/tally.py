"""Counts of right answers per class, and the figures that follow from them."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ..types import Bools, Floats, Ints

Goal = Literal["macro-f1", "accuracy", "balanced-accuracy"]
GOALS: tuple[Goal, ...] = get_args(Goal)
GOAL_NAMES: dict[Goal, str] = {
    "macro-f1": "macro-F1",
    "accuracy": "accuracy",
    "balanced-accuracy": "balanced accuracy",
}

NEAR_CHANCE = (
    "Accuracy is near chance: a likely mismatch in class order or preprocessing, or a model that"
    " has not learned"
)


def near_chance(accuracy: float, samples: int, classes: int) -> bool:
    """Whether an accuracy is so low that something other than the model is probably wrong."""
    return samples >= 20 and accuracy < min(1.5 / classes + 0.01, 1 / classes + 0.1)


def class_weights(support: Ints, mix: Floats | None) -> Floats:
    """What one sample of each class counts for, so that a split's classes weigh as in `mix`.

    The mean over the samples is 1. Without a mix, every sample counts once.
    """
    if mix is None:
        return np.ones(len(support))
    weights = np.where(support > 0, mix / np.maximum(support, 1), 0)
    return np.asarray(weights * support.sum() / (weights @ support))


@dataclass(frozen=True)
class Tally:
    """Each array is (classes,). `right` and `answered` may have a leading axis, such as τ's."""

    right: Ints
    answered: Floats
    """The weight of the samples for which each class was the answer."""
    support: Ints
    weights: Floats
    """The `class_weights`."""

    @classmethod
    def of(cls, answers: Ints, labels: Ints, classes: int, mix: Floats | None = None) -> "Tally":
        support = np.bincount(labels, minlength=classes)
        weights = class_weights(support, mix)
        right = np.bincount(labels[answers == labels], minlength=classes)
        answered = np.bincount(answers, weights[labels], classes).astype(np.float64)
        return cls(right, answered, support, weights)

    @classmethod
    def stack(cls, tallies: list["Tally"]) -> "Tally":
        """Several tallies of the same samples, along a leading axis."""
        right = np.stack([tally.right for tally in tallies])
        answered = np.stack([tally.answered for tally in tallies])
        return cls(right, answered, tallies[0].support, tallies[0].weights)

    @property
    def recall(self) -> Floats:
        """Per class; NaN for a class that the split lacks."""
        return self.right / np.where(self.support > 0, self.support, np.nan)

    @property
    def precision(self) -> Floats:
        """Per class; NaN for a class that is never answered."""
        answered = np.where(self.answered > 1e-9, self.answered, np.nan)
        return np.minimum(self.right * self.weights / answered, 1)

    @property
    def f1(self) -> Floats:
        """Per class; 0 for one that is never answered, and NaN for one that the split lacks."""
        # A class with no share of the mix weighs nothing.
        total = np.maximum(self.support * self.weights + self.answered, 1e-300)
        total = np.where(self.support > 0, total, np.nan)
        return 2 * self.right * self.weights / total

    def class_mean(self, figure: Floats, among: Bools | bool = True) -> Floats | None:
        """The mean of a figure over the classes `among` that the split has; None if it has none."""
        present = (self.support > 0) & among
        if not present.any():
            return None
        return np.asarray(np.nan_to_num(figure[..., present]).mean(axis=-1))

    def mean_recall(self, among: Bools | bool) -> float | None:
        """Balanced accuracy over the classes `among`; None if the split has none of them."""
        mean = self.class_mean(self.recall, among)
        return None if mean is None else float(mean)

    @property
    def macro_precision(self) -> float:
        """The mean precision of the classes that the split has; 0 for one never answered."""
        return float(np.nan_to_num(self.precision[self.support > 0]).mean())

    def curve(self, goal: Goal) -> Floats:
        """The goal's value at each point of the leading axis."""
        if goal == "accuracy":
            return np.asarray((self.right * self.weights).sum(axis=-1) / self.support.sum())
        return np.asarray(self.class_mean(self.f1 if goal == "macro-f1" else self.recall))

    def score(self, goal: Goal) -> float:
        """The goal's value."""
        return float(self.curve(goal))
