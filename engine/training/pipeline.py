"""A run from its request to its arrays. A stage whose arrays are published is skipped."""

from functools import cached_property

import numpy as np
import torch
from torch import nn

from ..analysis import keys
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.keys import MODEL
from ..analysis.method import Scoring
from ..analysis.outputs import head_arrays
from ..data.augment import to_float
from ..data.store import Reader
from ..errors import InputError
from ..models import factory
from ..models.fastnet import Whitening
from ..models.names import is_factory
from ..models.network import Backbone, Extractor, Network
from ..models.tensors import restore, save_tensors
from ..types import Array, Floats
from .batches import Batches
from .extract import features_by_batch
from .features import Extraction
from .finish import fit_heads
from .job import Job
from .loop import Training, trained_head
from .parts import adopt
from .prepare import prepare
from .reporter import Reporter


def run_model(reporter: Reporter) -> None:
    job = prepare(reporter)
    stages = Stages(job, reporter)
    if (index := reporter.writer.manifest.member) is not None:
        stages.train_and_score(index)
        return
    for index in range(job.config.ensemble):
        member = keys.model(index)
        if not (
            reporter.writer.has(keys.part(member, "joint", "weight")) or adopt(reporter, index)
        ):
            stages.train_and_score(index)
        fit_heads(reporter, member)
        if (
            index == 0
            and job.config.dropout
            and not reporter.writer.has(keys.scores(keys.dropout_pass(0), "test"))
        ):
            stages.score_with_dropout()


class Stages:
    def __init__(self, job: Job, reporter: Reporter) -> None:
        self.job, self.reporter, self.writer = job, reporter, reporter.writer

    def train_and_score(self, index: int) -> None:
        job, member = self.job, keys.model(index)
        network = self._network(index)
        if job.trains_backbone:
            self._train(network, index, job.read)
            features = self._extract(network.backbone, member)
        else:
            features = self._frozen_features
            if job.trains_head:
                on_features = Network(network.backbone.feature_dropout, network.head)
                self._train(on_features, index, features["train"][0])
        # Weights that a hub has are fetched again when needed, not copied into every run.
        if job.trains_backbone or job.config.checkpoint or is_factory(job.config.model):
            save_tensors(self.writer.run.weights_path(member), network.backbone.state_dict())
        head = trained_head(network)
        arrays: dict[str, Array] = {}
        for split, (values,) in features.items():
            if not np.isfinite(values).all():
                raise InputError(f"{job.config.model} gives features that are not numbers")
            arrays[keys.features(member, split)] = values
            if split != "train":
                arrays[keys.scores(member, split)] = head.scores(values)
        self.writer.publish(arrays | head_arrays(member, "joint", head.parts))

    def score_with_dropout(self) -> None:
        job, outputs = self.job, self.writer.run.outputs()
        backbone = self._network(0).backbone
        if job.trains_backbone:
            restore(self.writer.run.weights_path(MODEL), backbone.state_dict())
            features = self._extract(backbone, "passes", job.config.mc_passes)
        else:
            frozen = {s: torch.tensor(outputs.features(s)) for s in outputs.splits}
            masks = Extractor(backbone.feature_dropout, frozen["val"], passes=job.config.mc_passes)
            features = {split: masks(values).numpy() for split, values in frozen.items()}
        arrays: dict[str, Array] = {}
        for name in dict.fromkeys(classifier.head for classifier in CLASSIFIERS.values()):
            head = outputs.head(MODEL, name)
            assert head is not None
            for split, passes in features.items():
                if split != "train" or name == "joint":
                    arrays |= {
                        keys.scores(keys.dropout_pass(n), split, name): head.scores(x)
                        for n, x in enumerate(passes)
                    }
        self.writer.publish(arrays)

    def _network(self, index: int) -> Network:
        """The model as member `index` starts."""
        job, config = self.job, self.job.config
        torch.manual_seed(int(np.random.SeedSequence([config.seed, index]).generate_state(1)[0]))
        network = job.model.network
        if job.trains_backbone:
            network = factory.build(config, job.native, job.splits.classes).network
        if job.trains_head:
            width = network.head.in_features
            network = Network(
                network.backbone, nn.Linear(width, len(job.splits.classes), bias=False)
            )
            if config.optimizer == "muon" or job.model.pretrained:
                nn.init.normal_(network.head.weight, std=1 / width)
        if isinstance(stem := network.backbone.stem, Whitening):
            rows = job.splits.rows["train"]
            sample = to_float(torch.from_numpy(job.read(rows[:: len(rows) // 1000 + 1])))
            stem.fit(network.backbone.normalise(sample))
        return network.place_on(job.hardware.device)

    def _train(self, network: Network, index: int, inputs: Reader | Floats) -> None:
        job, rows = self.job, self.job.splits.rows

        def validation_features() -> Floats:
            if not job.trains_backbone:
                return np.asarray(self._frozen_features["val"][0])
            extractor = Extractor(network.backbone, torch.empty(0))
            return np.concatenate(
                [x[0] for x in features_by_batch(extractor, job.read, rows["val"], job.hardware)]
            )

        batches = Batches(
            inputs, rows["train"], job.splits.labels_of("train"), job.config, job.hardware.device
        )
        outputs = self.writer.run.outputs()
        Training(
            network,
            index,
            job.config,
            job.hardware,
            self.reporter,
            batches,
            validation_features,
            Scoring(job.config.goal, job.config.mix).samples(outputs, "val"),
            outputs.tiers,
        ).run()

    @cached_property
    def _frozen_features(self) -> dict[str, Floats]:
        return Extraction.frozen(self.job, self.reporter).of_splits(self.job)

    def _extract(self, backbone: Backbone, name: str, passes: int = 0) -> dict[str, Floats]:
        folder = self.writer.scratch(name)
        return Extraction(backbone, folder, self.reporter, passes).of_splits(self.job)
