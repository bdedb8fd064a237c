"""Every kind of data that `--data` takes. A new kind is one function and one entry here."""

from collections.abc import Callable
from pathlib import Path

from ...config.options import Config
from ...errors import InputError
from ...types import Progress, silent
from . import arrays, downloads, folders, idx, lists, parquet
from .source import Source

READERS: tuple[Callable[[Path], Source | None], ...] = (
    arrays.read_npz,
    idx.read,
    parquet.read,
    lists.read,
    folders.read,
)
"""Tried in order; a reader returns None for a path that is not of its kind."""

NAMES = ("digits", *downloads.DATA_SETS)


def open_source(config: Config, progress: Progress = silent) -> Source:
    """The images that `config.data` names."""
    data = config.data
    if data in ("digits", "digits-lt"):
        return arrays.digits()
    if data in downloads.DATA_SETS:
        return downloads.fetch(data, progress)
    path = Path(data)
    if not path.exists():
        raise InputError(
            f"no data at '{data}'; give a path that exists, or one of: {', '.join(NAMES)}"
        )
    try:
        source = next(filter(None, (read(path) for read in READERS)), None)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or path}: {error.strerror or error}"
        ) from None
    if source is None:
        raise InputError(
            f"no labelled images in {path}; give a folder of class folders, a CSV, TSV or text "
            "list of path and label, Parquet, IDX files, or an .npz with x_train and y_train"
        )
    return source
