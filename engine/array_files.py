"""Files of named arrays. None is unpickled, and sizes are checked before anything is allocated."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from .errors import InputError, first_line
from .limits import MAX_SAMPLES, MAX_VALUES, check_size
from .tensor_files import load_tensors
from .types import Array

UNNAMED = "arr_0"
"""NumPy's name for an array that was given none."""


def check_shape(name: str, shape: tuple[int, ...]) -> None:
    check_size(name, math.prod(shape), "values", MAX_VALUES)
    check_size(name, shape[0] if shape else 1, "rows", MAX_SAMPLES)


def read_npy(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            _check_header(str(path), file, path.stat().st_size)
        array: Array = np.load(path, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as an .npy file: {first_line(error)}") from None
    return array


def read_npz(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as file:
                    _check_header(
                        f"{path}: {entry.filename.removesuffix('.npy')}", file, entry.file_size
                    )
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as an .npz file: {first_line(error)}") from None


def _check_header(name: str, file: IO[bytes], size: int) -> None:
    """Refuse an .npy stream of `size` bytes that holds objects, is too large, or is cut short."""
    first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects, which could run code; save numbers, or text with"
            " .astype(str)"
        )
    check_shape(name, shape)
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{name} is cut short: its header promises the shape {shape}")


def read_safetensors(path: Path) -> dict[str, Array]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            for name, part in slices.items():
                check_shape(f"{path}: {name}", tuple(part.get_shape()))
            # NumPy has no bfloat16.
            if not any(part.get_dtype() == "BF16" for part in slices.values()):
                return {name: file.get_tensor(name) for name in slices}
    except SafetensorError as error:
        raise InputError(f"cannot read {path} as safetensors: {first_line(error)}") from None
    return read_torch(path)


def read_torch(path: Path) -> dict[str, Array]:
    """Read a dictionary of tensors. {"val": {"logits": …}} gives val_logits."""
    return dict(_flattened(load_tensors(path, UNNAMED), ""))


def _flattened(content: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
    import torch

    for key, value in content.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}_")
        elif isinstance(value, torch.Tensor):
            check_shape(name, tuple(value.shape))
            yield (
                name,
                (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True),
            )
        else:
            try:
                yield name, np.asarray(value)
            except (ValueError, TypeError, RuntimeError):
                raise InputError(
                    f"{name} is a list of uneven parts; join them with torch.cat"
                ) from None
