"""What the screen is set to show, and the three kinds of figures that follow from it."""

from dataclasses import dataclass
from functools import cached_property

from engine.analysis.accuracy import Accuracy
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator, Method
from engine.analysis.outputs import Outputs
from engine.analysis.predictions import Predictions
from engine.analysis.reliability import Reliability
from engine.types import Ints

QUICK = {"none": 1_000_000, "temperature": 100_000}
"""With up to this many scores, accuracy waits for confidence, and both come in one frame."""


@dataclass(frozen=True)
class View:
    evaluator: Evaluator
    method: Method
    split: str

    @property
    def outputs(self) -> Outputs:
        return self.evaluator.outputs

    @property
    def has_tau(self) -> bool:
        return CLASSIFIERS[self.method.classifier].has_tau

    @cached_property
    def quick(self) -> bool:
        outputs = self.outputs
        size = (
            len(outputs.labels(self.split))
            * len(outputs.classes)
            * len(outputs.members[self.method.inference])
        )
        return not outputs.scored or size <= QUICK.get(self.method.calibrator, 0)


@dataclass(frozen=True, eq=False)
class Figures:
    view: View
    predicted: Ints
    accuracy: Accuracy
    baseline: Accuracy


@dataclass(frozen=True, eq=False)
class Confidence:
    view: View
    predictions: Predictions
    reliability: Reliability
    temperature: float
    note: str | None
    provisional: bool = False
    """Made with the previous T, while the new one is being fitted."""

    @classmethod
    def of(cls, view: View, method: Method) -> "Confidence":
        calibration = view.evaluator.fit(method).calibration
        predictions = view.evaluator.predictions(method, view.split)
        diagram = view.evaluator.reliability(method, view.split)
        return cls(view, predictions, diagram, calibration.temperature, calibration.note)


@dataclass(frozen=True, eq=False)
class Curve:
    view: View
    accuracy: Accuracy
    best: float
    limit: int
