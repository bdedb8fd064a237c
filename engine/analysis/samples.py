"""The labelled samples that a figure is measured on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..types import Floats, Ints
from .sampling import stratified_order
from .sampling_error import ClusterCells, sums
from .tally import Tally, class_weights


@dataclass(frozen=True)
class Samples:
    labels: Ints
    classes: int
    mix: Floats | None = None
    """The class shares that weigh accuracy, precision and F1."""
    clusters: Ints | None = None
    """Samples with one number are dependent, such as one patient's."""

    @cached_property
    def support(self) -> Ints:
        return np.bincount(self.labels, minlength=self.classes)

    @cached_property
    def weights(self) -> Floats:
        """Per sample, summing to 1."""
        return self.class_weights[self.labels]

    @cached_property
    def class_weights(self) -> Floats:
        """The weight of one sample of each class."""
        return class_weights(self.support, self.mix) / len(self.labels)

    def tally(self, answers: Ints) -> Tally:
        return Tally.of(answers, self.labels, self.classes, self.mix)

    def class_means(self, values: Floats) -> Floats:
        """Per class; 0 for one that has no samples."""
        return sums(self.labels, values, self.classes) / np.maximum(self.support, 1)

    @cached_property
    def stratified_order(self) -> Ints:
        return stratified_order(self.labels)

    @cached_property
    def cluster_index(self) -> Ints:
        """Each sample's cluster, counted from 0."""
        if self.clusters is None:
            return np.arange(len(self.labels))
        return np.unique(self.clusters, return_inverse=True)[1]

    @cached_property
    def leverage(self) -> Floats:
        """For each sample, the share of its class that lies in its cluster."""
        if self.clusters is None:
            return 1 / self.support[self.labels]
        cell = ClusterCells.of(self.labels, self.classes, self.cluster_index).index
        return np.bincount(cell)[cell] / self.support[self.labels]

    @cached_property
    def class_cluster_sizes(self) -> Floats:
        """Per class, how many of its samples share a sample's cluster, on average."""
        return np.maximum(sums(self.labels, self.leverage, self.classes), 1)

    @cached_property
    def _centring(self) -> tuple[Floats, Floats]:
        spread = self.leverage < 1
        return spread.astype(np.float64), np.where(spread, 1 - self.leverage, 1) ** -0.5

    def within_classes(self, terms: Floats, class_means: Floats) -> Floats:
        """Centre terms on their class's mean, scaled so that their squares are unbiased.

        The scale is Bell and McCaffrey's (2002). A class of one sample or cluster shows no
        spread, so its terms stay as they are, which errs on the wide side.
        """
        centred, scale = self._centring
        return (terms - class_means[self.labels] * centred) * scale
