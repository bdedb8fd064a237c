"""What a method says of a split: as reports score it, or by the very fit that ships."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

from ..types import Floats, Ints
from .decision import Decided, Decision
from .evaluation import Evaluator
from .method import Method
from .predictions import Predictions
from .scores import Scores


@dataclass(frozen=True)
class Reading:
    """Each takes a pass over the scores the first time, so each waits until it is asked for."""

    predictions: Callable[[], Predictions]
    probabilities: Callable[[], Floats]

    def decided(self, decision: Decision, rows: Ints | slice = slice(None)) -> Decided:
        """Apply a decision to some rows."""
        predictions = self.predictions()
        some = Predictions(predictions.answers[rows], predictions.confidence[rows])
        needed = decision.needs_probabilities
        return decision.apply(some, self.probabilities()[rows] if needed else None)


def as_scored(evaluator: Evaluator, method: Method, split: str) -> Reading:
    """Read a split as reports do: cross-fitted, if it is validation."""
    return Reading(
        lambda: evaluator.predictions(method, split), lambda: evaluator.probabilities(method, split)
    )


_whole_fits: WeakKeyDictionary[Evaluator, dict[Method, Reading]] = WeakKeyDictionary()
"""Each evaluator's latest, so that a target's slider takes no pass over the scores."""


def whole_fit(evaluator: Evaluator, method: Method) -> Reading:
    """Read validation by the fit on all of it."""
    if known := _whole_fits.get(evaluator, {}).get(method):
        return known
    fitted = evaluator.fitter.fit(method)
    evidence = evaluator.repertoire.evidence(method, fitted.tau, evaluator.outputs.fit_split)

    def probabilities() -> Floats:
        assert isinstance(evidence, Scores)
        return fitted.calibration.probabilities(evidence)

    reading = Reading(cache(lambda: fitted.calibration.predict(evidence)), cache(probabilities))
    _whole_fits[evaluator] = {method: reading}
    return reading
