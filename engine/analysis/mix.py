"""The mix: how often each class is expected in use."""

import math
from pathlib import Path

import numpy as np

from ..errors import InputError, listing, unknown
from ..text import read_list
from ..types import Floats, Ints

NAMED_MIXES = ("split", "balanced", "train")


def checked_mix(given: str) -> str:
    """A mix as runs keep it: one of the names, or counts with commas. A file's are read now."""
    if given in NAMED_MIXES:
        return given
    if "," not in given and not Path(given).is_file():
        raise unknown("mix", given, [*NAMED_MIXES, "counts such as 900,90,10"])
    items = read_list(given)
    counts = [_count(item) for item in items]
    if min(counts, default=0) <= 0:
        raise InputError("every class needs a count above 0 in the mix; give a rare one 0.001")
    return ",".join(items)


def mix_shares(mix: str, classes: list[str], train_counts: Ints | None) -> Floats | None:
    """Each class's share under a `checked_mix`; None for 'split', which takes data as it comes."""
    if mix == "split":
        return None
    counts: Floats
    if mix == "balanced":
        counts = np.ones(len(classes))
    elif mix == "train":
        if train_counts is None:
            raise InputError("the mix 'train' needs training counts, which this run lacks")
        # A class that training lacks may still come, or it would not be an output.
        counts = np.maximum(train_counts, 0.5)
    else:
        counts = _listed(mix.split(","), classes)
    return np.asarray(counts / counts.sum())


def _listed(items: list[str], classes: list[str]) -> Floats:
    """Counts in class order, from '900' or from 'cat=900'."""
    if len(items) != len(classes):
        raise InputError(
            f"the mix has {len(items):,} counts, for the {len(classes):,} classes"
            f" {listing(classes, 5)}"
        )
    if not any("=" in item for item in items):
        return np.array([_count(item) for item in items])
    by_name = {item.rpartition("=")[0].strip(): _count(item) for item in items}
    if missing := [name for name in classes if name not in by_name]:
        raise InputError(f"the mix has no count for {listing(missing, 5)}")
    return np.array([by_name[name] for name in classes])


def _count(item: str) -> float:
    try:
        count = float(item.rpartition("=")[2])
    except ValueError:
        count = math.nan
    if not math.isfinite(count):
        raise InputError(f"the mix takes counts such as 900,90,10 or cat=900,dog=90, not '{item}'")
    return count
