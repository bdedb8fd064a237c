"""Imported outputs as a run, and what the user is told of them."""

from dataclasses import replace

from ..analysis.classifiers import CLASSIFIERS, available, can_fit
from ..analysis.keys import MODEL
from ..analysis.method import Scoring
from ..runs import control
from ..runs.folder import Run
from ..runs.imported import card_of, manifest_of, save_imported
from .arrays import Imported


def summary(imported: Imported) -> list[str]:
    """What was found, what it allows, and what more would."""
    outputs = imported.outputs
    sizes = (
        f"{len(outputs.labels(split)):,} {split}" if split in outputs.labelled_splits else split
        for split in outputs.splits
    )
    lines = [f"{len(outputs.classes):,} classes; samples: {', '.join(sizes)}", *imported.notes]
    if not outputs.has_confidence:
        return [*lines, "With only answers there are recall and precision; logits add the rest"]
    if not outputs.has_score_vectors:
        return [*lines, "With only confidences there is isotonic calibration; logits add the rest"]
    ready = available(outputs, "softmax")
    # One that adjusts the trained head, and brings none of its own, needs that head's weight.
    waiting = [
        name
        for name, c in CLASSIFIERS.items()
        if c.fit and can_fit(outputs) and (c.head == name or outputs.head(MODEL, c.head))
    ]
    lacking: dict[str, list[str]] = {}
    for name, classifier in CLASSIFIERS.items():
        if name not in ready + waiting:
            lacking.setdefault(classifier.needs, []).append(name)
    more = [f"  {', '.join(names)} would need {needs}" for needs, names in lacking.items()]
    return [*lines, f"Classifiers: {', '.join(ready + waiting)}", *more]


def save(
    imported: Imported, name: str, origin: str, scoring: Scoring
) -> tuple[Run, control.Worker | None]:
    """Make a run. If it has heads to fit, also return the worker that is fitting them."""
    outputs = imported.outputs
    scoring.shares(outputs)  # Refuses a mix that does not fit.
    card = replace(card_of(outputs, imported.notes), columns=imported.columns)
    writer = save_imported(name, outputs, manifest_of(origin, scoring), card)
    if can_fit(outputs):
        return writer.run, control.launch(writer)
    with writer:
        writer.finish()
    return writer.run, None
