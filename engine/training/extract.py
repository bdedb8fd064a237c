"""Running a backbone over images."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from ..data.augment import to_float
from ..data.store import Reader
from ..models.halving import Halving
from ..models.network import Extractor
from ..types import Floats, Ints, Pixels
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
    features_of = Halving(partial(_features, extractor.eval(), hardware))
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(read, rows[:size])
        for start in range(size, len(rows) + size, size):
            images = ahead.result()
            if start < len(rows):
                ahead = pool.submit(read, rows[start : start + size])
            yield features_of(images)


@torch.no_grad()
def _features(extractor: Extractor, hardware: Hardware, pixels: Pixels) -> Floats:
    images = to_float(torch.from_numpy(pixels).to(hardware.device))
    with hardware.autocast():
        features: torch.Tensor = extractor(images)
    # A model that was trained in bf16 can pass fp16's largest number.
    if hardware.precision == "fp16" and not features.isfinite().all():
        features = extractor(images)
    return features.numpy(force=True)
