"""Arrays of figures as the lists that records hold, with None for NaN."""

import math

from ..analysis.intervals import wilson
from ..analysis.reliability import Reliability
from ..types import Floats
from .records import Diagram, Intervals, PerClass


def listed(values: Floats) -> PerClass:
    return [None if math.isnan(value) else value for value in values.tolist()]


def ranges(low: Floats, high: Floats) -> Intervals:
    pairs = zip(low.round(4).tolist(), high.round(4).tolist(), strict=True)
    return [None if math.isnan(start) else (start, end) for start, end in pairs]


def diagram_of(reliability: Reliability) -> Diagram:
    return Diagram(
        reliability.edges.tolist(),
        reliability.count.tolist(),
        listed(reliability.accuracy),
        listed(reliability.confidence),
        ranges(*wilson(reliability.accuracy, reliability.count)),
    )
