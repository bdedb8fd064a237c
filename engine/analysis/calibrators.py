"""Maps from scores to probabilities, fitted on labelled samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..types import Floats, Ints
from .blocks import map_blocks
from .class_terms import Pooling, effective_counts, fit_class_terms
from .predictions import Predictions, predict, top_class
from .sampling import stratified
from .scores import Columns, Scores, softmax
from .temperature import fit_temperature

Evidence = Scores | Predictions
"""Whole scores, or just predictions where a file held nothing else."""

RUNNER_UP_ROOM = 0.9
"""Under a curve, the second class may come this share of the way from an even share to the top."""


class Knots(NamedTuple):
    """A rising curve, straight between these points and level beyond them."""

    stated: Floats
    true: Floats


@dataclass(frozen=True)
class Calibration:
    """`columns` act on the scores, then the temperature, then `curve` on the confidence."""

    temperature: float = 1.0
    columns: Columns = Columns()
    curve: Knots | None = None
    note: str | None = None
    unadjusted: bool = False
    """Whether the probabilities come from the head's own scores, and only the answer from the
    classifier's. Favouring a rare class then does not make it seem more common."""

    def logits(self, scores: Scores) -> Scores:
        """The scores whose softmax at the temperature gives the probabilities."""
        return replace(scores.unadjusted if self.unadjusted else scores, after=self.columns)

    def predict(
        self, evidence: Evidence, labels: Ints | None = None, answers: Ints | None = None
    ) -> Predictions:
        """Give each answer and its probability. `answers` saves a pass, where they are known."""
        if isinstance(evidence, Scores):
            if self.unadjusted and answers is None:
                answers = top_class(evidence)
            evidence = predict(self.logits(evidence), self.temperature, labels, answers)
        if self.curve is None:
            return evidence
        return Predictions(evidence.answers, np.interp(evidence.confidence, *self.curve))

    def probabilities(self, scores: Scores) -> Floats:
        """Give every class's probability: (samples, classes)."""
        logits = self.logits(scores)
        result = np.empty((len(scores), scores.classes), scores.dtype)

        def block(rows: slice) -> None:
            z = logits.block(rows)
            z *= 1 / self.temperature
            result[rows] = softmax(z) if self.curve is None else _through_curve(z, self.curve)

        map_blocks(block, len(scores), scores.classes)
        return result


def _through_curve(z: Floats, curve: Knots) -> Floats:
    """Probabilities whose largest is the curve's. The other classes share the rest in proportion,
    drawn towards even shares as far as it takes for none to pass the top."""
    top = np.arange(len(z)), z.argmax(axis=1)
    confidence = np.interp(softmax(z.copy())[top], *curve)[:, None]
    z[top] = -np.inf
    rest = (1 - confidence) * softmax(z)
    even = (1 - confidence) / (z.shape[1] - 1)
    lead = np.maximum(rest.max(axis=1, keepdims=True) - even, 1e-12)
    kept = np.minimum(RUNNER_UP_ROOM * (confidence - even) / lead, 1)
    probabilities: Floats = even + kept * (rest - even)
    probabilities[top] = confidence[:, 0]
    return probabilities


def _identity(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    return start


def _temperature(
    start: Calibration, evidence: Evidence, labels: Ints, weights: Floats
) -> Calibration:
    assert isinstance(evidence, Scores)
    temperature, note = fit_temperature(evidence, labels, weights)
    return Calibration(temperature, note=note)


def _vector(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """A scale and a bias per class, on top of T."""
    assert isinstance(evidence, Scores)
    if start.note:
        return start
    columns, temperature = fit_class_terms(evidence, labels, weights, start.temperature)
    return Calibration(temperature, columns)


PRIOR_FIT_VALUES = 1 << 22
"""The fit takes a dozen passes, so past this many scores it takes a stratified sample."""


def _prior(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """T, a weight on each known log of class shares, and shrunken terms per class.

    Weighing samples by the mix would waste most of them. They count alike, and Bayes' rule
    carries the fit from their class shares to the mix's.
    """
    assert isinstance(evidence, Scores)
    classes = evidence.classes
    rows = stratified(labels, max(PRIOR_FIT_VALUES // classes, 4 * classes))
    in_use = np.bincount(labels, weights, classes)
    scores, labels, alike = evidence.take(rows), labels[rows], np.ones(len(rows))
    counts = np.bincount(labels, minlength=classes)
    oversampled = np.log(counts[labels] / in_use[labels])
    by_class = np.full(classes, oversampled.min())
    by_class[labels] = oversampled
    presumed = np.zeros(classes)
    shares = scores.log_shares
    if shares.in_training is not None and shares.in_use is not None:
        presumed = shares.in_use - shares.in_training
    temperature, note = fit_temperature(scores, labels, alike)
    if note:
        columns = Columns(presumed * temperature) if presumed.any() else Columns()
        return Calibration(temperature, columns, note=note, unadjusted=True)
    # Where no shares are known, validation's are the best guess at training's.
    trends = shares.known or (np.log(counts + 1.0),)
    pooling = Pooling(trends, presumed, by_class - oversampled.mean())
    columns, temperature = fit_class_terms(scores, labels, alike, temperature, pooling)
    return Calibration(temperature, columns, unadjusted=True)


def _isotonic(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """The rising curve from confidence to accuracy (Zadrozny and Elkan, 2002)."""
    from scipy.optimize import isotonic_regression

    raw = start.predict(evidence)
    levels, index = np.unique(raw.confidence, return_inverse=True)
    mass = np.bincount(index, weights)
    accuracy = np.bincount(index, weights * (raw.answers == labels)) / mass
    fit = isotonic_regression(accuracy, weights=mass)
    ends = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return Calibration(curve=Knots(levels[ends], _still_top(fit.x[ends], evidence)))


PLATT_PRIOR = 0.5
"""Standard deviation of the log slope, and of the offset, around no change."""
LOG_ODDS = np.linspace(-12, 16, 561)
"""Where Platt's curve has its knots."""


def _platt(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """A line from the confidence's log odds to the true ones (Platt, 1999), after T.

    T serves the probabilities of all classes, and with many of them it leaves the top one off.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit, logit

    if start.note:
        return start
    cooled = start.predict(evidence)
    odds = logit(cooled.confidence.astype(np.float64)).clip(LOG_ODDS[0], LOG_ODDS[-1])
    sign, weights = np.where(cooled.answers == labels, 1, -1), effective_counts(weights)

    def line(theta: Floats, x: Floats) -> Floats:
        return np.asarray(np.exp(theta[0]) * x + theta[1])

    def objective(theta: Floats) -> float:
        loss = -(weights * log_expit(sign * line(theta, odds))).sum()
        return float(loss + (theta**2).sum() / (2 * PLATT_PRIOR**2))

    theta = minimize(objective, np.zeros(2), method="L-BFGS-B").x
    stated, true = (np.r_[expit(x), 1] for x in (LOG_ODDS, line(theta, LOG_ODDS)))
    return replace(start, curve=Knots(stated, _still_top(true, evidence)))


def _still_top(confidence: Floats, evidence: Evidence) -> Floats:
    """The top class keeps more than an even share, so that it stays the top class."""
    return confidence.clip(1 / evidence.classes + 1e-6 if isinstance(evidence, Scores) else 0, 1)


@dataclass(frozen=True)
class Calibrator:
    """A way to fit a `Calibration`, from a start, evidence, labels and each sample's weight."""

    summary: str
    fit: Callable[[Calibration, Evidence, Ints, Floats], Calibration]
    needs_scores: bool = False
    keeps_answers: bool = True
    refines: str = "none"
    """The calibrator whose fit this one starts from, and whose temperature it keeps."""
    has_temperature: bool = False
    unadjusted: bool = False
    """Whether its calibration is `unadjusted`, so that one fit serves a head at every τ."""


CALIBRATORS = {
    "none": Calibrator("The confidences as the classifier gives them.", _identity),
    "temperature": Calibrator(
        "Divides all scores by one number, T. Above 1 softens, below 1 sharpens.",
        _temperature,
        needs_scores=True,
        has_temperature=True,
    ),
    "vector": Calibrator(
        "A scale and a bias per class on top of T. It can change answers.",
        _vector,
        needs_scores=True,
        keeps_answers=False,
        refines="temperature",
        has_temperature=True,
    ),
    "isotonic": Calibrator("A rising curve from the stated confidence to the true one.", _isotonic),
    "platt": Calibrator(
        "A smooth curve for the top class's confidence, on top of T. It needs few samples.",
        _platt,
        needs_scores=True,
        refines="temperature",
        has_temperature=True,
    ),
    "prior": Calibrator(
        "Keeps the classifier's answers, and says how likely each class really is in your mix.",
        _prior,
        needs_scores=True,
        has_temperature=True,
        unadjusted=True,
    ),
}
