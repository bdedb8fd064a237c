"""Images that come as arrays: the embedded digits, and .npz files in Keras's layout."""

from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from ... import array_files
from ...analysis.sampling import rank_in_class
from ...errors import InputError, listing
from ...labels import canonical, encode_labels, standard_split
from ...types import Array, Pixels
from .source import Source, digest


def digits() -> Source:
    """scikit-learn's digits: per class 100 for training, 30 for validation, about 50 for test."""
    # Its data file, since importing scikit-learn would take a fifth of the whole run.
    file = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(file), delimiter=",")
    images = table[:, :-1].reshape(-1, 8, 8) / 16
    labels = table[:, -1].astype(np.int64)
    part = np.digitize(rank_in_class(labels), (100, 130))
    names = ("train", "val", "test")
    return from_arrays(
        {name: (images[part == n], labels[part == n]) for n, name in enumerate(names)}
    )


def read_npz(path: Path) -> Source | None:
    if path.suffix.lower() != ".npz" or not path.is_file():
        return None
    arrays = {name.lower(): array for name, array in array_files.read_npz(path).items()}
    splits = {}
    for name, images in arrays.items():
        split = "train" if name == "x" else standard_split(name.removeprefix("x_"))
        if name.startswith("x") and split:
            if f"y{name[1:]}" not in arrays:
                raise InputError(f"{path} has {name} but no y{name[1:]}")
            splits[split] = images, arrays[f"y{name[1:]}"]
    if not splits:
        raise InputError(
            f"{path} needs x_train and y_train, and may have x_test and y_test; it has "
            f"{listing(arrays)}. For a model's outputs, use `ltui import`"
        )
    names = arrays.get("classes")
    return from_arrays(splits, None if names is None else [str(name) for name in names.astype(str)])


def from_arrays(
    splits: Mapping[str, tuple[Array, Array]], classes: list[str] | None = None
) -> Source:
    images = {split: _pixels(f"x_{split}", x) for split, (x, _) in splits.items()}
    if len({x.shape[1:] for x in images.values()}) > 1:
        raise InputError(
            f"the splits' images differ in shape: {listing(x.shape for x in images.values())}"
        )
    given = np.concatenate([_labels(f"y_{s}", y, len(images[s])) for s, (_, y) in splits.items()])
    if classes is None:
        values, inverse = np.unique(given, return_inverse=True)
        classes, numbers = encode_labels([canonical(str(value)) for value in values])
        labels = numbers[inverse]
    elif given.dtype.kind != "i" or given.max() >= len(classes):
        raise InputError(
            f"with {len(classes)} class names, labels must run from 0 to {len(classes) - 1}"
        )
    else:
        labels = given
    pixels = np.concatenate(list(images.values()))
    names = np.repeat(list(images), [len(x) for x in images.values()])
    return Source(
        classes,
        labels,
        names,
        lambda row: pixels[row],
        digest([pixels, labels, names]),
        pixels=pixels,
    )


def _pixels(name: str, x: Array) -> Pixels:
    shape = x.shape
    if x.ndim == 3:
        x = x[..., None]
    elif x.ndim == 4 and x.shape[3] not in (1, 3) and x.shape[1] in (1, 3):
        x = x.transpose(0, 2, 3, 1)
    if x.ndim != 4 or x.shape[3] not in (1, 3) or min(x.shape[1:3]) < 4 or not len(x):
        raise InputError(
            f"{name} has shape {shape}; expected (images, height, width), at least 4×4 pixels, "
            "with an optional axis of 1 or 3 channels"
        )
    if x.dtype == np.uint8:
        return x
    if x.dtype.kind not in "biuf" or not 0 <= x.min() <= x.max() <= 255:
        raise InputError(
            f"{name} must hold pixels from 0 to 255, or from 0 to 1, not yet normalised"
        )
    return np.rint(x * (np.float32(255) if x.max() <= 1 else np.float32(1))).astype(np.uint8)


def _labels(name: str, y: Array, count: int) -> Array:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.shape != (count,):
        raise InputError(
            f"{name} has shape {y.shape}; expected one label for each of {count:,} images"
        )
    if y.dtype.kind in "US":
        return y.astype(str)
    if len(bad := np.flatnonzero(~np.isfinite(y) | (y < 0) | (y != np.round(y)))):
        raise InputError(f"{name}, row {bad[0]}: {y[bad[0]]} is not a class number")
    return y.astype(np.int64)
