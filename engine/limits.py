"""Limits of size, set well above real use (iNaturalist: 8,142 classes, 437,000 samples)."""

from .errors import InputError

MAX_CLASSES = 50_000
MAX_SAMPLES = 20_000_000
MAX_VALUES = 8_000_000_000
"""In one array: 32 GB of float32. iNaturalist's training logits are 3.6 billion."""


def check_size(what: str, amount: int, unit: str, limit: int) -> None:
    if amount > limit:
        raise InputError(f"{what} has {amount:,} {unit}; the limit is {limit:,}")
