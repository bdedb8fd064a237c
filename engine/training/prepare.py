"""Everything that can refuse a request, done before any training: data, model and options."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..analysis.mix import mix_shares
from ..config.options import Config
from ..config.recipes import PHOTO_BACKBONE, SMALL_IMAGE
from ..config.request import to_config
from ..data import shifts, store
from ..data.final import final_note, with_final
from ..data.identities import identify
from ..data.leaks import findings
from ..data.sources import open_source
from ..data.sources.source import Source, digest, stamp
from ..data.splits import limited, split_for_scoring, split_for_training
from ..errors import InputError, listing
from ..geometry import Geometry
from ..labels import read_counts
from ..models import classes, factory, pins
from ..models.libraries import UnavailableError
from ..models.names import allow_import
from ..runs.events import Accepted
from ..runs.folder import Run
from ..types import Ints, Options
from . import device
from .defaults import with_defaults
from .framing import framed
from .grouping import Grouping
from .job import Job
from .record import publish_samples, record, thumbnail_geometry
from .reporter import Reporter
from .thumbnails import cached_thumbnails


def prepare(reporter: Reporter) -> Job:
    """Read the data, load the model, split the images and settle the options."""
    writer = reporter.writer
    request = dict(writer.manifest.config)
    training = writer.manifest.kind == "trained"
    begun = writer.manifest.versions is not None
    if begun:
        # A run from before this option was split and cropped in that way.
        request.setdefault("benchmark", True)
    config = to_config(request)
    hardware = device.choose(config)
    for name in set(config.shifts) - {shifts.NONE}:
        shifts.shift(name)
    allow_import(config.model, writer.manifest.directory)

    reporter.progress("Reading the data", 0, 1)
    source = open_source(config, reporter.progress)
    if config.benchmark is None:
        request["benchmark"] = len(np.unique(source.splits)) > 1
        config = to_config(request)
    native = store.native_geometry(source)
    notes = list(source.notes)
    reporter.progress("Loading the model", 0, 1)
    revision = pins.read_pin(writer.run).revision
    model = _model(request, source, native, notes, revision, training=training)
    notes += model.notes
    model = framed(model, config, native, notes, training=training)
    config = to_config(request)
    if begun:
        pins.check_pin(writer.run, config, model)
    else:
        pins.pin(writer.run, config, model)
    geometry = model.preprocessing.geometry
    thumbnail = thumbnail_geometry(native)
    trains_backbone = training and (config.finetune or not model.pretrained)
    if writer.manifest.fold is not None and not trains_backbone:
        raise InputError("the folds of a frozen backbone need no jobs of their own")

    # Decoding finds the unreadable files, so it comes before the splits. Where a model needs
    # just one pass, or resizes an array, the cache holds thumbnails and the rest is streamed.
    rows = limited(source, config.limit)
    streams = not trains_backbone or (source.pixels is not None and geometry.shape != native.shape)
    identities = identify(source, rows, reporter.progress)
    if streams and source.pixels is None:
        decoded = cached_thumbnails(source, rows, identities, thumbnail, reporter.progress)
    else:
        decoded = store.cached(source, rows, thumbnail if streams else geometry, reporter.progress)
    usable = readable(source, rows, decoded, notes)
    read = store.streamed(source.fetch, geometry) if streams else decoded.read

    split = partial(split_for_training, source, usable, config, frozen=not trains_backbone)
    counts = None
    if not training:
        matching, counts = _match_classes(source, usable, config, model, notes)
        labels = matching.numbers[source.labels]
        split = partial(split_for_scoring, source, usable, config, matching.classes, labels)

    # A first split, blind to near copies, refuses what cannot work before any long pass.
    grouping = Grouping(source, usable, identities, decoded.read, reporter)
    kinship = grouping.without_near_copies(config)
    splits = split(kinship)
    # Refuses a final model or a mix that does not fit.
    with_final(splits, config)
    mix_shares(config.mix, splits.classes, splits.train_counts if training else counts)
    job = Job(config, hardware, splits, kinship, native, model, read, training, trains_backbone)
    if not (trains_backbone or begun):
        # The search for near copies extracts the features, which is most of such a run.
        writer.events.write(Accepted())
    kinship = grouping.with_near_copies(job)
    splits = split(kinship)
    job = replace(job, splits=splits, kinship=kinship)

    final = with_final(splits, config)
    fingerprint = digest([source.fingerprint, *final.arrays])
    weights = config.checkpoint and digest(stamp(config.checkpoint))
    if not begun:
        notes += splits.notes + findings(source, splits, kinship)
        if final is not splits:
            notes.insert(0, final_note(splits, final))
        if training:
            # From the held-out splits, so that a final model keeps their epochs and poses.
            job = replace(job, config=with_defaults(request, job, decoded.read, notes, reporter))
            counts = final.train_counts
    job = replace(job, splits=final)
    if not begun:
        publish_samples(reporter, source, job, decoded.read, thumbnail)
        record(reporter, job, list(source.columns), counts, notes, fingerprint, weights)
    else:
        check_unchanged(writer.run, config, fingerprint, weights)
    writer.events.write(Accepted())
    return job


def check_unchanged(run: Run, config: Config, fingerprint: str, weights: str | None = None) -> None:
    """Refuse to resume a run on other data or weights than it began with."""
    if fingerprint != run.data().fingerprint:
        raise InputError(
            f"the data at {config.data} has changed since this run began; start a new run"
        )
    if run.data().checkpoint_fingerprint not in (None, weights):
        raise InputError(f"{config.checkpoint} has changed since this run began; start a new run")


def _model(
    request: Options,
    source: Source,
    native: Geometry,
    notes: list[str],
    revision: str | None,
    *,
    training: bool,
) -> factory.Model:
    """Build the model. Where the request leaves it open, write the choice into the request."""
    config = to_config(request)
    torch.manual_seed(config.seed)
    side = min(*native.shape[:2], config.image_size or native.height)
    photographs = source.pixels is None and side > SMALL_IMAGE
    if training and photographs and not request.keys() & {"model", "widths", "stride"}:
        try:
            model = factory.build(replace(config, model=PHOTO_BACKBONE), native, source.classes)
            request["model"] = PHOTO_BACKBONE
            return model
        except UnavailableError as error:
            notes.append(
                "Training fastnet from scratch, which is less accurate on photographs, since ltui"
                f" {error}"
            )
    if not training and config.model in factory.BUILT_IN:
        raise InputError(
            f"{config.model} has no trained weights to evaluate; train it with `ltui run`"
        )
    zero_shot = config.model.startswith("clip:")
    names = classes.zero_shot_classes(source, config) if zero_shot else source.classes
    return factory.build(config, native, names, revision=revision)


def readable(source: Source, rows: Ints, decoded: store.Store, notes: list[str]) -> Ints:
    """The rows that could be decoded, with a note on the others."""
    if decoded.unreadable:
        named = (f"{source.mention(row)} ({why})" for row, why in decoded.unreadable.items())
        notes.append(
            f"Left out {len(decoded.unreadable):,} unreadable images: {listing(named, 20)}"
        )
    if len(decoded.unreadable) == len(rows):
        raise InputError("none of the images can be read")
    return np.setdiff1d(rows, list(decoded.unreadable))


def _match_classes(
    source: Source, usable: Ints, config: Config, model: factory.Model, notes: list[str]
) -> tuple[classes.Matching, Ints | None]:
    """Narrow a trained model's head to the classes that are scored, and find their counts."""
    head = model.network.head
    matching = classes.match(source, config, head.out_features, model.classes)
    for parameter in head.parameters():
        parameter.data = parameter.data[torch.from_numpy(matching.outputs)]
    labels = matching.numbers[source.labels]
    notes.append(matching.note)
    given = np.unique(source.splits[usable])
    counts = None
    if config.train_counts:
        counts = read_counts(config.train_counts)
        if len(counts) != head.out_features:
            raise InputError(
                f"train_counts has {len(counts)} values, but the model has {head.out_features}"
                " outputs"
            )
        counts = counts[matching.outputs]
    elif "train" in given and len(given) > 1:
        counts = np.bincount(labels[source.splits == "train"], minlength=len(matching.classes))
        if absent := np.count_nonzero(counts == 0):
            notes.append(
                f"{absent:,} outputs have no training image, and crt and ncm gain by leaving them"
                " out; --subset scores every classifier over the data's classes alone"
            )
    return matching, counts
