"""Running a backbone over images."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from ..data.augment import to_float
from ..data.store import Reader
from ..models.network import Extractor
from ..types import Floats, Ints
from .device import Hardware


def features_by_batch(
    extractor: Extractor, read: Reader, rows: Ints, hardware: Hardware
) -> Iterator[Floats]:
    """Yield each batch's features, as (passes, samples, width), while the next is being read."""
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
