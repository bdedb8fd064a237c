"""A folder of IDX files, as MNIST and its relatives are published, gzipped or not."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...limits import MAX_VALUES, check_size
from ...types import Array
from .arrays import from_arrays
from .source import Source

IMAGES = re.compile(r"(train|t10k|test)-images[-.]idx3-ubyte(\.gz)?")


def read(folder: Path) -> Source | None:
    splits = {}
    for file in sorted(folder.glob("*-images*ubyte*"), reverse=True):
        if named := IMAGES.fullmatch(file.name):
            labels = file.with_name(file.name.replace("images", "labels").replace("idx3", "idx1"))
            splits["train" if named[1] == "train" else "test"] = file, labels
    if not splits:
        return None
    return from_arrays({split: (_array(x, 3), _array(y, 1)) for split, (x, y) in splits.items()})


def _array(path: Path, axes: int) -> Array:
    """Read two zeros, the type, the number of axes, their big-endian lengths, then the bytes."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            if file.read(4) != bytes([0, 0, 8, axes]):
                raise InputError(f"{path} is not an IDX file of bytes with {axes} axes")
            shape = [int.from_bytes(file.read(4)) for _ in range(axes)]
            check_size(str(path), math.prod(shape), "values", MAX_VALUES)
            content = file.read(math.prod(shape))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged: {error}") from None
    if len(content) < math.prod(shape):
        raise InputError(f"{path} is cut short")
    return np.frombuffer(content, np.uint8).reshape(shape)
