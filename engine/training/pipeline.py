"""A run from its request to its arrays. A stage whose arrays are published is skipped."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ..analysis import keys
from ..analysis.classifiers import CLASSIFIERS, finished_head
from ..analysis.keys import MODEL
from ..analysis.method import Scoring
from ..analysis.outputs import head_arrays
from ..analysis.samples import Samples
from ..data.augment import to_float
from ..data.splits import Splits
from ..data.store import Reader
from ..errors import InputError
from ..models import factory, pins
from ..models.fastnet import Whitening
from ..models.network import Backbone, Extractor, Network
from ..models.tensors import restore, save_tensors
from ..types import Array, Floats, Ints
from .batches import Batches
from .extract import features_by_batch
from .features import Extraction
from .finish import fit_heads
from .job import Job
from .loop import Training, trained_head
from .parts import adopt
from .prepare import prepare
from .reporter import Reporter
from .retraining import Retraining


def run_model(reporter: Reporter) -> None:
    """Take a trained or evaluated run through the stages that it still lacks."""
    job = prepare(reporter)
    stages = Stages(job, reporter)
    train_and_score = stages.train_and_score
    if job.trains_backbone and job.splits.fold_count:
        train_and_score = Retraining(job, reporter, stages.trained).train_and_score
    if (index := reporter.writer.manifest.member) is not None:
        train_and_score(index)
        return
    for index in range(job.config.ensemble):
        member = keys.model(index)
        if not (
            reporter.writer.has(keys.part(member, "joint", "weight")) or adopt(reporter, index)
        ):
            train_and_score(index)
        fit_heads(reporter, member)
        if (
            index == 0
            and job.config.dropout
            and not reporter.writer.has(keys.scores(keys.dropout_pass(0), "test"))
        ):
            stages.score_with_dropout()


class Stages:
    """The stages that need the model."""

    def __init__(self, job: Job, reporter: Reporter) -> None:
        self.job, self.reporter, self.writer = job, reporter, reporter.writer
        self._kept_epochs: dict[int, int] = {}
        """By member, where early stopping ended its held-out training."""

    def train_and_score(self, index: int) -> None:
        """Train member `index` as far as the job asks, and publish its features and scores."""
        job, member = self.job, keys.model(index)
        arrays = self._fold_heads(index)
        network = self.trained(index)
        if job.trains_backbone:
            features = self._extract(network.backbone, member)
        else:
            features = self._frozen_features
        # Weights that a hub has are fetched again when needed, not copied into every run.
        if job.trains_backbone or not pins.is_on_hub(job.config):
            save_tensors(self.writer.run.weights_path(member), network.backbone.state_dict())
        arrays |= head_arrays(member, "joint", trained_head(network).parts)
        for split, (values,) in features.items():
            if not np.isfinite(values).all():
                raise InputError(f"{job.config.model} gives features that are not numbers")
            arrays[keys.features(member, split)] = values
        outputs = self.writer.run.outputs().with_arrays(arrays)
        self.writer.publish(arrays | finished_head(outputs, member, "joint", features))

    def score_with_dropout(self) -> None:
        """Publish every head's scores under each pass of MC dropout."""
        job, outputs = self.job, self.writer.run.outputs()
        backbone = self._network(0).backbone
        if job.trains_backbone:
            restore(self.writer.run.weights_path(MODEL), backbone.state_dict())
            features = self._extract(backbone, "passes", job.config.mc_passes)
        else:
            frozen = {s: torch.tensor(outputs.features(s)) for s in outputs.splits}
            masks = Extractor(backbone.feature_dropout, frozen["test"], passes=job.config.mc_passes)
            features = {split: masks(values).numpy() for split, values in frozen.items()}
        arrays: dict[str, Array] = {}
        for name in dict.fromkeys(classifier.head for classifier in CLASSIFIERS.values()):
            for split, passes in features.items():
                if split != "train" or name == "joint":
                    arrays |= {
                        keys.scores(keys.dropout_pass(n), split, name): outputs.apply_head(
                            MODEL, name, split, x
                        )
                        for n, x in enumerate(passes)
                    }
        self.writer.publish(arrays)

    def trained(self, index: int, fold: int | None = None) -> Network:
        """Make member `index`, and train it as far as the job asks, without any `fold`."""
        network = self._network(index, fold)
        if self.job.trains_head:
            self._train(network, index, fold)
        return network

    def _network(self, index: int, fold: int | None = None) -> Network:
        """The model as member `index` starts."""
        job, config = self.job, self.job.config
        torch.manual_seed(int(np.random.SeedSequence([config.seed, index]).generate_state(1)[0]))
        network = job.model.network
        if job.trains_backbone:
            classes, revision = job.splits.classes, job.model.revision
            network = factory.build(config, job.native, classes, revision=revision).network
        if job.trains_head:
            width = network.head.in_features
            network = Network(
                network.backbone, nn.Linear(width, len(job.splits.classes), bias=False)
            )
            if config.optimizer == "muon" or job.model.pretrained:
                nn.init.normal_(network.head.weight, std=1 / width)
        if isinstance(stem := network.backbone.stem, Whitening):
            rows = job.splits.training_rows(fold)
            sample = to_float(torch.from_numpy(job.read(rows[:: len(rows) // 1000 + 1])))
            stem.fit(network.backbone.normalise(sample))
        return network.place_on(job.hardware.device)

    def _fold_heads(self, index: int) -> dict[str, Array]:
        """Train the member's head once without each fold, if there are folds."""
        arrays: dict[str, Array] = {}
        count = self.job.splits.fold_count
        for fold in range(count):
            network = self.trained(index, fold)
            arrays |= head_arrays(keys.model(index), "joint", trained_head(network).parts, fold)
            self.reporter.progress("Training each fold's head", fold + 1, count + 1)
        return arrays

    def _train(self, network: Network, index: int, fold: int | None = None) -> None:
        """Train a network or, on a frozen backbone, just its head."""
        job, splits = self.job, self.job.splits
        rows, watch = splits.training_rows(fold), _watch(splits)
        inputs: Reader | Floats = job.read
        if not job.trains_backbone:
            network = Network(network.backbone.feature_dropout, network.head)
            inputs = self._frozen("train", rows)

        def validation_features() -> Floats:
            if not job.trains_backbone:
                return self._frozen(watch.split, watch.rows)
            extractor = Extractor(network.backbone, torch.empty(0))
            return np.concatenate(
                [x[0] for x in features_by_batch(extractor, job.read, watch.rows, job.hardware)]
            )

        outputs = self.writer.run.outputs()
        shares = Scoring(job.config.goal, job.config.mix).shares(outputs)
        watched = fold == watch.fold
        kept = Training(
            network,
            index,
            job.config if watched else replace(job.config, patience=None),
            job.hardware,
            self.reporter,
            Batches(inputs, rows, splits.labels[rows], job.config, job.hardware.device),
            validation_features,
            Samples(splits.labels[watch.rows], len(splits.classes), shares),
            outputs.tiers,
            fold,
            watched,
            task=_task(fold, splits) if job.trains_backbone else None,
            last_epoch=self._kept_epochs.get(index % job.config.ensemble),
        ).run()
        if job.config.patience:
            self._kept_epochs[index] = kept

    def _frozen(self, split: str, rows: Ints) -> Floats:
        """The frozen backbone's features of some of a split's rows, in the split's order."""
        (features,) = self._frozen_features[split]
        wanted = np.isin(self.job.splits.rows[split], rows)
        return np.asarray(features if wanted.all() else features[wanted])

    @cached_property
    def _frozen_features(self) -> dict[str, Floats]:
        return Extraction.frozen(self.job, self.reporter).of_splits(self.job)

    def _extract(self, backbone: Backbone, name: str, passes: int = 0) -> dict[str, Floats]:
        folder = self.writer.scratch(name)
        return Extraction(backbone, folder, self.reporter, passes).of_splits(self.job)


def _task(fold: int | None, splits: Splits) -> str:
    if fold is None:
        return "Training on every image"
    return f"Training without fold {fold + 1} of {splits.fold_count}"


class _Watch(NamedTuple):
    """The held-out rows that the training curves are drawn from, and the fold that they are."""

    split: str
    rows: Ints
    fold: int | None = None


def _watch(splits: Splits) -> _Watch:
    """Validation; or else test or its first fold, on which training then chooses nothing."""
    split = "val" if "val" in splits.rows else "test"
    rows = splits.rows[split]
    if splits.folds is None:
        return _Watch(split, rows)
    first = int(splits.folds[rows].min())
    return _Watch(split, rows[splits.folds[rows] == first], first)
