"""Temperature scaling (Guo et al., 2017), solved in about two passes over the scores."""

import math

import numpy as np

from ..types import Floats, Ints
from .blocks import map_blocks
from .scores import SMALL, Scores

RANGE = 1e4
"""T stays within this factor of the scores' spread, either way."""


def fit_temperature(scores: Scores, labels: Ints, weights: Floats) -> tuple[float, str | None]:
    """The T that minimises the weighted NLL, and a note if something is unusual about it."""
    stride = max(1, len(scores) * scores.classes // (2 * SMALL))
    rows = np.arange(0, len(scores), stride)
    sample = scores.take(rows)
    spread = float(np.ptp(sample.block(slice(0, 256)), axis=1).mean()) or 1.0
    bounds = 1 / (spread * RANGE), RANGE / spread
    beta = min(max(1.0, 2 / spread), 30 / spread)
    if stride > 1:
        # A sample brings β within a few percent, from where each pass triples the right digits.
        beta = _solve(sample, labels[rows], weights[rows], beta, bounds, 0.05) or beta
    found = _solve(scores, labels, weights, beta, bounds, 1e-3 if stride > 1 else 1e-5)
    if found is None:
        return 1.0, "T stays 1: with no mistakes to fit on, any fit would push confidence to 100%"
    if found in bounds:
        cause = "are no better than chance" if found == bounds[0] else "leave almost no doubt"
        return 1 / found, f"the temperature fit hit its bound: the scores {cause}"
    return 1 / found, None


def _solve(
    scores: Scores,
    labels: Ints,
    weights: Floats,
    beta: float,
    bounds: tuple[float, float],
    tolerance: float,
) -> float | None:
    """The root in β = 1/T of the NLL's slope, by Newton's method inside a bracket.

    The slope is (the true classes' lag behind the top score) − (the expected lag), and the
    latter falls about as a power of β, so the steps are taken on the logs of both.
    """
    low, high = 0.0, math.inf
    for _ in range(100):
        true_lag, expected_lag, variance = _moments(scores, labels, weights, beta)
        if true_lag == 0:
            return None
        low, high = (beta, high) if expected_lag > true_lag else (low, beta)
        step = -2.0
        if min(expected_lag, variance) > 0:
            step = math.log(expected_lag / true_lag) * expected_lag / (beta * variance)
        proposal = beta * math.exp(min(max(step, -2), 2))
        if not low <= proposal <= high:
            proposal = math.sqrt(low * high)
        previous, beta = beta, min(max(proposal, bounds[0]), bounds[1])
        if abs(math.log(beta / previous)) < tolerance:
            break
    return beta


def _moments(scores: Scores, labels: Ints, weights: Floats, beta: float) -> Floats:
    """Weighted sums of the true class's lag, and of the lag's mean and variance under softmax."""

    def block(rows: slice) -> Floats:
        z = scores.block(rows)
        z -= z.max(axis=1, keepdims=True)
        e = z * beta
        np.exp(e, out=e)
        total = np.einsum("ij->i", e).astype(np.float64)
        e *= z
        mean = np.einsum("ij->i", e) / total
        variance = np.einsum("ij,ij->i", e, z) / total - mean**2
        per_sample = np.stack([-z[np.arange(len(z)), labels[rows]], -mean, variance])
        sums: Floats = (per_sample * weights[rows]).sum(axis=1)
        return sums

    moments: Floats = np.sum(map_blocks(block, len(scores), scores.classes), axis=0)
    return moments
