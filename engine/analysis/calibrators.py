"""Maps from scores to probabilities, fitted on labelled samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..types import Floats, Ints
from .blocks import map_blocks
from .predictions import Predictions, predict
from .scores import Columns, Scores, softmax
from .temperature import fit_temperature

Evidence = Scores | Predictions
"""Whole scores, or just predictions where a file held nothing else."""


@dataclass(frozen=True)
class Calibration:
    """`columns` act on the scores, then the temperature, then `curve` on the confidence."""

    temperature: float = 1.0
    columns: Columns = Columns()
    curve: tuple[Floats, Floats] | None = None
    note: str | None = None

    def adjusted(self, scores: Scores) -> Scores:
        return replace(scores, after=self.columns)

    def predict(self, evidence: Evidence, labels: Ints | None = None) -> Predictions:
        if isinstance(evidence, Scores):
            evidence = predict(self.adjusted(evidence), self.temperature, labels)
        if self.curve is None:
            return evidence
        return Predictions(evidence.predicted, np.interp(evidence.confidence, *self.curve))


def _identity(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    return start


def _temperature(
    start: Calibration, evidence: Evidence, labels: Ints, weights: Floats
) -> Calibration:
    assert isinstance(evidence, Scores)
    temperature, note = fit_temperature(evidence, labels, weights)
    return Calibration(temperature, note=note)


SCALE_PRIOR, BIAS_PRIOR = 0.1, 0.5
"""Standard deviations of a class's departure from plain temperature scaling."""


def _vector(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """A scale and a bias per class (Guo et al., 2017), under a normal prior around T.

    The prior is the same for all classes, so those with few samples stay near plain T.
    """
    from scipy.optimize import minimize

    assert isinstance(evidence, Scores)
    scores, classes = evidence, evidence.classes
    if start.note:
        return start
    weights = _as_counts(weights)
    # Scales act around the usual top score, which makes them nearly independent of the biases.
    pivot = float(scores.block(slice(0, None, max(1, len(scores) // 512))).max(axis=1).mean())
    precision = np.array([[SCALE_PRIOR], [BIAS_PRIOR]]) ** -2.0
    unit = (precision + np.bincount(labels, weights, classes) * [[1.0], [0.2]]) ** -0.5

    def columns(x: Floats) -> Columns:
        log_scale, bias = x.reshape(2, classes) * unit
        scale = np.exp(log_scale)
        return Columns(bias * start.temperature / scale - pivot, scale)

    def objective(x: Floats) -> tuple[float, Floats]:
        theta = x.reshape(2, classes) * unit
        adjusted = replace(scores, after=columns(x))

        def block(rows: slice) -> tuple[float, Floats]:
            z = adjusted.block(rows) / np.array(start.temperature, scores.dtype)
            true, weight = (np.arange(len(z)), labels[rows]), weights[rows]
            error = softmax(z.copy())
            loss = -(weight * np.log(np.maximum(error[true], 1e-30))).sum()
            error[true] -= 1
            error *= weight.astype(z.dtype)[:, None]
            return loss, np.stack([np.einsum("ij,ij->j", error, z), error.sum(axis=0)])

        losses, parts = zip(*map_blocks(block, len(scores), classes), strict=True)
        gradient = np.array(parts, np.float64).sum(axis=0)
        gradient[0] -= theta[1] * gradient[1]
        loss = sum(losses) + (precision * theta**2).sum() / 2
        return loss, ((gradient + precision * theta) * unit).ravel()

    options = {"maxiter": 40, "gtol": 0.05}
    best = minimize(objective, np.zeros(2 * classes), jac=True, method="L-BFGS-B", options=options)
    return Calibration(start.temperature, columns(best.x))


def _isotonic(start: Calibration, evidence: Evidence, labels: Ints, weights: Floats) -> Calibration:
    """The rising curve from confidence to accuracy (Zadrozny and Elkan, 2002)."""
    from scipy.optimize import isotonic_regression

    raw = start.predict(evidence)
    levels, index = np.unique(raw.confidence, return_inverse=True)
    mass = np.bincount(index, weights)
    accuracy = np.bincount(index, weights * (raw.predicted == labels)) / mass
    fit = isotonic_regression(accuracy, weights=mass)
    ends = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return Calibration(curve=(levels[ends], _still_top(fit.x[ends], evidence)))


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
    sign, weights = np.where(cooled.predicted == labels, 1, -1), _as_counts(weights)

    def line(theta: Floats, x: Floats) -> Floats:
        return np.asarray(np.exp(theta[0]) * x + theta[1])

    def objective(theta: Floats) -> float:
        loss = -(weights * log_expit(sign * line(theta, odds))).sum()
        return float(loss + (theta**2).sum() / (2 * PLATT_PRIOR**2))

    theta = minimize(objective, np.zeros(2), method="L-BFGS-B").x
    stated, true = (np.r_[expit(x), 1] for x in (LOG_ODDS, line(theta, LOG_ODDS)))
    return replace(start, curve=(stated, _still_top(true, evidence)))


def _as_counts(weights: Floats) -> Floats:
    """Scaled to the effective sample size, so that balancing weights do not outvote a prior."""
    return np.asarray(weights * weights.sum() / (weights**2).sum())


def _still_top(confidence: Floats, evidence: Evidence) -> Floats:
    """The top class keeps more than an even share, so that it stays the top class."""
    return confidence.clip(1 / evidence.classes + 1e-6 if isinstance(evidence, Scores) else 0, 1)


@dataclass(frozen=True)
class Calibrator:
    summary: str
    fit: Callable[[Calibration, Evidence, Ints, Floats], Calibration]
    needs_scores: bool = False
    keeps_predictions: bool = True
    refines: str = "none"
    """The calibrator whose fit this one starts from, and whose temperature it keeps."""

    @property
    def has_temperature(self) -> bool:
        return self.fit is _temperature or self.refines == "temperature"


CALIBRATORS = {
    "none": Calibrator("The confidences as the classifier gives them.", _identity),
    "temperature": Calibrator(
        "Divides all scores by one number, T. Above 1 softens, below 1 sharpens.",
        _temperature,
        needs_scores=True,
    ),
    "vector": Calibrator(
        "A scale and a bias per class on top of T. It can change predictions.",
        _vector,
        needs_scores=True,
        keeps_predictions=False,
        refines="temperature",
    ),
    "isotonic": Calibrator("A rising curve from the stated confidence to the true one.", _isotonic),
    "platt": Calibrator(
        "A smooth curve for the top class's confidence, on top of T. It needs few samples.",
        _platt,
        needs_scores=True,
        refines="temperature",
    ),
}
