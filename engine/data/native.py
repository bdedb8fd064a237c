"""The size, colour and scale of values that a data set's images have of themselves."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..geometry import Geometry
from ..types import Array, Ints
from . import depth
from .decode import UNREADABLE, deep_values, is_deep, is_grey, open_image, why_unreadable
from .sources.source import Source

LARGEST_GREY = 32
"""Larger images are read as RGB: one channel would save less than looking at each of them costs."""
PARQUET_RUNS = 8


def native_geometry(source: Source) -> Geometry:
    """Find the images' median size, whether any has colour, and the training images' range."""
    if source.pixels is not None:
        height, width, channels = source.pixels.shape[1:]
        return Geometry(height, width, channels, value_range=source.value_range)
    height, width = _median_size(source)
    grey = max(height, width) <= LARGEST_GREY and _all_grey(source)
    value_range = depth.choose_range(_deep_images(source))
    return Geometry(height, width, 1 if grey else 3, value_range=value_range)


def _median_size(source: Source) -> list[int]:
    sizes, problem = [], ""
    # Consecutive rows in Parquet, where reaching one costs its whole row group.
    stride = max(1, len(source.labels) // 256) if source.paths else 1
    for row in range(0, len(source.labels), stride)[:512]:
        try:
            with open_image(source.fetch(row)) as image:
                sizes.append((image.height, image.width))
        except UNREADABLE as error:
            problem = problem or f"{source.origin(row)}: {why_unreadable(error)}"
    if not sizes:
        raise InputError(f"none of the images can be read; {problem}")
    return [int(side) for side in np.median(sizes, axis=0)]


def _all_grey(source: Source) -> bool:
    for row in range(len(source.labels)):
        with suppress(*UNREADABLE), open_image(source.fetch(row)) as image:
            if not is_grey(image):
                return False
    return True


def _deep_images(source: Source) -> Iterator[Array]:
    """Read those of a sample of the training images that have more than eight bits."""
    for row in _training_sample(source).tolist():
        with suppress(*UNREADABLE), open_image(encoded := source.fetch(row)) as image:
            if is_deep(image):
                yield deep_values(encoded)[..., :3]


def _training_sample(source: Source) -> Ints:
    rows = np.flatnonzero(source.splits == "train")
    if not len(rows):
        rows = np.arange(len(source.labels))
    if source.paths:
        return rows[depth.sampled(source.labels[rows])]
    length = depth.SAMPLED_IMAGES // PARQUET_RUNS
    return np.concatenate([part[:length] for part in np.array_split(rows, PARQUET_RUNS)])
