"""The figures of every method on one split."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from ..analysis import unknowns
from ..analysis.accuracy import GROUPS, NEAR_CHANCE, Accuracy, near_chance
from ..analysis.calibrators import CALIBRATORS
from ..analysis.evaluation import Evaluator, Method
from ..analysis.intervals import mean_interval, wilson
from ..analysis.outputs import UNKNOWN
from ..analysis.predictions import class_gaps
from ..analysis.reliability import Reliability, bin_of
from ..analysis.scores import Scores
from ..errors import InputError, unknown
from ..types import Floats, Json, Progress, silent

CURVE_POINTS = 50


class Results:
    def __init__(self, evaluator: Evaluator, split: str | None = None) -> None:
        self.evaluator, self.outputs = evaluator, evaluator.outputs
        self.split = split or self.outputs.test_split
        labelled = [name for name in self.outputs.splits if name != UNKNOWN]
        if self.split not in labelled:
            raise unknown("split for this run", self.split, labelled)
        self.labels = self.outputs.labels(self.split)
        self.weights = evaluator.weights(self.labels)

    def methods(self, taus: Mapping[Method, float | None] | None = None) -> list[Method]:
        """Every row. `taus` fixes the τ of some families."""
        return [
            replace(family, calibrator=calibrator, tau=(taus or {}).get(family))
            for family in self.evaluator.families
            if self.evaluator.supports(family, self.split)
            for calibrator in self.evaluator.calibrators
        ]

    def report(
        self,
        tau: float | None = None,
        choice: Method | None = None,
        progress: Progress = silent,
        known: dict[str, Json] | None = None,
    ) -> Json:
        """`tau` fixes the τ of tau-norm; the rows of `choice` take its parameters.

        `known` has rows from earlier, by the `repr` of their method, and gets the new ones.
        """
        known = {} if known is None else known
        evaluator, outputs = self.evaluator, self.outputs
        taus = {choice.family: choice.tau} if choice else {}
        if tau is not None:
            evaluator.check(Method(classifier="tau-norm", tau=tau))
            taus |= {
                family: tau for family in evaluator.families if family.classifier == "tau-norm"
            }
        methods = [
            choice if choice and m == replace(choice, temperature=None) else m
            for m in self.methods(taus)
        ]
        if not methods:
            raise InputError(f"this run has no scores on {self.split}")
        rows = []
        for done, method in enumerate(methods):
            progress("Scoring methods", done, len(methods))
            if repr(method) not in known:
                known[repr(method)] = self.row(method) | self.details(method)
            rows.append(known[repr(method)] | {"chosen": method == choice})
        return {
            "split": self.split,
            "n": len(self.labels),
            "classes": outputs.classes,
            "train_counts": None if outputs.train_counts is None else outputs.train_counts.tolist(),
            "groups": outputs.group_names if outputs.groups else None,
            "support": np.bincount(self.labels, minlength=len(outputs.classes)).tolist(),
            "fitted_on": outputs.fit_split,
            "scoring": asdict(evaluator.scoring),
            "rows": rows,
            "notes": self._notes(rows),
        }

    def row(self, method: Method) -> Json:
        """The figures of a results table."""
        evaluator, split = self.evaluator, self.split
        predictions = evaluator.predictions(method, split)
        fitted = evaluator.parameters(method)
        accuracy = Accuracy.of(predictions.predicted, self.labels, len(self.outputs.classes))
        diagram = evaluator.reliability(method, split)
        params = {} if fitted.tau is None else {"tau": fitted.tau}
        if CALIBRATORS[method.calibrator].has_temperature:
            params["temperature"] = fitted.calibration.temperature
        losses = {"nll": predictions.nll, "brier": predictions.brier}
        gain = evaluator.gain(method, split)
        return {
            "inference": method.inference,
            "classifier": method.classifier,
            "calibrator": method.calibrator,
            "params": params,
            "accuracy": accuracy.overall,
            "balanced_accuracy": accuracy.balanced,
            **accuracy.by_group(self.outputs.groups),
            "per_class": _listed(accuracy.per_class),
            "ece": diagram.ece,
            **{
                name: None if x is None else float((x * self.weights).sum())
                for name, x in losses.items()
            },
            "mce": diagram.mce,
            "ece_noise_floor": diagram.noise_floor,
            "confidence_gap": diagram.gap,
            "verdict": diagram.verdict,
            "gain": asdict(gain) | {"within_noise": gain.within_noise},
            "intervals": {
                "accuracy": [
                    float(end[0])
                    for end in wilson(np.array([accuracy.overall]), np.array([len(self.labels)]))
                ],
                "balanced_accuracy": accuracy.interval(),
                **{
                    name: accuracy.interval(self.outputs.groups.get(name, False)) for name in GROUPS
                },
                "per_class": _ranges(*wilson(accuracy.per_class, accuracy.support)),
                "ece": diagram.ece_interval,
                **{
                    name: None if x is None else mean_interval(x, self.weights)
                    for name, x in losses.items()
                },
            },
            "reliability": diagram_record(diagram),
            "picked": (
                replace(method, tau=None) == evaluator.pick
                and fitted.tau == evaluator.fit(evaluator.pick).tau
            ),
            "cross_fitted": evaluator.cross_fitted(method, split),
            "notes": evaluator.notes(method),
        }

    def details(self, method: Method) -> Json:
        """The figures that take further passes, over this split or others."""
        evaluator, split, outputs = self.evaluator, self.split, self.outputs
        among = {name: classes[self.labels] for name, classes in outputs.groups.items()}
        curve = evaluator.risk_coverage(method, split)
        points = np.unique(np.searchsorted(curve.coverage, np.linspace(0, 1 - 1e-9, CURVE_POINTS)))
        trained = method.classifier == "joint" and CALIBRATORS[method.calibrator].keeps_predictions
        return {
            "classwise_ece": self._classwise_ece(method),
            "ece_by_group": {
                name: (
                    evaluator.reliability(method, split, among[name]).ece
                    if name in among and among[name].any()
                    else None
                )
                for name in GROUPS
            },
            "train_accuracy": self._train_accuracy.get(method.inference) if trained else None,
            "selective": {
                "aurc": curve.area,
                "target_accuracy": evaluator.scoring.target_accuracy,
                **asdict(evaluator.selection(method, split)),
                "curve": {
                    "coverage": curve.coverage[points].tolist(),
                    "risk": curve.risk[points].tolist(),
                },
            },
            "shifts": {
                name: self.shift(method, name)
                for name in outputs.shifts
                if evaluator.supports(method, name)
            },
        }

    def shift(self, method: Method, name: str) -> Json:
        evaluator = self.evaluator
        confidence = evaluator.predictions(method, name).confidence
        bins = evaluator.scoring.bins
        common = {"n": len(confidence), "mean_confidence": float(confidence.mean())}
        common["histogram"] = np.bincount(bin_of(confidence, bins), minlength=bins).tolist()
        if name == UNKNOWN:
            known = self._familiarity(method, self.split)
            strange = self._familiarity(method, UNKNOWN)
            scores = {
                score: unknowns.detection(known[score], strange[score])
                for score in known
                if score in strange
            }
            return common | scores["max-probability"] | {"scores": scores}
        diagram = evaluator.reliability(method, name)
        accuracy = float(evaluator.right(method, name).mean())
        return common | {
            "accuracy": accuracy,
            "ece": diagram.ece,
            "reliability": diagram_record(diagram),
        }

    def _familiarity(self, method: Method, split: str) -> dict[str, Floats]:
        scores = {"max-probability": self.evaluator.predictions(method, split).confidence}
        fitted = self.evaluator.fit(method)
        evidence = self.evaluator.evidence(method, fitted.tau, split, None)
        if isinstance(evidence, Scores):
            scores |= unknowns.familiarity(
                fitted.calibration.adjusted(evidence), fitted.calibration.temperature
            )
            if self.outputs.from_probabilities:
                del scores["energy"]
        if split in self._neighbours:
            scores["nearest-neighbour"] = self._neighbours[split]
        return scores

    @cached_property
    def _neighbours(self) -> dict[str, Floats]:
        train, known, strange = (
            self.outputs.features(split) for split in ("train", self.split, UNKNOWN)
        )
        if train is None or known is None or strange is None or self.split == "train":
            return {}
        return {
            s: unknowns.neighbour_similarity(x, train)
            for s, x in ((self.split, known), (UNKNOWN, strange))
        }

    @cached_property
    def _train_accuracy(self) -> dict[str, float]:
        joints = (Method(inference) for inference in self.outputs.members)
        scorable = (m for m in joints if self.evaluator.supports(m, "train"))
        return {
            method.inference: self.evaluator.accuracy(method, "train").overall
            for method in scorable
        }

    def _classwise_ece(self, method: Method) -> float | None:
        """The mean over classes of the ECE of that class's probability (Kull et al., 2019)."""
        tables = []
        for fitted, rows in self.evaluator.folds(method, self.split):
            evidence = self.evaluator.evidence(method, fitted.tau, self.split, rows)
            calibration = fitted.calibration
            if not isinstance(evidence, Scores) or calibration.curve is not None:
                return None
            among = slice(None) if rows is None else rows
            labels, weights = self.labels[among], self.weights[among]
            bins = self.evaluator.scoring.bins
            tables.append(
                class_gaps(
                    calibration.adjusted(evidence), calibration.temperature, labels, weights, bins
                )
            )
        return float(np.abs(np.sum(tables, axis=0)).sum(axis=1).mean())

    def _notes(self, rows: list[Json]) -> list[str]:
        notes = []
        if any(row["cross_fitted"] for row in rows):
            notes.append(
                "With one labelled split, fitted rows are cross-fitted: each half is scored by"
                " parameters chosen on the other"
            )
        elif self.split == self.outputs.fit_split:
            notes.append(
                f"τ and the calibrators were chosen on {self.split}, so these figures flatter them"
            )
        if near_chance(rows[0]["accuracy"], len(self.labels), len(self.outputs.classes)):
            notes.append(NEAR_CHANCE)
        for note in dict.fromkeys(note for row in rows for note in row["notes"]):
            names = dict.fromkeys(row["classifier"] for row in rows if note in row["notes"])
            notes.append(f"{', '.join(names)}: {note}")
        return notes


def _listed(values: Iterable[float]) -> list[float | None]:
    return [None if math.isnan(value) else value for value in np.asarray(values).tolist()]


def _ranges(low: Floats, high: Floats) -> list[tuple[float, float] | None]:
    pairs = zip(low.round(4).tolist(), high.round(4).tolist(), strict=True)
    return [None if math.isnan(pair[0]) else pair for pair in pairs]


def diagram_record(diagram: Reliability) -> Json:
    return {
        "edges": diagram.edges.tolist(),
        "count": diagram.count.tolist(),
        "accuracy": _listed(diagram.accuracy),
        "confidence": _listed(diagram.confidence),
        "interval": _ranges(*wilson(diagram.accuracy, diagram.count)),
    }
