"""What answers should score, judged by probabilities and not by the labels themselves.

Classifiers disagree where two classes are about equally likely, and there a label is a coin toss.
A model of the labels that has a few weights, fitted on all samples, is far less noisy.
"""

import numpy as np

from ..types import Floats, Ints
from .samples import Samples
from .sampling_error import share_design_effect, sums
from .scores import softmax
from .tally import Goal, Tally, class_weights

MIRRORED_DRAWS = 32
NEWTON_STEPS = 20


def plausible_scores(
    goal: Goal, answers: list[Ints], presumed: Floats, clues: list[Floats], samples: Samples
) -> Floats:
    """Draw values of the goal that each set of answers may have in truth: (draws, sets).

    The labels' logits are `presumed`, (samples, classes), plus a weighted sum of it and of the
    `clues`, each of that shape or (classes,). The weights have standard normal priors. A draw
    takes them from their posterior, and takes a random half of the clusters.
    """
    labels, cluster, rng = samples.labels, samples.cluster_index, np.random.default_rng(0)
    terms = np.stack(np.broadcast_arrays(presumed, *clues), axis=-1)
    right = presumed.argmax(axis=1) == labels
    effects = share_design_effect(right, labels, samples.classes, samples.clusters)
    fitted, precision = _fit(terms, labels, 1 / effects[labels].mean())
    spread = np.linalg.cholesky(np.linalg.inv(precision))

    def scores(soft: Floats) -> list[float]:
        return [tally.score(goal) for tally in _tallies(answers, soft, samples.mix)]

    on_all, on_half = [], []
    for _ in range(MIRRORED_DRAWS):
        step = spread @ rng.normal(size=len(fitted))
        half = rng.random(cluster.max() + 1)[cluster] < 0.5
        for weights, taken in ((fitted + step, half), (fitted - step, ~half)):
            soft = _probabilities(terms, weights)
            on_all.append(scores(soft))
            # The rest keep a trace, so that no class and no half is ever empty.
            on_half.append(scores(soft * (taken[:, None] + 1e-9)))
    # F1 is biased where classes have few samples, and twice as much in half of them.
    bias = np.mean(on_half, axis=0) - np.mean(on_all, axis=0)
    return np.asarray(np.array(on_half) - 2 * bias)


def _probabilities(terms: Floats, weights: Floats) -> Floats:
    return softmax((terms.reshape(-1, len(weights)) @ weights).reshape(terms.shape[:2]))


def _tallies(answers: list[Ints], soft: Floats, mix: Floats | None) -> list[Tally]:
    """Count as if each sample belonged to every class in part."""
    rows, classes, support = np.arange(len(soft)), soft.shape[1], soft.sum(axis=0)
    weights = class_weights(support, mix)
    mass = soft @ weights
    return [
        Tally(sums(each, soft[rows, each], classes), sums(each, mass, classes), support, weights)  # type: ignore[arg-type]
        for each in answers
    ]


def _fit(terms: Floats, labels: Ints, worth: float) -> tuple[Floats, Floats]:
    """The likeliest weights, and the inverse of their covariance. A sample counts for `worth`."""
    true, width = (np.arange(len(labels)), labels), terms.shape[-1]
    flat, presumption = terms.reshape(-1, width), np.eye(width)[0]

    def loss(weights: Floats) -> float:
        nll = -np.log(np.maximum(_probabilities(terms, weights)[true], 1e-300)).sum()
        return float(worth * nll + ((weights - presumption) ** 2).sum() / 2)

    # Even odds are a safe start, however over-confident the scores are.
    weights = np.zeros(width)
    for _ in range(NEWTON_STEPS):
        p = _probabilities(terms, weights)
        means = (p[:, None] @ terms)[:, 0]
        precision = worth * ((flat.T * p.ravel()) @ flat - means.T @ means) + np.eye(width)
        slope = worth * (terms[true] - means).sum(axis=0) + presumption - weights
        step, before = np.linalg.solve(precision, slope), loss(weights)
        if step @ slope < 0.01:
            break
        while loss(weights + step) > before:
            step /= 2
        weights = weights + step
    return weights, precision
