"""A scale and a bias per class, fitted by NLL under normal priors."""

from dataclasses import dataclass, replace

import numpy as np

from ..types import Floats, Ints
from .blocks import map_blocks
from .scores import Columns, Scores

OWN_PRIOR = np.array([[0.1], [0.5]])
"""Standard deviations of a class's own log scale, and of its own bias."""
TEMPERATURE_PRIOR = 1.0
"""That of the log of T, around T = 1."""
TREND_PRIOR = np.array([[0.1], [1.0]])
"""Those of the log scale's slope along a trend, and of the bias's."""
CURVATURE = np.array([[1.0], [0.2]])
"""About what one sample adds to the NLL's curvature in a log scale, and in a bias."""
WIDENINGS = 3


def effective_counts(weights: Floats) -> Floats:
    """Scale weights to the effective sample size, so that they do not outvote a prior."""
    return np.asarray(weights * weights.sum() / (weights**2).sum())


@dataclass(frozen=True)
class Pooling:
    """What the classes have in common, so that a rare one gains from the others' samples."""

    trends: tuple[Floats, ...]
    """Each is (classes,). The log scales and the biases get a slope along each."""
    presumed: Floats
    """The biases before any sample is seen."""
    oversampled: Floats
    """The log of how much more common each class is among the samples than in use."""


def fit_class_terms(
    scores: Scores,
    labels: Ints,
    weights: Floats,
    temperature: float,
    pooling: Pooling | None = None,
) -> tuple[Columns, float]:
    """Return the columns and the T whose softmax best fits the labels (Guo et al., 2017).

    The prior is the same for all classes, so those with few samples stay near plain T.
    With `pooling`, T is fitted too, and the prior widens where the classes clearly differ more.
    """
    from scipy.optimize import minimize

    classes, weights = scores.classes, effective_counts(weights)
    counts = np.bincount(labels, weights, classes)
    # Scales act around the usual top score, which makes them nearly independent of the biases.
    pivot = float(scores.block(slice(0, None, max(1, len(scores) // 512))).max(axis=1).mean())

    # Parameters are (2, classes + shared): log scales, then biases.
    shared = np.zeros((0, classes))
    deviation = np.repeat(OWN_PRIOR, classes, axis=1)
    presumed: Floats = np.zeros(classes)
    oversampled = presumed
    if pooling:
        centred = (trend - counts @ trend / counts.sum() for trend in pooling.trends)
        shared = np.array([np.ones(classes), *centred])
        slopes = np.repeat(TREND_PRIOR, len(pooling.trends), axis=1)
        deviation = np.hstack([deviation, np.full((2, 1), TEMPERATURE_PRIOR), slopes])
        presumed, oversampled = pooling.presumed, pooling.oversampled
    centre = np.zeros_like(deviation)
    if pooling:
        centre[0, classes] = np.log(temperature)
    curvature = np.r_[counts, shared**2 @ counts] * CURVATURE

    def per_class(theta: Floats) -> Floats:
        return np.asarray(theta[:, :classes] + theta[:, classes:] @ shared)

    def columns(theta: Floats, offset: Floats) -> Columns:
        log_scale, bias = per_class(theta)
        scale = np.exp(log_scale)
        return Columns((bias + offset) * temperature / scale - pivot, scale)

    def solve(start: Floats, precision: Floats) -> Floats:
        # In these units the loss is about equally steep in all directions.
        unit, offset = (precision + curvature) ** -0.5, presumed + oversampled

        def objective(x: Floats) -> tuple[float, Floats]:
            theta = x.reshape(unit.shape) * unit
            adjusted = replace(scores, after=columns(theta, offset).cooled(temperature))
            loss, by_scale, by_bias = _loss_and_slopes(adjusted, labels, weights)
            _, bias = per_class(theta)
            slopes = np.stack([by_scale - (bias + offset) * by_bias, by_bias])
            gradient = np.hstack([slopes, slopes @ shared.T]) + precision * (theta - centre)
            return loss + (precision * (theta - centre) ** 2).sum() / 2, (gradient * unit).ravel()

        x, options = (start / unit).ravel(), {"maxiter": 40, "gtol": 0.05}
        best = minimize(objective, x, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(best.x.reshape(unit.shape) * unit)

    theta = solve(np.zeros_like(centre), deviation**-2.0)
    if not pooling:
        return columns(theta, presumed), temperature
    own = np.s_[:, :classes]
    for _ in range(WIDENINGS):
        shown = _shown_deviation(theta[own], deviation[own], curvature[own])
        if (shown < 1.2 * deviation[own]).all():
            break
        deviation[own] = np.maximum(shown, OWN_PRIOR)
        theta = solve(theta, deviation**-2.0)
    fitted, common = columns(theta, presumed), float(np.exp(theta[0, classes]))
    assert fitted.scale is not None
    return replace(fitted, scale=fitted.scale / common), temperature / common


def _shown_deviation(terms: Floats, deviation: Floats, curvature: Floats) -> Floats:
    """How far the classes' own terms spread, before their prior shrank them (MacKay, 1992)."""
    determined = (curvature / (curvature + deviation**-2.0)).sum(axis=1, keepdims=True)
    squares = (terms**2).sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt((squares + OWN_PRIOR**2) / (determined + 1)))


def _loss_and_slopes(scores: Scores, labels: Ints, weights: Floats) -> tuple[float, Floats, Floats]:
    """The weighted NLL, and its slopes in each class's log scale and in its bias."""

    def block(rows: slice) -> tuple[float, Floats, Floats]:
        z = scores.block(rows)
        true, weight = (np.arange(len(z)), labels[rows]), weights[rows].astype(z.dtype)
        error = z - z.max(axis=1, keepdims=True)
        own = error[true]
        total = np.exp(error, out=error).sum(axis=1)
        error *= (weight / total)[:, None]
        error[true] -= weight
        loss = weights[rows] @ (np.log(total) - own)
        return float(loss), np.einsum("ij,ij->j", error, z), error.sum(axis=0)

    losses, by_scale, by_bias = zip(*map_blocks(block, len(scores), scores.classes), strict=True)
    return sum(losses), np.sum(by_scale, 0, np.float64), np.sum(by_bias, 0, np.float64)
