"""Files that torch or safetensors saved, loaded without running any code."""

import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import InputError, first_line, is_out_of_memory
from .pickled_extras import STAND_INS

PLAIN_WEIGHTS = "torch.save(model.state_dict(), 'weights.pt')"


def load_tensors(path: Path, lone_name: str | None = None) -> Mapping[str, Any]:
    """Load a dictionary saved by `torch.save` or as safetensors; never an arbitrary pickle.

    With a `lone_name`, a tensor that was saved alone is given that name.
    """
    try:
        with path.open("rb") as file:
            begins_as_zip = file.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if is_safetensors(path):
        return _load_safetensors(path)
    if begins_as_zip and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is cut short; copy or download it again")
    content = _load_pickle(path, mmap=begins_as_zip)
    if lone_name and not isinstance(content, Mapping):
        return {lone_name: content}
    if not isinstance(content, Mapping):
        raise InputError(
            f"{path} must hold a dictionary of tensors, not a {type(content).__name__}"
        )
    return content


def is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def _load_safetensors(path: Path) -> Mapping[str, Any]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"cannot read {path} as safetensors: {first_line(error)}") from None


def _load_pickle(path: Path, *, mmap: bool) -> object:
    import torch

    stand_ins: list[Any] = [(stand_in, name) for name, stand_in in STAND_INS.items()]
    try:
        # torch warns of files that it then refuses, and the refusal below says enough.
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):
            return torch.load(path, "cpu", weights_only=True, mmap=mmap)
    except Exception as error:  # torch raises many kinds for a file that is not its own
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"{path} {_obstacle(str(error))}. Save the tensors alone, as in {PLAIN_WEIGHTS}"
        ) from None


def _obstacle(refusal: str) -> str:
    """Restate torch's refusal, without its advice to load the file unsafely."""
    if named := re.search(r"GLOBAL (\S+)", refusal):
        return f"holds the object {named[1]}, and loading that could run code"
    if "TorchScript" in refusal:
        return "is a TorchScript program, and loading that would run code"
    return "was not written by torch.save with its default pickle protocol"
