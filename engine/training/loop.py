"""Training one model, from its latest checkpoint to its last epoch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..analysis.accuracy import Accuracy, Groups
from ..analysis.heads import Head
from ..analysis.outputs import MODEL, head_arrays
from ..analysis.predictions import predict
from ..analysis.scores import Scores
from ..config.options import Config
from ..data.samplers import class_shares
from ..models.network import Network
from ..models.tensors import prefixed, restore, save_tensors
from ..runs.events import loggable
from ..types import Floats, Ints
from .batches import Batches
from .device import Hardware
from .losses import make_loss
from .optimizer import Optimizer, schedule
from .reporter import Reporter, StoppedError

CHECKPOINT_PERIOD = 5.0
"""Seconds at least, and at least fifty times what the last one took."""


OVERHEAD = 0.07


class DivergedError(Exception):
    """The loss is no longer a number."""


def trained_head(network: Network) -> Head:
    weight, bias = network.head.weight, network.head.bias
    return Head(
        weight.numpy(force=True).copy(), None if bias is None else bias.numpy(force=True).copy()
    )


@dataclass
class Training:
    network: Network
    member: int
    config: Config
    hardware: Hardware
    reporter: Reporter
    batches: Batches
    validation_features: Callable[[], Floats]
    validation_labels: Ints
    groups: Groups
    step: int = 0
    _aside: float = 0.0
    _unlogged: list[Tensor] = field(default_factory=list)

    def run(self) -> None:
        config, network, per_epoch = self.config, self.network, self.batches.per_epoch
        optimizer = Optimizer(network, config)
        # The step, then early stopping's best balanced accuracy and its epoch.
        marks = torch.zeros(3, dtype=torch.float64)
        best = (
            {name: t.clone() for name, t in network.state_dict().items()} if config.patience else {}
        )
        state = prefixed("network", network.state_dict()) | optimizer.state | prefixed("best", best)
        state["marks"] = marks
        path = self.reporter.writer.scratch(f"checkpoint{self.member}.safetensors")
        if path.exists():
            restore(path, state)
        self.step = int(marks[0])
        self._log("train", steps_per_epoch=per_epoch, epochs=config.epochs)
        self._clock = self._began = time.monotonic(), self.step

        def save() -> float:
            """Returns when the next one is due."""
            self._log_steps()
            began, marks[0] = time.monotonic(), self.step
            save_tensors(path, state)
            seconds = time.monotonic() - began
            self._aside += seconds
            return time.monotonic() + max(CHECKPOINT_PERIOD, 50 * seconds)

        due = time.monotonic() + CHECKPOINT_PERIOD
        counts = np.bincount(self.batches.labels)
        for epoch in range(self.step // per_epoch, config.epochs):
            if config.patience and epoch - marks[2] > config.patience:
                self.reporter.note(
                    f"Stopped early after epoch {epoch}; kept epoch {int(marks[2]) + 1}"
                )
                break
            shares = class_shares(config.sampler, counts, epoch, config.epochs)
            loss_of = make_loss(config, shares * counts.sum(), self.hardware.device)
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
                loss.backward()  # type: ignore[no-untyped-call]
                optimizer.step(schedule(config, self.step, per_epoch))
                self.step += 1
                self._unlogged.append(loss.detach())

                if self._validation_due() and (score := self._validate()) > marks[1] and best:
                    marks[1:] = torch.tensor([score, epoch], dtype=torch.float64)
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

    @property
    def _overhead(self) -> float:
        """The share of the time so far that went on validation, snapshots and checkpoints."""
        return self._aside / (time.monotonic() - self._began[0])

    def _validation_due(self) -> bool:
        """After each epoch, but for some where epochs are so short that it would dominate."""
        epochs, rest = divmod(self.step, self.batches.per_epoch)
        needed = bool(self.config.patience) or epochs == self.config.epochs
        return not rest and (needed or self._overhead < OVERHEAD)

    def _log(self, event: str, **content: object) -> None:
        self.reporter.writer.events.write(event, member=self.member, step=self.step, **content)

    def _log_steps(self) -> None:
        """The only place where the loop waits for the device."""
        if not self._unlogged:
            return
        losses = torch.stack(self._unlogged).tolist()
        self._unlogged = []
        config = self.config
        per_epoch = self.batches.per_epoch
        now = time.monotonic()
        total = config.epochs * per_epoch
        remaining = (config.ensemble - self.member) * total - self.step
        self._log(
            "steps",
            loss=[loggable(loss) for loss in losses],
            lr=loggable(config.lr * schedule(config, self.step - 1, per_epoch)),
            images_per_second=round(len(losses) * self.batches.size / (now - self._clock[0])),
            left=round(remaining * (now - self._began[0]) / (self.step - self._began[1])),
        )
        self._clock = now, self.step
        if not all(map(math.isfinite, losses)):
            self._diverged()

    def _diverged(self) -> None:
        raise DivergedError(
            f"training diverged: the loss is not a number by step {self.step}; try a lower --lr"
            f" than {self.config.lr:g}"
        )

    def _validate(self) -> float:
        """Log the epoch and refresh the live snapshot; returns the balanced accuracy."""
        self._log_steps()
        began = time.monotonic()
        features = self.validation_features()
        labels = self.validation_labels
        head = trained_head(self.network)
        logits = head.scores(features)
        if not np.isfinite(logits).all():
            self._diverged()
        predictions = predict(Scores.of(logits), labels=labels)
        assert predictions.nll is not None
        accuracy = Accuracy.of(predictions.predicted, labels, logits.shape[1])
        figures = {
            "loss": float(predictions.nll.mean()),
            "balanced": accuracy.balanced,
            **accuracy.by_group(self.groups),
        }
        if self.member == 0:
            arrays = {f"{MODEL}/val/features": features, f"{MODEL}/val/joint": logits}
            self.reporter.writer.snapshot(arrays | head_arrays(MODEL, "joint", vars(head)))
        self._clock = time.monotonic(), self.step
        self._aside += self._clock[0] - began
        figures["overhead"] = self._overhead
        self._log("epoch", **{name: loggable(value) for name, value in figures.items()})
        return accuracy.balanced


def _seed_dropout(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would also queue work for every kind of device that is not in use."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)
