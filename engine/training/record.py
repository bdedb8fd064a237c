"""What a run keeps of its data and options, so that it opens without the data set."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from ..analysis.accuracy import group_classes
from ..analysis.outputs import UNKNOWN, encode_paths
from ..data import store
from ..data.sources.source import Source
from ..data.splits import Splits
from ..errors import listing
from ..geometry import Geometry
from ..types import Ints, Json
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
    counts: Ints | None,
    notes: list[str],
    fingerprint: str,
    weights: str | None,
) -> None:
    """Also says what was found. The versions come last, and mark the run as begun."""
    writer, hardware = reporter.writer, job.hardware
    prints = {"fingerprint": fingerprint, "checkpoint_fingerprint": weights}
    writer.describe_data(_description(job, counts, notes) | prints)
    for note in [*_summary(job, counts), *notes]:
        reporter.note(note)
    settled = asdict(job.config) | {
        "precision": hardware.precision,
        "threads": torch.get_num_threads(),
    }
    versions = {name: version(name) for name in ("longtail-tui", "torch", "torchvision", "numpy")}
    writer.update(config=settled, versions=versions, device=str(hardware.device))


def _description(job: Job, counts: Ints | None, notes: list[str]) -> Json:
    preprocessing = job.model.preprocessing
    return {
        "classes": job.splits.classes,
        "train_counts": None if counts is None else counts.tolist(),
        "groups": job.config.groups,
        "notes": notes,
        "input": "images",
        "native": asdict(job.native),
        "preprocessing": asdict(preprocessing),
    }


def _summary(job: Job, counts: Ints | None) -> list[str]:
    config, splits = job.config, job.splits
    sizes = ", ".join(f"{len(rows):,} {split}" for split, rows in splits.rows.items())
    lines = [
        f"{Path(config.data).name}: {len(splits.classes):,} classes ({listing(splits.classes, 5)});"
        f" images: {sizes}"
    ]
    if counts is not None:
        groups = ", ".join(
            f"{among.sum()} {name}" for name, among in group_classes(counts, config.groups).items()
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
    reporter: Reporter, source: Source, splits: Splits, read: store.Reader, thumbnail: Geometry
) -> None:
    """Labels, paths and thumbnails."""
    arrays = {}
    for split, rows in splits.rows.items():
        if split != UNKNOWN:
            arrays[f"{split}/labels"] = splits.labels[rows]
        arrays[f"{split}/paths"] = encode_paths([source.origin(row) for row in rows])
        if split in ("val", "test"):
            shrink = read
            if read(rows[:1]).shape[1:] != thumbnail.shape:
                shrink = store.streamed(lambda row: read(np.array([row]))[0], thumbnail)
            arrays[f"{split}/images"] = np.concatenate(
                [shrink(part) for part in np.array_split(rows, len(rows) // 1024 + 1)]
            )
    reporter.writer.publish(arrays)
