"""Folders of images: which are splits, which are mere wrappers, and which are classes."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...labels import split_in, standard_split, words
from . import masks, names
from .files import files_below, has_images, is_image, names_in, subfolders
from .parts import Part, left_out


def image_folders(parent: Path) -> list[Path]:
    """List the subfolders that have images, but not the masks beside an `images` folder."""
    found = [folder for folder in subfolders(parent) if has_images(folder)]
    if any(names.is_images(folder.name) for folder in found):
        return [folder for folder in found if not names.is_for_lists(folder.name)]
    return found


def split_folders(folders: Sequence[Path]) -> dict[Path, str]:
    """Find the splits among sibling folders.

    A name is not enough, as railways are photographed too: 'bullet_train' may be a class.
    """
    named = {folder: split for folder in folders if (split := split_in(folder.name))}
    # 'test' beside 'test_hard' is the test split.
    exact = {standard_split(folder.name) for folder in named}
    named = {f: s for f, s in named.items() if standard_split(f.name) or s not in exact}
    nested = {folder for folder in named if image_folders(folder)}
    several = len({*named.values()}) > 1

    def is_split(folder: Path) -> bool:
        rest = _beside_split(folder.name)
        alike = {split for other, split in named.items() if _beside_split(other.name) == rest}
        if len(alike) > 1:  # rock_train and rock_test
            return bool(nested) or 2 * len(named) >= len(folders)
        if several and nested and len(named) == len(folders):  # train_2019 and final_test
            return True
        # Alone, or rock_train beside rock_pred.
        return folder in nested and all({*rest} <= {*words(other.name)} for other in folders)

    return {folder: split for folder, split in named.items() if is_split(folder)}


def _beside_split(name: str) -> list[str]:
    """List the words of a name that are neither its split nor packaging."""
    return [word for word in words(name) if not names.is_packaging(word) and word != "set"]


def wrapped(parent: Path, folders: Sequence[Path], *, in_split: bool) -> Path | None:
    """Find the subfolder that holds all of the data, as unpacking an archive often leaves it."""
    images = [folder for folder in folders if names.is_images(folder.name)]
    if len(folders) == 2 and len(images) == 1:
        return images[0]
    if len(folders) != 1:
        whole = [folder for folder in folders if _is_data_set(folder)]
        if len(whole) > 1:
            raise InputError(
                f"{parent} holds several data sets, each with its own splits; give one, as in"
                f" --data {whole[0]}"
            )
        return next(iter(whole), None)
    (only,) = folders
    # It may be the one class of a split, or of a set to score.
    if re.fullmatch(r"n\d{8}", only.name) or (in_split and _is_class_nearby(only)):
        return None
    if names.is_packaging(only.name) or only.name == parent.name:
        return only
    return only if image_folders(only) else None


def _is_data_set(folder: Path) -> bool:
    """Say whether a folder is mostly splits, with class folders in them."""
    inside = subfolders(folder)
    splits = split_folders(inside)
    return 2 * len(splits) > len(inside) and any(len(image_folders(f)) > 1 for f in splits)


def _is_class_nearby(folder: Path) -> bool:
    """Say whether another split has a folder of this name, among others."""
    splits = subfolders(folder.parent.parent)
    return any((s / folder.name).is_dir() and len(image_folders(s)) > 1 for s in splits)


def read_classes(parent: Path, split: str) -> Part:
    """Read each subfolder as a class, which may have train, val and test inside it."""
    paths, labels, splits, classes = [], [], [], []
    others = [str(parent / name) for name in sorted(names_in(parent))]
    for folder in subfolders(parent):
        # macOS stores accents decomposed, so one class can be spelled two ways.
        label = unicodedata.normalize("NFC", folder.name)
        classes.append(label)
        inner = {} if split else _splits_of_class(folder)
        start = len(os.path.join(folder, ""))
        for path in files_below(folder):
            if is_image(path):
                paths.append(path)
                labels.append(label)
                splits.append(inner.get(path[start:].partition(os.sep)[0], split))
            else:
                others.append(path)
    found = masks.find(paths, labels)
    notes = [
        *left_out("mask", sorted(found), "of other images"),
        *left_out("file", others, "other than images in a class folder"),
    ]
    rows = [row for row, path in enumerate(paths) if path not in found]
    only_masks = {*labels} - {labels[row] for row in rows}
    classes = [name for name in classes if name not in only_masks]
    part = Part(parent, paths, labels, splits, "a folder per class", folders=classes, notes=notes)
    return part.only(rows)


def _splits_of_class(folder: Path) -> dict[str, str]:
    inside = (inner.name for inner in subfolders(folder))
    return {name: split for name in inside if (split := standard_split(name))}


def image_files(paths: Sequence[Path]) -> list[Path]:
    """List the files, and every image below the folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        if path.is_dir():
            found += [Path(file) for file in files_below(path) if is_image(file)]
        else:
            found.append(path)
    if not found:
        raise InputError("found no images to predict")
    return found
