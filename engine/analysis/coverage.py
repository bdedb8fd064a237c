"""Prediction sets that hold the true class often enough: overall, and in the mean over classes."""

import numpy as np

from ..types import Bools, Floats, Ints
from .bounds import UnsupportedError, share_threshold
from .decision import NEVER, Decision
from .readings import Reading
from .samples import Samples

FEW_SAMPLES = (0, 1, 2, 4, 8, 16)
"""Classes with up to one of these counts may be put in every set."""
FEW_LACKING = 3
"""Up to this many classes that validation lacks are in every set. For more, the rarest that it
has may stand in."""
PROBE_VALUES = 1 << 20
"""Prevalence and the sets' size are measured on about this many probabilities."""


def set_thresholds(
    readings: list[Reading],
    decision: Decision,
    samples: Samples,
    among: Bools,
    trained: Bools,
    target: float,
) -> Floats:
    """For each class, the probability at which it joins the answer. Fitted on the samples `among`.

    The score is a class's probability over its prevalence (Ding et al., 2025). A class of one or
    two samples weighs as much in the mean as any other, and its doubt can widen every set. Putting
    it in all sets ends that doubt, and is done where the sets come out smaller for it.
    The mean is over the classes that have samples or were `trained`.
    """
    rows = np.flatnonzero(among)
    if not len(rows):
        raise UnsupportedError(None)
    labels, clusters = samples.labels[rows], samples.clusters
    fitting = Samples(
        labels, samples.classes, samples.mix, None if clusters is None else clusters[rows]
    )
    probe, probe_weights = _probe(readings[-1].probabilities(), samples)
    # The mean probability is smooth where a class's count is 0 or 1.
    prevalence = np.maximum(probe_weights @ probe, 1e-12, dtype=np.float64)
    answering = Decision(decision.claims, decision.floors)
    scores = [
        np.where(
            reading.decided(answering).answer[rows] == labels,
            np.inf,
            reading.probabilities()[rows, labels] / prevalence[labels],
        )
        for reading in readings
    ]

    counted = trained | (fitting.support > 0)
    best, least_size, refusals = None, np.inf, []
    choices = _choices(fitting.support, counted)
    for always in choices:
        if always.sum() >= least_size:
            break
        try:
            level = min(_level(each, fitting, counted, always, target) for each in scores)
        except UnsupportedError as refusal:
            refusals.append(refusal)
            continue
        thresholds = np.where(always, 0, np.clip(level * prevalence, 0, NEVER))
        if len(choices) == 1:
            return thresholds
        size = probe_weights @ np.maximum((probe >= thresholds).sum(axis=1), 1)
        if size < least_size:
            best, least_size = thresholds, size
    if best is None:
        raise min(refusals, key=lambda refusal: refusal.needed or np.inf)
    return best


def _probe(probabilities: Floats, samples: Samples) -> tuple[Floats, Floats]:
    """Some rows of every class, and weights by which they stand for all."""
    size = max(PROBE_VALUES // samples.classes, 2 * samples.classes)
    if size >= len(probabilities):
        return probabilities, samples.weights
    rows = np.sort(samples.stratified_order[:size])
    labels = samples.labels[rows]
    weights = samples.weights[rows] * samples.support[labels] / np.bincount(labels)[labels]
    return probabilities[rows], weights.astype(probabilities.dtype)


def _choices(support: Ints, counted: Bools) -> list[Bools]:
    """Which classes to put in every set: more and more of the rarest."""
    choices = []
    if (counted & (support == 0)).sum() > FEW_LACKING:
        choices.append(np.zeros_like(counted))
    for count in FEW_SAMPLES:
        rare = counted & (support <= count)
        if not choices or (count < support.max() and rare.sum() > choices[-1].sum()):
            choices.append(rare)
    return choices


def _level(scores: Floats, samples: Samples, counted: Bools, always: Bools, target: float) -> float:
    """The highest score that keeps both promises, if the classes `always` are in every set."""
    labels, support = samples.labels, samples.support
    lacking = counted & ~always & (support == 0)
    present = support[support > 0]
    stand_ins = (support > 0) & (
        support <= np.sort(present)[: max(lacking.sum(), 1)].max(initial=0)
    )

    def for_shares(shares: Floats) -> float:
        shares = shares * counted / (shares @ counted)
        sure = float(shares @ always)
        shares = shares + stand_ins * (shares @ lacking) / stand_ins.sum()
        weights = (shares * ~always)[labels] / support[labels]
        return share_threshold(scores, weights, (target - sure) / (1 - sure), samples.clusters)

    by_class = for_shares(np.ones(samples.classes))
    if samples.mix is not None:
        return min(by_class, for_shares(samples.mix))
    # Without a mix, the share that those classes make up is itself uncertain.
    scores = np.where(always[labels], np.inf, scores)
    return min(by_class, share_threshold(scores, samples.weights, target, samples.clusters))
