"""How a method's promises fare on a split."""

import numpy as np

from ..analysis.decision import Decided, Decision
from ..analysis.evaluation import Evaluator
from ..analysis.intervals import class_mean_interval, share_interval
from ..analysis.method import Method
from ..analysis.promises import Promises
from ..analysis.ranking import precision_recall
from ..analysis.samples import Samples
from ..analysis.targets import Target, Targets
from ..types import Bools, Floats
from .records import Measured, Promise, RecallPoints

CURVE_POINTS = 100


def measure_promises(
    evaluator: Evaluator, method: Method, targets: Targets, split: str
) -> list[Promise]:
    """Apply all the targets together, and measure each one. Raises InputError for a refused one."""
    if not targets:
        return []
    promises, samples = Promises(evaluator, method), evaluator.samples(split)
    decision = promises.decision(targets)
    decided = promises.decided(targets, split, decision)
    measured = []
    for target in targets:
        if target.kind == "coverage":
            measured.append(_of_sets(target, decided, samples, evaluator.outputs.classes))
        elif target.of_class is None:
            measured.append(_of_review(target, decision, decided, samples))
        else:
            label = promises.label(target)
            scores = evaluator.probabilities(method, split)[:, label]
            measured.append(_of_class(target, label, decision, decided, samples, scores))
    return measured


def _share(hit: Bools, among: Bools | bool, samples: Samples) -> Measured:
    among = np.broadcast_to(among, hit.shape)
    if not among.any():
        return Measured(None)
    value = float(samples.weights[hit & among].sum() / samples.weights[among].sum())
    return Measured(value, share_interval(hit, among, samples))


def _of_review(target: Target, decision: Decision, decided: Decided, samples: Samples) -> Promise:
    figures = {
        "accuracy": _share(decided.answer == samples.labels, decided.accepted, samples),
        "review": _share(~decided.accepted, True, samples),
    }
    return Promise(target, decision.threshold, {target.kind: figures[target.kind]} | figures)


def _of_class(
    target: Target,
    label: int,
    decision: Decision,
    decided: Decided,
    samples: Samples,
    scores: Floats,
) -> Promise:
    own, answered = samples.labels == label, decided.answer == label
    alarms = _share(answered & ~own, True, samples)
    assert alarms.value is not None
    assert alarms.interval is not None
    low, high = alarms.interval
    figures = {
        "recall": _share(answered, own, samples),
        "precision": _share(own, answered, samples),
        "false_alarms_per_thousand": Measured(1000 * alarms.value, (1000 * low, 1000 * high)),
    }
    curve = None
    if own.any():
        traced = precision_recall(scores, own, None if samples.mix is None else samples.weights)
        points = np.unique(np.linspace(0, own.sum() - 1, CURVE_POINTS).astype(int))
        curve = RecallPoints(traced.recall[points].tolist(), traced.precision[points].tolist())
    threshold = dict(decision.claims if target.kind == "recall" else decision.floors)[label]
    return Promise(target, threshold, {target.kind: figures[target.kind]} | figures, curve)


def _of_sets(target: Target, decided: Decided, samples: Samples, names: list[str]) -> Promise:
    assert decided.packed_sets
    covered, sizes = decided.packed_sets.hold(samples.labels), decided.packed_sets.sizes
    present = np.flatnonzero(samples.support)
    by_class = np.bincount(samples.labels, covered)[present] / samples.support[present]
    worst_first = np.argsort(by_class, kind="stable")
    short = present[worst_first[by_class[worst_first] < target.value]]
    figures = {
        "coverage": _share(covered, True, samples),
        "class_mean_coverage": Measured(
            float(by_class.mean()), class_mean_interval(covered, samples)
        ),
        "set_size": Measured(float((sizes * samples.weights).sum())),
    }
    return Promise(target, None, figures, short_classes=[names[index] for index in short])
