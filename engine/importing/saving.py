"""Imported outputs as a run, and what the user is told of them."""

from .. import VERSION
from ..analysis.classifiers import CLASSIFIERS, available, can_fit
from ..analysis.evaluation import Evaluator, Method
from ..analysis.outputs import MODEL, UNKNOWN
from ..reporting.results import Results
from ..reporting.saved import headline
from ..runs import catalog, control
from ..runs.folder import Run
from .arrays import Imported


def summary(imported: Imported) -> list[str]:
    """What was found, what it allows, and what more would."""
    outputs = imported.outputs
    sizes = (
        f"{len(outputs.labels(split)):,} {split}" if split != UNKNOWN else split
        for split in outputs.splits
    )
    lines = [f"{len(outputs.classes):,} classes; samples: {', '.join(sizes)}", *imported.notes]
    if not outputs.scored:
        return [
            *lines,
            (
                "With only confidences there are reliability and isotonic calibration; logits add"
                " the rest"
            ),
        ]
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


def save(imported: Imported, name: str, origin: str) -> tuple[Run, control.Worker | None]:
    """The new run and, if it has heads to fit, the worker that is fitting them."""
    outputs = imported.outputs
    counts, pending = outputs.train_counts, can_fit(outputs)
    with catalog.creating(
        name, "imported", {"data": origin}, versions={"longtail-tui": VERSION}
    ) as writer:
        writer.describe_data(
            {
                "classes": outputs.classes,
                "train_counts": None if counts is None else counts.tolist(),
                "groups": outputs.group_limits,
                "notes": imported.notes,
                "input": "probabilities" if outputs.from_probabilities else "logits",
            }
        )
        writer.publish(outputs.arrays)
        if not pending:
            results = Results(Evaluator(outputs))
            writer.finish(headline=headline(*map(results.row, (Method(), results.evaluator.pick))))
    if pending:
        return writer.run, control.launch(writer)
    with writer:
        return writer.run, None
