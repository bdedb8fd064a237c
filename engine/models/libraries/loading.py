"""What every library's loader takes and gives."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

from torch import nn

from ...config.options import Config
from ...errors import missing_extra
from ...geometry import Geometry, Preprocessing

IMAGENET = Preprocessing(Geometry(224, 224, 3, 256), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
REPOSITORY_PREFIXES = ("hf-hub:", "hf_hub:", "local-dir:")
"""How timm and open_clip name a model on the Hugging Face Hub, or in a folder."""


@dataclass(frozen=True)
class ModelRequest:
    """The model to load, and the data that it is for."""

    config: Config
    native: Geometry
    classes: Sequence[str]
    download: bool
    """Whether its published weights are needed."""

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


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra(module, extra) from None
