"""Predictions at every τ on the slider's grid, and the best τ among them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..types import Bools, Floats, Ints
from .blocks import map_blocks
from .scores import Columns, MemberScores
from .tally import Tally

STEPS_PER_UNIT = 100
RANGES = (2, 4, 8)
GRID = np.arange(RANGES[-1] * STEPS_PER_UNIT + 1) / STEPS_PER_UNIT


def grid_index(tau: float) -> int | None:
    """The place of `tau` on the grid; None if it lies between two points."""
    index = round(tau * STEPS_PER_UNIT)
    return index if 0 <= index < len(GRID) and GRID[index] == tau else None


class TauPath:
    """The float64 prediction of each sample at every τ of `GRID`, kept as a list of changes.

    Two scores cross at most once as τ grows, so each class wins on one interval: where a
    sample has the same winner at two values of τ, it has that winner between them. Bisection
    therefore finds every change, and it needs to look only at the few classes that can win.
    """

    def __init__(self, scores: MemberScores) -> None:
        """The columns have one row per grid point, in either their scale or their shift."""
        z, columns, folds = scores
        self.classes = z.shape[1]
        self._first = np.empty(len(z), np.int64)
        if folds is None:
            changes = self._trace(z, columns, np.arange(len(z)))
        else:
            each = ((columns[fold], np.flatnonzero(folds == fold)) for fold in np.unique(folds))
            changes = np.hstack([self._trace(z, own, rows) for own, rows in each])
        step = changes[0]
        self._step, self._row, self._was, self._now = changes[:, np.argsort(step)]

    def answers(self, index: int) -> Ints:
        """The winners at one point of the grid."""
        answers: Ints = self._first.copy()
        done = np.searchsorted(self._step, index, side="right")
        # Where a row is named twice, NumPy keeps the last value: its latest change.
        answers[self._row[:done]] = self._now[:done]
        return answers

    def tally(self, labels: Ints, among: Bools, mix: Floats | None, points: int) -> Tally:
        """The counts of the samples `among`, with a row for each of the first grid `points`."""
        start = Tally.of(self._first[among], labels[among], self.classes, mix)
        counted = among[self._row] & (self._step < points)
        step, label = self._step[counted], labels[self._row[counted]]
        right = np.zeros((points, self.classes), np.int32)
        answered = np.zeros((points, self.classes))
        right[0], answered[0] = start.right, start.answered
        for classes, change in ((self._now[counted], 1), (self._was[counted], -1)):
            hit = classes == label
            np.add.at(right, (step[hit], label[hit]), change)
            np.add.at(answered, (step, classes), change * start.weights[label])
        right, answered = right.cumsum(axis=0, dtype=np.int32), answered.cumsum(axis=0)
        return Tally(right, answered, start.support, start.weights)

    def _trace(self, z: Floats, columns: Columns, rows: Ints) -> Ints:
        """Note the first winners of some rows, and return their changes."""
        bisection = _Bisection(columns)
        # Wide blocks: the bisection's cost is in its number of NumPy calls.
        parts = map_blocks(lambda b: bisection.trace(z, rows[b]), len(rows), -(-self.classes // 8))
        firsts, changes = zip(*parts, strict=True)
        self._first[rows] = np.concatenate(firsts)
        return np.hstack(changes)


class _Bisection:
    """Finds where the winner changes, under one table of adjustments."""

    def __init__(self, columns: Columns) -> None:
        self._scales = columns.scale is not None
        table = columns.scale if self._scales else columns.shift
        assert table is not None
        self._table = table
        self.classes = table.shape[1]
        self._favoured_first = np.argsort(-table[STEPS_PER_UNIT], kind="stable")

    def _contenders(self, z: Floats) -> tuple[Ints, Ints]:
        """(row, class) of each score that beats all classes that τ favours more, in order."""
        ranked = z.take(self._favoured_first, axis=1)
        best = np.maximum.accumulate(ranked, axis=1)
        keep = ranked == best
        if self._scales:
            # Scaling up a negative score lowers it, so in such rows the order is reversed.
            negative = np.flatnonzero(best[:, -1] < 0)
            backward = ranked[negative, ::-1]
            keep[negative] = (backward == np.maximum.accumulate(backward, axis=1))[:, ::-1]
        row, rank = np.divmod(np.flatnonzero(keep), self.classes)
        return np.divmod(np.sort(row * self.classes + self._favoured_first[rank]), self.classes)

    def trace(self, scores: Floats, block: Ints) -> tuple[Ints, Ints]:
        """The winners at τ = 0 of some rows, and a column of (step, row, was, now) per change."""
        z = scores[block]
        owner, contender = self._contenders(z)
        value = z[owner, contender].astype(np.float64)
        count = np.bincount(owner)
        start = np.cumsum(count) - count

        def winner(rows: Ints, step: Ints) -> Ints:
            size = count[rows]
            offset = np.cumsum(size) - size
            entries = np.repeat(start[rows] - offset, size) + np.arange(size.sum())
            adjustment = self._table[np.repeat(step, size), contender[entries]]
            score = value[entries] * adjustment if self._scales else value[entries] + adjustment
            tops = np.flatnonzero(score == np.repeat(np.maximum.reduceat(score, offset), size))
            lowest: Ints = contender[entries[tops[np.searchsorted(tops, offset)]]]
            return lowest

        rows = np.arange(len(z))
        low = np.zeros_like(rows)
        high = np.full_like(rows, len(GRID) - 1)
        first = winner(rows, low)
        spans = np.stack([rows, low, high, first, winner(rows, high)])
        changes = []
        while True:
            _, low, high, was, now = spans
            changed, adjacent = was != now, high - low == 1
            rows, _, high, was, now = spans[:, changed & adjacent]
            changes.append(np.stack([high, block[rows], was, now]))
            rows, low, high, was, now = spans[:, changed & ~adjacent]
            if not len(rows):
                return first, np.concatenate(changes, axis=1)
            middle = (low + high) // 2
            between = winner(rows, middle)
            spans = np.hstack(
                [[rows, low, middle, was, between], [rows, middle, high, between, now]]
            )


def range_holding(tau: float) -> int:
    """The narrowest of the slider's ranges that has `tau` in it."""
    return next(limit for limit in RANGES if limit >= tau)


class BestTau(NamedTuple):
    tau: float
    limit: int
    """The slider's range that shows it with room to spare."""


def best_tau(goal_up_to: Callable[[int], Floats]) -> BestTau:
    """Find the smallest τ at which the goal is highest, given its curve up to a limit.

    The range widens while the highest value is reached in its last twentieth.
    """
    for limit in RANGES:
        curve = goal_up_to(limit)
        # Equal fractions summed in another order can differ in the last digit.
        best = np.flatnonzero(curve >= curve.max() - 1e-12)
        if best[-1] < 0.95 * (len(curve) - 1):
            break
    tau = float(GRID[best[0]])
    return BestTau(tau, next((limit for limit in RANGES if tau <= 0.95 * limit), RANGES[-1]))
