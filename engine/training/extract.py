"""Running a backbone over images, in pieces that survive an interruption."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from ..data.augment import to_float
from ..data.store import Reader
from ..files import replacing
from ..models.network import Extractor
from ..types import Floats, Ints
from .device import Hardware

PIECE_PERIOD = 10.0


def features_by_batch(
    extractor: Extractor, read: Reader, rows: Ints, hardware: Hardware
) -> Iterator[Floats]:
    """Each as (passes, samples, width), while the next batch is being read."""
    if not len(rows):
        return
    _, height, width, _ = read(rows[:1]).shape
    # On a CPU, batches whose activations stay in cache are fastest.
    size = min(
        max((1 << 17 if hardware.device.type == "cpu" else 1 << 22) // (height * width), 8), 1024
    )
    extractor.eval()
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(read, rows[:size])
        for start in range(size, len(rows) + size, size):
            images = torch.from_numpy(ahead.result()).to(hardware.device)
            if start < len(rows):
                ahead = pool.submit(read, rows[start : start + size])
            with torch.no_grad(), hardware.autocast():
                features = extractor(to_float(images))
            yield features.numpy(force=True)


def resumable(
    batches_from: Callable[[int], Iterator[Floats]],
    total: int,
    folder: Path,
    progress: Callable[[int], None],
) -> Floats:
    """All `total` samples' features, going on from the pieces that `folder` already holds."""
    result: Floats | None = None
    done = 0

    def add(part: Floats) -> None:
        nonlocal result, done
        if result is None:
            result = np.empty((len(part), total, part.shape[2]), np.float32)
        result[:, done : done + part.shape[1]] = part
        done += part.shape[1]

    while (piece := folder / f"{done}.npy").exists():
        add(np.load(piece))
    saved, due = done, time.monotonic() + PIECE_PERIOD
    for part in batches_from(done):
        add(part)
        assert result is not None
        if time.monotonic() > due:
            with replacing(folder / f"{saved}.npy") as file:
                np.save(file, result[:, saved:done])
            saved, due = done, time.monotonic() + PIECE_PERIOD
        progress(done)
    assert result is not None
    return result
