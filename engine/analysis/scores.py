"""Class scores, adjusted column by column as they are read and never stored adjusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..types import Floats, Ints

PROBABILITY_FLOOR = 1e-12
TIE_BREAK = 1e-6
"""The weight of members' own scores beside their mean probability.

Members that are certain and disagree tie in probability, and rounding would then pick the answer.
"""
SMALL = 1 << 19
"""Up to this many scores, passes run in float64, whose `exp` is five times slower."""


@dataclass(frozen=True)
class Columns:
    """The map z → (z + shift) · scale, with one shift and one scale per class."""

    shift: Floats | None = None
    scale: Floats | None = None

    def __bool__(self) -> bool:
        return self.shift is not None or self.scale is not None

    def __getitem__(self, index: int | Ints) -> Columns:
        """One or several of the maps in a `stack`."""
        return Columns(
            None if self.shift is None else self.shift[index],
            None if self.scale is None else self.scale[index],
        )

    @classmethod
    def stack(cls, maps: Sequence[Columns]) -> Columns:
        """Several maps of one kind, along a leading axis."""
        shifts = [each.shift for each in maps if each.shift is not None]
        scales = [each.scale for each in maps if each.scale is not None]
        return cls(np.stack(shifts) if shifts else None, np.stack(scales) if scales else None)

    def cooled(self, temperature: float) -> Columns:
        """The same map, followed by a division by the temperature."""
        scale = 1.0 if self.scale is None else self.scale
        return Columns(self.shift, np.asarray(scale / temperature))

    def affine(self, classes: int) -> tuple[Floats, Floats]:
        """The same map as z · scale + bias: the scale and the bias, each (classes,)."""
        bias = self.apply(np.zeros(classes))
        return Columns(scale=self.scale).apply(np.ones(classes)), bias

    def apply(self, z: Floats) -> Floats:
        """Map (samples, classes) in place."""
        if self.shift is not None:
            z += self.shift.astype(z.dtype, copy=False)
        if self.scale is not None:
            z *= self.scale.astype(z.dtype, copy=False)
        return z


class MemberScores(NamedTuple):
    """One head's stored scores, and what the classifier does to them."""

    stored: Floats
    columns: Columns = Columns()
    folds: Ints | None = None
    """Each sample's place in `columns`, where that is a stack with a map for each fold."""

    def block(self, rows: slice | Ints, dtype: DTypeLike) -> Floats:
        """A copy of some rows, adjusted."""
        columns = self.columns if self.folds is None else self.columns[self.folds[rows]]
        return columns.apply(np.array(self.stored[rows], dtype))


@dataclass(frozen=True)
class LogShares:
    """The logs of the class frequencies, where they are known."""

    in_training: Floats | None = None
    in_use: Floats | None = None

    @property
    def known(self) -> tuple[Floats, ...]:
        return tuple(logs for logs in (self.in_training, self.in_use) if logs is not None)


@dataclass(frozen=True)
class Scores:
    """One model's scores, or the log of several models' mean probability: (samples, classes)."""

    members: tuple[MemberScores, ...]
    after: Columns = Columns()
    """Applied to the members' mean."""
    rows: Ints | None = None
    log_shares: LogShares = LogShares()

    @classmethod
    def of(cls, logits: Floats) -> Scores:
        return cls((MemberScores(logits),))

    def __len__(self) -> int:
        return len(self.members[0].stored if self.rows is None else self.rows)

    @property
    def classes(self) -> int:
        return int(self.members[0].stored.shape[1])

    @property
    def dtype(self) -> DTypeLike:
        """The precision of passes over these scores."""
        stored = self.members[0].stored
        single = len(self.members) == 1 and stored.size > SMALL and stored.dtype != np.float64
        return np.float32 if single else np.float64

    @property
    def rounded(self) -> bool:
        """Whether a pass can order two close scores differently from float64."""
        return self.dtype == np.float32 and bool(self.members[0].columns or self.after)

    @property
    def unadjusted(self) -> Scores:
        """The heads' own scores, before the classifier favours any class."""
        return replace(self, members=tuple(MemberScores(m.stored) for m in self.members))

    def take(self, rows: Ints) -> Scores:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def member_blocks(self, where: slice | Ints, dtype: DTypeLike) -> list[Floats]:
        rows = where if self.rows is None else self.rows[where]
        return [member.block(rows, dtype) for member in self.members]

    def block(self, where: slice | Ints, dtype: DTypeLike | None = None) -> Floats:
        """A copy of some rows, free to be overwritten."""
        blocks = self.member_blocks(where, dtype or self.dtype)
        if len(blocks) == 1:
            return self.after.apply(blocks[0])
        nudge = TIE_BREAK * np.mean(blocks, axis=0)
        return self.after.apply(floored_log(np.mean([softmax(z) for z in blocks], axis=0)) + nudge)


def softmax(z: Floats) -> Floats:
    """Turn each row of scores into probabilities, in place."""
    z -= z.max(axis=1, keepdims=True)
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return z


def floored_log(probabilities: Floats) -> Floats:
    """Scores whose softmax gives the probabilities back, in place."""
    np.maximum(probabilities, PROBABILITY_FLOOR, out=probabilities)
    np.log(probabilities, out=probabilities)
    return probabilities
