"""Choosing τ and fitting calibrators, on validation or on one half of it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..types import Bools
from . import tau as taus
from .calibrators import CALIBRATORS, Calibration
from .classifiers import CLASSIFIERS
from .method import Method, Scoring
from .repertoire import Repertoire
from .samples import Samples
from .sampling import deal
from .scores import LogShares, Scores
from .tally import Tally

THIN_NOTE = "validation is too thin to choose τ by, so τ = 1 as in the papers"

Half = int | None
"""0 or 1 for that half of validation, or None for all of it."""


@dataclass(frozen=True)
class Fitted:
    """A method's parameters."""

    tau: float | None
    calibration: Calibration


class Fitter:
    """Fits methods for one goal and mix, and remembers the fits."""

    def __init__(self, repertoire: Repertoire, scoring: Scoring) -> None:
        self._repertoire, self._scoring = repertoire, scoring
        self._outputs = repertoire.outputs
        self._shares = scoring.shares(self._outputs)
        self._calibrations: dict[tuple[Method, Half], Calibration] = {}
        self._best_taus = lru_cache(64)(self._find_best_tau)
        self._curves = lru_cache(4)(self._trace_curve)

    def fit(self, method: Method, half: Half = None) -> Fitted:
        """Fill in whatever the method leaves open."""
        tau = self.tau(method, half)
        if method.temperature is not None or method.calibrator == "none":
            return Fitted(tau, Calibration(method.temperature or 1.0))
        key = _calibrated_scores(replace(method, tau=tau)), half
        if key not in self._calibrations:
            self._calibrations[key] = self._calibrate(*key)
        return Fitted(tau, self._calibrations[key])

    def has_fitted(self, method: Method) -> bool:
        """Whether the method's calibration is known, and so costs nothing."""
        return (_calibrated_scores(method), None) in self._calibrations

    def tau(self, method: Method, half: Half = None) -> float | None:
        """The method's own τ, or else the best one; None for a classifier without."""
        if method.tau is None and CLASSIFIERS[method.classifier].has_tau:
            return self.best_tau(method.family, half).tau
        return method.tau

    def temperature_fit(self, method: Method) -> Calibration:
        """The calibration that has the method's T and note, without fitting what refines it."""
        refined = CALIBRATORS[method.calibrator].refines
        return self.fit(method if refined == "none" else method.calibrated(refined)).calibration

    def notes(self, method: Method) -> list[str]:
        """What is unusual about a method's fit."""
        notes = []
        if CLASSIFIERS[method.classifier].has_tau and method.tau is None and self._outputs.thin:
            notes.append(THIN_NOTE)
        if note := self.temperature_fit(method).note:
            notes.append(note)
        return notes

    def best_tau(self, family: Method, half: Half = None) -> taus.BestTau:
        return self._best_taus(family, half)

    def tau_curve(self, family: Method, split: str, limit: int, half: Half = None) -> Tally:
        """The counts on a split at each τ up to `limit`."""
        return self._curves(family, split, limit, half)

    @cached_property
    def validation(self) -> Samples:
        return self._scoring.samples(self._outputs, self._outputs.fit_split)

    def rows(self, half: Half) -> Bools:
        """Which samples of validation are in a half."""
        return np.ones_like(self._in_first) if half is None else self._in_first == (half == 0)

    @cached_property
    def has_halves(self) -> bool:
        return 0 < int(self._in_first.sum()) < len(self._in_first)

    @cached_property
    def _in_first(self) -> Bools:
        hands = deal(self.validation.labels, 2, self.validation.clusters)
        if hands.min() == hands.max():
            # A test set from one site is still halved, so that no sample is scored by its own fit.
            hands = deal(self.validation.labels, 2)
        return np.asarray(hands == 0)

    def _calibrate(self, method: Method, half: Half) -> Calibration:
        rows = None if half is None else np.flatnonzero(self.rows(half))
        samples = replace(self.validation, labels=self.validation.labels[self.rows(half)])
        evidence = self._repertoire.evidence(method, method.tau, self._outputs.fit_split, rows)
        if isinstance(evidence, Scores):
            evidence = replace(evidence, log_shares=self._log_shares)
        calibrator = CALIBRATORS[method.calibrator]
        start = self.fit(method.calibrated(calibrator.refines), half).calibration
        return calibrator.fit(start, evidence, samples.labels, samples.weights)

    @cached_property
    def _log_shares(self) -> LogShares:
        in_use = None if self._shares is None else np.log(self._shares)
        return LogShares(self._outputs.log_train_shares, in_use)

    def _find_best_tau(self, family: Method, half: Half) -> taus.BestTau:
        if self._outputs.thin:
            return taus.BestTau(1.0, taus.range_holding(1))
        split, goal = self._outputs.fit_split, self._scoring.goal
        return taus.best_tau(lambda limit: self.tau_curve(family, split, limit, half).curve(goal))

    def _trace_curve(self, family: Method, split: str, limit: int, half: Half) -> Tally:
        among = np.ones(len(self._outputs.labels(split)), bool) if half is None else self.rows(half)
        return self._repertoire.tau_curve(family, split, limit, among, self._shares)


def _calibrated_scores(method: Method) -> Method:
    """The method whose scores are calibrated: the bare head, if the classifier plays no part."""
    if CALIBRATORS[method.calibrator].unadjusted:
        return Method(method.inference, CLASSIFIERS[method.classifier].head, method.calibrator)
    return method
