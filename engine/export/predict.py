"""A corrected model's answers for new images."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..data.augment import to_float
from ..data.store import decode_each
from ..types import Json
from .corrected import Built

BATCH = 32


def predict_files(
    built: Built, files: Sequence[Path], classes: Sequence[str], threshold: float | None
) -> Iterator[Json]:
    """One record per file, in order; an unreadable file has an `error` and no class."""
    assert built.geometry is not None
    decoded = zip(files, decode_each(files, built.geometry), strict=True)
    while batch := list(islice(decoded, BATCH)):
        images = [image for _, image in batch if not isinstance(image, str)]
        with torch.no_grad():
            rows = iter(
                built.module(to_float(torch.from_numpy(np.stack(images)))) if images else ()
            )
        for path, image in batch:
            if isinstance(image, str):
                yield {"path": str(path), "class": None, "confidence": None, "error": image}
                continue
            confidence, index = (value.item() for value in next(rows).max(0))
            accepted = {} if threshold is None else {"accepted": confidence >= threshold}
            yield {
                "path": str(path),
                "class": classes[int(index)],
                "confidence": confidence,
                **accepted,
            }
