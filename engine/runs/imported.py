"""Outputs in memory, as a run."""

import time
from collections.abc import Sequence
from dataclasses import replace

from .. import VERSION
from ..analysis.method import Scoring
from ..analysis.outputs import Outputs
from . import catalog
from .records import DataCard, Manifest
from .writer import RunWriter


def manifest_of(origin: str, scoring: Scoring) -> Manifest:
    """The manifest of outputs that came from `origin`, a file's name."""
    config = {"data": origin, "goal": scoring.goal, "mix": scoring.mix}
    return Manifest("imported", "finished", time.time(), config, versions={"longtail-tui": VERSION})


def card_of(outputs: Outputs, notes: Sequence[str]) -> DataCard:
    counts = outputs.train_counts
    return DataCard(
        outputs.classes,
        None if counts is None else counts.tolist(),
        outputs.group_limits,
        {split: outputs.role(split) for split in outputs.splits},
        list(notes),
        "probabilities" if outputs.from_probabilities else "logits",
    )


def save_imported(name: str, outputs: Outputs, manifest: Manifest, card: DataCard) -> RunWriter:
    """Make the run. The caller finishes it, or hands it to a worker that fits its heads."""
    with catalog.creating(name, replace(manifest, created=time.time())) as writer:
        writer.describe_data(card)
        writer.publish(outputs.arrays)
    return writer
