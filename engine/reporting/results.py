"""A method's figures on one split."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..analysis.calibrators import CALIBRATORS
from ..analysis.evaluation import Evaluator, Outcome
from ..analysis.intervals import class_intervals, figure_interval, mean_interval
from ..analysis.method import Method
from ..analysis.predictions import class_gaps
from ..analysis.promises import Promises
from ..analysis.ranking import average_precision
from ..analysis.shipping import Shipment, describe
from ..analysis.targets import Target, Targets, class_targets
from ..analysis.tiers import TIERS
from ..errors import InputError, unknown
from .plain import diagram_of, listed, ranges
from .promised import measure_promises
from .records import RiskPoints, Row, RowIntervals, Selective, ShippedRow
from .shifts import Shifts

CURVE_POINTS = 50


class Results:
    """Makes the rows of one labelled split."""

    def __init__(self, evaluator: Evaluator, split: str | None = None) -> None:
        self.evaluator, self.outputs = evaluator, evaluator.outputs
        self.split = split or self.outputs.test_split
        if self.split not in self.outputs.labelled_splits:
            raise unknown("split for this run", self.split, self.outputs.labelled_splits)
        self.samples = evaluator.samples(self.split)
        self.shifts = Shifts(evaluator, self.split)

    def methods(self) -> list[Method]:
        """Every inference, classifier and calibrator that can be scored here."""
        repertoire = self.evaluator.repertoire
        return [
            family.calibrated(calibrator)
            for family in repertoire.families
            if repertoire.supports(family, self.split)
            for calibrator in repertoire.calibrators
        ]

    def outcome(self, method: Method, targets: Targets = ()) -> Outcome:
        """The method's predictions, after any targets for classes have changed the answers."""
        predictions = Promises(self.evaluator, method).predictions(targets, self.split)
        return Outcome(predictions, self.samples, self.evaluator.scoring)

    def row(self, method: Method, targets: Targets = ()) -> Row:
        """The figures of a results table."""
        evaluator, outcome = self.evaluator, self.outcome(method, targets)
        tally, answers = outcome.tally, outcome.predictions.answers
        many, medium, few = (tally.mean_recall(self.outputs.tiers.get(t, False)) for t in TIERS)
        row = Row(
            inference=method.inference,
            classifier=method.classifier,
            calibrator=method.calibrator,
            params=self._parameters(method),
            accuracy=tally.score("accuracy"),
            balanced_accuracy=tally.score("balanced-accuracy"),
            macro_f1=tally.score("macro-f1"),
            macro_precision=tally.macro_precision,
            many=many,
            medium=medium,
            few=few,
            per_class=listed(tally.recall),
            precision=listed(tally.precision),
            f1=listed(tally.f1),
            answered=np.bincount(answers, minlength=self.samples.classes).tolist(),
            gain=evaluator.gain(answers, self.split),
            intervals=self._intervals(outcome),
            cross_fitted=evaluator.cross_fitted(method, self.split),
            notes=evaluator.fitter.notes(method),
        )
        return self._with_confidence(row, outcome) if self.outputs.has_confidence else row

    def detailed(self, row: Row, method: Method, targets: Targets = ()) -> Row:
        """Add the figures that take further passes, over this split or others."""
        if not self.outputs.has_confidence:
            return row
        outcome = self.outcome(method, targets)
        among = {tier: classes[self.samples.labels] for tier, classes in self.outputs.tiers.items()}
        by_tier = {
            tier: outcome.reliability(rows).ece for tier, rows in among.items() if rows.any()
        }
        as_trained = method.classifier == "joint" and CALIBRATORS[method.calibrator].keeps_answers
        return replace(
            row,
            classwise_ece=self._classwise_ece(method),
            ece_by_group={tier: by_tier.get(tier) for tier in TIERS},
            train_accuracy=self._train_accuracy.get(method.inference) if as_trained else None,
            selective=self._selective(method, targets, outcome),
            shifts={
                name: self.shifts.measure(method, name, targets)
                for name in self.outputs.shifts
                if self.evaluator.repertoire.supports(method, name)
            },
        )

    def ranked(self, row: Row, method: Method) -> Row:
        """Add each class's average precision."""
        if not self.outputs.has_score_vectors:
            return row
        areas = average_precision(self.evaluator.probabilities(method, self.split), self.samples)
        mean = float(np.nanmean(areas))
        return replace(row, average_precision=listed(areas), mean_average_precision=mean)

    def shipped(self, row: Row, shipment: Shipment) -> ShippedRow:
        """Add to the shipped method's row who chose it, and how its promises fare."""
        method = replace(shipment.method, tau=row.params.get("tau"))
        warnings = [shipment.warning, shipment.obstacle and f"Choose again: {shipment.obstacle}"]
        return ShippedRow(
            **vars(row),
            description=describe(method, shipment.targets),
            origin=shipment.origin,
            reason=shipment.reason,
            warnings=[warning for warning in warnings if warning],
            promises=measure_promises(
                self.evaluator, shipment.method, shipment.targets, self.split
            ),
        )

    def _parameters(self, method: Method) -> dict[str, float]:
        fitter, parameters = self.evaluator.fitter, {}
        if (tau := fitter.tau(method)) is not None:
            parameters["tau"] = float(tau)
        if CALIBRATORS[method.calibrator].has_temperature:
            parameters["temperature"] = float(fitter.temperature_fit(method).temperature)
        return parameters

    def _intervals(self, outcome: Outcome) -> RowIntervals:
        answers, samples = outcome.predictions.answers, self.samples
        many, medium, few = (
            figure_interval("balanced-accuracy", answers, samples, self.outputs.tiers.get(t, False))
            for t in TIERS
        )
        nll, brier = (
            None if losses is None else mean_interval(losses, samples)
            for losses in (outcome.predictions.nll, outcome.predictions.brier)
        )
        per_class = class_intervals(answers, samples)
        return RowIntervals(
            accuracy=figure_interval("accuracy", answers, samples),
            balanced_accuracy=figure_interval("balanced-accuracy", answers, samples),
            macro_f1=figure_interval("macro-f1", answers, samples),
            many=many,
            medium=medium,
            few=few,
            per_class=ranges(*per_class.recall),
            precision=ranges(*per_class.precision),
            f1=ranges(*per_class.f1),
            ece=None,
            nll=nll,
            brier=brier,
        )

    def _with_confidence(self, row: Row, outcome: Outcome) -> Row:
        reliability, predictions = outcome.reliability(), outcome.predictions
        worst = reliability.worst_class
        return replace(
            row,
            ece=reliability.ece,
            mce=reliability.mce,
            ece_noise_floor=reliability.noise_floor,
            confidence_gap=reliability.gap,
            verdict=reliability.verdict,
            worst_class=None if worst is None else self.outputs.classes[worst],
            reliability=diagram_of(reliability),
            nll=None if predictions.nll is None else outcome.mean(predictions.nll),
            brier=None if predictions.brier is None else outcome.mean(predictions.brier),
            intervals=replace(row.intervals, ece=reliability.ece_interval),
        )

    def _selective(self, method: Method, targets: Targets, outcome: Outcome) -> Selective:
        curve, wanted = outcome.risk_coverage(), self.evaluator.scoring.target_accuracy
        points = np.unique(np.searchsorted(curve.coverage, np.linspace(0, 1 - 1e-9, CURVE_POINTS)))
        traced = RiskPoints(curve.coverage[points].tolist(), curve.risk[points].tolist())
        selective = Selective(curve.area, traced, wanted)
        promises = Promises(self.evaluator, method)
        targets = (*class_targets(targets), Target("accuracy", wanted))
        try:
            decision = promises.decision(targets)
        except InputError:
            return selective
        accepted = promises.decided(targets, self.split, decision).accepted
        kept = outcome.mean(accepted)
        accuracy = outcome.mean(accepted & outcome.right) / kept if kept else None
        return replace(selective, threshold=decision.threshold, coverage=kept, accuracy=accuracy)

    @cached_property
    def _train_accuracy(self) -> dict[str, float]:
        """Of each inference's trained head, with every image counting once."""
        evaluator, split = self.evaluator, self.outputs.train_split
        joints = (Method(inference) for inference in self.outputs.members)
        return {
            joint.inference: float(
                np.mean(evaluator.answers(joint, split) == self.outputs.labels(split))
            )
            for joint in joints
            if evaluator.repertoire.supports(joint, split)
        }

    def _classwise_ece(self, method: Method) -> float | None:
        """The mean over classes of the ECE of that class's probability (Kull et al., 2019)."""
        if not self.outputs.has_score_vectors:
            return None
        tables = []
        for fitted, rows in self.evaluator.portions(method, self.split):
            calibration = fitted.calibration
            if calibration.curve is not None:
                return None
            scores = self.evaluator.repertoire.scores(method, fitted.tau, self.split, rows)
            among = slice(None) if rows is None else rows
            labels, weights = self.samples.labels[among], self.samples.weights[among]
            logits, bins = calibration.logits(scores), self.evaluator.scoring.bins
            tables.append(class_gaps(logits, calibration.temperature, labels, weights, bins))
        return float(np.abs(np.sum(tables, axis=0)).sum(axis=1).mean())
