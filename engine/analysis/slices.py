"""Figures for each value of a column, and which values are really worse."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..errors import InputError
from ..types import Array, Ints
from .intervals import Interval, Z, figure_interval, share_interval
from .samples import Samples

MAX_VALUES = 5000
FALSE_ALARMS = 0.05
"""How often any slice of a column is called worse where none is."""


@dataclass(frozen=True)
class Slice:
    """The samples with one value of a column, each counting once."""

    value: str
    n: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    """Like balanced accuracy, over the classes that the slice has."""
    intervals: dict[str, Interval | None]
    worse: bool
    """Whether its accuracy is below that of the other samples, beyond noise."""


def slices(column: str, values: Array, answers: Ints, samples: Samples) -> list[Slice]:
    """Measure each value's samples. Those that are really worse come first, then by accuracy."""
    places: dict[str, int] = {}
    index = np.array([places.setdefault(value, len(places)) for value in values.tolist()])
    if len(places) > MAX_VALUES:
        raise InputError(f"'{column}' has {len(places):,} values; the limit is {MAX_VALUES:,}")
    whole = Samples(samples.labels, samples.classes, None, samples.clusters)
    right = answers == samples.labels
    # One-sided, with the risk shared among the slices.
    critical = NormalDist().inv_cdf(1 - FALSE_ALARMS / len(places))
    by_value = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    found = []
    for place, (value, rows) in enumerate(zip(places, by_value, strict=True)):
        own = Samples(whole.labels[rows], whole.classes, None, _clusters(whole, rows))
        tally = own.tally(answers[rows])
        intervals = {
            "accuracy": figure_interval("accuracy", answers[rows], own),
            "macro_f1": figure_interval("macro-f1", answers[rows], own),
        }
        accuracy, worse = tally.score("accuracy"), False
        assert intervals["accuracy"]
        _, high = intervals["accuracy"]
        if high < right.mean() and (others := share_interval(right, index != place, whole)):
            rest, (low, _) = float(right[index != place].mean()), others
            worse = bool(rest - accuracy > critical * np.hypot(high - accuracy, rest - low) / Z)
        scores = tally.score("balanced-accuracy"), tally.score("macro-f1")
        found.append(Slice(value, len(rows), accuracy, *scores, intervals, worse))
    return sorted(found, key=lambda each: (not each.worse, each.accuracy, -each.n))


def _clusters(samples: Samples, rows: Ints) -> Ints | None:
    """A slice that is one whole group, such as one patient, is judged as that group alone."""
    if samples.clusters is None or not np.ptp(samples.clusters[rows]):
        return None
    return samples.clusters[rows]
