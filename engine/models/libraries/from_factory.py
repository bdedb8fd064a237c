"""`package.module:factory`: a function in the user's own code."""

import importlib
import inspect
from dataclasses import replace

from torch import nn

from ...config.recipes import SMALL_IMAGE
from ...errors import InputError, first_line
from ...geometry import Geometry, Preprocessing
from .from_timm import preprocessing_of
from .loading import IMAGENET, REPOSITORY_PREFIXES, LibraryModel, ModelRequest


def load(request: ModelRequest) -> LibraryModel:
    """Call the factory, with `num_classes` if it takes that."""
    spec = request.config.model
    if spec.startswith(REPOSITORY_PREFIXES):
        raise InputError(f"name the library too: clip:{spec} for open_clip, or timm:{spec}")
    try:
        make = getattr(importlib.import_module(request.prefix), request.name)
        takes_classes = "num_classes" in inspect.signature(make).parameters
        module = make(num_classes=len(request.classes)) if takes_classes else make()
    except Exception as error:  # the user's own code
        raise InputError(
            f"cannot build {spec}: {type(error).__name__}: {first_line(error)}"
        ) from None
    if not isinstance(module, nn.Module):
        raise InputError(f"{spec} returned a {type(module).__name__}, not a torch.nn.Module")
    return LibraryModel(module, _likely_preprocessing(module, request.native))


def _likely_preprocessing(module: nn.Module, native: Geometry) -> Preprocessing:
    if settings := getattr(module, "pretrained_cfg", None):
        return preprocessing_of(settings)
    first = next((layer for layer in module.modules() if isinstance(layer, nn.Conv2d)), None)
    channels = first.in_channels if first else native.channels
    if max(native.height, native.width) <= SMALL_IMAGE:
        return Preprocessing(replace(native, channels=channels))
    return IMAGENET if channels == 3 else Preprocessing(replace(IMAGENET.geometry, channels=1))
