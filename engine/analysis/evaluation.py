"""The one path from a method and a split to predictions. Screen, report and export all take it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..errors import InputError, lookup, unknown
from ..types import Bools, Floats, Ints
from . import tau as taus
from .accuracy import Accuracy, balancing_weights
from .calibrators import CALIBRATORS, Calibration, Evidence
from .classifiers import CLASSIFIERS, available, too_thin
from .intervals import Gain, paired_gain
from .outputs import UNKNOWN, Outputs
from .predictions import Predictions, top_class
from .reliability import BINNINGS, BINS, Reliability, reliability
from .sampling import halves
from .scores import Scores
from .selective import TARGET_ACCURACY, RiskCoverage, Selection

MAX_BINS = 1000
MIXES = ("split", "balanced")
THIN_NOTE = "validation is too thin to choose τ by, so τ = 1 as in the papers"


@dataclass(frozen=True)
class Method:
    """A parameter left as None is chosen on validation."""

    inference: str = "softmax"
    classifier: str = "joint"
    calibrator: str = "none"
    tau: float | None = None
    temperature: float | None = None

    @property
    def uncalibrated(self) -> "Method":
        return replace(self, calibrator="none", temperature=None)

    @property
    def family(self) -> "Method":
        """Just the inference and the classifier."""
        return Method(self.inference, self.classifier)


@dataclass(frozen=True)
class Scoring:
    """How calibration is fitted and measured."""

    bins: int = BINS
    binning: str = "width"
    mix: str = "split"
    """'balanced' weighs every class equally, in fits and in ECE, NLL, Brier and coverage."""
    target_accuracy: float = TARGET_ACCURACY

    def __post_init__(self) -> None:
        lookup("binning", self.binning, dict.fromkeys(BINNINGS))
        lookup("mix", self.mix, dict.fromkeys(MIXES))
        if not 1 <= self.bins <= MAX_BINS:
            raise InputError(f"bins must be between 1 and {MAX_BINS:,}, not {self.bins}")
        if not 0 < self.target_accuracy <= 1:
            raise InputError(
                f"the target accuracy is a fraction such as 0.99, not {self.target_accuracy:g}"
            )


@dataclass(frozen=True)
class Fitted:
    tau: float | None
    calibration: Calibration


Fold = bool | None
"""One half of the fitting split, or None for all of it."""


class Evaluator:
    """Fits and scores methods on one set of outputs, remembering recent answers."""

    def __init__(self, outputs: Outputs, scoring: Scoring | None = None) -> None:
        self.outputs, self.scoring = outputs, scoring or Scoring()
        self._paths: dict[tuple[Method, str], taus.TauPath] = {}
        # Per instance, so that the caches go when the evaluator does.
        self._head_scores = lru_cache(32)(outputs.scores)
        self._fits = lru_cache(512)(self._fit)
        self.predictions = lru_cache(24)(self._predictions)
        self._best_taus = lru_cache(64)(self._best_tau)
        self.tau_curve = lru_cache(8)(self._tau_curve)

    @cached_property
    def families(self) -> list[Method]:
        outputs = self.outputs
        return [Method(i, c) for i in outputs.members for c in available(outputs, i)]

    @cached_property
    def calibrators(self) -> list[str]:
        return [n for n, c in CALIBRATORS.items() if self.outputs.scored or not c.needs_scores]

    def check(self, method: Method) -> Method:
        """The method, or an error that says what these outputs lack for it."""
        lookup("inference for this run", method.inference, self.outputs.members)
        classifier = lookup("classifier", method.classifier, CLASSIFIERS)
        if method.family not in self.families:
            raise InputError(f"{method.classifier} needs {classifier.needs}, which this run lacks")
        if method.calibrator not in self.calibrators:
            raise unknown("calibrator for this run", method.calibrator, self.calibrators)
        if method.tau is not None and not classifier.has_tau:
            raise InputError(f"{method.classifier} has no τ")
        if method.tau is not None and not 0 <= method.tau <= taus.RANGES[-1]:
            raise InputError(f"τ must be between 0 and {taus.RANGES[-1]}, not {method.tau}")
        return method

    def supports(self, method: Method, split: str) -> bool:
        head, outputs = CLASSIFIERS[method.classifier].head, self.outputs
        if not outputs.scored:
            return split in outputs.splits
        return all(outputs.has_scores(m, head, split) for m in outputs.members[method.inference])

    @cached_property
    def pick(self) -> Method:
        """The family with the best balanced accuracy on validation, calibrated.

        Where that split is also the one reported, luck would win, so a gain must be beyond noise.
        """
        split = self.outputs.fit_split
        best = max(self.families, key=lambda family: self.accuracy(family, split).balanced)
        if self._only_split(split) and self.gain(best, split).within_noise:
            best = Method()
        return replace(best, calibrator=self.calibrators[1])

    def fit(self, method: Method, fold: Fold = None) -> Fitted:
        return self._fits(method, fold)

    def parameters(self, method: Method) -> Fitted:
        """Its τ, T and note, without fitting whatever refines them."""
        refined = CALIBRATORS[method.calibrator].refines
        return self.fit(method if refined == "none" else replace(method, calibrator=refined))

    def best_tau(self, family: Method, fold: Fold = None) -> tuple[float, int]:
        """Validation's τ, and the slider range that holds it."""
        return self._best_taus(family, fold)

    def cross_fitted(self, method: Method, split: str) -> bool:
        """Whether each half of `split` is scored by parameters fitted on the other half."""
        fits_tau = CLASSIFIERS[method.classifier].has_tau and method.tau is None
        fits_calibration = method.calibrator != "none" and method.temperature is None
        return (fits_tau or fits_calibration) and self._only_split(split)

    def folds(self, method: Method, split: str) -> list[tuple[Fitted, Ints | None]]:
        """Each fit that scores `split`, with the rows that it scores (None for all)."""
        if not self.cross_fitted(method, split):
            return [(self.fit(method), None)]
        return [(self.fit(method, h), np.flatnonzero(~self._rows(h))) for h in (True, False)]

    def evidence(
        self, method: Method, tau: float | None, split: str, rows: Ints | None
    ) -> Evidence:
        outputs = self.outputs
        if not outputs.scored:
            given = (outputs.arrays[f"{split}/{name}"] for name in ("predictions", "confidences"))
            return Predictions(*(a if rows is None else a[rows] for a in given))
        classifier = CLASSIFIERS[method.classifier]
        members = tuple(
            (self._head_scores(m, classifier.head, split), classifier.columns(outputs, m, tau or 0))
            for m in outputs.members[method.inference]
        )
        return Scores(members, rows=rows)

    def predicted(self, method: Method, split: str) -> Ints:
        """The classes alone: instant once the τ curve of this split is known."""
        keeps = CALIBRATORS[method.calibrator].keeps_predictions
        if not keeps or self.cross_fitted(method.uncalibrated, split):
            return self.predictions(method, split).predicted
        tau = self.fit(method.uncalibrated).tau
        path = self._paths.get((method.family, split))
        if path and tau is not None and (index := taus.grid_index(tau)) is not None:
            return path.predicted(index)
        evidence = self.evidence(method, tau, split, None)
        return top_class(evidence) if isinstance(evidence, Scores) else evidence.predicted

    def accuracy(self, method: Method, split: str) -> Accuracy:
        labels = self.outputs.labels(split)
        return Accuracy.of(self.predicted(method, split), labels, len(self.outputs.classes))

    def gain(self, method: Method, split: str) -> Gain:
        """In balanced accuracy, over `joint`."""
        weights = balancing_weights(self.outputs.labels(split))
        return paired_gain(self.right(method, split), self.right(Method(), split), weights)

    def right(self, method: Method, split: str) -> Bools:
        right: Bools = self.predictions(method, split).predicted == self.outputs.labels(split)
        return right

    def weights(self, labels: Ints) -> Floats:
        balanced = self.scoring.mix == "balanced"
        return balancing_weights(labels) if balanced else np.full(len(labels), 1 / len(labels))

    def reliability(
        self, method: Method, split: str, among: Bools | slice = slice(None)
    ) -> Reliability:
        confidence = self.predictions(method, split).confidence
        right = self.right(method, split)
        weights = self.weights(self.outputs.labels(split))
        scoring = self.scoring
        return reliability(
            confidence[among], right[among], scoring.bins, scoring.binning, weights[among]
        )

    def risk_coverage(
        self, method: Method, split: str, among: Bools | slice = slice(None)
    ) -> RiskCoverage:
        confidence = self.predictions(method, split).confidence
        right = self.right(method, split)
        weights = self.weights(self.outputs.labels(split))
        return RiskCoverage.of(confidence[among], right[among], weights[among])

    def selection(self, method: Method, split: str, threshold: float | None = None) -> Selection:
        """What `threshold` leaves of a split; by default, validation's for the target accuracy."""

        def chosen(fold: Fold) -> float | None:
            curve = self.risk_coverage(method, self.outputs.fit_split, self._rows(fold))
            return curve.threshold_for(self.scoring.target_accuracy)

        confidence = self.predictions(method, split).confidence
        bar = np.full(len(confidence), np.nan)
        if threshold is None and self._only_split(split):
            for half in (True, False):
                bar[~self._rows(half)] = chosen(half)
            threshold = chosen(None)
        else:
            bar[:] = threshold = chosen(None) if threshold is None else threshold
        weights = self.weights(self.outputs.labels(split))
        return Selection.of(threshold, confidence >= bar, self.right(method, split), weights)

    def notes(self, method: Method) -> list[str]:
        thin = CLASSIFIERS[method.classifier].has_tau and method.tau is None and self.thin
        return [
            note for note in (thin and THIN_NOTE, self.parameters(method).calibration.note) if note
        ]

    @cached_property
    def thin(self) -> bool:
        return too_thin(self.outputs)

    def _only_split(self, split: str) -> bool:
        outputs = self.outputs
        alone = split == outputs.fit_split == outputs.test_split
        return alone and 0 < int(self._first_half.sum()) < len(self._first_half)

    @cached_property
    def _first_half(self) -> Bools:
        return halves(self.outputs.labels(self.outputs.fit_split))

    def _rows(self, fold: Fold) -> Bools:
        return np.ones_like(self._first_half) if fold is None else self._first_half == fold

    def _fit(self, method: Method, fold: Fold) -> Fitted:
        tau, split = method.tau, self.outputs.fit_split
        if tau is None and CLASSIFIERS[method.classifier].has_tau:
            tau = self.best_tau(method.family, fold)[0]
        if method.temperature is not None or method.calibrator == "none":
            return Fitted(tau, Calibration(method.temperature or 1.0))
        rows = None if fold is None else np.flatnonzero(self._rows(fold))
        labels = self.outputs.labels(split)[self._rows(fold)]
        evidence = self.evidence(method, tau, split, rows)
        calibrator = CALIBRATORS[method.calibrator]
        start = self.fit(replace(method, calibrator=calibrator.refines), fold).calibration
        return Fitted(tau, calibrator.fit(start, evidence, labels, self.weights(labels)))

    def _predictions(self, method: Method, split: str) -> Predictions:
        folds, parts = self.folds(method, split), []
        for fitted, rows in folds:
            labels = None if split == UNKNOWN else self.outputs.labels(split)
            if labels is not None and rows is not None:
                labels = labels[rows]
            evidence = self.evidence(method, fitted.tau, split, rows)
            parts.append(fitted.calibration.predict(evidence, labels))
        if len(parts) == 1:
            return parts[0]
        return Predictions.join(parts, np.argsort(np.concatenate([rows for _, rows in folds])))

    def _best_tau(self, family: Method, fold: Fold) -> tuple[float, int]:
        if self.thin:
            return 1.0, taus.RANGES[0]
        split = self.outputs.fit_split
        return taus.best_tau(lambda to: np.asarray(self.tau_curve(family, split, to, fold).means()))

    def _tau_curve(self, family: Method, split: str, limit: int, fold: Fold) -> Accuracy:
        """Accuracy at each grid point from 0 to `limit`."""
        outputs, classifier = self.outputs, CLASSIFIERS[family.classifier]
        grid = taus.GRID[: limit * taus.STEPS_PER_UNIT + 1]
        labels = outputs.labels(split)
        among = np.ones(len(labels), bool) if fold is None else self._rows(fold)
        member, *others = outputs.members[family.inference]
        if others:
            # A mean of probabilities can change its winner back and forth, so nothing is skipped.
            rows, points = np.flatnonzero(among), []
            for tau in grid:
                scores = self.evidence(family, tau, split, rows)
                assert isinstance(scores, Scores)
                points.append(Accuracy.of(top_class(scores), labels[rows], scores.classes))
            return Accuracy(np.stack([point.right for point in points]), points[0].support)
        if (family, split) not in self._paths:
            columns = classifier.columns(outputs, member, taus.GRID[:, None])
            z = self._head_scores(member, classifier.head, split)
            self._paths[family, split] = taus.TauPath(z, columns)
        whole = self._paths[family, split].accuracy(labels, among)
        return Accuracy(whole.right[: len(grid)].copy(), whole.support)
