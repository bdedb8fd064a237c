"""Which method leaves with the user."""

from dataclasses import dataclass, replace

from ..analysis.classifiers import CLASSIFIERS
from ..analysis.evaluation import Evaluator, Fitted, Method
from ..errors import InputError
from ..runs.folder import Choice
from ..types import Json


@dataclass(frozen=True)
class Selected:
    method: Method
    fitted: Fitted
    chosen_by: str
    threshold: float | None
    """Below this confidence the model should not answer."""

    @property
    def settled(self) -> Method:
        """The method with its fitted parameters filled in."""
        fitted_t = (
            self.fitted.calibration.temperature if self.method.calibrator == "temperature" else None
        )
        return replace(self.method, tau=self.fitted.tau, temperature=fitted_t)

    def record(self) -> Json:
        method, calibration = self.method, self.fitted.calibration
        return {
            "inference": method.inference,
            "classifier": method.classifier,
            "calibrator": method.calibrator,
            "tau": self.fitted.tau,
            "temperature": calibration.temperature,
            "threshold": self.threshold,
            "chosen_by": self.chosen_by,
        }


def select(
    evaluator: Evaluator, choice: Choice | None, changes: Json, *, want_threshold: bool = False
) -> Selected:
    """The saved choice or else validation's pick, with `changes` to any field of its method."""
    if not evaluator.outputs.scored:
        raise InputError(
            "this run has only confidences; a model needs the logits or probabilities of every"
            " class"
        )
    method = choice.exported if choice else evaluator.pick
    chosen_by = (
        f"your saved choice, made on {choice.split}"
        if choice
        else f"the best on {evaluator.outputs.fit_split}"
    )
    threshold = choice.threshold if choice and choice.mix == evaluator.scoring.mix else None
    changes = {name: value for name, value in changes.items() if value is not None}
    if "tau" in changes and "classifier" not in changes and (not choice or method.tau is None):
        sliding = (f.classifier for f in evaluator.families if CLASSIFIERS[f.classifier].has_tau)
        changes["classifier"] = next(sliding, "tau-norm")
    if changes and (changed := replace(method, **changes)) != method:
        # What was set by hand for one classifier means nothing to another.
        tau = changed.tau if changed.family == method.family else changes.get("tau")
        method = replace(changed, tau=tau, temperature=None)
        chosen_by, threshold = "your options", None
    fitted = evaluator.fit(evaluator.check(method))
    if want_threshold:
        threshold = evaluator.selection(method, evaluator.outputs.fit_split).threshold
        if threshold is None:
            raise InputError(
                f"no threshold gives {evaluator.scoring.target_accuracy:.1%} accuracy on"
                f" {evaluator.outputs.fit_split}"
            )
    return Selected(method, fitted, chosen_by, threshold)
