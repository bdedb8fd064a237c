"""Linear heads on frozen features, and how the corrected ones are fitted (Kang et al., 2020)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ..types import Floats, Ints, Progress, silent
from .keys import Part
from .scores import softmax

BATCH = 1024
SEARCH_STEPS = 120
MARGINS = (0, 2, 4, 8)
ONE_THREAD_WEIGHTS = 50_000
"""In a smaller head, BLAS's threads save nothing, and on a busy machine they cost a hundredfold."""

T = TypeVar("T")
Fit = Callable[[float, float, Iterator[Ints], int], T]
"""From an L2 strength, a margin, batches of rows, and their number."""

Parts = dict[Part, Floats]

_blas = cache(ThreadpoolController)


@dataclass(frozen=True)
class Head:
    """features · weightᵀ + bias; with a `centre`, on centred and L2-normalised features."""

    weight: Floats
    bias: Floats | None = None
    centre: Floats | None = None

    @classmethod
    def of(cls, parts: Parts) -> "Head":
        return cls(parts["weight"], parts.get("bias"), parts.get("centre"))

    @property
    def parts(self) -> Parts:
        """The arrays that it has, by name."""
        parts: Parts = {"weight": self.weight}
        if self.bias is not None:
            parts["bias"] = self.bias
        if self.centre is not None:
            parts["centre"] = self.centre
        return parts

    def scores(self, features: Floats) -> Floats:
        """Map (samples, width) to (samples, classes)."""
        dtype = np.result_type(features, self.weight, np.float32)
        scores = np.empty((len(features), len(self.weight)), dtype)
        for rows in _chunks(len(features)):
            x = features[rows] if self.centre is None else _directions(features[rows], self.centre)
            np.matmul(x.astype(dtype, copy=False), self.weight.T.astype(dtype), out=scores[rows])
        if self.bias is not None:
            scores += self.bias
        return scores


@dataclass(frozen=True)
class Validation:
    """Held-out features, and the goal's value for a head's answers on them."""

    features: Floats
    score: Callable[[Ints], float]


@dataclass(frozen=True)
class Problem:
    """What a head is fitted on. Validation only chooses the regularisation, and may be absent."""

    features: Floats
    labels: Ints
    classes: int
    validation: Validation | None = None
    joint: Head | None = None
    progress: Progress = silent
    brief: bool = False
    """Whether a third of the usual steps will do on small data, as where each fold is fitted."""

    def class_means(self, change: Callable[[Floats], Floats] = np.asarray) -> Floats:
        """Each class's mean feature, after any `change`; zero for a class with no sample."""
        by_class = np.argsort(self.labels, kind="stable")
        counts = np.bincount(self.labels, minlength=self.classes)
        means = np.zeros((self.classes, self.features.shape[1]), np.float32)
        for label, rows in enumerate(np.split(by_class, np.cumsum(counts)[:-1])):
            if len(rows):
                means[label] = change(self.features[rows]).mean(axis=0)
        return means

    def balanced_batches(self, steps: int) -> Iterator[Ints]:
        """Rows drawn class first, then sample."""
        rng = np.random.default_rng(0)
        counts = np.bincount(self.labels)
        present = np.flatnonzero(counts)
        starts = np.cumsum(counts) - counts
        by_class = np.argsort(self.labels, kind="stable")
        for _ in range(steps):
            drawn = np.resize(rng.permutation(present), min(BATCH, 4 * len(self.labels)))
            yield by_class[starts[drawn] + rng.integers(counts[drawn])]

    @property
    def steps(self) -> int:
        """The length of a final fit: at least six passes over the data."""
        return max(SEARCH_STEPS if self.brief else 3 * SEARCH_STEPS, 6 * len(self.labels) // BATCH)

    def error(self, z: Floats, rows: Ints, margin: float) -> Floats:
        """The mean cross-entropy's gradient in the logits of `rows`, which it overwrites."""
        true = np.arange(len(z)), self.labels[rows]
        z[true] -= margin * self._rarity[true[1]]
        # Subnormal probabilities would slow the next matrix product many times over.
        np.maximum(z, z.max(axis=1, keepdims=True) - 40, out=z)
        error = softmax(z)
        error[true] -= 1
        error /= len(z)
        return error

    @cached_property
    def _rarity(self) -> Floats:
        counts = np.maximum(np.bincount(self.labels), 1)
        rarity: Floats = (counts / counts.min()) ** -0.25
        return rarity

    def best_fit(
        self, name: str, fit: Fit[T], head_of: Callable[[T], Head], strengths: Sequence[float]
    ) -> T:
        """Fit with the L2 strength, then the margin, whose short fit does best on validation.

        The margin is wider for rarer classes (Cao et al., 2019), whose few training features lie
        closer to their class than new ones will. Without validation, the first of each.
        """
        trials = len(strengths) + len(MARGINS) - 1 if self.validation else 0
        total, done = trials * SEARCH_STEPS + self.steps, count()

        def batches(steps: int) -> Iterator[Ints]:
            for rows in self.balanced_batches(steps):
                self.progress(f"Fitting {name}", next(done), total)
                yield rows

        def fitted(strength: float, margin: float, steps: int) -> T:
            small = self.classes * self.features.shape[1] < ONE_THREAD_WEIGHTS
            with _blas().limit(limits=1 if small else None):
                return fit(strength, margin, batches(steps), steps)

        validation = self.validation
        if validation is None:
            return fitted(strengths[0], MARGINS[0], self.steps)

        @cache
        def score(strength: float, margin: float) -> float:
            head = head_of(fitted(strength, margin, SEARCH_STEPS))
            return validation.score(head.scores(validation.features).argmax(axis=1))

        strength = max(strengths, key=lambda strength: score(strength, MARGINS[0]))
        margin = max(MARGINS, key=lambda margin: score(strength, margin))
        return fitted(strength, margin, self.steps)


def nearest_class_mean(problem: Problem) -> Head:
    """NCM: the head that scores a class by the distance to its mean feature.

    It is linear, since −‖g − m‖² = 2·g·m − ‖m‖² − 1 for a unit feature g and a class mean m.
    """
    centre = problem.features.mean(axis=0, dtype=np.float64).astype(np.float32)
    counts = np.bincount(problem.labels, minlength=problem.classes)
    means = problem.class_means(lambda features: _directions(features, centre))
    # No squared distance exceeds 4, so a class with no training sample never wins.
    bias = np.where(counts > 0, -(means**2).sum(axis=1) - 1, -5).astype(np.float32)
    return Head(2 * means, bias, centre)


def retrain(problem: Problem) -> Head:
    """cRT: regularised softmax regression with classes balanced."""
    sample = problem.features[next(problem.balanced_batches(1))].astype(np.float32)
    centre = sample.mean(axis=0)
    # Features of unit length on average: one step size and one grid then suit every backbone.
    unit = np.float32(1 / (np.sqrt(((sample - centre) ** 2).sum(axis=1).mean()) or 1))

    def fit(strength: float, margin: float, batches: Iterator[Ints], steps: int) -> Head:
        weight = np.zeros((problem.classes, len(centre)), np.float32)
        bias = np.zeros(problem.classes, np.float32)
        optimiser = _Adam([weight, bias], [3 / np.sqrt(len(centre)), 0.05], steps)
        for rows in batches:
            x = problem.features[rows].astype(np.float32, copy=False)
            x -= centre
            x *= unit
            error = problem.error(x @ weight.T + bias, rows, margin)
            decay = np.float32(strength / problem.classes)
            optimiser.step([error.T @ x + decay * weight, error.sum(axis=0)])
        return Head(weight * unit, bias - weight @ centre * unit)

    return problem.best_fit("crt", fit, lambda head: head, (0.03, 0.003, 0.0003, 0.3, 3))


def learn_scales(problem: Problem) -> Floats:
    """LWS: one positive factor per class on the trained head's logit, classes balanced."""
    joint = problem.joint
    assert joint is not None
    logits = joint.scores(problem.features).astype(np.float32, copy=False)

    def scales(strength: float, margin: float, batches: Iterator[Ints], steps: int) -> Floats:
        log_scale = np.zeros(problem.classes, np.float32)
        optimiser = _Adam([log_scale], [0.03], steps)
        for rows in batches:
            z = logits[rows] * np.exp(log_scale)
            slope = np.einsum("ij,ij->j", problem.error(z.copy(), rows, margin), z)
            optimiser.step([slope + np.float32(strength / problem.classes) * log_scale])
        return np.exp(log_scale)

    def scaled(scale: Floats) -> Head:
        bias = None if joint.bias is None else joint.bias * scale
        return Head(joint.weight * scale[:, None], bias)

    return problem.best_fit("lws", scales, scaled, (0.03, 0, 1))


class _Adam:
    """Adam in place, with step sizes that fall linearly to zero so that the fit settles."""

    def __init__(self, parameters: list[Floats], rates: list[float], steps: int) -> None:
        self.slots = [
            (p, float(rate), np.zeros_like(p), np.zeros_like(p))
            for p, rate in zip(parameters, rates, strict=True)
        ]
        self.steps, self.done = steps, 0

    def step(self, gradients: list[Floats]) -> None:
        decay = 1 - self.done / self.steps
        self.done += 1
        unbias = (1 - 0.99**self.done) ** 0.5 / (1 - 0.9**self.done)
        for (parameter, rate, mean, square), gradient in zip(self.slots, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= rate * decay * unbias * mean / (np.sqrt(square) + 1e-12)


def _directions(features: Floats, centre: Floats) -> Floats:
    centred = features - centre
    directions: Floats = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return directions


def _chunks(rows: int, size: int = 8192) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))
