"""Models from timm, torchvision, transformers, open_clip and the user's own code."""

from collections.abc import Callable
from dataclasses import replace

from ...errors import InputError, first_line, is_out_of_memory
from ..names import is_factory
from . import from_factory, from_open_clip, from_timm, from_torchvision, from_transformers
from .loading import LibraryModel, ModelRequest

LIBRARIES: dict[str, Callable[[ModelRequest], LibraryModel]] = {
    "timm": from_timm.load,
    "torchvision": from_torchvision.load,
    "hf": from_transformers.load,
    "clip": from_open_clip.load,
}
"""By the prefix of `--model`. `names.LIBRARY_PREFIXES` lists the same without importing torch."""


class UnavailableError(InputError):
    """Weights that cannot be downloaded."""


def load(request: ModelRequest) -> LibraryModel:
    """Load a model from the library that its name starts with."""
    if is_factory(request.config.model):
        return from_factory.load(request)
    try:
        return LIBRARIES[request.prefix](request)
    except InputError:
        raise
    except Exception as error:  # each library and each of its HTTP clients has its own kinds
        if is_out_of_memory(error):
            raise
        if request.revision:
            # A hub can drop old commits. The run's fingerprint tells whether the latest will do.
            return load(replace(request, revision=None))
        raise UnavailableError(f"cannot get {request.config.model}: {first_line(error)}") from None
