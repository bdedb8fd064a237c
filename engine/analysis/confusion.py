"""Which classes are taken for which."""

from dataclasses import dataclass

import numpy as np

from ..types import Floats, Ints


@dataclass(frozen=True)
class Confusion:
    """The matrix's non-zero cells, largest first: at 10,000 classes the rest would not fit."""

    true: Ints
    answered: Ints
    count: Ints
    support: Ints

    @classmethod
    def of(cls, answered: Ints, labels: Ints, classes: int) -> "Confusion":
        cells, count = np.unique(labels.astype(np.int64) * classes + answered, return_counts=True)
        order = np.argsort(-count, kind="stable")
        true, guess = np.divmod(cells[order], classes)
        return cls(true, guess, count[order], np.bincount(labels, minlength=classes))

    def mistakes(self) -> "Confusion":
        wrong = self.true != self.answered
        return Confusion(self.true[wrong], self.answered[wrong], self.count[wrong], self.support)

    def shares(self, order: Ints, size: int) -> Floats:
        """Rows that sum to 1, with the classes in `order` pooled into `size` bands."""
        band = np.argsort(order) * size // len(order)
        cells = band[self.true] * size + band[self.answered]
        table = np.bincount(cells, self.count, size * size).reshape(size, size)
        shares: Floats = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        return shares
