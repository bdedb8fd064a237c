"""Images that come as arrays: the embedded digits, and .npz files."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from ... import array_files
from ...analysis.sampling import rank_in_class
from ...errors import InputError, listing
from ...geometry import ValueRange
from ...labels import canonical, encode_labels, standard_split, words
from ...types import Array, Ints, Pixels
from .. import depth
from .parts import left_out
from .source import Source, digest

IMAGE_ARRAYS = {"x", "image", "images", "imgs"}
LABEL_ARRAYS = {"y", "label", "labels", "targets"}
NORMALISED = 10
"""Floats either side of 0 and within this were standardised for a model, and are no pixels."""


def digits() -> Source:
    """Read scikit-learn's digits: per class 100 for training, 30 for validation, the rest test."""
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


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and path.is_file()


def read_npz(path: Path, value_range: ValueRange | None = None) -> Source:
    """Read arrays named as Keras's are (x_train, y_train), or MedMNIST's (train_images).

    `value_range` is a trained model's scale, in place of the one that the images suggest.
    """
    arrays = array_files.read_npz(path)
    images, labels = (_named(path, arrays, role) for role in (IMAGE_ARRAYS, LABEL_ARRAYS))
    if "train" in images and "train" not in labels:
        raise InputError(f"{path} has {images['train']} but no labels for it, such as y_train")
    splits = [split for split in images if split in labels]
    if not splits:
        raise InputError(
            f"{path} needs x_train and y_train, and may have x_test and y_test; it has "
            f"{listing(arrays)}. For a model's outputs, use `ltui import`"
        )
    names = next((name for name in arrays if name.lower() in ("classes", "class_names")), None)
    source = from_arrays(
        {split: (arrays[images[split]], arrays[labels[split]]) for split in splits},
        None if names is None else [str(name) for name in arrays[names].astype(str)],
        value_range,
    )
    used_images, used_labels = ([role[split] for split in splits] for role in (images, labels))
    unused = [name for name in arrays if name not in (*used_images, *used_labels, names)]
    reading = f"Read {path.name} (images: {listing(used_images)}; labels: {listing(used_labels)})"
    return replace(source, notes=[reading, *left_out("other array", unused)])


def _named(path: Path, names: Iterable[str], role: set[str]) -> dict[str, str]:
    """Find each split's array for a role. One with no split in its name is train."""
    found: dict[str, str] = {}
    for name in names:
        rest = [word for word in words(name) if word not in role]
        split = standard_split("".join(rest)) if rest else "train"
        if split and len(rest) < len(words(name)) and found.setdefault(split, name) != name:
            raise InputError(f"{path} has both {found[split]} and {name}; keep one")
    return found


def from_arrays(
    splits: Mapping[str, tuple[Array, Array]],
    classes: list[str] | None = None,
    value_range: ValueRange | None = None,
) -> Source:
    images = {split: _channels_last(f"x_{split}", x) for split, (x, _) in splits.items()}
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
    names = np.repeat(list(images), [len(x) for x in images.values()])
    train = "train" if "train" in images else next(iter(images))
    value_range = value_range or _value_range(images[train], labels[names == train])
    pixels = np.concatenate([_pixels(f"x_{s}", x, value_range) for s, x in images.items()])
    return Source(
        classes,
        labels,
        names,
        lambda row: pixels[row],
        digest([pixels, labels, names]),
        pixels=pixels,
        value_range=value_range,
    )


def _channels_last(name: str, x: Array) -> Array:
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
    if x.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers")
    return x


def _value_range(train: Array, labels: Ints) -> ValueRange | None:
    """Choose the scale for pixels that run neither from 0 to 255 nor from 0 to 1."""
    if train.dtype == np.uint8:
        return None
    found = depth.choose_range(train[depth.sampled(labels)])
    if found is None:
        return None
    black, white = found
    if train.dtype.kind == "f" and -NORMALISED < black < 0 and white < NORMALISED:
        return None
    is_ordinary = train.dtype.kind != "f" or found in depth.CONVENTIONAL
    return None if is_ordinary and 0 <= train.min() <= train.max() <= 255 else found


def _pixels(name: str, x: Array, value_range: ValueRange | None) -> Pixels:
    if x.dtype == np.uint8:
        return x
    if value_range is None:
        if not 0 <= x.min() <= x.max() <= 255:
            raise InputError(
                f"{name} must hold pixels from 0 to 255, or from 0 to 1, not yet normalised"
            )
        value_range = (0, 1) if x.max() <= 1 else (0, 255)
    blocks = np.array_split(x, 1 + x.size // 10**7)
    return np.concatenate([depth.to_eight_bits(block, value_range) for block in blocks])


def _labels(name: str, y: Array, count: int) -> Array:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all():
        if len(several := np.flatnonzero(y.sum(axis=1) > 1)):
            raise InputError(
                f"{name}, row {several[0]} has several labels; ltui needs one class per image"
            )
        if y.any(axis=1).all():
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
