"""What ships when the user has chosen nothing: a change only where validation supports it."""

from .evaluation import Evaluator
from .method import AS_TRAINED, AUTO, Method

TOLERATED_LOSS = 0.01
"""A change must be unlikely to lose more of the goal than this."""
CAUTION = 1.64
"""Standard errors by which a measured gain is discounted."""


def pick(evaluator: Evaluator) -> Method:
    """The calibrated method that is best for the goal, unless it might well do harm."""
    if not evaluator.outputs.thin:
        return with_calibrator(evaluator, _best_family(evaluator).calibrated(AUTO))
    sliding = [family for family in evaluator.repertoire.sliding if family.inference == "softmax"]
    if evaluator.scoring.goal == "balanced-accuracy" and sliding:
        # The papers' τ = 1. Logit adjustment, listed last, has theory behind that value.
        return with_calibrator(evaluator, sliding[-1].calibrated(AUTO))
    return AS_TRAINED


def _best_family(evaluator: Evaluator) -> Method:
    split = evaluator.outputs.fit_split
    best, most = AS_TRAINED, 0.0
    for family in evaluator.repertoire.families:
        gain = evaluator.gain(evaluator.answers(family, split), split)
        safe = gain.difference - CAUTION * gain.standard_error > -TOLERATED_LOSS
        if safe and gain.difference > most:
            best, most = family, gain.difference
    return best


def with_calibrator(evaluator: Evaluator, method: Method) -> Method:
    """Settle a calibrator of `AUTO`: `temperature` or `prior`, by cross-validated NLL."""
    outputs = evaluator.outputs
    if method.calibrator != AUTO:
        return method
    if not outputs.has_score_vectors:
        return method.calibrated(evaluator.repertoire.plain_calibrator)
    if outputs.thin:
        # Its own priors keep it sane where there is too little to compare on.
        return method.calibrated("prior")

    def loss(candidate: Method) -> float:
        outcome = evaluator.outcome(candidate, outputs.fit_split)
        assert outcome.predictions.nll is not None
        return outcome.mean(outcome.predictions.nll)

    return min((method.calibrated(name) for name in ("temperature", "prior")), key=loss)
