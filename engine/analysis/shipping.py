"""What is shipped: the user's explicit choice, or else the pick. Only this module decides that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from .classifiers import CLASSIFIERS
from .evaluation import Evaluator
from .method import AUTO, Method
from .pick import with_calibrator
from .promises import Promises
from .tally import GOAL_NAMES, Goal
from .targets import Targets, merged

Origin = Literal["pick", "choice", "options"]


@dataclass(frozen=True)
class Choice:
    """What the user settled on."""

    method: Method | None
    """None follows the pick, for this goal and mix."""
    goal: Goal
    mix: str = "split"
    targets: Targets = ()
    split: str | None = None
    """The split that was on screen, if it was chosen there."""
    outdated: str | None = None
    """Why it no longer means what it did when an earlier release saved it."""


@dataclass(frozen=True)
class Amendment:
    """Changes to what is shipped, from flags or arguments. None leaves a part as it is."""

    inference: str | None = None
    classifier: str | None = None
    calibrator: str | None = None
    tau: float | None = None
    temperature: float | None = None
    targets: Targets = ()

    @property
    def changes_method(self) -> bool:
        return replace(self, targets=()) != Amendment()

    def applied(self, choice: Choice, evaluator: Evaluator, pick: Callable[[], Method]) -> Choice:
        """Naming a classifier starts afresh; anything else adjusts the choice, or the pick."""
        if self.classifier:
            choice = Choice(choice.method, choice.goal, choice.mix)
        choice = replace(choice, targets=merged(choice.targets, self.targets))
        if not self.changes_method:
            return choice
        base = choice.method or pick()
        classifier = self.classifier or base.classifier
        if self.tau is not None and not self.classifier:
            slides = choice.method and CLASSIFIERS[classifier].has_tau
            sliding = (family.classifier for family in evaluator.repertoire.sliding)
            classifier = classifier if slides else next(sliding, "tau-norm")
        family = Method(self.inference or base.inference, classifier)
        # What was set by hand for one classifier means nothing to another.
        tau = self.tau
        if tau is None and family == base.family and not self.classifier:
            tau = base.tau
        calibrator = self.calibrator or (AUTO if self.temperature is None else "temperature")
        method = replace(family, calibrator=calibrator, tau=tau, temperature=self.temperature)
        return replace(choice, method=evaluator.repertoire.check(method))


@dataclass(frozen=True)
class Shipment:
    """The method and the targets that `export` and `predict` use."""

    method: Method
    targets: Targets
    origin: Origin
    reason: str
    """Who chose it, in words."""
    warning: str | None = None
    obstacle: str | None = None
    """Why no model may leave until the user has chosen again."""


def describe(method: Method, targets: Targets) -> str:
    """A method and its targets, in a line. Two models that it tells apart are different."""
    return "; ".join(map(str, [method, *targets]))


def ship(
    evaluator: Evaluator, choice: Choice | None, origin: Origin, pick: Callable[[], Method]
) -> Shipment:
    """Settle a choice. Raises InputError if these outputs cannot give it."""
    goal = GOAL_NAMES[evaluator.scoring.goal]
    if choice is None or choice.method is None:
        reason = f"the pick for {goal}, on {evaluator.outputs.fit_split}"
        shipment = Shipment(pick(), choice.targets if choice else (), "pick", reason)
    else:
        method = evaluator.repertoire.check(choice.method)
        method = with_calibrator(evaluator, _with_fitted_tau(evaluator, method))
        reason = "your options" if origin == "options" else "your choice"
        if choice.split and origin == "choice":
            reason += f", made on {choice.split}"
        warning = _shortfall(evaluator, method, pick())
        shipment = Shipment(method, choice.targets, origin, reason, warning, choice.outdated)
    Promises(evaluator, shipment.method).check(shipment.targets)
    return shipment


def _with_fitted_tau(evaluator: Evaluator, method: Method) -> Method:
    """Validation's own τ counts as fitted, so that on a single split it is scored cross-fitted."""
    if method.tau is not None and evaluator.is_only_split(evaluator.outputs.fit_split):
        fitted = replace(method, tau=None)
        if method.tau == evaluator.fitter.tau(fitted) and method.tau:
            return fitted
    return method


def _shortfall(evaluator: Evaluator, method: Method, pick: Method) -> str | None:
    """Say so if a method is worse than the pick, beyond noise."""
    split = evaluator.outputs.fit_split
    gain = evaluator.gain(evaluator.answers(method, split), split, pick)
    if gain.within_noise or gain.difference > 0:
        return None
    better = replace(pick, tau=evaluator.fitter.tau(pick))
    return (
        f"This is clearly worse than the pick ({better}): {-100 * gain.difference:.1f} points of"
        f" {GOAL_NAMES[evaluator.scoring.goal]} on {split}"
    )
