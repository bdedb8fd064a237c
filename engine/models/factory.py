"""One way to get any model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import floor

import torch
from torch import nn

from ..config.options import Config
from ..config.recipes import SMALL_IMAGE
from ..errors import InputError, first_line, unknown
from ..geometry import Geometry, Preprocessing
from . import classic, fastnet, libraries
from .names import is_factory
from .network import Backbone, Network, Normalise, dropout
from .surgery import detach_head, load_checkpoint

BUILT_IN: dict[str, Callable[[Config, Geometry], tuple[list[nn.Module], int]]] = {
    "fastnet": fastnet.fastnet,
    "resnet32": classic.resnet32,
    "resnet18": classic.imagenet_resnet,
    "resnet50": classic.imagenet_resnet,
    "plain-cnn": classic.plain_cnn,
}
"""Each gives its layers and the width of its features."""


@dataclass(frozen=True)
class Model:
    network: Network
    preprocessing: Preprocessing
    pretrained: bool
    classes: Sequence[str] | None = None
    """Of its own head, where the model names them."""
    notes: Sequence[str] = ()
    """What the user should know of how it was loaded."""


def build(
    config: Config, native: Geometry, classes: Sequence[str], *, weights: bool = True
) -> Model:
    """A model for images like `native`. Without `weights`, the caller is going to load some."""
    if config.model in BUILT_IN:
        if config.checkpoint:
            raise InputError(
                f"{config.model} takes no checkpoint; name the architecture as timm:NAME,"
                " torchvision:NAME or package.module:factory"
            )
        preprocessing = _overridden(_from_scratch(native), config, native)
        if min(preprocessing.geometry.shape[:2]) < 4 * config.stride:
            raise InputError(f"the images are too small for a stride of {config.stride}")
        layers, width = BUILT_IN[config.model](config, preprocessing.geometry)
        backbone = Backbone(Normalise(preprocessing.mean, preprocessing.std), *layers)
        return Model(
            Network(backbone, nn.Linear(width, len(classes), bias=False)), preprocessing, False
        )
    if ":" not in config.model:
        raise unknown(
            "model",
            config.model,
            [*BUILT_IN, *(f"{p}:NAME" for p in libraries.LIBRARIES), "package.module:factory"],
        )

    loaded = libraries.load(
        libraries.Order(config, native, classes, weights and not config.checkpoint)
    )
    if config.checkpoint and weights:
        load_checkpoint(loaded.module, config.checkpoint, config.checkpoint_key)
    preprocessing = _overridden(loaded.preprocessing, config, native)
    height, width, channels = preprocessing.geometry.shape
    probe = torch.rand(2, channels, height, width, generator=torch.Generator().manual_seed(0))
    try:
        body, head = detach_head(loaded.module, probe)
    except InputError:
        raise
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise InputError(
            f"{config.model} fails on {preprocessing.geometry}: {first_line(error)}; try another"
            " --image-size"
        ) from None
    # Many users' models flatten with `view`, which fails on channels-last maps.
    normalise = Normalise(
        preprocessing.mean, preprocessing.std, contiguous=is_factory(config.model)
    )
    backbone = Backbone(normalise, body, *dropout(config.dropout))
    pretrained = bool(config.checkpoint) or not is_factory(config.model)
    return Model(Network(backbone, head), preprocessing, pretrained, loaded.classes)


def _from_scratch(native: Geometry) -> Preprocessing:
    geometry = native
    if max(native.height, native.width) > SMALL_IMAGE:
        geometry = Geometry(SMALL_IMAGE, SMALL_IMAGE, native.channels, SMALL_IMAGE, draft=True)
    # About the mean and spread of natural images; the first layers adapt to the rest.
    return Preprocessing(geometry, (0.47,), (0.25,))


def _overridden(preprocessing: Preprocessing, config: Config, native: Geometry) -> Preprocessing:
    geometry = replace(preprocessing.geometry, value_range=native.value_range)
    if config.image_size or config.crop:
        size = config.image_size or geometry.height
        crop = config.crop or geometry.height / (geometry.resize or geometry.height)
        geometry = replace(geometry, height=size, width=size, resize=floor(size / crop + 1e-9))
    geometry = replace(geometry, interpolation=config.interpolation or geometry.interpolation)
    mean = config.mean or preprocessing.mean
    std = config.std or preprocessing.std
    if max(len(mean), len(std)) > geometry.channels:
        raise InputError("the images are grey, so mean and std take one number each")
    return Preprocessing(geometry, mean, std)
