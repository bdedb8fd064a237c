"""Scoring that goes on when memory runs out."""

import sys
from collections.abc import Callable

import numpy as np

from ..errors import is_out_of_memory
from ..types import Floats, Pixels


class Halving:
    """Calls a function on a batch, in pieces that are halved for good whenever one does not fit."""

    def __init__(self, features_of: Callable[[Pixels], Floats]) -> None:
        """`features_of` gives (passes or members, samples, width)."""
        self._features_of = features_of
        self._most = sys.maxsize

    def __call__(self, images: Pixels) -> Floats:
        while True:
            size = min(self._most, len(images))
            pieces = (images[start : start + size] for start in range(0, len(images), size))
            try:
                return np.concatenate([self._features_of(piece) for piece in pieces], axis=1)
            except (RuntimeError, MemoryError) as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
            # Out here, since the error holds the failed attempt's tensors.
            self._most = size // 2
