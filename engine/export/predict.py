"""A corrected model's answers for new images."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from engine.data.augment import to_float
from engine.data.sources.folders import files_below
from engine.data.sources.source import is_image
from engine.data.store import decode_each
from engine.errors import InputError
from engine.export.corrected import Built
from engine.types import Json

BATCH = 32


def image_files(paths: Sequence[Path]) -> list[Path]:
    """The files, and every image below the folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        found += (
            [Path(file) for file in files_below(path) if is_image(file)]
            if path.is_dir()
            else [path]
        )
    if not found:
        raise InputError("found no images to predict")
    return found


def predict(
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
