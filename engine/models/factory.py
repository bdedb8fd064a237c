"""One way to get any model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import floor

import torch
from torch import nn

from ..config.options import Config
from ..config.recipes import SMALL_IMAGE
from ..errors import InputError, first_line, unknown
from ..geometry import Geometry, Preprocessing
from . import classic, fastnet, libraries
from .checkpoints import Restored, load_checkpoint
from .heads import detach_head, find_head
from .libraries.loading import ModelRequest
from .names import is_factory
from .network import Architecture, Backbone, Network, Normalise, dropout

BUILT_IN: dict[str, Callable[[Config, Geometry], Architecture]] = {
    "fastnet": fastnet.fastnet,
    "resnet32": classic.resnet32,
    "resnet18": classic.imagenet_resnet,
    "resnet50": classic.imagenet_resnet,
    "plain-cnn": classic.plain_cnn,
}


@dataclass(frozen=True)
class Model:
    """A network, and what is known of it."""

    network: Network
    preprocessing: Preprocessing
    pretrained: bool
    classes: Sequence[str] | None = None
    """Its own head's names: None where it has none, and empty where that head is untrained."""
    notes: Sequence[str] = ()
    """What the user should know of how it was loaded."""
    revision: str | None = None
    """The commit on the Hugging Face Hub that it came from."""


def build(
    config: Config,
    native: Geometry,
    classes: Sequence[str],
    *,
    weights: bool = True,
    revision: str | None = None,
) -> Model:
    """Build the model that `config` names, for images like `native`.

    Without `weights`, none are downloaded or read, since the caller is going to load some.
    `revision` is that of an earlier `Model`, to get the same one.
    """
    if config.checkpoint_key and not config.checkpoint:
        raise InputError("--checkpoint-key needs a --checkpoint to look in")
    if config.model in BUILT_IN:
        return _built_in(config, native, len(classes))
    if ":" not in config.model:
        raise unknown(
            "model",
            config.model,
            [*BUILT_IN, *(f"{p}:NAME" for p in libraries.LIBRARIES), "package.module:factory"],
        )
    request = ModelRequest(config, native, classes, blank=not weights, revision=revision)
    return _from_library(request, reads_checkpoint=weights and bool(config.checkpoint))


def _built_in(config: Config, native: Geometry, classes: int) -> Model:
    if config.checkpoint:
        raise InputError(
            f"{config.model} takes no checkpoint; name the architecture as timm:NAME,"
            " torchvision:NAME or package.module:factory"
        )
    preprocessing = _overridden(_from_scratch(native), config, native)
    geometry = preprocessing.geometry
    if min(geometry.height, geometry.width) < 4 * config.stride:
        raise InputError(f"the images are too small for a stride of {config.stride}")
    architecture = BUILT_IN[config.model](config, geometry)
    backbone = Backbone(Normalise(preprocessing.mean, preprocessing.std), *architecture.layers)
    head = nn.Linear(architecture.width, classes, bias=False)
    return Model(Network(backbone, head), preprocessing, pretrained=False)


def _from_library(request: ModelRequest, *, reads_checkpoint: bool) -> Model:
    config, loaded = request.config, libraries.load(request)
    preprocessing = _overridden(loaded.preprocessing, config, request.native)
    height, width, channels = preprocessing.geometry.shape
    probe = torch.rand(2, channels, height, width, generator=torch.Generator().manual_seed(0))
    with _reporting_failure(config.model, preprocessing.geometry):
        head_layers = find_head(loaded.module, probe)
    restored = Restored(loaded.classes, notes=())
    if reads_checkpoint:
        restored = load_checkpoint(loaded.module, head_layers, request)
    body, head = detach_head(loaded.module, head_layers)
    with _reporting_failure(f"{config.model}, without its head,", preprocessing.geometry):
        head(body(probe))

    # Many users' models flatten with `view`, which fails on channels-last maps.
    users_own = is_factory(config.model)
    normalise = Normalise(preprocessing.mean, preprocessing.std, contiguous=users_own)
    network = Network(Backbone(normalise, body, *dropout(config.dropout)), head)
    pretrained = bool(config.checkpoint) or not users_own
    return Model(
        network, preprocessing, pretrained, restored.classes, restored.notes, loaded.revision
    )


@contextmanager
def _reporting_failure(model: str, geometry: Geometry) -> Iterator[None]:
    """Run someone else's model without gradients, and turn its failure into a message."""
    try:
        with torch.no_grad():
            yield
    except InputError:
        raise
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise InputError(
            f"{model} fails on {geometry}: {first_line(error)}; try another --image-size"
        ) from None


def _from_scratch(native: Geometry) -> Preprocessing:
    """Choose a built-in network's input: small images as they are, and large ones shrunk."""
    geometry = native
    if max(native.height, native.width) > SMALL_IMAGE:
        geometry = Geometry(SMALL_IMAGE, SMALL_IMAGE, native.channels, SMALL_IMAGE, draft=True)
    # About the mean and spread of natural images; the first layers adapt to the rest.
    return Preprocessing(geometry, (0.47,), (0.25,))


def _overridden(preprocessing: Preprocessing, config: Config, native: Geometry) -> Preprocessing:
    """Apply the user's options to a model's own preprocessing."""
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
