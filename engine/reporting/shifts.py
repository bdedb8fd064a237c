"""A method's confidence on shifted inputs, and on classes that it never saw."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..analysis import unknowns
from ..analysis.evaluation import Evaluator, Outcome
from ..analysis.method import Method
from ..analysis.promises import Promises
from ..analysis.reliability import bin_of
from ..analysis.targets import Targets
from ..types import Floats
from .plain import diagram_of
from .records import Shift


class Shifts:
    """Measures splits against the `known` one."""

    def __init__(self, evaluator: Evaluator, known: str) -> None:
        self._evaluator, self._outputs, self._known = evaluator, evaluator.outputs, known
        self._neighbours = lru_cache(None)(self._find_neighbours)

    def measure(self, method: Method, split: str, targets: Targets = ()) -> Shift:
        evaluator, bins = self._evaluator, self._evaluator.scoring.bins
        predictions = Promises(evaluator, method).predictions(targets, split)
        confidence = predictions.confidence
        histogram = np.bincount(bin_of(confidence, bins), minlength=bins).tolist()
        shift = Shift(len(confidence), float(confidence.mean()), histogram)
        if self._outputs.role(split) == "unknown":
            known, strange = (self._familiarity(method, name) for name in (self._known, split))
            scores = {s: unknowns.detection(known[s], strange[s]) for s in known if s in strange}
            return replace(shift, **vars(scores["max-probability"]), scores=scores)
        outcome = Outcome(predictions, evaluator.samples(split), evaluator.scoring)
        reliability = outcome.reliability()
        return replace(
            shift,
            accuracy=outcome.tally.score("accuracy"),
            ece=reliability.ece,
            reliability=diagram_of(reliability),
        )

    def _familiarity(self, method: Method, split: str) -> dict[str, Floats]:
        """Each score that is higher for known classes."""
        evaluator = self._evaluator
        found = {"max-probability": evaluator.predictions(method, split).confidence}
        if self._outputs.has_score_vectors:
            fitted = evaluator.fitter.fit(method)
            logits = fitted.calibration.logits(
                evaluator.repertoire.scores(method, fitted.tau, split)
            )
            found |= unknowns.familiarity(logits, fitted.calibration.temperature)
            if self._outputs.from_probabilities:
                del found["energy"]
        if (similarity := self._neighbours(split)) is not None:
            found["nearest-neighbour"] = similarity
        return found

    def _find_neighbours(self, split: str) -> Floats | None:
        outputs = self._outputs
        train, features = outputs.features(outputs.train_split), outputs.features(split)
        if train is None or features is None or split == outputs.train_split:
            return None
        # Under folds, a test image is in train too, and must not find itself.
        return outputs.out_of_fold(
            split,
            lambda fold, rows: unknowns.neighbour_similarity(
                features[rows], train[fold.training_rows]
            ),
        )
