"""Class folders: one pool, or one set under each of train/, val/ and test/."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError, listing
from ...labels import standard_split
from .source import Source, from_files, is_clutter, is_image


def read(root: Path) -> Source | None:
    if not root.is_dir():
        return None
    top = _folders(root)
    splits = {folder: split for folder in top if (split := standard_split(folder.name))}
    notes, items, others = [], [], []
    # A lone 'test' or 'train' among folders of images is a class: railways are photographed too.
    if not any(_folders(folder) for folder in splits):
        if len(splits) > 1 and len(splits) == len(top):
            raise InputError(
                f"{listing(splits)} have no class folders; put each class in its own, or give a CSV"
                " of path and label"
            )
        splits = {root: "train"}
    elif ignored := [folder.name for folder in top if folder not in splits]:
        notes.append(f"Left out folders that are not train, val or test: {listing(ignored, 5)}")
    if len(set(splits.values())) < len(splits):
        raise InputError(
            f"two folders name the same split among: {listing(f.name for f in splits)}"
        )
    names = set()
    for folder, split in splits.items():
        others += [
            str(file)
            for file in sorted(folder.iterdir())
            if file.is_file() and not is_clutter(file.name)
        ]
        for class_folder in _folders(folder):
            # macOS stores accents decomposed, so one class can be spelled two ways.
            name = unicodedata.normalize("NFC", class_folder.name)
            names.add(name)
            for path in files_below(class_folder):
                if is_image(path):
                    items.append((path, name, split))
                else:
                    others.append(path)
    if others:
        notes.append(
            f"Left out {len(others):,} files that are not images in a class folder:"
            f" {listing(others, 3)}"
        )
    return replace(from_files(items, notes), folders=sorted(names)) if items else None


def files_below(folder: Path) -> Iterator[str]:
    """In order, through links, without clutter."""
    seen = set()
    for directory, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        real = os.path.realpath(directory)
        folders[:] = [] if real in seen else sorted(f for f in folders if not is_clutter(f))
        if real not in seen:
            yield from (os.path.join(directory, n) for n in sorted(names) if not is_clutter(n))
        seen.add(real)


def _folders(parent: Path) -> list[Path]:
    with os.scandir(parent) as items:
        return sorted(Path(item) for item in items if item.is_dir() and not is_clutter(item.name))


def _raise(error: OSError) -> None:
    raise error


def image_files(paths: Sequence[Path]) -> list[Path]:
    """The files, and every image below the folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        found += (
            [Path(file) for file in files_below(path) if is_image(file)]
            if path.is_dir()
            else [path]
        )
    if not found:
        raise InputError("found no images to predict")
    return found
