"""Stand-ins for the harmless objects that people save beside their tensors.

torch's `weights_only` loader builds only what it is told is safe. NumPy's own constructors are
not: a file can make them take raw bytes for pointers. So a file's names lead to the stand-ins
here, which make plain values and touch nothing else.
"""

import datetime
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Callable
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any, Self

import numpy as np


def _built_by(build: Callable[..., object]) -> type:
    """Wrap a function as a class, since a pickle may call either it or its `__new__`."""
    return type("StandIn", (), {"__new__": lambda _, *arguments: build(*arguments)})


class _SavedDtype:
    """A NumPy dtype, by its code and byte order alone."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, byte_order, *_ = state
        self.dtype = self.dtype.newbyteorder(byte_order)

    def read(self, data: bytes | list[object]) -> np.ndarray:
        """Make a flat array. `frombuffer` refuses to read pointers."""
        if isinstance(data, list):
            return np.fromiter(data, object)
        return np.frombuffer(data, self.dtype) if data else np.zeros(0, self.dtype)


class _SavedArray(np.ndarray):
    """A NumPy array that checks its saved contents against its saved shape."""

    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls, 0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, by_column, data = state
        # An array of objects is saved row by row, whatever its layout.
        in_columns = by_column and not isinstance(data, list)
        checked = dtype.read(data).reshape(shape, order="F" if in_columns else "C")
        *_, checked_state = checked.__reduce__()
        super().__setstate__(checked_state)


def _scalar(dtype: _SavedDtype, data: bytes) -> object:
    return dtype.read(data).item() if data else ""


def _named(stand_in: Callable[..., object], modules: str, names: str) -> dict[str, object]:
    return {f"{module}.{name}": stand_in for module in modules.split() for name in names.split()}


_NUMPY = "numpy.core.multiarray numpy._core.multiarray"
# An OrderedDict, because torch lets a file set attributes on no other mapping.
_MAPPING = _built_by(lambda *_: OrderedDict())
_IGNORED = _built_by(lambda *_: None)

STAND_INS: dict[str, object] = {
    "argparse.Namespace": Namespace,
    "types.SimpleNamespace": SimpleNamespace,
    "numpy.dtype": _SavedDtype,
    "numpy.ndarray": _SavedArray,
    **_named(_SavedArray, _NUMPY, "_reconstruct"),
    **_named(_scalar, _NUMPY, "scalar"),
    **_named(
        _built_by(lambda *parts: str(PurePosixPath(*parts))),
        "pathlib pathlib._local",
        "PosixPath WindowsPath PurePosixPath PureWindowsPath",
    ),
    "torch.torch_version.TorchVersion": _built_by(lambda version: version),
    **{
        f"datetime.{name}": getattr(datetime, name)
        for name in ("date", "datetime", "timedelta", "timezone")
    },
    # The types that a defaultdict names, and the empty bytes of an empty array.
    **_named(_IGNORED, "builtins", "list dict int float bytes"),
    **_named(_IGNORED, "builtins", "range slice frozenset"),
    "collections.defaultdict": _MAPPING,
    "easydict.EasyDict": _MAPPING,
    **_named(
        _MAPPING,
        "lightning.fabric.utilities.data lightning_fabric.utilities.data"
        " lightning.pytorch.utilities.parsing pytorch_lightning.utilities.parsing",
        "AttributeDict",
    ),
}
"""By the name that a pickle gives."""
