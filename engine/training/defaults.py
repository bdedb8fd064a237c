"""The options that a request leaves open, settled by a look at the images and the model."""

import numpy as np

from ..config.options import Config
from ..config.recipes import recipe
from ..config.request import to_config
from ..data.sketches import Sketches
from ..data.store import Reader
from ..data.symmetries import find_symmetries
from ..errors import listing
from ..types import Options
from .features import Extraction
from .job import Job
from .reporter import Reporter


def with_defaults(
    request: Options, job: Job, read_small: Reader, notes: list[str], reporter: Reporter
) -> Config:
    """Complete a request. `read_small` gives the images at any size that is quick to get."""
    rows = job.splits.rows["train"]
    if job.trains_backbone and job.config.model != "plain-cnn" and "flip" not in request:
        request = _poses(job, read_small, notes, turn=request.get("turn")) | request
    completed = recipe(
        request,
        pretrained=job.model.pretrained,
        side=min(job.model.preprocessing.geometry.shape[:2]),
        images=len(rows),
        energy=1 if job.trains_backbone else _feature_energy(job, reporter),
    )
    config = to_config(completed)
    if idle := [name for name in _without_effect(config, job) if request.get(name)]:
        notes.append(f"Options that do nothing for this model and optimiser: {listing(idle)}")
    return config


def _poses(job: Job, read: Reader, notes: list[str], *, turn: bool | None) -> dict[str, bool]:
    """Settle the options `flip` and `turn` by what the training images allow."""
    colour = job.native.channels > 1
    if turn:
        return {"flip": True}
    splits = job.splits
    sketches = Sketches.of(read, splits.rows["train"], splits.labels_of("train"))
    if job.config.benchmark:
        found = find_symmetries(sketches, splits.labels, np.arange(len(splits.labels)), slight=0)
    else:
        found = find_symmetries(sketches, splits.labels, job.kinship.groups.numbers)
        if found.any_way_up and turn is None:
            notes.append("Training images are flipped and turned, since they have no upright side")
            return {"flip": True, "turn": True}
    if colour and len(found.sided):
        names = listing((splits.classes[index] for index in found.sided), 5)
        notes.append(f"Training images are not mirrored, since the side matters to {names}")
    # Grey images are often digits or letters, even where too few are given to show it.
    return {"flip": colour and not len(found.sided)}


def _without_effect(config: Config, job: Job) -> list[str]:
    """The options that this model and optimiser ignore."""
    idle = ["cutmix", "flip", "turn", "translate", "shrink"]
    if job.trains_backbone:
        idle = ["feature_noise"]
    if config.model != "fastnet":
        idle += ["widths", "stride"]
    if config.model not in ("resnet18", "resnet50"):
        idle.append("stem")
    if config.optimizer != "sgd":
        idle.append("momentum")
    return idle


def _feature_energy(job: Job, reporter: Reporter) -> float:
    """The mean squared length of a few features: 1 for CLIP, and 1,000 for ConvNeXt-B."""
    rows = job.splits.rows["train"]
    (features,) = Extraction.frozen(job, reporter).of(job, rows[:: len(rows) // 8 + 1])
    energy = float(np.square(features).sum(axis=1).mean())
    return energy if 0 < energy < np.inf else 1
