"""What a model's name means, without importing torch."""

import os
import sys

from ..errors import InputError
from ..user import remember, remembered

LIBRARY_PREFIXES = ("timm", "torchvision", "hf", "clip")
TRUSTED = "LTUI_TRUSTED_FACTORIES"


def is_factory(model: str) -> bool:
    """Whether the name is package.module:factory, which is the user's own code."""
    return ":" in model and model.split(":")[0] not in LIBRARY_PREFIXES


def is_published(model: str) -> bool:
    """Whether the name is that of a library's model."""
    return ":" in model and not is_factory(model)


def trust(model: str | None, directory: str) -> None:
    """Note that this user has named this factory themselves, from this directory."""
    if model and is_factory(model):
        remember("factories", f"{model} in {directory}")
        # For this command's workers, even where nothing can be remembered.
        os.environ[TRUSTED] = f"{os.environ.get(TRUSTED, '')}\n{model} in {directory}"


def allow_import(model: str | None, directory: str, named: str | None = None) -> None:
    """Make a run's factory importable. A run from someone else must not choose what code runs."""
    if not model or not is_factory(model):
        return
    if named == model:
        directory = "."
    elif f"{model} in {directory}" not in [
        *remembered("factories"),
        *os.environ.get(TRUSTED, "").split("\n"),
    ]:
        raise InputError(
            f"this run's model is the code {model}; to let it run, pass --model {model}"
        )
    # Last on the path, so that the user's engine.py does not hide ours.
    sys.path.append(directory)
