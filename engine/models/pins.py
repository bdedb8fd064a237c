"""What ties a run to the published model that it began with.

A model in a folder is copied into the run. One on a hub is fetched again at the same revision.
Either is refused if it has come to give other features.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np
import torch

from ..config.options import Config
from ..errors import InputError, cause
from ..files import copy_file
from ..model_folders import model_folder, with_folder
from ..runs.folder import MODELS, DamagedRunError, Run, write_json
from .factory import Model
from .libraries.loading import COMMIT
from .names import is_published

PIN = f"{MODELS}/pin.json"
DESCRIPTION = f"{MODELS}/description"
"""The JSON files of a model's folder, from which its library builds it."""

FINGERPRINT_SIZE = 64
TOLERANCE = 1e-3
"""Of the features' length. It leaves room for the rounding of other hardware."""


@dataclass(frozen=True)
class Pin:
    revision: Annotated[str, msgspec.Meta(pattern=COMMIT)] | None = None
    """The commit on the Hugging Face Hub."""
    fingerprint: list[float] | None = None


def read_pin(run: Run) -> Pin:
    """The run's pin; a blank one before its model is first loaded, and for earlier releases."""
    try:
        return msgspec.json.decode(run.file(PIN).read_bytes(), type=Pin)
    except FileNotFoundError:
        return Pin()
    except (OSError, msgspec.DecodeError) as error:
        raise DamagedRunError(f"run '{run.name}' is damaged: {PIN}: {cause(error)}") from None


def pin(run: Run, config: Config, model: Model) -> None:
    """Tie a run that has not begun to its model."""
    run.file(PIN).unlink(missing_ok=True)
    if is_published(config.model):
        if folder := model_folder(config.model):
            for file in folder.glob("*.json"):
                copy_file(file, run.file(f"{DESCRIPTION}/{file.name}"))
        write_json(run.file(PIN), Pin(model.revision, _fingerprint(model)))


def check_pin(run: Run, config: Config, model: Model) -> None:
    """Refuse a model that is not the one that the run began with."""
    if (pinned := read_pin(run).fingerprint) is None:
        return
    then, now = np.array(pinned), np.array(_fingerprint(model))
    if then.shape != now.shape or np.linalg.norm(now - then) > TOLERANCE * np.linalg.norm(then):
        raise InputError(
            f"{config.checkpoint or config.model} has changed since this run began; put the"
            " earlier weights back, or start a new run"
        )


def copy_pin(original: Run, run: Run) -> None:
    """Tie a run to the model of another."""
    for name in [*_described(original), PIN]:
        if original.file(name).exists():
            copy_file(original.file(name), run.file(name))


def as_described(run: Run, config: Config) -> Config:
    """The options, with the run's own description of its model in place of the model's folder."""
    if not _described(run):
        return config
    return replace(config, model=with_folder(config.model, lambda _: run.file(DESCRIPTION)))


def is_on_hub(config: Config) -> bool:
    """Whether a library fetches the model's weights, so that a run need not keep them."""
    return is_published(config.model) and not config.checkpoint and not model_folder(config.model)


def _described(run: Run) -> list[str]:
    """The files of the description. Any that is a link is refused."""
    names = [f"{DESCRIPTION}/{file.name}" for file in run.file(DESCRIPTION).glob("*")]
    return [name for name in names if run.file(name).is_file()]


@torch.no_grad()
def _fingerprint(model: Model) -> list[float]:
    """Some features of a fixed image.

    Unlike a hash, they stay the same when a library renames or regroups its tensors.
    """
    height, width, channels = model.preprocessing.geometry.shape
    pixels = np.arange(channels * height * width) ** 2 % 251 / 250
    image = torch.tensor(pixels, dtype=torch.float32).view(1, channels, height, width)
    (features,) = model.network.backbone.eval()(image).nan_to_num()
    return [float(part.sum()) for part in features.double().chunk(FINGERPRINT_SIZE)]
