"""The one path from a method and a split to predictions. Screen, report and export all take it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..types import Bools, Floats, Ints
from .calibrators import CALIBRATORS
from .classifiers import CLASSIFIERS
from .fitting import Fitted, Fitter
from .intervals import Gain, paired_gain
from .method import AS_TRAINED, Method, Scoring
from .outputs import Outputs
from .predictions import Predictions
from .reliability import Reliability, reliability
from .repertoire import Repertoire
from .samples import Samples
from .selective import RiskCoverage
from .tally import Tally


@dataclass(frozen=True, eq=False)
class Outcome:
    """Predictions beside the truth."""

    predictions: Predictions
    samples: Samples
    scoring: Scoring

    @cached_property
    def right(self) -> Bools:
        return np.asarray(self.predictions.answers == self.samples.labels)

    @cached_property
    def tally(self) -> Tally:
        return self.samples.tally(self.predictions.answers)

    def mean(self, values: Floats | Bools) -> float:
        """The mean of a value per sample, under the mix."""
        return float((values * self.samples.weights).sum())

    def reliability(self, among: Bools | slice = slice(None)) -> Reliability:
        clusters = self.samples.clusters
        return reliability(
            self.predictions.confidence[among],
            self.right[among],
            self.scoring.bins,
            self.scoring.binning,
            self.samples.weights[among],
            self.predictions.answers[among],
            None if clusters is None else clusters[among],
        )

    def risk_coverage(self) -> RiskCoverage:
        return RiskCoverage.of(self.predictions.confidence, self.right, self.samples.weights)


class Portion(NamedTuple):
    """Some rows of a split (None for all), and the fit that scores them."""

    fitted: Fitted
    rows: Ints | None


class Evaluator:
    """Scores methods on the splits of one set of outputs, never on what they were fitted on."""

    def __init__(
        self, outputs: Outputs, scoring: Scoring | None = None, repertoire: Repertoire | None = None
    ) -> None:
        self.outputs, self.scoring = outputs, scoring or Scoring()
        self.repertoire = repertoire or Repertoire(outputs)
        self.fitter = Fitter(self.repertoire, self.scoring)
        # Per instance, so that the caches go when the evaluator does.
        self.samples = lru_cache(8)(lambda split: self.scoring.samples(outputs, split))
        self.predictions = lru_cache(24)(self._predictions)
        self.probabilities = lru_cache(2)(self._probabilities)

    def rescored(self, scoring: Scoring) -> "Evaluator":
        """The same outputs under another goal or mix, sharing what does not depend on those."""
        if scoring == self.scoring:
            return self
        return Evaluator(self.outputs, scoring, self.repertoire)

    def answers(self, method: Method, split: str) -> Ints:
        """The answers alone, which mostly need no calibration and no pass over the scores."""
        if not CALIBRATORS[method.calibrator].keeps_answers:
            return self.predictions(method, split).answers
        portions = self.portions(method.calibrated("none"), split)
        answers = np.empty(len(self.outputs.labels(split)), np.int64)
        for fitted, rows in portions:
            among = slice(None) if rows is None else rows
            answers[among] = self.repertoire.answers(method.family, fitted.tau, split)[among]
        return answers

    def tally(self, method: Method, split: str) -> Tally:
        return self.samples(split).tally(self.answers(method, split))

    def outcome(self, method: Method, split: str) -> Outcome:
        return Outcome(self.predictions(method, split), self.samples(split), self.scoring)

    def gain(self, answers: Ints, split: str, baseline: Method = AS_TRAINED) -> Gain:
        """What some answers gain in the goal, over another method's."""
        theirs = self.answers(baseline, split)
        return paired_gain(self.scoring.goal, answers, theirs, self.samples(split))

    def is_only_split(self, split: str) -> bool:
        """Whether one split must serve both to choose and to report."""
        if self.outputs.role(split) == "scored-earlier":
            return True
        return split == self.outputs.fit_split == self.outputs.test_split

    def cross_fitted(self, method: Method, split: str) -> bool:
        """Whether each half of `split` is scored by parameters fitted on the other half.

        That holds for a calibrator on validation; and for τ too, where there is no other split.
        """
        if split != self.outputs.fit_split or not self.fitter.has_halves:
            return False
        fits_tau = CLASSIFIERS[method.classifier].has_tau and method.tau is None
        fits_calibration = method.calibrator != "none" and method.temperature is None
        return fits_calibration or (fits_tau and self.is_only_split(split))

    def portions(self, method: Method, split: str) -> list[Portion]:
        """Each fit that scores `split`, with the rows that it scores."""
        fitter = self.fitter
        if not self.cross_fitted(method, split):
            return [Portion(fitter.fit(method), None)]
        if not self.is_only_split(split):
            method = replace(method, tau=fitter.tau(method))
        return [Portion(fitter.fit(method, h), np.flatnonzero(~fitter.rows(h))) for h in (0, 1)]

    def _predictions(self, method: Method, split: str) -> Predictions:
        portions = self.portions(method, split)
        parts = [self._predict_portion(method, split, portion) for portion in portions]
        if len(parts) == 1:
            return parts[0]
        return Predictions.join(parts, np.argsort(np.concatenate([p.rows for p in portions])))

    def _predict_portion(self, method: Method, split: str, portion: Portion) -> Predictions:
        (fitted, rows), calibration = portion, portion.fitted.calibration
        among = slice(None) if rows is None else rows
        if calibration.curve is not None and rows is None:
            # The predictions under the curve are those of another row, and likely known.
            refined = method.calibrated(CALIBRATORS[method.calibrator].refines)
            start = self.fitter.fit(refined).calibration
            if calibration.temperature == start.temperature and not calibration.columns:
                return calibration.predict(self.predictions(refined, split))
        labels = self.outputs.samples(split, "labels")
        answers = None
        if calibration.unadjusted:
            answers = self.repertoire.answers(method.family, fitted.tau, split)[among]
        evidence = self.repertoire.evidence(method, fitted.tau, split, rows)
        return calibration.predict(evidence, None if labels is None else labels[among], answers)

    def _probabilities(self, method: Method, split: str) -> Floats:
        """Every class's probability: (samples, classes). It is large, so ask only at need."""
        portions = self.portions(method, split)
        parts = (
            fitted.calibration.probabilities(
                self.repertoire.scores(method, fitted.tau, split, rows)
            )
            for fitted, rows in portions
        )
        if len(portions) == 1:
            return next(parts)
        scores = self.repertoire.scores(method, 0, split)
        whole = np.empty((len(scores), scores.classes), scores.dtype)
        for portion, part in zip(portions, parts, strict=True):
            whole[portion.rows] = part
        return whole
