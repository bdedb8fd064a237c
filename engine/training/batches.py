"""One epoch's batches. An epoch is a function of its seed, so resuming needs no random state."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..config.options import Config
from ..data.augment import POSES, crop_and_orient, cut_and_mix, to_float
from ..data.samplers import epoch_order
from ..data.store import Reader
from ..types import Floats, Ints

RESIDENT_BYTES = 512 * 2**20
"""Training images up to this size live in one tensor on the device; more are read as needed."""


SHRUNK = 13 / 16
"""26 of 32 pixels: two thirds of the work, and fastnet's last map keeps its size."""


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    labels: Tensor
    mix: float
    """Each image's own share after mixup or CutMix; the rest is from the one before it."""
    seed: int


class Batches:
    def __init__(
        self, read: Reader | Floats, rows: Ints, labels: Ints, config: Config, device: torch.device
    ) -> None:
        """`read` gives the images in `rows`, or is their features under a frozen backbone."""
        self.read = read
        self.rows = rows
        self.labels = labels
        self.config = config
        self.device = device
        self.size = min(config.batch_size, len(rows))
        self.per_epoch = len(rows) // self.size
        self.resident: Tensor | None = None
        if not callable(read):
            self.resident = torch.tensor(read, device=device)
        elif read(rows[:1]).nbytes * len(rows) <= RESIDENT_BYTES:
            self.resident = torch.from_numpy(read(rows)).to(device)

    def epoch(self, member: int, epoch: int, shares: Floats, first: int = 0) -> Iterator[Batch]:
        config, count = self.config, len(self.rows)
        rng = np.random.default_rng([config.seed, member, epoch])
        order = epoch_order(self.labels, shares, rng)
        offsets = rng.integers(-config.translate, config.translate + 1, (count, 2))
        poses = self._poses(member, epoch)[order]
        mixes = (
            rng.beta(config.mixup, config.mixup, self.per_epoch)
            if config.mixup
            else np.ones(self.per_epoch)
        )
        seeds = rng.integers(2**62, size=self.per_epoch)
        lenders = torch.from_numpy(rng.permutation(count)).to(self.device)
        cuts = rng.random(self.per_epoch) < config.cutmix
        boxes = rng.random((self.per_epoch, 3))
        # One upload per epoch, so that a step never waits for the host.
        plan = [
            torch.from_numpy(a).to(self.device) for a in (order, self.labels[order], offsets, poses)
        ]
        steps = [slice(step * self.size, (step + 1) * self.size) for step in range(self.per_epoch)]
        for step, images in enumerate(self._images(order, steps[first:]), first):
            rows, labels, moves, posed = (column[steps[step]] for column in plan)
            if self.resident is None:
                rows = torch.arange(self.size, device=self.device)
            inputs = (
                images[rows]
                if images.ndim == 2
                else to_float(crop_and_orient(images, rows, moves, posed))
            )
            if inputs.ndim == 4 and epoch + 1 <= config.shrink * config.epochs:
                inputs = torch.nn.functional.interpolate(
                    inputs, scale_factor=SHRUNK, mode="bilinear"
                )
            if inputs.ndim == 2 and config.feature_noise:
                inputs.add_(self._variations[lenders[steps[step]]], alpha=config.feature_noise)
            mix = float(mixes[step])
            if inputs.ndim == 4 and cuts[step]:
                mix = cut_and_mix(inputs, *boxes[step])
            elif mix < 1:
                inputs = inputs.roll(1, 0).lerp_(inputs, mix)
            yield Batch(inputs, labels, mix, int(seeds[step]))

    def _poses(self, member: int, epoch: int) -> Ints:
        """Choose each image's pose. Taking them in turn covers them sooner than chance does."""
        count = 2 if self.config.flip else 1
        if self.config.turn:
            count = POSES
        first = np.random.default_rng([self.config.seed, member]).integers(
            count, size=len(self.rows)
        )
        return (first + epoch) % count

    @cached_property
    def _variations(self) -> Tensor:
        """Each feature less its class's mean. Lent to others, they show a rare class's head how
        much its few examples could have varied (after Yin et al., 2019)."""
        assert self.resident is not None
        counts = np.bincount(self.labels)
        by_class = self.resident[torch.from_numpy(np.argsort(self.labels, kind="stable"))]
        means = torch.stack([part.mean(0) for part in torch.split(by_class, counts.tolist())])
        return self.resident - means[torch.from_numpy(self.labels)]

    def _images(self, order: Ints, steps: list[slice]) -> Iterator[Tensor]:
        """For each step, a tensor that holds its images; from disk, one step ahead."""
        if self.resident is not None:
            yield from [self.resident] * len(steps)
            return
        read = self.read
        assert callable(read)
        with ThreadPoolExecutor(1) as pool:
            ahead = pool.submit(read, self.rows[order[steps[0]]])
            for following in [*steps[1:], None]:
                images = ahead.result()
                if following:
                    ahead = pool.submit(read, self.rows[order[following]])
                yield torch.from_numpy(images).to(self.device)
