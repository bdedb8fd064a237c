"""Long-tailed class counts, cut from whatever the data has."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import InputError
from ..types import Floats, Ints

SHAPES: dict[str, Callable[[Ints, float], Floats]] = {
    "exponential": lambda rank, ratio: np.array(
        [(1 / ratio) ** (i / (len(rank) - 1)) for i in rank.tolist()]
    ),
    "step": lambda rank, ratio: np.where(rank < len(rank) // 2, 1, 1 / ratio),
    "pareto": lambda rank, ratio: (rank + 1.0) ** -(np.log(ratio) / np.log(len(rank))),
}
"""Each class's share of the first class's count."""


def shaped_counts(available: Ints, shape: str, imbalance: float, classes: Sequence[str]) -> Ints:
    """Find the largest counts of that shape which every class can supply."""
    shares = SHAPES[shape](np.arange(len(available)), imbalance)

    def counts(head: int) -> Ints:
        # The nudge keeps 49 · (1/49) from rounding down to 0.
        return (head * shares + 1e-9).astype(np.int64)

    heads = range(int(available[0]) + 1)
    head = bisect_left(heads, True, key=lambda n: bool((counts(n) > available).any())) - 1
    if counts(head).min() < 1:
        tightest = int(np.argmin((available + 1) / shares))
        raise InputError(
            f"class '{classes[tightest]}' has {available[tightest]} training images, too few for "
            f"an imbalance of {imbalance:g}: class '{classes[-1]}' would keep none"
        )
    return counts(head)


def explicit_counts(available: Ints, wanted: Sequence[int], classes: Sequence[str]) -> Ints:
    """Check that every class can supply the count that is wanted of it."""
    if len(wanted) != len(available):
        raise InputError(
            f"counts has {len(wanted)} values, but the data has {len(available)} classes; give one"
            " each, or use --imbalance"
        )
    for name, has, needs in zip(classes, available, wanted, strict=True):
        if has < needs:
            raise InputError(
                f"class '{name}' has {has} training images, too few for a count of {needs}"
            )
    return np.array(wanted)
