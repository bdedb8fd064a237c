"""Folds under a trained backbone: a whole network without each fold, and one that has them all.

The run keeps each fold's heads and scores, as it does under a frozen backbone. Only the shipped
network's weights and features stay, since the features of two networks cannot be compared.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..analysis import keys
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.heads import Head, Parts, Problem
from ..analysis.outputs import head_arrays
from ..errors import InputError
from ..models.network import Backbone, Network, Views
from ..models.tensors import save_tensors
from ..types import Array, Floats, Ints
from .features import Extraction
from .job import Job
from .loop import DivergedError, trained_head
from .parts import completed
from .reporter import Reporter

ATTEMPTS = 3
SEED_NOISE = 0.05
"""Of accuracy. Two sound trainings can differ by a few points."""
WENT_WRONG = "The model of every image did worse on them than a model that never saw them"


@dataclass(frozen=True)
class Retraining:
    """The stage that takes the place of `Stages.train_and_score`."""

    job: Job
    reporter: Reporter
    train: Callable[[int, int | None], Network]
    """Trains a member without a fold, or for None, on everything."""

    def train_and_score(self, index: int) -> None:
        """Train member `index` for each fold and for shipping, and publish the pooled scores."""
        writer = self.reporter.writer
        if (own := writer.manifest.fold) is not None:
            writer.publish(self._without(index, own))
            return
        parts = {fold: writer.run.part(index, fold) for fold in range(self.job.splits.fold_count)}
        by_fold = {
            f: self._without(index, f) for f, part in parts.items() if not part.path.exists()
        }
        # Meanwhile, other jobs are at work on the folds that have parts.
        network = self.train(index, None)
        for fold in sorted(parts.keys() - by_fold.keys()):
            if completed(self.reporter, parts[fold], f"fold {fold + 1}"):
                arrays = parts[fold].outputs().arrays
                by_fold[fold] = {key: arrays[key] for key in arrays if keys.is_computed(key)}
            else:
                by_fold[fold] = self._without(index, fold)
        pooled = self._pooled(by_fold)
        writer.publish(pooled | self._shipped(network, index, pooled))
        for part in parts.values():
            part.discard_bulk()

    def _shipped(self, network: Network, index: int, pooled: dict[str, Array]) -> dict[str, Array]:
        """Save the network that trained on everything, and return its heads and features.

        No figure would show that its training had gone wrong, so that is checked here.
        """
        member = keys.model(index)
        for attempt in range(ATTEMPTS):
            # As a further member would, each attempt starts from a seed of its own.
            start = index + attempt * self.job.config.ensemble
            if attempt:
                self.reporter.note(f"{WENT_WRONG}, so it trains again from another seed")
                network = self.train(start, None)
            features, heads = self._fit_heads(network, start, None)
            answers = Head.of(heads["joint"]).scores(features).argmax(axis=1)
            if not self._went_wrong(answers, member, pooled):
                save_tensors(
                    self.reporter.writer.run.weights_path(member), network.backbone.state_dict()
                )
                return _head_arrays(member, heads, None) | {
                    keys.features(member, "train"): features
                }
        raise DivergedError(
            f"{WENT_WRONG}, from each of {ATTEMPTS} seeds; try a lower --lr than"
            f" {self.job.config.lr:g}"
        )

    def _went_wrong(self, answers: Ints, member: str, pooled: dict[str, Array]) -> bool:
        """Whether its `answers` on training are clearly worse than the held-out ones there."""
        splits, losses = self.job.splits, []
        for split in splits.rows.keys() & {"val", "test"}:
            rows, own, held_out = np.intersect1d(
                splits.rows["train"], splits.rows[split], return_indices=True
            )
            theirs = pooled[keys.scores(member, split)][held_out].argmax(axis=1)
            labels = splits.labels[rows]
            losses.append((theirs == labels).astype(int) - (answers[own] == labels))
        lost = np.concatenate(losses)
        # A sign test at three standard deviations.
        return bool(lost.sum() > max(SEED_NOISE * len(lost), 3 * np.sqrt(np.abs(lost).sum())))

    def _without(self, index: int, fold: int) -> dict[str, Array]:
        """Train without a fold, and return the heads and their scores on that fold's rows."""
        job, member = self.job, keys.model(index)
        network = self.train(index, fold)
        _, heads = self._fit_heads(network, index, fold)
        arrays = _head_arrays(member, heads, fold)
        layers = {c.head: Head.of(heads[c.head]) for c in CLASSIFIERS.values()}
        scorers = {0: [member]}
        if job.config.dropout and index == 0:
            passes = job.config.mc_passes
            scorers[passes] = [keys.dropout_pass(number) for number in range(passes)]
        for split, rows in job.scored_rows.items():
            if split == "train" or not (held_out := self._in_fold(split, fold)).any():
                continue
            for passes, names in scorers.items():
                each = self._features(network.backbone, index, fold, split, rows[held_out], passes)
                for name, features in zip(names, each, strict=True):
                    for head, layer in layers.items():
                        arrays[keys.scores(name, split, head)] = layer.scores(features)
        return arrays

    def _fit_heads(
        self, network: Network, index: int, fold: int | None
    ) -> tuple[Floats, dict[str, Parts]]:
        """Return a network's training features, and each classifier's parts.

        No validation chooses their regularisation, since the shipped network has none. All thus
        follow one recipe, and what is fitted on the folds' scores holds for the shipped heads.
        """
        splits, joint = self.job.splits, trained_head(network)
        rows = splits.training_rows(fold)
        (features,) = self._features(network.backbone, index, fold, "train", rows)
        problem = Problem(
            features, splits.labels[rows], len(splits.classes), None, joint, self.reporter.progress
        )
        fitted = {name: c.fit(problem) for name, c in CLASSIFIERS.items() if c.fit}
        return features, {"joint": joint.parts} | fitted

    def _features(
        self,
        backbone: Backbone,
        index: int,
        fold: int | None,
        split: str,
        rows: Ints,
        passes: int = 0,
    ) -> Floats:
        """The features of some of a split's rows, as (passes, samples, width)."""
        job, config = self.job, self.job.config
        folder = self.reporter.writer.scratch(f"{keys.model(index)}-fold{fold}-passes{passes}")
        features = Extraction(backbone, folder, self.reporter, passes).of(
            job,
            rows,
            views=Views() if split == "train" else Views(config.flip_average, config.shift_average),
            shifted=split if split in job.shifts else None,
        )
        if not np.isfinite(features).all():
            raise InputError(f"{config.model} gives features that are not numbers")
        return features

    def _in_fold(self, split: str, fold: int) -> Array:
        assert self.job.splits.folds is not None
        return np.asarray(self.job.splits.folds[self.job.scored_rows[split]] == fold)

    def _pooled(self, by_fold: dict[int, dict[str, Array]]) -> dict[str, Array]:
        """Join the folds' arrays, with each fold's scores in its rows of the split."""
        pooled: dict[str, Array] = {}
        for fold, arrays in by_fold.items():
            for key, values in arrays.items():
                if (split := keys.split_of(key)) is None:
                    pooled[key] = values
                    continue
                among = self._in_fold(split, fold)
                if key not in pooled:
                    pooled[key] = np.empty((len(among), values.shape[1]), values.dtype)
                pooled[key][among] = values
        return pooled


def _head_arrays(member: str, heads: dict[str, Parts], fold: int | None) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, parts in heads.items():
        arrays |= head_arrays(member, name, parts, fold)
    return arrays
