"""What a run keeps of its data and options, so that it opens without the data set."""

from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from ..analysis import keys
from ..analysis.outputs import UNKNOWN, USUAL_ROLES
from ..analysis.texts import encode_texts
from ..analysis.tiers import tier_classes
from ..data import store
from ..data.leaks import near_copies_of_training, untested_classes
from ..data.sources.source import Source
from ..data.splits import ignores_groups
from ..errors import listing
from ..geometry import Geometry
from ..runs.records import DataCard
from ..types import Array, Ints, Pixels
from .job import Job
from .reporter import Reporter

THUMBNAIL = 32


def thumbnail_geometry(native: Geometry) -> Geometry:
    if max(native.height, native.width) <= THUMBNAIL:
        return native
    return Geometry(
        THUMBNAIL, THUMBNAIL, native.channels, THUMBNAIL, draft=True, value_range=native.value_range
    )


def record(
    reporter: Reporter,
    job: Job,
    columns: list[str],
    counts: Ints | None,
    notes: list[str],
    fingerprint: str,
    weights: str | None,
) -> None:
    """Write the data's card and the settled options, and say what was found."""
    writer, hardware = reporter.writer, job.hardware
    card = DataCard(
        job.splits.classes,
        None if counts is None else counts.tolist(),
        job.config.groups,
        {split: USUAL_ROLES.get(split, "shifted") for split in job.scored_rows},
        notes,
        native=job.native,
        preprocessing=job.model.preprocessing,
        fingerprint=fingerprint,
        checkpoint_fingerprint=weights,
        columns=columns,
        group_by=job.kinship.column,
        untested=untested_classes(job.splits, job.kinship),
        folds=job.splits.fold_count if job.splits.fold_count > 1 else 0,
    )
    writer.describe_data(card)
    for note in [*_summary(job, counts), *notes]:
        reporter.note(note)
    config = replace(job.config, precision=hardware.precision, threads=torch.get_num_threads())
    versions = {name: version(name) for name in ("longtail-tui", "torch", "torchvision", "numpy")}
    writer.write(
        replace(
            writer.manifest, config=asdict(config), versions=versions, device=str(hardware.device)
        )
    )


def _summary(job: Job, counts: Ints | None) -> list[str]:
    config, splits = job.config, job.splits
    sizes = ", ".join(f"{len(rows):,} {split}" for split, rows in splits.rows.items())
    lines = [
        f"{Path(config.data).name}: {len(splits.classes):,} classes ({listing(splits.classes, 5)});"
        f" images: {sizes}"
    ]
    if counts is not None:
        groups = ", ".join(
            f"{among.sum()} {name}" for name, among in tier_classes(counts, config.groups).items()
        )
        ratio = counts.max() / max(counts.min(), 1)
        lines.append(
            f"Training counts: {counts.max():,} down to {counts.min():,}, imbalance {ratio:.4g};"
            f" classes: {groups}"
        )
    role = "" if job.trains_backbone or not job.trains_head else ", frozen"
    where = f"{job.hardware.device}, {job.hardware.precision}"
    return [*lines, f"{config.model}{role} on {where}; input: {job.model.preprocessing}"]


def publish_samples(
    reporter: Reporter, source: Source, job: Job, read: store.Reader, thumbnail: Geometry
) -> None:
    """Publish what is known of each sample before any model has seen it."""
    splits, kinship = job.splits, job.kinship
    arrays: dict[str, Array] = {}
    related = kinship.groups[splits.all_rows].count < len(splits.all_rows)
    for split, rows in job.scored_rows.items():
        fields: dict[keys.Field, Array] = {
            "paths": encode_texts([source.origin(row) for row in rows]),
            "identities": kinship.identities[rows],
        }
        if split != UNKNOWN:
            fields["labels"] = splits.labels[rows]
        if splits.folds is not None:
            fields["folds"] = splits.folds[rows]
        if related and not ignores_groups(job.config, kinship):
            fields["groups"] = kinship.groups.numbers[rows]
        if split in ("val", "test"):
            fields["images"] = _thumbnails(read, rows, thumbnail)
            if (copied := near_copies_of_training(splits, kinship, split)).any():
                fields["near_copies"] = copied
        arrays |= {keys.samples(split, field): values for field, values in fields.items()}
        for index, values in enumerate(source.columns.values()):
            arrays[keys.column(split, index)] = encode_texts(values[rows].tolist())
    reporter.writer.publish(arrays)


def _thumbnails(read: store.Reader, rows: Ints, thumbnail: Geometry) -> Pixels:
    shrink = read
    if read(rows[:1]).shape[1:] != thumbnail.shape:
        shrink = store.streamed(lambda row: read(np.array([row]))[0], thumbnail)
    return np.concatenate([shrink(part) for part in np.array_split(rows, len(rows) // 1024 + 1)])
