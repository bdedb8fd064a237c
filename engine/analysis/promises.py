"""Thresholds that meet the user's targets on fresh data, for 9 of 10 validation sets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..errors import InputError, unknown
from ..types import Bools, Ints
from .bounds import UnsupportedError, carried, purity_threshold, share_threshold
from .coverage import set_thresholds
from .decision import NEVER, ClassThreshold, Decided, Decision
from .evaluation import Evaluator
from .method import Method
from .predictions import Predictions
from .readings import Reading, as_scored, whole_fit
from .sampling import deal
from .targets import Target, TargetKind, Targets, class_targets

FOLDS = 5
ORDER: list[TargetKind] = ["recall", "precision", "accuracy", "review", "coverage"]
"""Each kind is fitted on the answers that the earlier kinds leave."""


class Promises:
    """Fits one method's thresholds on validation.

    Cross-fitted probabilities do not flatter the model, but their scale is not quite that of the
    whole fit, which ships. A threshold for a share therefore has to hold on both. One for purity
    is found on the first, and moved to where the whole fit keeps as many samples.
    """

    def __init__(self, evaluator: Evaluator, method: Method) -> None:
        self._evaluator, self._method = evaluator, method
        self._split = evaluator.outputs.fit_split
        self._samples = evaluator.samples(self._split)

    def decision(self, targets: Targets, among: Bools | None = None) -> Decision:
        """Fit on validation's samples `among`. Raises InputError if they cannot support it."""
        among = np.ones(len(self._samples.labels), bool) if among is None else among
        decision = Decision()
        for target in sorted(targets, key=lambda target: ORDER.index(target.kind)):
            self._check_outputs(target)
            fit = {
                "recall": self._with_claim,
                "precision": self._with_floor,
                "accuracy": self._with_accuracy,
                "review": self._with_review,
                "coverage": self._with_sets,
            }[target.kind]
            decision = fit(decision, target, among)
        return decision

    def decided(self, targets: Targets, split: str, whole: Decision) -> Decided:
        """What the targets give on a split. `whole` is their `decision`.

        Where that is the only split, each fifth is decided by thresholds from the other four.
        """
        reading = as_scored(self._evaluator, self._method, split)
        if not (targets and self._evaluator.is_only_split(split)):
            return reading.decided(whole)
        fold = deal(self._samples.labels, FOLDS, self._samples.clusters)
        rows = [np.flatnonzero(fold == index) for index in np.unique(fold)]
        parts = []
        for index, scored in zip(np.unique(fold), rows, strict=True):
            try:
                decision = self.decision(targets, fold != index)
            except InputError:
                # The promise needs every sample, so its threshold is at their very edge.
                decision = whole
            parts.append(reading.decided(decision, scored))
        return Decided.join(parts, np.argsort(np.concatenate(rows)))

    def predictions(self, targets: Targets, split: str) -> Predictions:
        """The method's predictions, with the answers that the targets for classes leave."""
        plain = self._evaluator.predictions(self._method, split)
        targets = class_targets(targets)
        if not targets:
            return plain
        decided = self.decided(targets, split, self.decision(targets))
        return replace(plain, answers=decided.answer, confidence=decided.confidence)

    def check(self, targets: Targets) -> None:
        """Raise InputError unless validation supports these targets."""
        self.decision(targets)

    def label(self, target: Target) -> int:
        """The number of the class that a target is about."""
        classes, name = self._evaluator.outputs.classes, str(target.of_class)
        if name not in classes:
            raise unknown("class", name, classes)
        return classes.index(name)

    def _check_outputs(self, target: Target) -> None:
        outputs = self._evaluator.outputs
        if not outputs.has_confidence:
            raise InputError(f"a target {target.kind} needs confidences, which this run lacks")
        if target.kind not in ("accuracy", "review") and not outputs.has_score_vectors:
            raise InputError(f"a target {target.kind} needs the scores of every class")

    @property
    def _cross_fitted(self) -> Reading:
        return as_scored(self._evaluator, self._method, self._split)

    @property
    def _readings(self) -> list[Reading]:
        """Both readings of validation, where they differ. The last is the one that ships."""
        if not self._evaluator.cross_fitted(self._method, self._split):
            return [self._cross_fitted]
        return [self._cross_fitted, whole_fit(self._evaluator, self._method)]

    def _clusters(self, among: Bools) -> Ints | None:
        return None if self._samples.clusters is None else self._samples.clusters[among]

    def _with_claim(self, decision: Decision, target: Target, among: Bools) -> Decision:
        label = self.label(target)
        own = among & (self._samples.labels == label)

        def threshold(reading: Reading) -> float:
            answer = reading.decided(decision, np.flatnonzero(own)).answer
            scores = reading.probabilities()[own, label].astype(np.float64)
            scores[np.isin(answer, [claim.label for claim in decision.claims])] = -np.inf
            scores[answer == label] = np.inf
            return share_threshold(scores, np.ones(len(scores)), target.value, self._clusters(own))

        with _refusing(target, f"{own.sum():,} {target.of_class}"):
            found = min(map(threshold, self._readings))
            if found == -np.inf:
                raise UnsupportedError(None)
        claim = ClassThreshold(label, min(found, NEVER))
        return replace(decision, claims=(*decision.claims, claim))

    def _with_floor(self, decision: Decision, target: Target, among: Bools) -> Decision:
        label, reading = self.label(target), self._cross_fitted
        if len(decision.floors) + 1 == self._samples.classes:
            raise InputError("one class must be left without a target precision, to take the rest")
        answered = among & (reading.decided(decision).answer == label)
        scores = reading.probabilities()[answered, label].astype(np.float64)
        with _refusing(target, f"{answered.sum():,} answered as {target.of_class}"):
            found = purity_threshold(
                scores,
                self._samples.labels[answered] == label,
                self._samples.weights[answered],
                target.value,
                self._clusters(answered),
            )
        if found and label in [claim.label for claim in decision.claims]:
            raise InputError(
                f"validation cannot support both that recall and that precision of"
                f" {target.of_class}; lower one"
            )
        shipped = self._readings[-1].probabilities()[answered, label].astype(np.float64)
        floor = ClassThreshold(label, carried(found, scores, shipped))
        return replace(decision, floors=(*decision.floors, floor))

    def _with_accuracy(self, decision: Decision, target: Target, among: Bools) -> Decision:
        so_far = self._cross_fitted.decided(decision)
        with _refusing(target, f"{among.sum():,} samples"):
            found = purity_threshold(
                so_far.confidence[among],
                (so_far.answer == self._samples.labels)[among],
                self._samples.weights[among],
                target.value,
                self._clusters(among),
            )
        shipped = self._readings[-1].decided(decision).confidence[among]
        found = carried(found, so_far.confidence[among], shipped)
        return replace(decision, threshold=max(found, 0.0))

    def _with_review(self, decision: Decision, target: Target, among: Bools) -> Decision:
        weights, clusters = self._samples.weights[among], self._clusters(among)
        confidences = (reading.decided(decision).confidence[among] for reading in self._readings)
        with _refusing(target, f"{among.sum():,} samples"):
            found = min(
                share_threshold(c, weights, 1 - target.value, clusters) for c in confidences
            )
        return replace(decision, threshold=max(found, 0.0))

    def _with_sets(self, decision: Decision, target: Target, among: Bools) -> Decision:
        samples, counts = self._samples, self._evaluator.outputs.train_counts
        trained = np.ones(samples.classes, bool) if counts is None else counts > 0
        with _refusing(target, f"{among.sum():,} samples"):
            found = set_thresholds(self._readings, decision, samples, among, trained, target.value)
        return replace(decision, set_thresholds=found)


@contextmanager
def _refusing(target: Target, has: str) -> Iterator[None]:
    """Say why a target cannot be promised."""
    try:
        yield
    except UnsupportedError as error:
        article = "an" if target.kind == "accuracy" else "a"
        kind = "share to review" if target.kind == "review" else target.kind
        wanted = f"{article} {kind} of {target.value:g}"
        if error.needed is None:
            raise InputError(f"validation has {has}, and no threshold gives {wanted}") from None
        raise InputError(f"validation has {has}; {wanted} needs about {error.needed:,}") from None
