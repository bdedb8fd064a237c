"""From a file of outputs to a run."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from engine import VERSION, array_files
from engine.analysis.classifiers import CLASSIFIERS, available, can_fit
from engine.analysis.evaluation import Evaluator, Method
from engine.analysis.outputs import MODEL, UNKNOWN
from engine.errors import InputError, listing, unknown
from engine.importing.arrays import Imported
from engine.labels import read_counts
from engine.reporting.results import Results
from engine.reporting.saved import headline
from engine.runs import catalog, control
from engine.runs.folder import Run
from engine.text import read_list
from engine.types import Array

READERS: dict[str, Callable[[Path], dict[str, Array]]] = {
    ".npz": array_files.read_npz,
    ".safetensors": array_files.read_safetensors,
    ".pt": array_files.read_torch,
    ".pth": array_files.read_torch,
}
TABLES = (".csv", ".tsv", ".txt", ".parquet")


def read_outputs(
    path: Path, scores: str | None = None, columns: Mapping[str, str | None] | None = None
) -> dict[str, Array]:
    """`columns` are the fields of `table.Columns`."""
    suffix = path.suffix.lower()
    if scores not in (None, "logits", "probs"):
        raise unknown("kind of scores", str(scores), ("logits", "probs"))
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if suffix in TABLES:
            from engine.importing import table

            return table.read(path, table.Columns(**columns or {}), scores)
        if suffix not in READERS:
            raise unknown("kind of file", suffix, [*READERS, *TABLES])
        return READERS[suffix](path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def with_lists(
    given: dict[str, Array], classes: str | None, counts: str | None
) -> dict[str, Array]:
    """The arrays, with class names and training counts from flags."""
    if classes:
        names = read_list(classes)
        own = [str(name) for name in given.get("classes", ())]
        if own != names and sorted(own) == sorted(names):
            raise InputError(
                f"the file has the classes in another order than --classes: {listing(own)}"
            )
        given = given | {"classes": np.array(names)}
    return given | ({"train_counts": read_counts(counts)} if counts else {})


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
