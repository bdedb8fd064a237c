"""Which new images an earlier run's model is scored on, and as which of its classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..analysis import keys
from ..analysis.keys import MODEL
from ..analysis.outputs import UNKNOWN, Outputs
from ..api.analysis import Analysis
from ..config.options import Config
from ..data import identities, shifts, store
from ..data.groups import Kinship
from ..data.leaks import findings
from ..data.sources import arrays as array_sources
from ..data.sources import open_source
from ..data.sources.source import Source, digest
from ..data.splits import Splits, limited
from ..errors import InputError, listing
from ..export.backbones import restored_model
from ..geometry import Geometry
from ..labels import canonical
from ..models.names import allow_import
from ..runs.events import Accepted
from ..types import Array, Ints
from . import device
from .grouping import Grouping
from .job import Job
from .prepare import check_unchanged, readable
from .record import publish_samples, record, thumbnail_geometry
from .reporter import Reporter

CHOSEN_ON = "val"
"""The new run's name for the split that the earlier run chose on."""


def prepare_new_images(reporter: Reporter, earlier: Analysis, config: Config) -> Job:
    """Read the new images, settle which are scored, and record them."""
    writer, card = reporter.writer, earlier.card
    assert earlier.run
    assert card.native
    hardware = device.choose(config)
    for name in set(config.shifts) - {shifts.NONE}:
        shifts.shift(name)
    allow_import(config.model, writer.manifest.directory)
    reporter.progress("Reading the data", 0, 1)
    source = _open(config, card.native, reporter)
    notes = [_provenance(earlier), *source.notes]
    labels = _matched(source, earlier, notes)[source.labels]
    reporter.progress("Loading the model", 0, 1)
    model = restored_model(earlier.run, MODEL)

    rows, thumbnail = limited(source, config.limit), thumbnail_geometry(card.native)
    decoded = store.cached(source, rows, thumbnail, reporter.progress)
    usable = readable(source, rows, decoded, notes)
    hashes = identities.identify(source, usable, reporter.progress)
    rows = _unseen(source, usable, hashes, earlier, notes)
    parts = {"test": rows[labels[rows] >= 0], UNKNOWN: rows[labels[rows] < 0]}
    if not len(parts["test"]):
        raise InputError(f"nothing is left to score. {notes[-1]}")
    parts = {split: found for split, found in parts.items() if len(found)}
    splits = Splits(card.classes, labels, parts, [], pooled=True)
    grouping = Grouping(source, rows, hashes, decoded.read, reporter)
    kinship = grouping.without_near_copies(config)
    read = store.streamed(source.fetch, model.preprocessing.geometry)
    job = Job(config, hardware, splits, kinship, card.native, model, read, False, False)
    fingerprint = digest([source.fingerprint, *parts.values(), labels])
    if writer.manifest.versions is not None:
        check_unchanged(writer.run, config, fingerprint)
        writer.events.write(Accepted())
        return job

    writer.events.write(Accepted())
    # As in training, the search for near copies trusts only a pretrained network's features.
    kinship = grouping.with_near_copies(replace(job, trains_backbone=not model.pretrained))
    job = replace(job, kinship=_apart(kinship, earlier.outputs))
    notes += findings(source, splits, kinship) + _known_sources(source, parts["test"], earlier)
    publish_samples(reporter, source, job, decoded.read, thumbnail)
    counts = earlier.outputs.train_counts
    record(reporter, job, list(source.columns), counts, notes, fingerprint, None)
    return job


def _provenance(earlier: Analysis) -> str:
    return (
        f"The model is the one that run '{earlier.name}' ships, with nothing refitted. Every new"
        f" image is in test; train and {CHOSEN_ON} are what that run trained and chose on"
    )


def _open(config: Config, native: Geometry, reporter: Reporter) -> Source:
    """Open the data. Arrays are scaled as they are read, and need the model's own scale."""
    source = open_source(config, reporter.progress)
    scale = native.value_range
    if scale and source.value_range != scale and array_sources.is_npz(Path(config.data)):
        return array_sources.read_npz(Path(config.data), scale)
    return source


def _matched(source: Source, earlier: Analysis, notes: list[str]) -> Ints:
    """For each class of the data, the number of the model's class of that name, or -1."""
    exact = {canonical(name): number for number, name in enumerate(earlier.classes)}
    caseless = {name.casefold(): number for name, number in exact.items()}
    if len(caseless) < len(exact):
        caseless = {}
    names = [canonical(name) for name in source.classes]
    numbers = np.array([exact.get(name, caseless.get(name.casefold(), -1)) for name in names])
    others = [name for name, number in zip(source.classes, numbers, strict=True) if number < 0]
    if len(others) == len(numbers):
        raise InputError(
            f"run '{earlier.name}' knows none of the classes {listing(others, 5)}; they are matched"
            f" by name, and it has {listing(earlier.classes, 5)}"
        )
    if others:
        notes.append(f"Classes that the model lacks count as unknown: {listing(others, 5)}")
    return numbers


def _unseen(source: Source, rows: Ints, hashes: Array, earlier: Analysis, notes: list[str]) -> Ints:
    """The rows that are no copies of what the earlier run trained or chose on."""
    outputs = earlier.outputs
    for split, use in ((outputs.train_split, "trained"), (outputs.fit_split, "chose")):
        seen = _identities(outputs, split)
        if seen is None:
            notes.append(
                f"Run '{earlier.name}' is from an earlier ltui, and the images that it {use} on"
                " cannot be found; any copies of them are scored"
            )
        elif (copied := np.isin(hashes[rows], seen)).any():
            notes.append(
                f"Left out {copied.sum():,} exact copies of images that run '{earlier.name}' {use}"
                f" on: {listing(map(source.mention, rows[copied]), 3)}"
            )
            rows = rows[~copied]
    return rows


def _identities(outputs: Outputs, split: str) -> Array | None:
    """A split's identities. Format 1 kept only paths, whose files may still be there."""
    if (kept := outputs.samples(split, "identities")) is not None:
        return kept
    paths = outputs.samples(split, "paths")
    files = [] if paths is None else [Path(path) for path in paths]
    return identities.of_files(files) if all(file.is_file() for file in files) else None


def _apart(kinship: Kinship, earlier: Outputs) -> Kinship:
    """Number the new groups after the earlier run's."""
    kept = (earlier.samples(split, "groups") for split in earlier.splits)
    first = max((int(groups.max()) + 1 for groups in kept if groups is not None), default=0)
    return replace(kinship, groups=replace(kinship.groups, numbers=kinship.groups.numbers + first))


def _known_sources(source: Source, rows: Ints, earlier: Analysis) -> list[str]:
    """A note, if new images come from the patients or sites that the model trained on."""
    column, outputs = earlier.card.group_by, earlier.outputs
    trained = column_of(earlier, outputs.train_split, column) if column in source.columns else None
    if column is None or trained is None:
        return []
    known = set(trained.tolist()) - {""}
    if shared := sum(value in known for value in source.columns[column][rows].tolist()):
        return [
            f"{shared:,} of {len(rows):,} test images share a {column} with training images, so"
            " their figures may not hold for new ones"
        ]
    return []


def column_of(earlier: Analysis, split: str, name: str | None) -> Array | None:
    """A split's values in a further column of the earlier run's list, if it had that."""
    if name is None or name not in earlier.card.columns:
        return None
    return earlier.outputs.arrays.get(keys.column(split, earlier.card.columns.index(name)))
