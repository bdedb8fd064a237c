"""The options that a request leaves open, settled by a look at the images and the model."""

import torch

from ..config.options import Config
from ..config.recipes import recipe
from ..config.request import to_config
from ..data.augment import to_float
from ..data.mirrors import mirror_sensitive
from ..data.store import Reader
from ..errors import listing
from ..types import Options
from .job import Job


def with_defaults(request: Options, job: Job, read_small: Reader, notes: list[str]) -> Config:
    """`read_small` gives the images at any size that is quick to get."""
    rows = job.splits.rows["train"]
    # Grey images are often digits or letters, even where too few are given to show it.
    colour = job.native.channels > 1 and job.config.model != "plain-cnn"
    if job.trains_backbone and colour and "flip" not in request:
        sensitive = mirror_sensitive(read_small, rows, job.splits.labels_of("train"))
        request = request | {"flip": not len(sensitive)}
        if len(sensitive):
            names = listing((job.splits.classes[index] for index in sensitive), 5)
            notes.append(f"Training images are not mirrored, since the side matters to {names}")
    completed = recipe(
        request,
        pretrained=job.model.pretrained,
        side=min(job.model.preprocessing.geometry.shape[:2]),
        images=len(rows),
        energy=1 if job.trains_backbone else _feature_energy(job),
    )
    config = to_config(completed)
    if idle := [name for name in _without_effect(config, job) if request.get(name)]:
        notes.append(f"Options that do nothing for this model and optimiser: {listing(idle)}")
    return config


def _without_effect(config: Config, job: Job) -> list[str]:
    return [
        *(["feature_noise"] if job.trains_backbone else ["cutmix", "flip", "translate", "shrink"]),
        *["widths", "stride"] * (config.model != "fastnet"),
        *["stem"] * (config.model not in ("resnet18", "resnet50")),
        *["momentum"] * (config.optimizer != "sgd"),
    ]


@torch.no_grad()
def _feature_energy(job: Job) -> float:
    """The mean squared length of a few features: 1 for CLIP, and 1,000 for ConvNeXt-B."""
    rows = job.splits.rows["train"]
    images = to_float(torch.from_numpy(job.read(rows[:: len(rows) // 8 + 1])))
    energy = float(job.model.network.backbone.eval()(images).square().sum(1).mean())
    return energy if 0 < energy < torch.inf else 1
