"""One scale from 12-bit, 16-bit or float values to eight bits, for a whole data set."""

from collections.abc import Iterable

import numpy as np

from ..analysis.sampling import stratified
from ..geometry import ValueRange
from ..types import Array, Ints, Pixels

CONVENTIONAL: tuple[ValueRange, ...] = ((0, 1), (0, 255), (0, 65535))
SAMPLED_IMAGES = 128
SAMPLED_VALUES = 100_000
"""Of each image."""


def sampled(labels: Ints) -> Ints:
    """Choose the images that set the scale: evenly by class, as a rare one may be the brightest."""
    return stratified(labels, SAMPLED_IMAGES, even=True)


def choose_range(images: Iterable[Array]) -> ValueRange | None:
    """Choose the values that become black and white, or None if the images have only one value.

    A hot pixel in every image, or a few saturated images, must not squeeze the rest into one grey.
    Images that use much of a conventional range keep that range, and look as a viewer shows them.
    """
    bulks, extremes = [], []
    for image in images:
        values = image[np.isfinite(image)]
        if values.size:
            some = values[:: 1 + values.size // SAMPLED_VALUES].astype(np.float64)
            bulks.append(_inner(some, some, 0.001))
            extremes.append((float(values.min()), float(values.max())))
    if not bulks:
        return None
    lows, highs = np.transpose(bulks)
    low, high = _inner(lows, highs, 0.02 if len(bulks) >= 50 else 0)
    if low >= high:  # Sparse marks on an empty ground.
        low, high = float(np.min(extremes)), float(np.max(extremes))
    for black, white in CONVENTIONAL:
        if black <= low and high <= white and high - low >= white / 2:
            return black, white
    return (low, high) if low < high else None


def _inner(lows: Array, highs: Array, share: float) -> ValueRange:
    """Find the least of `lows` and the greatest of `highs`, past an outer share of each."""
    return (
        float(np.quantile(lows, share, method="higher")),
        float(np.quantile(highs, 1 - share, method="lower")),
    )


def to_eight_bits(values: Array, value_range: ValueRange) -> Pixels:
    """Scale linearly, and clip. NaN becomes black."""
    black, white = value_range
    precise = values.astype(np.promote_types(values.dtype, np.float32)).clip(black, white)
    scaled: Array = np.rint(np.nan_to_num((precise - black) * (255 / (white - black))))
    return scaled.astype(np.uint8)
