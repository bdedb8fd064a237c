"""Every kind of data that `--data` takes. A new kind is one function and one entry here."""

from collections.abc import Callable
from pathlib import Path

from engine.data.sources import arrays, downloads, folders, idx, lists, parquet
from engine.data.sources.source import Source
from engine.errors import InputError
from engine.types import Progress, silent

READERS: tuple[Callable[[Path], Source | None], ...] = (
    arrays.read_npz,
    idx.read,
    parquet.read,
    lists.read,
    folders.read,
)
"""Tried in order; a reader returns None for a path that is not of its kind."""

NAMES = ("digits", *downloads.DATA_SETS)


def open_source(data: str, progress: Progress = silent) -> Source:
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
