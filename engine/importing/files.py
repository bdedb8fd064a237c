"""From a file of outputs to named arrays."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from .. import array_files
from ..errors import InputError, listing, unknown
from ..labels import read_counts
from ..text import read_list
from ..types import Array

READERS: dict[str, Callable[[Path], dict[str, Array]]] = {
    ".npz": array_files.read_npz,
    ".safetensors": array_files.read_safetensors,
    ".pt": array_files.read_torch,
    ".pth": array_files.read_torch,
}
TABLES = (".csv", ".tsv", ".txt", ".parquet")


def read_outputs(
    path: Path, scores: str | None = None, columns: Mapping[str, str | None] | None = None
) -> dict[str, Array]:
    """`columns` are the fields of `table.Columns`."""
    suffix = path.suffix.lower()
    if scores not in (None, "logits", "probs"):
        raise unknown("kind of scores", str(scores), ("logits", "probs"))
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if suffix in TABLES:
            from . import table

            return table.read(path, table.Columns(**columns or {}), scores)
        if suffix not in READERS:
            raise unknown("kind of file", suffix, [*READERS, *TABLES])
        return READERS[suffix](path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def with_lists(
    given: dict[str, Array], classes: str | None, counts: str | None
) -> dict[str, Array]:
    """The arrays, with class names and training counts from flags."""
    if classes:
        names = read_list(classes)
        own = [str(name) for name in given.get("classes", ())]
        if own != names and sorted(own) == sorted(names):
            raise InputError(
                f"the file has the classes in another order than --classes: {listing(own)}"
            )
        given = given | {"classes": np.array(names)}
    return given | ({"train_counts": read_counts(counts)} if counts else {})
