"""What ships when the user has chosen nothing: a change only where validation supports it."""

import numpy as np

from ..types import Floats
from .evaluation import Evaluator
from .method import AS_TRAINED, AUTO, Method
from .referee import plausible_scores
from .scores import Scores
from .temperature import fit_temperature

TOLERATED_LOSS = 0.01
CLEARLY = 2.5
"""Standard errors that put a matter beyond doubt."""
LEAST_LEAD, THIN_LEAD = 0.8, 3.0
"""A gain must exceed so many standard errors, plus the second times the classes' mean of
1 / (samples + 1): a standard error from few samples is itself unsure. Both are from simulation."""
REFEREE_ERROR = 0.01
"""How far an expected gain may be off because the model of the labels is wrong."""
REFEREE_VALUES = 1 << 19
"""Past this many scores, counting is precise enough alone."""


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
    families = evaluator.repertoire.families
    if len(families) == 1:
        return AS_TRAINED
    gain, error = _gains(evaluator)
    support = evaluator.samples(evaluator.outputs.fit_split).support
    supported = gain > (LEAST_LEAD + THIN_LEAD * np.mean(1 / (support + 1))) * error
    harmless = gain - CLEARLY * error > -TOLERATED_LOSS
    # Ties go to the first, which is the model as trained.
    return families[np.where(supported | harmless, gain, 0).argmax()]


def _gains(evaluator: Evaluator) -> tuple[Floats, Floats]:
    """Each family's gain over the model as trained, and its standard error.

    The counted gain is drawn towards the expected one, as far as the count is noisy. That also
    takes out most of the luck that τ was tuned to.
    """
    repertoire, split = evaluator.repertoire, evaluator.outputs.fit_split
    samples = evaluator.samples(split)
    answers = [repertoire.answers(f, evaluator.fitter.tau(f), split) for f in repertoire.families]
    gains = [evaluator.gain(each, split) for each in answers]
    counted = np.array([gain.difference for gain in gains])
    noise = np.array([gain.standard_error for gain in gains])
    if len(samples.labels) * samples.classes > REFEREE_VALUES:
        return counted, noise
    scores = plausible_scores(evaluator.scoring.goal, answers, *_clues(evaluator), samples)
    expected = scores - scores[:, [repertoire.families.index(AS_TRAINED)]]
    trust = REFEREE_ERROR**2 / (REFEREE_ERROR**2 + noise**2)
    return (
        trust * counted + (1 - trust) * expected.mean(axis=0),
        np.sqrt(trust * noise**2 + (1 - trust) * expected.var(axis=0)),
    )


def _clues(evaluator: Evaluator) -> tuple[Floats, list[Floats]]:
    """The labels' presumed logits, and each way in which a family departs from those."""
    outputs, repertoire = evaluator.outputs, evaluator.repertoire
    samples = evaluator.samples(outputs.fit_split)

    def logits(family: Method) -> Floats:
        z = repertoire.scores(family, 1, outputs.fit_split).block(slice(None), np.float64)
        z -= z.mean(axis=1, keepdims=True)
        return np.asarray(z / (z.std() or 1))

    # An ensemble, listed last, is presumed to know more than its members.
    wisest = Method(list(outputs.members)[-1])
    presumed = logits(wisest)
    temperature, _ = fit_temperature(Scores.of(presumed), samples.labels, samples.weights)
    rivals = [Method(inference) for inference in outputs.members]
    rivals += [
        family
        for family in repertoire.families
        if family.inference == wisest.inference
        and family.classifier not in ("joint", "logit-adjust")
    ]
    clues: list[Floats] = [
        (logits(rival) - presumed) / temperature for rival in rivals if rival != wisest
    ]
    if outputs.log_train_shares is not None:
        clues.append(outputs.log_train_shares)
    return presumed / temperature, clues


def with_calibrator(evaluator: Evaluator, method: Method) -> Method:
    """Settle a calibrator of `AUTO`: `temperature` or `prior`, by cross-validated NLL."""
    outputs = evaluator.outputs
    if method.calibrator != AUTO:
        return method
    if not outputs.has_score_vectors:
        return method.calibrated(evaluator.repertoire.plain_calibrator)
    plain, prior = method.calibrated("temperature"), method.calibrated("prior")
    if outputs.thin:
        # Its own priors keep it sane where there is too little to compare on.
        return prior

    def losses(candidate: Method) -> Floats:
        nll = evaluator.predictions(candidate, outputs.fit_split).nll
        assert nll is not None
        return nll

    weights, saved = evaluator.samples(outputs.fit_split).weights, losses(prior) - losses(plain)
    lead = weights @ saved
    if method.uncorrected and evaluator.scoring.mix == "split":
        return plain if lead >= 0 else prior
    # T cannot undo a favour to rare classes, and NLL hardly feels those, so it must win clearly.
    return plain if lead > CLEARLY * np.linalg.norm(weights * (saved - lead)) else prior
