"""What every library's loader takes and gives."""

import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from torch import nn

from ...config.options import Config
from ...errors import missing_extra
from ...geometry import Geometry, Preprocessing

IMAGENET = Preprocessing(Geometry(224, 224, 3, 256), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
REPOSITORY_PREFIXES = ("hf-hub:", "hf_hub:", "local-dir:")
"""How timm and open_clip name a model on the Hugging Face Hub, or in a folder."""
COMMIT = "^[0-9a-f]{40}$"


@dataclass(frozen=True)
class ModelRequest:
    """The model to load, and the data that it is for."""

    config: Config
    native: Geometry
    classes: Sequence[str]
    blank: bool = False
    """Whether the caller has weights for all of the backbone, and no use for the head."""
    revision: str | None = None
    """The commit on the Hugging Face Hub to take, in place of the latest."""

    @property
    def download(self) -> bool:
        """Whether its published weights are needed."""
        return not (self.blank or self.config.checkpoint)

    @property
    def prefix(self) -> str:
        prefix, _, _ = self.config.model.partition(":")
        return prefix

    @property
    def name(self) -> str:
        _, _, name = self.config.model.partition(":")
        return name


@dataclass(frozen=True)
class LibraryModel:
    """A model as its library builds it, from normalised images to logits."""

    module: nn.Module
    preprocessing: Preprocessing
    classes: Sequence[str] | None = None
    """The head's names: None where it has none, and empty where the head is untrained."""
    revision: str | None = None


def cached_revision(repository: str, *files: str) -> str | None:
    """The commit of a repository that was just fetched, by the first of its files in the cache."""
    from huggingface_hub import try_to_load_from_cache

    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", repository) or Path(repository).is_dir():
        return None
    for file in files:
        if isinstance(path := try_to_load_from_cache(repository, file), str):
            commit = Path(path).parent.name
            return commit if re.fullmatch(COMMIT, commit) else None
    return None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra(module, extra) from None
