"""What a transformers image processor does, found by watching it.

Its settings do not say: each family of models gives `size` and `crop_pct` its own meaning.
"""

from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from ...data.decode import decode
from ...errors import InputError
from ...geometry import Geometry, Preprocessing
from ...types import Floats, Pixels

TOLERANCE = 0.01
"""Of the mean difference in 0–1 pixels. A resize that is off by one pixel gives more."""


def imitate(processor: Any) -> tuple[Preprocessing, bool]:
    """Find the nearest preprocessing, and say whether it gives the same pixels."""

    def processed(image: Pixels) -> Floats:
        values = processor(Image.fromarray(image), return_tensors="pt")["pixel_values"][0]
        return np.asarray(values.permute(1, 2, 0).double())

    down, right = np.indices((401, 530))
    waves = np.stack([np.sin(down / 5), np.sin(right / 5), np.sin((down + right) / 7)], axis=2)
    probe = np.rint(127.5 + 127.5 * waves).astype(np.uint8)
    # A corner may be padding, so colours are read where the image shows.
    black, white, red = (processed(np.full_like(probe, c)) for c in (0, 255, (255, 0, 0)))
    lit = np.unravel_index((white - black)[..., 0].argmax(), white.shape[:2])
    std = 1 / (white - black)[lit]
    mean = -black[lit] * std
    if (red[lit] * std + mean).argmax() != 0:
        raise InputError(f"{type(processor).__name__} reorders colours, which ltui cannot repeat")
    expected = processed(probe) * std + mean

    height, width, channels = expected.shape
    size = dict(processor.size)
    short = size.get("shortest_edge") or size["height"]
    crops = (1, getattr(processor, "crop_pct", None) or 1, 224 / 256)
    candidates = [
        Geometry(
            height,
            width,
            channels,
            resize=int(short / crop),
            interpolation=Image.Resampling(processor.resample).name.lower(),
            squash=squash,
            floor_crop=True,
            torch_resize=getattr(processor, "backend", None) == "torchvision",
        )
        for crop, squash in product(crops, (False, True))
    ]
    errors = [np.abs(decode(probe, geometry) / 255 - expected).mean() for geometry in candidates]
    settings = (tuple(np.round(values, 6).tolist()) for values in (mean, std))
    nearest = int(np.argmin(errors))
    return Preprocessing(candidates[nearest], *settings), bool(errors[nearest] < TOLERANCE)
