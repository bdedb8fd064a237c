"""From scores to one prediction and confidence per sample, in a single pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..types import Floats, Ints
from .blocks import map_blocks
from .reliability import bin_of
from .scores import Scores, softmax


@dataclass(frozen=True)
class Predictions:
    """An answer and its probability for each sample. The losses need labels and whole vectors."""

    answers: Ints
    confidence: Floats
    """NaN where a file held answers alone."""
    nll: Floats | None = None
    brier: Floats | None = None

    @classmethod
    def join(cls, parts: Sequence[Predictions], order: Ints | slice = slice(None)) -> Predictions:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        joined = (None if any(x is None for x in c) else np.concatenate(c)[order] for c in columns)
        return cls(*joined)  # type: ignore[arg-type]


def predict(
    scores: Scores,
    temperature: float = 1.0,
    labels: Ints | None = None,
    answers: Ints | None = None,
) -> Predictions:
    """Give the probability of each answer, which is the top class unless `answers` says otherwise.

    With `labels`, also give the NLL and the Brier score.
    """

    def block(rows: slice) -> Predictions:
        z = scores.block(rows)
        each = np.arange(len(z))
        winner = z.argmax(axis=1)
        if answers is not None:
            answered = answers[rows]
        else:
            answered = _settle_near_ties(scores, rows, z, winner) if scores.rounded else winner
        z -= z[each, winner, None]
        if temperature != 1:
            z *= 1 / temperature
        true = None if labels is None else z[each, labels[rows]].astype(np.float64)
        np.exp(z, out=z)
        total = np.einsum("ij->i", z).astype(np.float64)
        confidence = z[each, answered] / total
        if true is None:
            return Predictions(answered, confidence)
        brier = np.einsum("ij,ij->i", z, z) / total**2 - 2 * np.exp(true) / total + 1
        return Predictions(answered, confidence, np.log(total) - true, brier)

    return Predictions.join(map_blocks(block, len(scores), scores.classes))


def top_class(scores: Scores) -> Ints:
    """The top class of each sample, at a third of the cost of `predict`."""

    def block(rows: slice) -> Ints:
        z = scores.block(rows)
        winner = z.argmax(axis=1)
        return _settle_near_ties(scores, rows, z, winner) if scores.rounded else winner

    return np.concatenate(map_blocks(block, len(scores), scores.classes))


def _settle_near_ties(scores: Scores, rows: slice, z: Floats, winner: Ints) -> Ints:
    """Decide in float64 wherever float32 rounding could have swapped the first two classes."""
    each = np.arange(len(z))
    top = z[each, winner]
    z[each, winner] = -np.inf
    close = np.flatnonzero(top - z.max(axis=1) <= 1e-4 * (1 + np.abs(top)))
    z[each, winner] = top
    settled = winner.copy()
    settled[close] = scores.block(close + rows.start, np.float64).argmax(axis=1)
    return settled


def class_gaps(
    scores: Scores, temperature: float, labels: Ints, weights: Floats, bins: int
) -> Floats:
    """Σ weight · (probability − outcome) per class and bin, for the class-wise error.

    Nearly all probabilities fall in the first bin, so only the others are binned one by one.
    """

    def block(rows: slice) -> tuple[Floats, Ints, Floats]:
        p = softmax(scores.block(rows) / np.array(temperature, scores.dtype))
        weight = weights[rows]
        label = labels[rows]
        each = np.arange(len(p))
        sample, column = np.divmod(np.flatnonzero(p > 1 / bins), scores.classes)
        high = p[sample, column]
        cells = np.r_[
            column * bins + bin_of(high, bins), label * bins + bin_of(p[each, label], bins)
        ]
        p[sample, column] = 0
        low = np.einsum("i,ij->j", weight.astype(p.dtype), p).astype(np.float64)
        return low, cells, np.r_[weight[sample] * high, -weight]

    low, cells, amounts = zip(*map_blocks(block, len(scores), scores.classes), strict=True)
    gaps = np.bincount(np.concatenate(cells), np.concatenate(amounts), scores.classes * bins)
    table: Floats = gaps.astype(np.float64).reshape(scores.classes, bins)
    table[:, 0] += np.sum(low, axis=0)
    return table
