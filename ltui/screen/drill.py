"""From a class, a pair or a confidence bin down to its samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.types import Array, Ints
from ltui.screen.figures import Confidence


class SliceRows(NamedTuple):
    """The samples whose `values` of a column are one `value`."""

    column: str
    values: Array
    value: str


@dataclass(frozen=True)
class Query:
    """The samples of a class, of a class and an answer, of a confidence bin, or of a slice."""

    true: int | None = None
    answered: int | None = None
    bin: int | None = None
    slice: SliceRows | None = None

    def rows(self, confidence: Confidence) -> Ints:
        """The most confident mistakes first, then the right ones from the least confident."""
        predictions = confidence.predictions
        labels = confidence.view.outputs.labels(confidence.view.split)
        wanted = self.slice.values == self.slice.value if self.slice else np.ones(len(labels), bool)
        for values, value in (
            (labels, self.true),
            (predictions.answers, self.answered),
            (confidence.reliability.bin if confidence.reliability else None, self.bin),
        ):
            if value is not None:
                wanted &= values == value
        rows = np.flatnonzero(wanted)
        right = predictions.answers[rows] == labels[rows]
        return rows[np.lexsort((np.where(right, 1, -1) * predictions.confidence[rows], right))]

    def title(self, confidence: Confidence) -> str:
        names = confidence.view.outputs.classes
        if self.slice:
            return f"{self.slice.column} is {self.slice.value}"
        if self.true is None:
            assert self.bin is not None
            assert confidence.reliability
            edges = confidence.reliability.edges
            return f"Confidence {edges[self.bin]:.2f}–{edges[self.bin + 1]:.2f}"
        return (
            names[self.true]
            if self.answered is None
            else f"{names[self.true]} taken for {names[self.answered]}"
        )


def captions(confidence: Confidence, rows: Ints) -> list[str]:
    """Each sample's confidence, if it has one, and its answer."""
    predictions, names = confidence.predictions, confidence.view.outputs.classes
    answers = [names[answer] for answer in predictions.answers[rows]]
    if not confidence.reliability:
        return answers
    return [
        f"{p:.0%} {name}" for p, name in zip(predictions.confidence[rows], answers, strict=True)
    ]
