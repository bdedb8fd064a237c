"""Putting the shipped head's scores on its folds' scale, so that their fit holds for it too."""

from typing import NamedTuple

import numpy as np

from ..types import Bools, Floats
from .heads import Head
from .outputs import Outputs

SAMPLE = 4096


class _Moments(NamedTuple):
    """Of a head's scores on its own training samples."""

    means: Floats
    """Per class."""
    trained: Bools
    """The classes that it has seen. The scores of others are on no scale."""
    spread: float
    """How much the differences between classes vary from sample to sample."""


def matched_to_folds(outputs: Outputs, member: str, name: str) -> Head:
    """Give a shipped head its folds' spread of scores and, if it has a bias, their means.

    With a quarter more data, a head's weights hold less noise, and in simulation its scores were
    up to 12% smaller. A threshold on confidence then sent more to review than was promised.
    """
    head = outputs.head(member, name)
    assert head is not None
    if not outputs.by_fold:
        return head
    own, *folds = (_moments(each, member, name) for each in (outputs, *outputs.by_fold))
    spread = float(np.mean([fold.spread for fold in folds]))
    factor = spread / own.spread if spread and own.spread else 1.0
    if head.bias is None:
        return Head(factor * head.weight, None, head.centre)
    seen = np.sum([fold.trained for fold in folds], axis=0, dtype=own.means.dtype)
    total = np.sum([fold.means * fold.trained for fold in folds], axis=0)
    means = np.divide(total, seen, out=factor * own.means, where=seen > 0)
    return Head(factor * head.weight, factor * (head.bias - own.means) + means, head.centre)


def _moments(outputs: Outputs, member: str, name: str) -> _Moments:
    features, head = outputs.features(outputs.train_split, member), outputs.head(member, name)
    assert features is not None
    assert head is not None
    assert outputs.train_counts is not None
    rows = np.arange(len(features))[outputs.training_rows]
    scores = head.scores(features[rows[:: len(rows) // SAMPLE + 1]])
    means, trained = scores.mean(axis=0), outputs.train_counts > 0
    spread = np.sqrt((scores - means)[:, trained].var(axis=1).mean())
    return _Moments(means, trained, float(spread))
