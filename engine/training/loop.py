"""Training one model, from its latest checkpoint to its last epoch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..analysis import keys
from ..analysis.heads import Head
from ..analysis.keys import MODEL
from ..analysis.outputs import head_arrays
from ..analysis.predictions import predict
from ..analysis.samples import Samples
from ..analysis.scores import Scores
from ..analysis.tiers import TIERS, Tier
from ..config.options import Config
from ..data.samplers import class_shares
from ..models.network import Network
from ..models.tensors import prefixed, restore, save_tensors
from ..runs.events import Began, Progressed, Stepped, Validated, loggable
from ..types import Array, Bools, Floats
from .batches import Batches
from .descent import Descent
from .device import Hardware
from .losses import make_loss
from .optimizer import Optimizer, schedule
from .reporter import Reporter, StoppedError
from .resuming import PER_EPOCH, resumed_step

CHECKPOINT_PERIOD = 5.0
"""Seconds at least, and at least fifty times what the last one took."""


OVERHEAD = 0.07


class DivergedError(Exception):
    """The loss is no longer a number."""


class _Moment(NamedTuple):
    time: float
    step: int


def trained_head(network: Network) -> Head:
    weight, bias = network.head.weight, network.head.bias
    return Head(
        weight.numpy(force=True).copy(), None if bias is None else bias.numpy(force=True).copy()
    )


@dataclass
class Training:
    """The loop that trains one model."""

    network: Network
    member: int
    config: Config
    hardware: Hardware
    reporter: Reporter
    batches: Batches
    validation_features: Callable[[], Floats]
    validation: Samples
    tiers: dict[Tier, Bools]
    fold: int | None = None
    """Under cross-validation, the fold that this head leaves out."""
    watched: bool = True
    """Whether to validate it and log its curves. Of a member's heads, only one is."""
    task: str | None = None
    """What its progress is shown as, if it is not watched."""
    last_epoch: int | None = None
    """Where to stop on the schedule, if an earlier training has chosen that."""
    step: int = 0
    _aside: float = 0.0
    _unlogged: list[Tensor] = field(default_factory=list)

    def run(self) -> int:
        """Train, and return how many epochs the weights that are kept have had."""
        config, network, per_epoch = self.config, self.network, self.batches.per_epoch
        optimizer = Optimizer(network, config)
        descent = Descent(optimizer, self.hardware)
        # Views of one saved tensor: the step, and early stopping's best goal and its epoch.
        marks = torch.zeros(3, dtype=torch.float64)
        saved_step, best_score, best_epoch = marks
        best = (
            {name: t.clone() for name, t in network.state_dict().items()} if config.patience else {}
        )
        state = prefixed("network", network.state_dict()) | optimizer.state | prefixed("best", best)
        state["marks"] = marks
        label = self.member if self.fold is None else f"{self.member}-fold{self.fold}"
        path = self.reporter.writer.scratch(f"checkpoint{label}.safetensors")
        if path.exists():
            restore(path, state)
        self.step = resumed_step(path, int(saved_step), per_epoch)
        state[PER_EPOCH] = torch.tensor(per_epoch)
        self._log(Began(self.member, self.step, per_epoch, config.epochs))
        self._clock = self._began = _Moment(time.monotonic(), self.step)

        def save() -> float:
            """Write a checkpoint, and return when the next one is due."""
            self._log_steps()
            began = time.monotonic()
            saved_step.fill_(self.step)
            save_tensors(path, state)
            seconds = time.monotonic() - began
            self._aside += seconds
            return time.monotonic() + max(CHECKPOINT_PERIOD, 50 * seconds)

        due = time.monotonic() + CHECKPOINT_PERIOD
        counts = np.bincount(self.batches.labels, minlength=network.head.out_features)
        for epoch in range(self.step // per_epoch, self.last_epoch or config.epochs):
            if config.patience and epoch - best_epoch > config.patience:
                self.reporter.note(
                    f"Stopped early after epoch {epoch}; kept epoch {int(best_epoch) + 1}"
                )
                break
            shares = class_shares(config.sampler, counts, epoch, config.epochs)
            # A fold can lack a class, whose prior and weight must still be finite.
            drawn = np.where(counts > 0, shares * counts.sum(), 1)
            loss_of = make_loss(config, drawn, self.hardware.device)
            network.train()
            for batch in self.batches.epoch(self.member, epoch, shares, self.step % per_epoch):
                _seed_dropout(self.hardware.device, batch.seed)
                # On a plain background, fastnet starts with a channel that is all but constant.
                # Until a step has mixed it, BatchNorm would blow bf16's rounding up 2,000-fold.
                with self.hardware.autocast(exact=config.model == "fastnet" and not self.step):
                    features = network.backbone(batch.inputs)
                logits = network.head(features.float())
                loss = loss_of(logits, batch.labels)
                if batch.mix < 1:
                    loss = loss_of(logits, batch.labels.roll(1)).lerp(loss, batch.mix)
                descent.lower(loss, schedule(config, self.step, per_epoch))
                self.step += 1
                self._unlogged.append(loss.detach())

                if self._validation_due() and (score := self._validate()) > best_score and best:
                    best_score.fill_(score)
                    best_epoch.fill_(epoch)
                    for name, tensor in network.state_dict().items():
                        best[name].copy_(tensor)
                if self.reporter.stopping:
                    save()
                    raise StoppedError
                if time.monotonic() > due:
                    due = save()
                elif self.reporter.due():
                    self._log_steps()
        save()
        if best:
            network.load_state_dict(best)
            return int(best_epoch) + 1
        return self.step // per_epoch

    @property
    def _overhead(self) -> float:
        """The share of the time so far that went on validation, snapshots and checkpoints."""
        return self._aside / (time.monotonic() - self._began.time)

    def _validation_due(self) -> bool:
        """After each epoch, but for some where epochs are so short that it would dominate."""
        epochs, rest = divmod(self.step, self.batches.per_epoch)
        needed = bool(self.config.patience) or epochs == self.config.epochs
        return self.watched and not rest and (needed or self._overhead < OVERHEAD)

    def _log(self, event: Began | Stepped | Validated) -> None:
        if self.watched:
            self.reporter.writer.events.write(event)

    def _log_steps(self) -> None:
        """Log the losses since last time. Only here does the loop wait for the device."""
        if not self._unlogged:
            return
        losses = torch.stack(self._unlogged).tolist()
        self._unlogged = []
        config = self.config
        per_epoch = self.batches.per_epoch
        now = time.monotonic()
        total = config.epochs * per_epoch
        remaining = (config.ensemble - self.member) * total - self.step
        stepped = Stepped(
            self.member,
            self.step,
            loss=[loggable(loss) for loss in losses],
            lr=loggable(config.lr * schedule(config, self.step - 1, per_epoch)),
            images_per_second=round(len(losses) * self.batches.size / (now - self._clock.time)),
            left=round(remaining * (now - self._began.time) / (self.step - self._began.step)),
        )
        self._log(stepped)
        if self.task and not self.watched:
            steps = (self.last_epoch or config.epochs) * per_epoch
            self.reporter.writer.events.write(Progressed(self.task, self.step, steps))
        self._clock = _Moment(now, self.step)
        if not all(map(math.isfinite, losses)):
            self._diverged()

    def _diverged(self) -> None:
        raise DivergedError(
            f"training diverged: the loss is not a number by step {self.step}; try a lower --lr"
            f" than {self.config.lr:g}"
        )

    def _validate(self) -> float:
        """Log the epoch and refresh the live snapshot; return the goal's value."""
        self._log_steps()
        began = time.monotonic()
        features = self.validation_features()
        head = trained_head(self.network)
        logits = head.scores(features)
        if not np.isfinite(logits).all():
            self._diverged()
        predictions = predict(Scores.of(logits), labels=self.validation.labels)
        assert predictions.nll is not None
        tally = self.validation.tally(predictions.answers)
        if self.member == 0:
            # With its labels, since a run that has no validation split watches a part of test.
            arrays: dict[str, Array] = {
                keys.features(MODEL, "val"): features,
                keys.scores(MODEL, "val"): logits,
                keys.samples("val", "labels"): self.validation.labels,
            }
            # Until there is a shipped head, a fold's stands for it too.
            for fold in (None, self.fold):
                arrays |= head_arrays(MODEL, "joint", head.parts, fold)
            self.reporter.writer.snapshot(arrays)
        self._clock = _Moment(time.monotonic(), self.step)
        self._aside += self._clock.time - began
        many, medium, few = (loggable(tally.mean_recall(self.tiers[tier])) for tier in TIERS)
        score = tally.score(self.config.goal)
        validated = Validated(
            self.member,
            self.step,
            loss=loggable(float(predictions.nll.mean())),
            balanced=loggable(tally.score("balanced-accuracy")),
            goal=loggable(score),
            many=many,
            medium=medium,
            few=few,
            overhead=loggable(self._overhead),
        )
        self._log(validated)
        return score


def _seed_dropout(device: torch.device, seed: int) -> None:
    """Seed one device; `torch.manual_seed` would queue work for every kind of device."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)
