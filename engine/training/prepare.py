"""Everything that can refuse a request, done before any training: data, model and options."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from engine.analysis.accuracy import group_classes
from engine.analysis.outputs import UNKNOWN, encode_paths
from engine.config.options import Config
from engine.config.recipes import PHOTO_BACKBONE, SMALL_IMAGE, recipe
from engine.config.request import to_config
from engine.data import shifts, store
from engine.data.decode import Geometry
from engine.data.sources import open_source
from engine.data.sources.source import Source, digest
from engine.data.splits import Splits, given_splits, limited, split_for_training, with_validation
from engine.errors import InputError, listing
from engine.labels import read_counts
from engine.models import classes, factory
from engine.models.libraries import UnavailableError
from engine.models.names import allow_import
from engine.training import device
from engine.training.reporter import Reporter
from engine.types import Ints, Json

THUMBNAIL = 32


@dataclass(frozen=True)
class Job:
    config: Config
    hardware: device.Hardware
    splits: Splits
    native: Geometry
    model: factory.Model
    read: store.Reader
    trains_head: bool
    trains_backbone: bool

    @property
    def shifts(self) -> list[str]:
        """A trained model is scored on shifts only when asked: each costs another whole pass."""
        return list(dict.fromkeys([*[shifts.ALWAYS] * self.trains_head, *self.config.shifts]))


def prepare(reporter: Reporter) -> Job:
    writer = reporter.writer
    manifest, resuming = writer.manifest, "versions" in writer.manifest
    training = manifest["kind"] == "trained"
    request = dict(manifest["config"])
    config = to_config(request)
    hardware = device.choose(config)
    for name in config.shifts:
        shifts.shift(name)
    allow_import(manifest)

    reporter.progress("Reading the data", 0, 1)
    source = open_source(config.data, reporter.progress)
    native, notes = store.native_geometry(source), list(source.notes)
    reporter.progress("Loading the model", 0, 1)
    torch.manual_seed(config.seed)
    model = None
    photographs = source.pixels is None and min(native.shape[:2]) > SMALL_IMAGE
    if training and photographs and not request.keys() & {"model", "widths", "stride"}:
        try:
            model = factory.build(replace(config, model=PHOTO_BACKBONE), native, source.classes)
            request["model"] = PHOTO_BACKBONE
        except UnavailableError as error:
            notes.append(
                "Training fastnet from scratch, which is less accurate on photographs, since ltui"
                f" {error}"
            )
    names = (
        classes.zero_shot_classes(source, config)
        if config.model.startswith("clip:")
        else source.classes
    )
    model = model or factory.build(config, native, names)
    if not (training or model.pretrained or ":" in config.model):
        raise InputError(
            f"{config.model} has no trained weights to evaluate; train it with `ltui run`"
        )
    geometry = model.preprocessing.geometry
    trains_backbone = training and (config.finetune or not model.pretrained)

    # Decoding finds the unreadable files, so it comes before the splits. Where a model needs
    # just one pass, or enlarges the images, the cache holds them small and the rest is streamed.
    rows = limited(source, config.limit)
    small = max(native.shape[:2]) <= THUMBNAIL
    thumbnail = (
        native if small else Geometry(THUMBNAIL, THUMBNAIL, native.channels, THUMBNAIL, draft=True)
    )
    streams = not trains_backbone or (source.pixels is not None and geometry.shape != native.shape)
    decoded = store.cached(source, rows, thumbnail if streams else geometry, reporter.progress)
    read = store.streamed(source.fetch, geometry) if streams else decoded.read
    if decoded.unreadable:
        named = (f"{source.origin(row)} ({why})" for row, why in decoded.unreadable.items())
        notes.append(
            f"Left out {len(decoded.unreadable):,} unreadable images: {listing(named, 20)}"
        )
    usable = np.setdiff1d(rows, list(decoded.unreadable))
    if not len(usable):
        raise InputError("none of the images can be read")

    counts: Ints | None
    if training:
        splits = split_for_training(source, usable, config)
        counts = splits.train_counts
        side, colour = min(geometry.shape[:2]), native.channels > 1
        request = recipe(
            request, pretrained=model.pretrained, side=side, colour=colour, images=int(counts.sum())
        )
    else:
        splits, counts = _split_for_scoring(source, usable, config, model)
    config = to_config(request)

    fingerprint = digest([source.fingerprint, *splits.rows.values(), splits.labels])
    if resuming and fingerprint != writer.run.data()["fingerprint"]:
        raise InputError(
            f"the data at {config.data} has changed since this run began; start a new run"
        )
    job = Job(config, hardware, splits, native, model, read, training, trains_backbone)
    if not resuming:
        notes += splits.notes
        writer.describe_data(_description(job, counts, notes) | {"fingerprint": fingerprint})
        _publish_samples(reporter, source, splits, decoded.read, thumbnail)
        for note in [*_summary(job, counts), *notes]:
            reporter.note(note)
        versions = {
            name: version(name) for name in ("longtail-tui", "torch", "torchvision", "numpy")
        }
        settled = asdict(config) | {
            "precision": hardware.precision,
            "threads": torch.get_num_threads(),
        }
        if not config.dropout:
            del settled["mc_passes"]
        writer.update(config=settled, versions=versions, device=str(hardware.device))
    writer.events.write("ready")
    return job


def _split_for_scoring(
    source: Source, usable: Ints, config: Config, model: factory.Model
) -> tuple[Splits, Ints | None]:
    """Also narrows the model's head to the classes that are scored."""
    head = model.network.head
    matching = classes.match(source, config, head.out_features, model.classes)
    for parameter in head.parameters():
        parameter.data = parameter.data[torch.from_numpy(matching.outputs)]
    labels, rows = matching.numbers[source.labels], given_splits(source, usable)
    rows, notes = ({"test": usable}, []) if len(rows) == 1 else with_validation(rows, labels)
    counts = None
    if config.train_counts:
        counts = read_counts(config.train_counts)
        if len(counts) != head.out_features:
            raise InputError(
                f"train_counts has {len(counts)} values, but the model has {head.out_features}"
                " outputs"
            )
        counts = counts[matching.outputs]
    elif "train" in rows:
        counts = np.bincount(labels[source.splits == "train"], minlength=len(matching.classes))
    return Splits(matching.classes, labels, rows, [matching.note, *notes]), counts


def _description(job: Job, counts: Ints | None, notes: list[str]) -> Json:
    preprocessing = job.model.preprocessing
    return {
        "classes": job.splits.classes,
        "train_counts": None if counts is None else counts.tolist(),
        "groups": job.config.groups,
        "notes": notes,
        "input": "images",
        "native": asdict(job.native),
        "preprocessing": asdict(preprocessing) | {"text": str(preprocessing)},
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


def _publish_samples(
    reporter: Reporter, source: Source, splits: Splits, read: store.Reader, thumbnail: Geometry
) -> None:
    """Labels, paths and thumbnails, so that the run opens without the data set."""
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
