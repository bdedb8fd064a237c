"""Arrays of users' text, such as paths, in which one long value costs no more than its length."""

from collections.abc import Iterable

import numpy as np

from ..types import Array


def encode_texts(texts: Iterable[str]) -> Array:
    """An array with one string per sample. Bytes of a file name that are not UTF-8 become '?'."""
    valid = [text.replace("\0", "").encode(errors="replace").decode() for text in texts]
    return np.array(valid, np.dtypes.StringDType())


def pack_texts(texts: Array) -> Array:
    """The strings as bytes, each ended by a zero, since NumPy could save them only as a pickle."""
    return np.frombuffer("".join(f"{text}\0" for text in texts.tolist()).encode(), np.uint8)


def unpack_texts(stored: Array) -> Array:
    """The inverse of `pack_texts`. Format 1 has an array of fixed-width bytes instead."""
    items = stored.tolist() if stored.dtype.kind == "S" else stored.tobytes().split(b"\0")[:-1]
    return np.array([item.decode(errors="replace") for item in items], np.dtypes.StringDType())
