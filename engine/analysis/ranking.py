"""How well a class's probability ranks that class's samples first: precision against recall."""

from typing import NamedTuple

import numpy as np

from ..types import Bools, Floats
from .blocks import map_blocks
from .samples import Samples


class PrecisionRecall(NamedTuple):
    """One point for each of a class's samples, from the likeliest down."""

    recall: Floats
    precision: Floats


def precision_recall(scores: Floats, own: Bools, weights: Floats | None) -> PrecisionRecall:
    """Trace what answering a class gives, at the score of each of its `own` samples."""
    levels = np.sort(scores[own])
    found = len(levels) - np.searchsorted(levels, levels)
    # Only samples above the class's lowest can be mistaken for it.
    rivals = scores >= levels[0]
    if weights is None:
        ranked = np.sort(scores[rivals])
        precision = found / (len(ranked) - np.searchsorted(ranked, levels))
    else:
        passed = np.searchsorted(levels, scores[rivals], side="right") - 1
        answered = np.bincount(passed, weights[rivals], len(levels))[::-1].cumsum()[::-1]
        precision = found * weights[own].mean() / answered[np.searchsorted(levels, levels)]
    return PrecisionRecall(found[::-1] / len(levels), precision[::-1])


def average_precision(probabilities: Floats, samples: Samples) -> Floats:
    """The area under each class's curve, as scikit-learn sums it; NaN for a class not present."""
    weights = None if samples.mix is None else samples.weights

    def block(columns: slice) -> list[float]:
        by_class = np.ascontiguousarray(probabilities[:, columns].T)
        return [
            float(precision_recall(scores, samples.labels == label, weights).precision.mean())
            if samples.support[label]
            else np.nan
            for label, scores in enumerate(by_class, columns.start)
        ]

    # At least sixteen columns at a time, which is one cache line of each row.
    return np.concatenate(map_blocks(block, samples.classes, min(len(probabilities), 1 << 14)))
