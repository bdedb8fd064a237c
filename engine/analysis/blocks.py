"""Passes over a tall matrix in cache-sized blocks of rows, on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from ..cores import cores

T = TypeVar("T")

BLOCK_VALUES = 1 << 18
# NumPy releases the GIL inside each call, but past a few threads memory is the limit.
THREADS = min(cores(), 8)

abandoned: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=lambda: False)
"""A caller sets this to a test for 'nobody wants the answer any more'."""

_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="blocks")


class AbandonedError(Exception):
    """A pass ended early because `abandoned` said so."""


def map_blocks(work: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """`work` on consecutive blocks of rows, in order."""
    step = max(1, BLOCK_VALUES // width)
    blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    is_abandoned = abandoned.get()

    def checked(block: slice) -> T:
        if is_abandoned():
            raise AbandonedError
        return work(block)

    if len(blocks) == 1:
        return [checked(blocks[0])]
    # A few blocks at a time, so that a long pass does not hold up a short one on another thread.
    results: list[T] = []
    for start in range(0, len(blocks), 16 * THREADS):
        results += _pool.map(checked, blocks[start : start + 16 * THREADS])
    return results
