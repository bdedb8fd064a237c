"""A `Predictor` as a torch module, step for step. It holds only float32, and names no device."""

import numpy as np
import torch
from torch import Tensor, nn

from ..analysis.calibrators import RUNNER_UP_ROOM, Knots
from ..analysis.decision import Decision
from ..analysis.heads import Head
from ..analysis.predictor import Predictor
from ..analysis.scores import PROBABILITY_FLOOR, TIE_BREAK, Columns
from ..types import Floats

TIE = 1e-5
"""A logarithm this near a threshold reaches it. Many lie exactly on a step of an isotonic curve."""
ROUNDS_TO_ONE = 2.0**-54
"""In float64, a probability this near 1 is 1."""


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


class _Head(nn.Module):
    weight: Tensor
    bias: Tensor | None
    centre: Tensor | None

    def __init__(self, head: Head) -> None:
        super().__init__()
        for name, values in vars(head).items():
            self.register_buffer(name, None if values is None else _tensor(values))

    def forward(self, features: Tensor) -> Tensor:
        if self.centre is not None:
            features = nn.functional.normalize(features - self.centre, dim=-1)
        return nn.functional.linear(features, self.weight, self.bias)


class _Columns(nn.Module):
    scale: Tensor
    bias: Tensor

    def __init__(self, columns: Columns, classes: int) -> None:
        super().__init__()
        scale, bias = columns.affine(classes)
        self.register_buffer("scale", _tensor(scale))
        self.register_buffer("bias", _tensor(bias))

    def forward(self, scores: Tensor) -> Tensor:
        return scores * self.scale + self.bias


class _FlooredLog(nn.Module):
    def forward(self, probabilities: Tensor) -> Tensor:
        return probabilities.clamp(min=PROBABILITY_FLOOR).log()


def _pooled(members: list[Tensor]) -> Tensor:
    """One member's scores, or the log of several members' mean probability."""
    if len(members) == 1:
        return members[0]
    scores = torch.stack(members)
    return scores.softmax(2).mean(0).clamp(min=PROBABILITY_FLOOR).log() + TIE_BREAK * scores.mean(0)


class _Curve(nn.Module):
    """The log of `calibrators._through_curve`, on 1 − confidence, which float32 resolves well."""

    stated: Tensor
    true: Tensor
    labels: Tensor

    def __init__(self, curve: Knots, classes: int) -> None:
        super().__init__()
        stated, true = (1 - values[::-1] for values in curve)
        self.register_buffer("stated", _tensor(np.r_[-1, stated, 2]))
        self.register_buffer("true", _tensor(np.r_[true[0], true, true[-1]]))
        self.register_buffer("labels", torch.arange(classes))

    def forward(self, logits: Tensor) -> Tensor:
        is_top = self.labels == logits.argmax(1, keepdim=True)
        stated = logits.softmax(1).masked_fill(is_top, 0).sum(1, keepdim=True)
        after = (self.stated <= stated).sum(1, keepdim=True)
        left, right = self.stated[after - 1], self.stated[after]
        doubt = self.true[after - 1].lerp(self.true[after], (stated - left) / (right - left))
        even = doubt / (logits.shape[1] - 1)
        rest = doubt * logits.masked_fill(is_top, -torch.inf).softmax(1)
        lead = (rest.amax(1, keepdim=True) - even).clamp(min=1e-12)
        kept = (RUNNER_UP_ROOM * (1 - doubt - even) / lead).clamp(max=1)
        probabilities = torch.where(is_top, 1 - doubt, even.lerp(rest, kept))
        return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def _log(probabilities: Floats | float) -> Floats:
    return np.log(np.maximum(probabilities, np.finfo(np.float64).tiny))


class _Decision(nn.Module):
    """`Decision.apply`, on logarithms: float32 would round a threshold near 0 or 1 to that."""

    labels: Tensor
    floored: Tensor
    set_thresholds: Tensor | None

    def __init__(self, decision: Decision, classes: int) -> None:
        super().__init__()
        self.decision = decision
        floored = np.isin(np.arange(classes), [floor.label for floor in decision.floors])
        sets = decision.set_thresholds
        self.register_buffer("labels", torch.arange(classes))
        self.register_buffer("floored", torch.tensor(floored))
        self.register_buffer("set_thresholds", None if sets is None else _tensor(_log(sets) - TIE))

    def _reaches(self, logits: Tensor, label: Tensor | int, probability: float) -> Tensor:
        """Whether the class is at least this likely, compared as log-odds."""
        own = self.labels == label
        others = logits.masked_fill(own, -torch.inf).logsumexp(1)
        odds = logits.masked_fill(~own, 0).sum(1) - others
        if not 0 < probability <= 1:
            return odds >= (torch.inf if probability > 1 else -torch.inf)
        return odds >= float(_log(probability) - _log(max(1 - probability, ROUNDS_TO_ONE))) - TIE

    def forward(self, answer: Tensor, logits: Tensor) -> dict[str, Tensor]:
        claimed = answer < 0
        for label, probability in self.decision.claims:
            answer = answer.masked_fill(self._reaches(logits, label, probability) & ~claimed, label)
            claimed = claimed | (answer == label)
        for label, probability in self.decision.floors:
            doubted = (answer == label) & ~self._reaches(logits, label, probability)
            fallback = logits.masked_fill(self.floored, -torch.inf).argmax(1)
            answer = torch.where(doubted, fallback, answer)
        probabilities = logits.softmax(1)
        confidence = probabilities.gather(1, answer[:, None])[:, 0]
        named = {"answer": answer, "confidence": confidence, "probabilities": probabilities}
        if self.decision.threshold is not None:
            named["accepted"] = self._reaches(logits, answer[:, None], self.decision.threshold)
        if self.set_thresholds is not None:
            likely = logits.log_softmax(1) >= self.set_thresholds
            named["set"] = likely | (self.labels == answer[:, None])
        return named


class Graph(nn.Module):
    """Inputs in; `answer`, `confidence`, `probabilities` and whatever was promised out."""

    def __init__(self, predictor: Predictor, backbones: nn.Module | None = None) -> None:
        """`backbones` maps images to (members, samples, width). Without it, there is one member."""
        super().__init__()
        classes, calibration = len(predictor.classes), predictor.calibration
        self.backbones, self.unadjusted = backbones, calibration.unadjusted
        self.heads = nn.ModuleList(_scorer(predictor, member.head) for member in predictor.members)
        self.classifiers = nn.ModuleList(_Columns(m.columns, classes) for m in predictor.members)
        self.calibrate = _Columns(calibration.columns.cooled(calibration.temperature), classes)
        self.curve = _Curve(calibration.curve, classes) if calibration.curve else nn.Identity()
        self.decide = _Decision(predictor.decision, classes)

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        members = inputs[None] if self.backbones is None else self.backbones(inputs)
        own = [head(members[index]) for index, head in enumerate(self.heads)]
        scores = _pooled([adjust(z) for adjust, z in zip(self.classifiers, own, strict=True)])
        logits = self.calibrate(_pooled(own) if self.unadjusted else scores)
        answer = (scores if self.unadjusted else logits).argmax(1)
        named: dict[str, Tensor] = self.decide(answer, self.curve(logits))
        return named


def _scorer(predictor: Predictor, head: Head | None) -> nn.Module:
    """What turns one member's input into its head's scores."""
    if predictor.takes == "features":
        assert head is not None
        return _Head(head)
    return _FlooredLog() if predictor.takes == "probabilities" else nn.Identity()
