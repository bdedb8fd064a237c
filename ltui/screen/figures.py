"""What the screen is set to show, and the figures that follow from it, at three speeds.

Answers come at once, confidence after a pass over the scores, and the curve against τ after a few.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator, Outcome
from engine.analysis.intervals import Interval, figure_interval
from engine.analysis.method import AS_TRAINED, Method
from engine.analysis.outputs import Outputs
from engine.analysis.predictions import Predictions
from engine.analysis.promises import Promises
from engine.analysis.reliability import Reliability
from engine.analysis.tally import Goal, Tally
from engine.analysis.targets import Targets, class_targets
from engine.analysis.tau import range_holding
from engine.errors import InputError
from engine.reporting.promised import measure_promises
from engine.reporting.records import Promise
from engine.types import Floats, Ints

QUICK = {"none": 1_000_000, "prior": 1_000_000, "temperature": 100_000}
"""With up to this many scores, the answers wait for the confidence, and both come in one frame."""


@dataclass(frozen=True)
class View:
    """A method and its targets on a split, under one goal and mix."""

    evaluator: Evaluator
    method: Method
    split: str
    targets: Targets = ()

    @property
    def outputs(self) -> Outputs:
        return self.evaluator.outputs

    @property
    def goal(self) -> Goal:
        return self.evaluator.scoring.goal

    @property
    def has_tau(self) -> bool:
        return CLASSIFIERS[self.method.classifier].has_tau

    @property
    def cross_validated(self) -> bool:
        return self.outputs.is_cross_validated(self.split)

    @property
    def split_name(self) -> str:
        """The split, in a word."""
        if self.cross_validated:
            return "cross-validated"
        return "validation" if self.split == "val" else self.split

    @property
    def answering(self) -> "View":
        """Without the targets that leave every answer as it is."""
        return replace(self, targets=class_targets(self.targets))

    @property
    def quick(self) -> bool:
        """Whether its confidence takes no time to speak of."""
        outputs, method = self.outputs, self.method
        if not outputs.has_score_vectors:
            return True
        if method.calibrator == "prior" and not self.evaluator.fitter.has_fitted(method):
            return False
        scores = len(outputs.labels(self.split)) * len(outputs.classes)
        return scores * len(outputs.members[method.inference]) <= QUICK.get(method.calibrator, 0)

    def predictions(self) -> Predictions:
        """With the targets applied. If they are refused, which `Promised` says, without them."""
        with suppress(InputError):
            return Promises(self.evaluator, self.method).predictions(self.targets, self.split)
        return self.evaluator.predictions(self.method, self.split)


@dataclass(frozen=True, eq=False)
class Confidence:
    """A view's predictions, and how far they can be trusted."""

    view: View
    predictions: Predictions
    reliability: Reliability | None
    """None where a file held answers alone."""
    temperature: float
    note: str | None
    provisional: bool = False
    """Made with the previous T, while the new one is being fitted."""

    @classmethod
    def of(cls, view: View) -> "Confidence":
        evaluator, predictions = view.evaluator, view.predictions()
        outcome = Outcome(predictions, evaluator.samples(view.split), evaluator.scoring)
        fit = evaluator.fitter.temperature_fit(view.method)
        reliability = outcome.reliability() if view.outputs.has_confidence else None
        return cls(view, predictions, reliability, fit.temperature, fit.note)


@dataclass(frozen=True, eq=False)
class Figures:
    """A view's answers, counted, beside those of the model as trained."""

    view: View
    answers: Ints
    tally: Tally
    baseline: Tally
    confidence: Confidence | None
    """Only where it is quick."""
    interval: Interval | None
    """Of the goal."""


def compute_figures(view: View) -> Iterator[Figures]:
    """A τ of None becomes validation's best."""
    evaluator = view.evaluator
    view = replace(view, method=replace(view.method, tau=evaluator.fitter.tau(view.method)))
    confidence = Confidence.of(view) if view.quick else None
    if confidence:
        answers = confidence.predictions.answers
    elif view.targets:
        answers = view.predictions().answers
    else:
        answers = evaluator.answers(view.method, view.split)
    samples, baseline = evaluator.samples(view.split), evaluator.tally(AS_TRAINED, view.split)
    interval = figure_interval(view.goal, answers, samples)
    yield Figures(view, answers, samples.tally(answers), baseline, confidence, interval)


def compute_confidence(view: View, last: Confidence | None) -> Iterator[Confidence]:
    """Where T must be refitted, first with the `last` one."""
    method = view.method
    refits = method.calibrator == "temperature" and method.temperature is None
    if refits and last and replace(last.view.method, tau=method.tau) == method:
        early = Confidence.of(replace(view, method=replace(method, temperature=last.temperature)))
        yield replace(early, view=view, provisional=True)
    yield Confidence.of(view)


@dataclass(frozen=True)
class TauQuestion:
    evaluator: Evaluator
    family: Method
    split: str
    limit: int
    """The least that the curve must reach."""


@dataclass(frozen=True, eq=False)
class TauCurve:
    """Figures at each τ of the grid up to `limit`. Recall and precision are means over classes."""

    question: TauQuestion
    goal: Floats
    recall: Floats
    precision: Floats
    few: Floats | None
    best: float
    limit: int


def compute_tau_curve(question: TauQuestion) -> Iterator[TauCurve]:
    evaluator = question.evaluator
    best, limit = evaluator.fitter.best_tau(question.family)
    limit = range_holding(max(limit, question.limit))
    tally = evaluator.fitter.tau_curve(question.family, question.split, limit)
    recall = tally.recall
    yield TauCurve(
        question,
        tally.curve(evaluator.scoring.goal),
        np.asarray(tally.class_mean(recall)),
        np.asarray(tally.class_mean(tally.precision)),
        tally.class_mean(recall, evaluator.outputs.tiers.get("few", False)),
        best,
        limit,
    )


@dataclass(frozen=True, eq=False)
class Promised:
    """How a view's targets fare, or why they are refused."""

    promises: list[Promise]
    refusal: str | None = None


def compute_promised(view: View) -> Iterator[Promised]:
    try:
        promises = measure_promises(view.evaluator, view.method, view.targets, view.split)
    except InputError as error:
        yield Promised([], str(error))
    else:
        yield Promised(promises)
