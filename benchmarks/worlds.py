"""Generated classification problems whose truth is known, for simulations through the API."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import ltui
from engine.analysis.samples import Samples


@dataclass(frozen=True)
class World:
    """Gaussian classes, and a linear model of them that was trained on a long tail."""

    classes: int
    traffic: str = "long-tailed"
    """The classes' shares in use: as in training, or 'balanced'."""
    bias: float = 1.0
    """The weight of the log training shares in the logits: 1 after a plain loss, 0 after a
    prior-corrected one."""
    growth: float = 0.0
    """Each class's weights grow with this power of its training count."""
    flaw: float = 0.0
    """How far the weights point away from their classes."""
    sharpness: float = 1.5
    imbalance: float = 50.0
    ease: float = 0.0
    """Added to the distance of the classes from the origin."""
    given: str = "logits"
    """What ltui gets: 'logits' and counts, 'logits alone', 'weight' too, or 'features'."""

    @cached_property
    def train_counts(self):
        return np.geomspace(8 * self.imbalance, 8, self.classes).round().astype(int)

    @cached_property
    def train_shares(self):
        return self.train_counts / self.train_counts.sum()

    @cached_property
    def shares(self):
        even = np.full(self.classes, 1 / self.classes)
        return even if self.traffic == "balanced" else self.train_shares

    @cached_property
    def means(self):
        width = min(max(self.classes, 4), 32)
        directions = np.random.default_rng(0).normal(size=(self.classes, width))
        if self.classes <= width:
            directions = np.eye(width)[: self.classes] + 0.3 * directions / width**0.5
        distance = 1.2 + 0.5 * np.log(self.classes) + self.ease
        return distance * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    @cached_property
    def head(self):
        noise = np.random.default_rng(1).normal(size=self.means.shape) / self.means.shape[1] ** 0.5
        lengths = (self.train_counts / np.median(self.train_counts))[:, None] ** self.growth
        logs = np.log(self.train_shares)
        return {
            "weight": self.sharpness * lengths * (self.means + self.flaw * noise),
            "bias": self.sharpness * self.bias * (logs - logs.mean()),
        }

    def features(self, rng, labels):
        return self.means[labels] + rng.normal(size=(len(labels), self.means.shape[1]))

    def inputs(self, rng, labels):
        """What the model's user would give to `decide`."""
        features = self.features(rng, labels)
        return features if self.given == "features" else self._scores(features)

    def logits(self, inputs):
        return self._scores(inputs) if self.given == "features" else inputs

    def _scores(self, features):
        return features @ self.head["weight"].T + self.head["bias"]

    def each(self, count):
        """Labels, so many of each class."""
        return np.repeat(np.arange(self.classes), count)

    def validated(self, rng, size, splits=("val", "test"), **options):
        """Analyse a new validation set.

        `size` is a number of samples of the traffic, or a list of each class's count. The mix
        then states the traffic.
        """
        if isinstance(size, int):
            labels = rng.choice(self.classes, size, p=self.shares)
        else:
            labels, options["mix"] = self.each(size), self.shares.tolist()
        kind = "features" if self.given == "features" else "logits"
        arrays = {}
        for split in splits:
            own = labels if split == splits[0] else self.each(2)
            arrays |= {f"{split}_{kind}": self.inputs(rng, own), f"{split}_labels": own}
        if self.given == "features":
            trained = self.each(self.train_counts)
            arrays |= {"train_features": self.features(rng, trained), "train_labels": trained}
        elif self.given != "logits alone":
            arrays["train_counts"] = self.train_counts
        if self.given in ("weight", "features"):
            arrays |= self.head
        return ltui.analyse(arrays, **options)

    @cached_property
    def fresh(self):
        """Inputs that stand for the truth, and their samples, weighed as in use."""
        size = 40_000 if self.classes <= 20 else 15_000
        labels = self.each((size * (self.shares + 1 / self.classes) / 2).astype(int))
        inputs = self.inputs(np.random.default_rng(2), labels)
        return inputs, Samples(labels, self.classes, self.shares)
