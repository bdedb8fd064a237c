"""Files that torch or safetensors saved, loaded without running any code."""

import zipfile
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import InputError


def load_tensors(path: Path) -> Mapping[str, Any]:
    """A dictionary saved by `torch.save` or as safetensors; never an arbitrary pickle."""
    import torch
    from safetensors.torch import load_file

    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        # Training scripts, timm's among them, save their flags in this plain holder.
        with torch.serialization.safe_globals([Namespace]):
            content = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # torch raises many kinds for a file that is not its own
        raise InputError(
            f"{path} is damaged, or holds more than tensors, lists and text; "
            "ltui loads weights only, since other objects could run code"
        ) from None
    if not isinstance(content, Mapping):
        raise InputError(
            f"{path} must hold a dictionary of tensors, not a {type(content).__name__}"
        )
    return content
