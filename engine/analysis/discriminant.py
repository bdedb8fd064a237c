"""The linear discriminant: classes as Gaussians that share one covariance.

A rare class then needs only its mean from its own few images. How features vary, and so which
directions to distrust, is learned from all classes together.
"""

import numpy as np

from ..types import Floats
from .heads import Head, Problem
from .sampling import stratified

COVARIANCE_SAMPLE = 1 << 14
"""The covariance comes from at most this many rows, which bounds the cost on large data."""


def linear_discriminant(problem: Problem) -> Head:
    """Fit a linear discriminant whose shrinkage follows from the counts, with nothing to choose.

    Each class's mean has one imaginary sample more, at the mean of all. The covariance has one
    more for each feature, spread equally in all directions. All classes count as equally likely.
    """
    features, labels = problem.features, problem.labels
    counts = np.bincount(labels, minlength=problem.classes)
    means = problem.class_means()
    centre = counts @ means / len(labels)
    offsets = (means - centre) * (counts / (counts + 1))[:, None]

    rows = stratified(labels, COVARIANCE_SAMPLE)
    residuals = features[rows].astype(np.float32, copy=False) - means[labels[rows]]
    # A sample pulls its class's mean towards itself, and a lone one shows no spread at all.
    freedom = max(float((1 - 1 / counts[labels[rows]]).sum()), 1)
    spread = np.einsum("ij,ij->", residuals, residuals, dtype=np.float64) / freedom
    ridge = max(spread, 1e-3 * np.square(offsets).sum(axis=1).mean()) or 1
    weight = (freedom + len(centre)) * _solve_scatter(residuals, ridge, offsets.T).T

    bias = -np.einsum("ij,ij->i", weight, centre + offsets / 2)
    # A class with no training sample scores below the mean of the others: it never wins, and
    # yet its loss stays finite.
    weight[counts == 0], bias[counts == 0] = weight[counts > 0].mean(0), bias[counts > 0].mean() - 1
    return Head(weight.astype(np.float32), bias.astype(np.float32))


def _solve_scatter(residuals: Floats, ridge: float, targets: Floats) -> Floats:
    """Solve (RᵀR + ridge · I) · x = targets, through the smaller of R's two Gram matrices."""

    def solve(gram: Floats, right: Floats) -> Floats:
        return np.linalg.solve(gram + ridge * np.eye(len(gram)), right)

    if len(residuals) >= residuals.shape[1]:
        return solve(residuals.T @ residuals, targets)
    return (targets - residuals.T @ solve(residuals @ residuals.T, residuals @ targets)) / ridge
