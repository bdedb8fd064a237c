"""Models that are named by a folder on this machine."""

import os
import re
from collections.abc import Callable
from pathlib import Path

NAME = re.compile(r"(?P<library>hf:|(?:timm|clip):local-dir:)(?P<folder>.+)", re.DOTALL)


def model_folder(model: str) -> Path | None:
    """The folder that a model's name gives. As in transformers, `hf:a/b` is one if it exists."""
    if not (match := NAME.fullmatch(model)):
        return None
    folder = match["folder"]
    is_repository = match["library"] == "hf:" and not os.path.isabs(folder)
    return None if is_repository and not os.path.isdir(folder) else Path(folder)


def with_folder(model: str, change: Callable[[str], object]) -> str:
    """A model's name, with `change` applied to the part that may be a folder."""
    match = NAME.fullmatch(model)
    return f"{match['library']}{change(match['folder'])}" if match else model
