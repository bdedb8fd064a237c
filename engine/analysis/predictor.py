"""A fitted method as a value: members → classifier → calibration → decision."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..types import Floats
from .calibrators import Calibration
from .classifiers import CLASSIFIERS
from .decision import Decided, Decision
from .fitting import Fitted
from .heads import Head
from .keys import MODEL
from .method import Method
from .outputs import Outputs
from .scores import Columns, MemberScores, Scores, floored_log

Takes = Literal["features", "logits", "probabilities"]


@dataclass(frozen=True)
class MemberClassifier:
    """One member's head, where that is known, and what the classifier does to its scores."""

    head: Head | None
    columns: Columns


@dataclass(frozen=True)
class Predictor:
    """Everything after the backbone, in NumPy. An exported model is derived from it.

    Its inputs are (samples, width), or (members, samples, width) for an ensemble or MC dropout.
    """

    classes: list[str]
    takes: Takes
    members: tuple[MemberClassifier, ...]
    calibration: Calibration
    decision: Decision

    @classmethod
    def of(
        cls, outputs: Outputs, method: Method, fitted: Fitted, decision: Decision
    ) -> "Predictor":
        """It takes features where the outputs had them and the head is known; else their scores."""
        classifier = CLASSIFIERS[method.classifier]
        members = tuple(
            MemberClassifier(
                outputs.head(member, classifier.head),
                classifier.columns(outputs, member, fitted.tau or 0),
            )
            for member in outputs.members[method.inference]
        )
        takes: Takes = "probabilities" if outputs.from_probabilities else "logits"
        # Where each fold has a backbone of its own, only the shipped one's features are kept.
        split = outputs.train_split if outputs.by_fold else outputs.fit_split
        if outputs.head(MODEL, classifier.head) and outputs.features(split) is not None:
            takes = "features"
        return cls(outputs.classes, takes, members, fitted.calibration, decision)

    @property
    def width(self) -> int:
        """The number of values that it takes per sample."""
        head = self.members[0].head
        return head.weight.shape[1] if head and self.takes == "features" else len(self.classes)

    def probabilities(self, inputs: ArrayLike) -> Floats:
        """Return each class's calibrated probability: (samples, classes)."""
        return self.calibration.probabilities(self._scores(inputs))

    def decide(self, inputs: ArrayLike) -> Decided:
        """Return each sample's answer, its confidence, and whatever was promised."""
        scores = self._scores(inputs)
        needed = self.decision.needs_probabilities
        probabilities = self.calibration.probabilities(scores) if needed else None
        return self.decision.apply(self.calibration.predict(scores), probabilities)

    def to_json(self) -> bytes:
        """Serialise it. `from_json` reads that back without running any code."""
        return msgspec.json.encode(self, enc_hook=lambda values: values.tolist())

    @classmethod
    def from_json(cls, text: bytes | str) -> "Predictor":
        def array(kind: Any, values: Any) -> Floats:
            return np.array(values, np.float64)

        try:
            return msgspec.json.decode(text, type=cls, dec_hook=array)
        except msgspec.DecodeError as error:
            raise InputError(f"this is not a saved predictor: {error}") from None

    def _scores(self, inputs: ArrayLike) -> Scores:
        members = []
        for member, values in zip(self.members, self._checked(inputs), strict=True):
            if self.takes == "features":
                assert member.head is not None
                values = member.head.scores(values)
            elif self.takes == "probabilities":
                values = floored_log(values.astype(np.float64))
            members.append(MemberScores(values, member.columns))
        return Scores(tuple(members))

    def _checked(self, inputs: ArrayLike) -> Floats:
        """The inputs as (members, samples, width)."""
        given = np.asarray(inputs)
        if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
            raise InputError(f"the {self.takes} must be numbers, with no NaN or infinity")
        values = given.astype(np.result_type(given, np.float32), copy=False)
        if self.takes != "features" and self.width == 2 and values.shape[1:] in ((), (1,)):
            # One score per sample is a sigmoid's: that of the second class.
            second = values.reshape(-1)
            values = np.stack([0 * second if self.takes == "logits" else 1 - second, second], 1)
        if values.ndim == 2:
            values = values[None]
        members = len(self.members)
        if values.ndim != 3 or values.shape[::2] != (members, self.width) or not values.size:
            shape = (
                f"samples, {self.width}" if members == 1 else f"{members}, samples, {self.width}"
            )
            raise InputError(f"expected {self.takes} of shape ({shape}), not {given.shape}")
        if self.takes == "probabilities" and not 0 <= values.min() <= values.max() <= 1.001:
            raise InputError("expected probabilities, as this run has, but some lie outside 0 to 1")
        return values
