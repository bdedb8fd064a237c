"""`ltui eval --model run:NAME`: an earlier run's shipped model, scored on new images.

The new run takes over the earlier one's heads, weights and choice, and the splits that these rest
on. Every fit is deterministic and so comes out as it did there. The new images are only scored.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..analysis import keys
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.keys import MODEL
from ..analysis.outputs import UNKNOWN, Outputs, Role
from ..analysis.texts import encode_texts
from ..api.analysis import Analysis
from ..config.evaluations import NEW_DATA_OPTIONS, earlier_run
from ..config.options import Config
from ..config.request import OPTIONS, to_config
from ..data import identities, shifts, store
from ..data.groups import Kinship
from ..data.leaks import findings
from ..data.sources import arrays as array_sources
from ..data.sources import open_source
from ..data.sources.source import Source, digest
from ..data.splits import Splits, limited
from ..errors import InputError, listing
from ..export.backbones import restored_model
from ..files import copy_file
from ..geometry import Geometry
from ..labels import canonical
from ..models.names import allow_import
from ..models.pins import copy_pin
from ..runs.events import Accepted
from ..runs.folder import Run, has_model
from ..types import Array, Floats, Ints, Options
from . import device
from .features import Extraction
from .grouping import Grouping
from .job import Job
from .prepare import check_unchanged, readable
from .record import publish_samples, record, thumbnail_geometry
from .reporter import Reporter

CHOSEN_ON = "val"
"""The new run's name for the split that the earlier run chose on."""


def score_new_data(reporter: Reporter) -> None:
    """Take a run whose model is `run:FOLDER` from its request to its arrays."""
    writer = reporter.writer
    if has_model(writer.manifest):
        writer.events.write(Accepted())
        return
    request = writer.manifest.request or {}
    run = Run(Path(str(earlier_run(request))))
    earlier = Analysis.of_run(run)
    # Refuses a run that ships nothing.
    earlier.fitted  # noqa: B018
    job = _prepare(reporter, earlier, _config(earlier.manifest.config, request))
    card, outputs = writer.run.data(), earlier.outputs
    role: Role = "chooses" if outputs.role(outputs.fit_split) == "chooses" else "scored-earlier"
    writer.describe_data(replace(card, roles=card.roles | {CHOSEN_ON: role}))
    arrays = _taken_over(earlier, card.columns)
    for member, features in _features(job, run, outputs, reporter):
        arrays |= _scores(outputs, member, features)
        if run.weights_path(member).exists():
            copy_file(run.weights_path(member), writer.run.weights_path(member))
    copy_pin(run, writer.run)
    choice = earlier.choice
    if choice and choice.split:
        on_same = choice.split == outputs.fit_split
        choice = replace(choice, split=CHOSEN_ON if on_same else None)
    writer.run.save_choice(choice)
    writer.publish(arrays)


def _config(earlier: Options, request: Options) -> Config:
    """The earlier run's options for the model and its purpose; the request's for the rest."""
    defaults = {name: OPTIONS[name].default for name in (*NEW_DATA_OPTIONS, "benchmark")}
    given = {name: value for name, value in request.items() if name != "model"}
    # As `predict` and an exported model compute.
    return to_config(earlier | defaults | {"precision": "fp32"} | given)


def _prepare(reporter: Reporter, earlier: Analysis, config: Config) -> Job:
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
    trained = _column(earlier, outputs.train_split, column) if column in source.columns else None
    if column is None or trained is None:
        return []
    known = set(trained.tolist()) - {""}
    if shared := sum(value in known for value in source.columns[column][rows].tolist()):
        return [
            f"{shared:,} of {len(rows):,} test images share a {column} with training images, so"
            " their figures may not hold for new ones"
        ]
    return []


def _column(earlier: Analysis, split: str, name: str | None) -> Array | None:
    if name is None or name not in earlier.card.columns:
        return None
    return earlier.outputs.arrays.get(keys.column(split, earlier.card.columns.index(name)))


def _taken_over(earlier: Analysis, columns: list[str]) -> dict[str, Array]:
    """The earlier run's heads, and its splits that train and choose, with the new `columns`."""
    outputs = earlier.outputs
    renamed = {outputs.train_split: "train", outputs.fit_split: CHOSEN_ON}
    arrays: dict[str, Array] = {}
    for key in outputs.arrays:
        split = keys.split_of(key)
        if split is None:
            arrays[key] = outputs.arrays[key]
        elif split in renamed and not keys.is_column(key):
            arrays[keys.moved(key, renamed[split])] = outputs.arrays[key]
    for split, new in renamed.items():
        if (labels := outputs.samples(split, "labels")) is not None:
            blank = encode_texts("" for _ in labels)
            for index, name in enumerate(columns):
                values = _column(earlier, split, name)
                arrays[keys.column(new, index)] = blank if values is None else values
    return arrays


def _features(
    job: Job, run: Run, outputs: Outputs, reporter: Reporter
) -> Iterator[tuple[str, dict[str, Floats]]]:
    """Yield each member of each inference, with its features by split."""

    def extracted(member: str, passes: int = 0) -> dict[str, Floats]:
        own = job if member == MODEL else replace(job, model=restored_model(run, member))
        if not passes and not run.weights_path(member).exists():
            return Extraction.frozen(own, reporter).of_splits(own)
        backbone = own.model.network.place_on(job.hardware.device).backbone
        folder = reporter.writer.scratch("passes" if passes else member)
        return Extraction(backbone, folder, reporter, passes).of_splits(own)

    for member in outputs.members.get("ensemble", [MODEL]):
        yield member, {split: values for split, (values,) in extracted(member).items()}
    if passes := outputs.members.get("mc-dropout"):
        features = extracted(MODEL, len(passes))
        for index, member in enumerate(passes):
            yield member, {split: values[index] for split, values in features.items()}


def _scores(earlier: Outputs, member: str, features: dict[str, Floats]) -> dict[str, Array]:
    """What each of a member's shipped heads makes of its features."""
    arrays: dict[str, Array] = {}
    for name in dict.fromkeys(classifier.head for classifier in CLASSIFIERS.values()):
        if head := earlier.head(member, name):
            arrays |= {keys.scores(member, s, name): head.scores(x) for s, x in features.items()}
    if member not in earlier.members.get("mc-dropout", ()):
        arrays |= {keys.features(member, split): values for split, values in features.items()}
    return arrays
