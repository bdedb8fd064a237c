"""Features kept on disk by each image's identity, so that none is computed twice.

A folder holds one model's features as pieces that never change once written. Runs can therefore
share it without locks, and an interrupted one goes on from its last piece.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from zipfile import BadZipFile

import numpy as np

from ..errors import InputError
from ..files import replacing
from ..types import Array, Ints
from ..user import cache_folder

PIECE_PERIOD = 10.0
"""Seconds of work that an interruption can lose."""

CACHE_BYTES = 10 * 10**9
"""Past this, the pieces that were used longest ago are deleted."""


def cached_features(
    folder: Path,
    identities: Array,
    compute: Callable[[Ints], Iterator[Array]],
    progress: Callable[[int], None],
) -> Array:
    """Get the features of some images, as (passes, samples, width).

    `compute` is given the places of the images that `folder` lacks, and yields them in batches.
    """
    distinct, first, inverse = np.unique(identities, return_index=True, return_inverse=True)
    lacking = np.zeros(len(identities), bool)
    lacking[first] = True
    result: Array | None = None

    def fill(places: Ints, values: Array) -> Array:
        nonlocal result
        if result is None:
            result = np.empty((len(values), len(identities), values.shape[2]), values.dtype)
        result[:, places], lacking[places] = values, False
        return result

    for piece in sorted(folder.glob("*.npz")):
        # Another run may have evicted it. Whatever is not read is computed again.
        with suppress(OSError, BadZipFile, EOFError), np.load(piece) as arrays:
            held = arrays["identities"]
            at = np.searchsorted(distinct, held).clip(max=len(distinct) - 1)
            if (wanted := distinct[at] == held).any():
                fill(first[at[wanted]], arrays["features"][:, wanted])
                piece.touch()

    missing = np.flatnonzero(lacking)
    saved, done, due = 0, 0, time.monotonic() + PIECE_PERIOD
    for batch in compute(missing):
        features = fill(missing[done : done + batch.shape[1]], batch)
        done += batch.shape[1]
        if done == len(missing) or time.monotonic() > due:
            places = missing[saved:done]
            with replacing(folder / f"{token_hex(8)}.npz") as file:
                np.savez(file, identities=identities[places], features=features[:, places])
            saved, due = done, time.monotonic() + PIECE_PERIOD
        progress(len(identities) - len(missing) + done)
    assert result is not None
    copies = np.setdiff1d(np.arange(len(identities)), first)
    return fill(copies, result[:, first[inverse[copies]]])


def shared_folder(key: str) -> Path:
    """Make room in the user's cache, and name its folder for what `key` stands for."""
    cache = cache_folder() / "features"
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write to {cache}: {error.strerror}; set $LTUI_CACHE to another folder"
        ) from None
    with suppress(FileNotFoundError):
        held = 0
        for piece in sorted(cache.glob("*/*.npz"), key=lambda piece: -piece.stat().st_mtime):
            held += piece.stat().st_size
            if held > CACHE_BYTES:
                piece.unlink()
    return cache / key
