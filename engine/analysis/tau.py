"""Predictions at every τ on the slider's grid, and the best τ among them."""

from collections.abc import Callable

import numpy as np

from ..types import Bools, Floats, Ints
from .accuracy import Accuracy
from .blocks import map_blocks
from .scores import Columns

STEPS_PER_UNIT = 100
RANGES = (2, 4, 8)
GRID = np.arange(RANGES[-1] * STEPS_PER_UNIT + 1) / STEPS_PER_UNIT


def grid_index(tau: float) -> int | None:
    index = round(tau * STEPS_PER_UNIT)
    return index if 0 <= index < len(GRID) and GRID[index] == tau else None


class TauPath:
    """The float64 prediction of each sample at every τ of `GRID`, kept as a list of changes.

    Two scores cross at most once as τ grows, so each class wins on one interval: where a
    sample has the same winner at two values of τ, it has that winner between them. Bisection
    therefore finds every change, and it needs to look only at the few classes that can win.
    """

    def __init__(self, z: Floats, columns: Columns) -> None:
        """`columns` has one row per grid point in either its scale or its shift."""
        self.classes = z.shape[1]
        self._scales = columns.scale is not None
        table = columns.scale if self._scales else columns.shift
        assert table is not None
        self._table = table
        self._offset = columns.shift if self._scales else None
        self._favoured_first = np.argsort(-table[STEPS_PER_UNIT], kind="stable")
        # Wide blocks: the bisection's cost is in its number of NumPy calls.
        parts = map_blocks(lambda rows: self._trace(z, rows), len(z), -(-self.classes // 8))
        self._first, changes = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        self._step, self._row, self._was, self._now = changes[:, np.argsort(changes[0])]

    def predicted(self, index: int) -> Ints:
        predicted: Ints = self._first.copy()
        done = np.searchsorted(self._step, index, side="right")
        # Where a row is named twice, NumPy keeps the last value: its latest change.
        predicted[self._row[:done]] = self._now[:done]
        return predicted

    def accuracy(self, labels: Ints, among: Bools) -> Accuracy:
        """Of the samples `among`, with one row per grid point."""
        start = Accuracy.of(self._first[among], labels[among], self.classes)
        label, counted = labels[self._row], among[self._row]
        right = np.zeros((len(GRID), self.classes), np.int32)
        right[0] = start.right
        for classes, change in ((self._now, 1), (self._was, -1)):
            hit = counted & (classes == label)
            np.add.at(right, (self._step[hit], label[hit]), change)
        return Accuracy(right.cumsum(axis=0, dtype=np.int32), start.support)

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

    def _trace(self, scores: Floats, block: slice) -> tuple[Ints, Ints]:
        z = scores[block] if self._offset is None else scores[block] + self._offset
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
            spans = spans[:, spans[3] != spans[4]]
            adjacent = spans[2] - spans[1] == 1
            rows, _, high, was, now = spans[:, adjacent]
            changes.append(np.stack([high, rows + block.start, was, now]))
            rows, low, high, was, now = spans[:, ~adjacent]
            if not len(rows):
                return first, np.concatenate(changes, axis=1)
            middle = (low + high) // 2
            between = winner(rows, middle)
            spans = np.hstack(
                [[rows, low, middle, was, between], [rows, middle, high, between, now]]
            )


def best_tau(balanced_up_to: Callable[[int], Floats]) -> tuple[float, int]:
    """The smallest τ with the highest balanced accuracy, and the range that was searched.

    The range widens while the highest value is reached in its last twentieth.
    """
    for limit in RANGES:
        curve = balanced_up_to(limit)
        # Equal fractions summed in another order can differ in the last digit.
        best = np.flatnonzero(curve >= curve.max() - 1e-12)
        if best[-1] < 0.95 * (len(curve) - 1):
            break
    tau = float(GRID[best[0]])
    return tau, next(limit for limit in RANGES if tau <= 0.95 * limit or limit == RANGES[-1])
