"""Telling known classes from ones never seen. Every score here is higher for 'known'."""

from dataclasses import dataclass

import numpy as np

from ..types import Floats
from .blocks import map_blocks
from .scores import Scores, softmax

REFERENCE_LIMIT = 20_000
"""Training features that the nearest-neighbour score searches, evenly spaced if there are more."""


def familiarity(scores: Scores, temperature: float) -> dict[str, Floats]:
    """Negated entropy, energy (Liu et al., 2020) and, with several members, mutual information."""

    def block(rows: slice) -> Floats:
        members = scores.member_blocks(rows, scores.dtype)
        energy = np.mean([_log_sum_exp(z) for z in members], axis=0)
        entropy = _entropy(softmax(scores.block(rows) / np.array(temperature, scores.dtype)))
        if len(members) == 1:
            return np.stack([-entropy, energy])
        each = [softmax(z) for z in members]
        disagreement = _entropy(np.mean(each, axis=0)) - np.mean(
            [_entropy(p) for p in each], axis=0
        )
        return np.stack([-entropy, energy, -disagreement])

    values = np.concatenate(map_blocks(block, len(scores), scores.classes), axis=1)
    return dict(zip(("entropy", "energy", "mutual-information"), values, strict=False))


def neighbour_similarity(features: Floats, train_features: Floats) -> Floats:
    """Cosine to the nearest training feature, which orders as the distance of Sun et al. (2022)."""
    reference = _unit(train_features[:: -(-len(train_features) // REFERENCE_LIMIT)]).T
    chunks = np.array_split(features, -(-len(features) // 1024))
    return np.concatenate([(_unit(chunk) @ reference).max(axis=1) for chunk in chunks])


@dataclass(frozen=True)
class Detection:
    """How well one score tells unknown inputs from known ones."""

    auroc: float
    aupr: float
    """With unknown as the positive class."""
    fpr95: float
    """The share of unknown inputs that pass when 95% of known ones do."""


def detection(known: Floats, unknown: Floats) -> Detection:
    """Compare one score's values on known and on unknown inputs."""
    levels, index = np.unique(np.concatenate([known, unknown]), return_inverse=True)
    known_at = np.bincount(index[: len(known)], minlength=len(levels))
    unknown_at = np.bincount(index[len(known) :], minlength=len(levels))
    known_up_to = known_at.cumsum()
    unknown_up_to = unknown_at.cumsum()
    auroc = (known_at * (unknown_up_to - unknown_at / 2)).sum() / (len(known) * len(unknown))
    aupr = (unknown_at * unknown_up_to / (unknown_up_to + known_up_to)).sum() / len(unknown)
    threshold = np.sort(known)[len(known) // 20]
    return Detection(float(auroc), float(aupr), float((unknown >= threshold).mean()))


def _entropy(p: Floats) -> Floats:
    entropy: Floats = -np.einsum("ij,ij->i", p, np.log(np.maximum(p, 1e-30)))
    return entropy


def _log_sum_exp(z: Floats) -> Floats:
    top = z.max(axis=1)
    total: Floats = top + np.log(np.exp(z - top[:, None]).sum(axis=1))
    return total


def _unit(x: Floats) -> Floats:
    x = x.astype(np.float32)
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    return x
