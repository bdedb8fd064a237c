"""From a classifier's answers and their probabilities to what is finally said, and how surely."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..types import Array, Bools, Floats, Ints
from .blocks import map_blocks
from .predictions import Predictions

NEVER = 2.0
"""A threshold that no probability reaches."""


@dataclass(frozen=True)
class PackedSets:
    """A prediction set for each sample, at eight classes to a byte."""

    bits: Array
    classes: int

    @classmethod
    def of(cls, probabilities: Floats, thresholds: Floats, answer: Ints) -> "PackedSets":
        """Each answer, and the classes that reach their threshold."""
        bar = thresholds.astype(probabilities.dtype)

        def block(rows: slice) -> Array:
            sets = probabilities[rows] >= bar
            sets[np.arange(len(sets)), answer[rows]] = True
            return np.packbits(sets, axis=1, bitorder="little")

        return cls(np.concatenate(map_blocks(block, len(answer), len(bar))), len(bar))

    def hold(self, labels: Ints) -> Bools:
        """Whether each sample's set holds its label."""
        return np.asarray(self.bits[np.arange(len(labels)), labels // 8] >> labels % 8 & 1, bool)

    @property
    def sizes(self) -> Ints:
        return np.asarray(np.bitwise_count(self.bits).sum(axis=1, dtype=np.int32))


@dataclass(frozen=True)
class Decided:
    """What a model says of each sample."""

    answer: Ints
    """The number of the class."""
    confidence: Floats
    """That class's calibrated probability. Another class's may be higher."""
    accepted: Bools
    """False where the sample should go to review; all True if no such target was set."""
    packed_sets: PackedSets | None = None

    @cached_property
    def sets(self) -> Bools | None:
        """(samples, classes): the classes that it may be; None if no coverage was set."""
        if (packed := self.packed_sets) is None:
            return None
        return np.unpackbits(packed.bits, 1, packed.classes, bitorder="little").view(bool)

    @classmethod
    def join(cls, parts: list["Decided"], order: Ints) -> "Decided":
        """The parts' samples one after another, then put in `order`."""
        sets = parts[0].packed_sets
        bits = [part.packed_sets.bits for part in parts if part.packed_sets]
        return cls(
            np.concatenate([part.answer for part in parts])[order],
            np.concatenate([part.confidence for part in parts])[order],
            np.concatenate([part.accepted for part in parts])[order],
            sets and replace(sets, bits=np.concatenate(bits)[order]),
        )


class ClassThreshold(NamedTuple):
    """A class's number, and a probability of it."""

    label: int
    probability: float


@dataclass(frozen=True)
class Decision:
    """Thresholds that keep the user's promises. Without any, the classifier's answer stands."""

    claims: tuple[ClassThreshold, ...] = ()
    """For recall: the class is answered wherever it is this likely. Earlier ones come first."""
    floors: tuple[ClassThreshold, ...] = ()
    """For precision: the class is not answered where it is less likely. The likeliest class
    without a floor is answered instead."""
    threshold: float | None = None
    """The confidence below which a sample goes to review."""
    set_thresholds: Floats | None = None
    """For each class, the probability at which it joins the answer in the prediction set."""

    @property
    def changes_answers(self) -> bool:
        return bool(self.claims or self.floors)

    @property
    def needs_probabilities(self) -> bool:
        return self.changes_answers or self.set_thresholds is not None

    def apply(self, predictions: Predictions, probabilities: Floats | None) -> Decided:
        """Decide each sample. `probabilities` may be None unless it `needs_probabilities`."""
        answer, confidence, sets = predictions.answers, predictions.confidence, None
        if self.changes_answers:
            assert probabilities is not None
            answer = self._revised(answer.copy(), probabilities)
            changed = np.flatnonzero(answer != predictions.answers)
            confidence = confidence.copy()
            confidence[changed] = probabilities[changed, answer[changed]]
        if self.set_thresholds is not None:
            assert probabilities is not None
            sets = PackedSets.of(probabilities, self.set_thresholds, answer)
        if self.threshold is None:
            return Decided(answer, confidence, np.ones(len(answer), bool), sets)
        return Decided(answer, confidence, confidence >= self.threshold, sets)

    def _revised(self, answer: Ints, probabilities: Floats) -> Ints:
        claimed = np.zeros(len(answer), bool)
        for label, probability in self.claims:
            answer[(probabilities[:, label] >= probability) & ~claimed] = label
            claimed |= answer == label
        for label, probability in self.floors:
            doubted = np.flatnonzero((answer == label) & (probabilities[:, label] < probability))
            others = probabilities[doubted]
            others[:, [floor.label for floor in self.floors]] = -1
            answer[doubted] = others.argmax(axis=1)
        return answer
