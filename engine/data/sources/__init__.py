"""Every kind of data that `--data` takes. A new kind is one function and one entry here."""

import os
from collections.abc import Callable
from pathlib import Path

from ...config.options import Config
from ...errors import InputError
from ...types import Progress, silent
from . import arrays, downloads, idx, imagenet, shards
from .source import Source

SourceReader = Callable[[Path, Config], Source | None]


def _npz(path: Path) -> Source | None:
    return arrays.read_npz(path) if arrays.is_npz(path) else None


def _parquet(path: Path, config: Config) -> Source | None:
    if not (files := shards.find(path)):
        return None
    from . import parquet

    if path.is_dir():
        files = list(filter(parquet.holds_images, files))
    return parquet.read(path, files, config) if files else None


def _files(path: Path, config: Config) -> Source | None:
    from . import layout

    return layout.read(path, config)


def _without_columns(read: Callable[[Path], Source | None]) -> SourceReader:
    """Make a reader of a fixed layout refuse the flags that it has no use for."""

    def checked(path: Path, config: Config) -> Source | None:
        if source := read(path):
            _refuse_list_flags(config)
        return source

    return checked


def _refuse_list_flags(config: Config) -> None:
    for option in ("path_column", "label_column", "images"):
        if getattr(config, option):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} is for a list of images, which {config.data} is not")


READERS: tuple[SourceReader, ...] = (
    _without_columns(_npz),
    _without_columns(idx.read),
    _without_columns(imagenet.read),
    _parquet,
    _files,
)
"""Tried in order; a reader returns None for a path that is not of its kind.

Those that need Arrow import it only in their turn, as that is slow.
"""

NAMES = ("digits", *downloads.DATA_SETS)


def open_source(config: Config, progress: Progress = silent) -> Source:
    """Find the images that `config.data` names, and their labels."""
    data = config.data
    if data in (*NAMES, "digits-lt"):
        _refuse_list_flags(config)
        return downloads.fetch(data, progress) if data in downloads.DATA_SETS else arrays.digits()
    path = Path(os.path.abspath(data))
    if not path.exists():
        raise InputError(
            f"no data at '{data}'; give a path that exists, or one of: {', '.join(NAMES)}"
        )
    if config.images and not os.path.isdir(config.images):
        raise InputError(f"--images must be a folder, and {config.images} is none")
    try:
        source = next(filter(None, (read(path, config) for read in READERS)), None)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or path}: {error.strerror or error}"
        ) from None
    if source is None:
        raise InputError(
            f"no labelled images in {path}; give a folder of class folders, a list of path and"
            " label, Parquet, IDX files, or an .npz with x_train and y_train"
        )
    return source
