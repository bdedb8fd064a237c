"""The methods that a set of outputs allows, and each classifier's scores and answers."""

from functools import cached_property, lru_cache

import numpy as np

from ..errors import InputError, lookup, unknown
from ..types import Bools, Floats, Ints
from . import tau as taus
from .calibrators import CALIBRATORS, Evidence
from .classifiers import CLASSIFIERS, Tau, available
from .method import AUTO, Method
from .outputs import Outputs
from .predictions import Predictions, top_class
from .scores import Columns, MemberScores, Scores
from .tally import Tally

TEMPERATURES = (1e-6, 1e6)


class Repertoire:
    """Nothing here is fitted, so one serves every goal and mix."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self._paths: dict[tuple[Method, str], taus.TauPath] = {}
        # Per instance, so that the caches go when it does.
        self._head_scores = lru_cache(32)(outputs.scores)
        self._answers = lru_cache(32)(self._find_answers)

    @cached_property
    def families(self) -> list[Method]:
        """Each inference with each of its classifiers, the model as trained first."""
        outputs = self.outputs
        return [Method(i, c) for i in outputs.members for c in available(outputs, i)]

    @cached_property
    def sliding(self) -> list[Method]:
        """The families that have a τ."""
        return [family for family in self.families if CLASSIFIERS[family.classifier].has_tau]

    @cached_property
    def calibrators(self) -> list[str]:
        if not self.outputs.has_confidence:
            return ["none"]
        whole = self.outputs.has_score_vectors
        return [name for name, c in CALIBRATORS.items() if whole or not c.needs_scores]

    @property
    def plain_calibrator(self) -> str:
        """The simplest calibrator, which tables show beside the uncalibrated figures."""
        return next((name for name in self.calibrators if name != "none"), "none")

    def check(self, method: Method) -> Method:
        """Return the method, or raise an error that says what these outputs lack for it."""
        lookup("inference for this run", method.inference, self.outputs.members)
        classifier = lookup("classifier", method.classifier, CLASSIFIERS)
        if method.family not in self.families:
            raise InputError(f"{method.classifier} needs {classifier.needs}, which this run lacks")
        if method.calibrator not in (AUTO, *self.calibrators):
            raise unknown("calibrator for this run", method.calibrator, self.calibrators)
        if method.tau is not None and not classifier.has_tau:
            raise InputError(f"{method.classifier} has no τ")
        if method.tau is not None and not 0 <= method.tau <= taus.RANGES[-1]:
            raise InputError(f"τ must be between 0 and {taus.RANGES[-1]}, not {method.tau}")
        if method.temperature is not None:
            coldest, hottest = TEMPERATURES
            if method.calibrator != "temperature":
                raise InputError(f"a temperature cannot be set by hand for {method.calibrator}")
            if not coldest <= method.temperature <= hottest:
                raise InputError("the temperature must be between 0.000001 and 1,000,000")
        return method

    def supports(self, method: Method, split: str) -> bool:
        """Whether the split has the arrays that the method needs."""
        head, outputs = CLASSIFIERS[method.classifier].head, self.outputs
        if not outputs.has_score_vectors:
            return split in outputs.splits
        return all(outputs.has_scores(m, head, split) for m in outputs.members[method.inference])

    def evidence(
        self, family: Method, tau: float | None, split: str, rows: Ints | None = None
    ) -> Evidence:
        """The classifier's scores on some rows of a split; or the given answers, if that is all."""
        outputs = self.outputs
        if outputs.has_score_vectors:
            return self.scores(family, tau, split, rows)
        answers = outputs.samples(split, "predictions")
        assert answers is not None
        confidence = outputs.samples(split, "confidences")
        if confidence is None:
            confidence = np.full(len(answers), np.nan)
        among = slice(None) if rows is None else rows
        return Predictions(answers[among], confidence[among])

    def scores(
        self, family: Method, tau: float | None, split: str, rows: Ints | None = None
    ) -> Scores:
        members = self.outputs.members[family.inference]
        return Scores(tuple(self._adjusted(m, family, tau or 0, split) for m in members), rows=rows)

    def _adjusted(self, member: str, family: Method, tau: Tau, split: str) -> MemberScores:
        """One member's scores. Each fold's are adjusted by its own norms and counts."""
        outputs, classifier = self.outputs, CLASSIFIERS[family.classifier]
        stored, folds = self._head_scores(member, classifier.head, split), outputs.folds(split)
        if folds is None:
            return MemberScores(stored, classifier.columns(outputs, member, tau))
        each = [classifier.columns(fold, member, tau) for fold in outputs.by_fold]
        return MemberScores(stored, Columns.stack(each), folds)

    def answers(self, family: Method, tau: float | None, split: str) -> Ints:
        """The classifier's answers: instant once its curve against τ is known on this split."""
        return self._answers(family, tau, split)

    def _find_answers(self, family: Method, tau: float | None, split: str) -> Ints:
        path = self._paths.get((family, split))
        if path and tau is not None and (index := taus.grid_index(tau)) is not None:
            return path.answers(index)
        evidence = self.evidence(family, tau, split)
        return top_class(evidence) if isinstance(evidence, Scores) else evidence.answers

    def tau_curve(
        self, family: Method, split: str, limit: int, among: Bools, mix: Floats | None
    ) -> Tally:
        """The counts of the samples `among`, at each grid point from 0 to `limit`."""
        outputs = self.outputs
        grid = taus.GRID[: limit * taus.STEPS_PER_UNIT + 1]
        labels = outputs.labels(split)
        member, *others = outputs.members[family.inference]
        if others:
            # A mean of probabilities can change its winner back and forth, so nothing is skipped.
            rows, classes = np.flatnonzero(among), len(outputs.classes)
            answers = (top_class(self.scores(family, tau, split, rows)) for tau in grid)
            return Tally.stack([Tally.of(a, labels[rows], classes, mix) for a in answers])
        if (family, split) not in self._paths:
            on_grid = self._adjusted(member, family, taus.GRID[:, None], split)
            self._paths[family, split] = taus.TauPath(on_grid)
        return self._paths[family, split].tally(labels, among, mix, len(grid))
