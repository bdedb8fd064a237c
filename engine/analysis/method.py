"""What to compute (`Method`), and how to fit and judge it (`Scoring`)."""

from dataclasses import dataclass, replace

from ..errors import InputError, lookup
from ..types import Floats
from .mix import mix_shares
from .outputs import Outputs
from .reliability import BINNINGS, BINS
from .samples import Samples
from .tally import GOALS, Goal

MAX_BINS = 1000
AUTO = "auto"
"""In place of a calibrator's name: the one with the best cross-validated NLL."""


@dataclass(frozen=True)
class Method:
    """An inference, a classifier and a calibrator. A parameter left as None is fitted."""

    inference: str = "softmax"
    classifier: str = "joint"
    calibrator: str = "none"
    tau: float | None = None
    temperature: float | None = None

    def calibrated(self, calibrator: str) -> "Method":
        """The same classifier and τ under another calibrator."""
        return replace(self, calibrator=calibrator, temperature=None)

    @property
    def family(self) -> "Method":
        """Just the inference and the classifier."""
        return Method(self.inference, self.classifier)

    @property
    def uncorrected(self) -> bool:
        """Whether it gives the answers of the model as trained."""
        return self.inference == "softmax" and (self.classifier == "joint" or self.tau == 0)

    @property
    def label(self) -> str:
        """Its row's name, such as 'ensemble + crt + temperature'."""
        parts = (self.inference, self.classifier, self.calibrator)
        return " + ".join(part for part in parts if part not in ("softmax", "none"))

    def __str__(self) -> str:
        """With its parameters, such as 'tau-norm, τ = 0.50, prior'."""
        if self.uncorrected and self.calibrator == "none":
            return "as trained"
        parts = ["joint" if self.uncorrected else self.family.label]
        if self.tau is not None and not self.uncorrected:
            parts.append(f"τ = {self.tau:.2f}")
        if self.temperature is not None:
            parts.append(f"T = {self.temperature:.3g}")
        else:
            parts.append("uncalibrated" if self.calibrator == "none" else self.calibrator)
        return ", ".join(parts)


AS_TRAINED = Method()


@dataclass(frozen=True)
class Scoring:
    """What fits maximise, which traffic they are for, and how calibration is measured."""

    goal: Goal = "macro-f1"
    mix: str = "split"
    """A `checked_mix`."""
    bins: int = BINS
    binning: str = "width"
    target_accuracy: float = 0.99
    """What each row's own confidence threshold aims at."""

    def __post_init__(self) -> None:
        lookup("goal", self.goal, dict.fromkeys(GOALS))
        lookup("binning", self.binning, dict.fromkeys(BINNINGS))
        if not 1 <= self.bins <= MAX_BINS:
            raise InputError(f"bins must be between 1 and {MAX_BINS:,}, not {self.bins}")

    def shares(self, outputs: Outputs) -> Floats | None:
        """Each class's share in use, if the mix states it."""
        return mix_shares(self.mix, outputs.classes, outputs.train_counts)

    def samples(self, outputs: Outputs, split: str) -> Samples:
        """A labelled split, weighed by the mix."""
        clusters = outputs.samples(split, "groups")
        return Samples(outputs.labels(split), len(outputs.classes), self.shares(outputs), clusters)
