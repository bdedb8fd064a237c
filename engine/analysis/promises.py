"""Thresholds that meet the user's targets on fresh data, for 9 of 10 validation sets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..errors import InputError, unknown
from ..types import Bools, Floats, Ints
from .bounds import UnsupportedError, purity_threshold, share_threshold
from .decision import ClassThreshold, Decided, Decision
from .evaluation import Evaluator
from .method import Method
from .predictions import Predictions
from .sampling import deal
from .targets import Target, TargetKind, Targets

NEVER = 2.0
"""A threshold that no probability reaches."""
FOLDS = 5
ORDER: list[TargetKind] = ["recall", "precision", "accuracy", "review", "coverage"]
"""Each kind is fitted on the answers that the earlier kinds leave."""


class Promises:
    """Fits one method's thresholds, on validation's cross-fitted probabilities."""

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
            so_far = self._apply(decision, self._split)
            if target.kind == "recall":
                decision = self._with_claim(decision, target, so_far.answer, among)
            elif target.kind == "precision":
                decision = self._with_floor(decision, target, so_far.answer, among)
            elif target.kind == "coverage":
                decision = self._with_sets(decision, target, so_far.answer, among)
            else:
                decision = self._with_threshold(decision, target, so_far, among)
        return decision

    def decided(self, targets: Targets, split: str, whole: Decision) -> Decided:
        """What the targets give on a split. `whole` is their `decision`.

        Where that is the only split, each fifth is decided by thresholds from the other four.
        """
        if not (targets and self._evaluator.is_only_split(split)):
            return self._apply(whole, split)
        fold = deal(self._samples.labels, FOLDS, self._samples.clusters)
        rows = [np.flatnonzero(fold == index) for index in np.unique(fold)]
        parts = []
        for index, scored in zip(np.unique(fold), rows, strict=True):
            try:
                decision = self.decision(targets, fold != index)
            except InputError:
                # The promise needs every sample, so its threshold is at their very edge.
                decision = whole
            parts.append(self._apply(decision, split, scored))
        return Decided.join(parts, np.argsort(np.concatenate(rows)))

    def predictions(self, targets: Targets, split: str) -> Predictions:
        """The method's predictions, with the answers that the targets for classes leave."""
        plain = self._evaluator.predictions(self._method, split)
        targets = tuple(target for target in targets if target.of_class is not None)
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

    def _apply(self, decision: Decision, split: str, rows: Ints | slice = slice(None)) -> Decided:
        predictions = self._evaluator.predictions(self._method, split)
        probabilities = None
        if decision.needs_probabilities:
            probabilities = self._evaluator.probabilities(self._method, split)[rows]
        some = Predictions(predictions.answers[rows], predictions.confidence[rows])
        return decision.apply(some, probabilities)

    @property
    def _probabilities(self) -> Floats:
        return self._evaluator.probabilities(self._method, self._split)

    def _clusters(self, among: Bools) -> Ints | None:
        return None if self._samples.clusters is None else self._samples.clusters[among]

    def _with_claim(
        self, decision: Decision, target: Target, answer: Ints, among: Bools
    ) -> Decision:
        label = self.label(target)
        own = among & (self._samples.labels == label)
        scores = self._probabilities[own, label].astype(np.float64)
        scores[np.isin(answer[own], [claim.label for claim in decision.claims])] = -np.inf
        scores[answer[own] == label] = np.inf
        with _refusing(target, f"{own.sum():,} {target.of_class}"):
            found = share_threshold(scores, np.ones(len(scores)), target.value, self._clusters(own))
            if found == -np.inf:
                raise UnsupportedError(None)
        claim = ClassThreshold(label, min(found, NEVER))
        return replace(decision, claims=(*decision.claims, claim))

    def _with_floor(
        self, decision: Decision, target: Target, answer: Ints, among: Bools
    ) -> Decision:
        label = self.label(target)
        if len(decision.floors) + 1 == self._samples.classes:
            raise InputError("one class must be left without a target precision, to take the rest")
        answered = among & (answer == label)
        with _refusing(target, f"{answered.sum():,} answered as {target.of_class}"):
            found = purity_threshold(
                self._probabilities[answered, label].astype(np.float64),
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
        return replace(decision, floors=(*decision.floors, ClassThreshold(label, found)))

    def _with_threshold(
        self, decision: Decision, target: Target, so_far: Decided, among: Bools
    ) -> Decision:
        confidence, weights = so_far.confidence[among], self._samples.weights[among]
        clusters = self._clusters(among)
        with _refusing(target, f"{among.sum():,} samples"):
            if target.kind == "review":
                found = share_threshold(confidence, weights, 1 - target.value, clusters)
            else:
                right = (so_far.answer == self._samples.labels)[among]
                found = purity_threshold(confidence, right, weights, target.value, clusters)
        return replace(decision, threshold=max(found, 0.0))

    def _with_sets(
        self, decision: Decision, target: Target, answer: Ints, among: Bools
    ) -> Decision:
        """The score is a class's probability over its prevalence (Ding et al., 2025)."""
        rows = np.flatnonzero(among)
        labels = self._samples.labels[rows]
        scores = self._probabilities[rows, labels] / self._prevalence[labels]
        scores[answer[rows] == labels] = np.inf
        overall, by_class = self._samples.weights[rows], 1 / np.bincount(labels)[labels]
        with _refusing(target, f"{len(rows):,} samples"):
            found = min(
                share_threshold(scores, weights, target.value, self._clusters(among))
                for weights in (overall, by_class)
            )
        return replace(decision, set_thresholds=np.clip(found * self._prevalence, 0, NEVER))

    @cached_property
    def _prevalence(self) -> Floats:
        """Each class's mean probability, which is smooth where its count is 0 or 1."""
        weights = self._samples.weights.astype(self._probabilities.dtype)
        return np.maximum(weights @ self._probabilities, 1e-12, dtype=np.float64)


@contextmanager
def _refusing(target: Target, has: str) -> Iterator[None]:
    """Say why a target cannot be promised."""
    try:
        yield
    except UnsupportedError as error:
        article = "an" if target.kind == "accuracy" else "a"
        wanted = f"{article} {target.kind} of {target.value:g}"
        if error.needed is None:
            raise InputError(f"validation has {has}, and no threshold gives {wanted}") from None
        raise InputError(f"validation has {has}; {wanted} needs about {error.needed:,}") from None
