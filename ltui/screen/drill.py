"""From a class, a pair or a confidence bin down to its samples."""

from dataclasses import dataclass

import numpy as np
from textual.widget import Widget

from engine.types import Ints
from ltui.screen.base import app_of
from ltui.screen.figures import Confidence
from ltui.screen.session import Session


@dataclass(frozen=True)
class Query:
    true: int | None = None
    predicted: int | None = None
    bin: int | None = None

    def rows(self, confidence: Confidence) -> Ints:
        """The most confident mistakes first, then the right ones from the least confident."""
        predictions = confidence.predictions
        labels = confidence.view.outputs.labels(confidence.view.split)
        wanted = np.ones(len(labels), bool)
        for values, value in (
            (labels, self.true),
            (predictions.predicted, self.predicted),
            (confidence.reliability.bin, self.bin),
        ):
            if value is not None:
                wanted &= values == value
        rows = np.flatnonzero(wanted)
        right = predictions.predicted[rows] == labels[rows]
        return rows[np.lexsort((np.where(right, 1, -1) * predictions.confidence[rows], right))]

    def title(self, confidence: Confidence) -> str:
        names, edges = confidence.view.outputs.classes, confidence.reliability.edges
        if self.true is None:
            assert self.bin is not None
            return f"Confidence {edges[self.bin]:.2f}–{edges[self.bin + 1]:.2f}"
        return (
            names[self.true]
            if self.predicted is None
            else f"{names[self.true]} taken for {names[self.predicted]}"
        )


def captions(confidence: Confidence, rows: Ints) -> list[str]:
    predictions, names = confidence.predictions, confidence.view.outputs.classes
    return [
        f"{predictions.confidence[row]:.0%} {names[predictions.predicted[row]]}" for row in rows
    ]


def open_samples(widget: Widget, session: Session, query: Query) -> None:
    from ltui.screen.screens.samples import SamplesScreen

    confidence = session.confidence
    if confidence and confidence.view == session.view and not confidence.provisional:
        widget.app.push_screen(SamplesScreen(session.run, confidence, query))
    else:
        app_of(widget).tell("The confidences are still being computed.")
