"""The walk down a data set's folder, to the lists and class folders that label its images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...config.options import Config
from ...errors import InputError, listing
from ...labels import split_in
from ...tables import TABLE_SUFFIXES
from ...types import Array
from . import folders, lists, names
from .files import files_below, is_flat, is_image, names_in, subfolders
from .locate import Locator
from .parts import Part, blank_column, left_out

MOST_TABLES = 20
"""More in one folder are a file for each image, and only those named as lists are read."""
MOST_JSON_BYTES = 50_000_000
"""Larger JSON files beside images hold boxes and outlines, and take gigabytes to parse."""


@dataclass(frozen=True)
class Survey:
    config: Config
    locator: Locator

    def parts(self, folder: Path, split: str, outer: Sequence[Part]) -> list[Part]:
        """Read a folder, as `split` if that is known. `outer` are the unlabelled lists above it."""
        inside = folders.image_folders(folder)
        tables = self._lists(folder, split)
        if not any(part.is_labelled for part in tables):
            for annotations in _annotation_folders(folder, inside):
                tables += self._lists(annotations, split)
        labelled = [part for part in tables if part.is_labelled]
        unlabelled = [*outer, *(part for part in tables if not part.is_labelled)]
        unlisted = [f for f in inside if not any(_has_labels_in(part, f) for part in labelled)]

        splits = folders.split_folders(inside)
        # Inside a split, a lone folder named for one is a wrapper or a class.
        if len(splits) > (1 if split else 0):
            _check_one_each({f: name for f, name in splits.items() if f in unlisted})
            parts = [_split_by_folders(part, splits) for part in tables]
            for inner in (inner for inner in unlisted if inner in splits):
                parts += self.parts(inner, splits[inner], unlabelled)
            others = [inner for inner in unlisted if inner not in splits]
            return [*parts, _passed_over(folder, others, "other than train, val and test")]
        if labelled:
            return [*tables, _passed_over(folder, unlisted, "that no list has anything of")]
        if core := folders.wrapped(folder, inside, in_split=bool(split)):
            others = [inner for inner in inside if inner != core]
            parts = self.parts(core, split, unlabelled)
            return [*tables, *parts, _passed_over(folder, others, f"beside {core.name}")]
        if len(inside) == 1 and (lone := self._lone_folder(inside[0], split, unlabelled)):
            return [*tables, *lone]
        if inside and not names.are_shards([inner.name for inner in inside]):
            return [*tables, self._class_folders(folder, split, unlabelled)]
        return [*tables, *_loose_images(folder, split)]

    def _lists(self, folder: Path, split: str) -> list[Part]:
        """Read a folder's tables: those named for a split, and the rest if none labels train."""

        def read(file: Path) -> Part:
            named = split_in(file.stem) or split
            return lists.read(file, named, self.config, self.locator, is_given=False)

        files = _tables(folder)
        named = [read(file) for file in files if split_in(file.stem)]
        given = [part for part in named if part.is_labelled]
        for name in {split_in(part.origin.stem) for part in given}:
            _check_one_list([part for part in given if split_in(part.origin.stem) == name])
        if any(split_in(part.origin.stem) == (split or "train") for part in given):
            return named
        rest = [read(file) for file in files if not split_in(file.stem)]
        _check_one_list([part for part in rest if part.is_labelled])
        # A list of all the images may lie beside a list of those to hold out.
        if held_out := {path for part in given for path in part.paths}:
            rest = [
                part.only([row for row, path in enumerate(part.paths) if path not in held_out])
                for part in rest
            ]
        return [*named, *rest]

    def _lone_folder(self, folder: Path, split: str, outer: Sequence[Part]) -> list[Part]:
        """Read a folder that has no sibling, unless nothing speaks against its being one class."""
        own = self._lists(folder, split)
        if any(part.is_labelled for part in own):
            return own
        is_listed = not split and any(part.paths for part in (*outer, *own))
        if names.is_unlabelled(folder.name) or (is_listed and not self.config.label_column):
            return [*own, *_loose_images(folder, split)]
        return []

    def _class_folders(self, folder: Path, split: str, tables: Sequence[Part]) -> Part:
        rivals = [table.problem for table in tables if table.rivals_folders]
        if rivals and not (split or self.config.label_column):
            raise InputError(f"{rivals[0]}, or --label-column none for the class folders")
        return _described(folders.read_classes(folder, split), tables)


def _check_one_list(parts: Sequence[Part]) -> None:
    if len(parts) > 1:
        first = parts[0].origin
        raise InputError(
            f"{first.parent} has several lists for one split:"
            f" {listing(part.origin.name for part in parts)}; give one, as in --data {first}"
        )


def _check_one_each(splits: dict[Path, str]) -> None:
    if len({*splits.values()}) < len(splits):
        raise InputError(
            f"two folders name the same split among: {listing(f.name for f in splits)}; move one"
            " away, or give a list with a split column"
        )


def _tables(folder: Path) -> list[Path]:
    found = [folder / n for n in sorted(names_in(folder)) if n.lower().endswith(TABLE_SUFFIXES)]
    if len(found) > MOST_TABLES:
        found = [file for file in found if names.is_for_a_whole_set(file.stem)]
    found = [f for f in found if f.suffix != ".json" or f.stat().st_size <= MOST_JSON_BYTES]
    # A competition's example of a submission has made-up labels.
    return [file for file in found if "submission" not in file.name.lower()]


def _annotation_folders(folder: Path, inside: Sequence[Path]) -> list[Path]:
    """List the subfolders that are for lists, beside images that may be in no class folder."""
    if any(map(is_flat, inside)):
        return [f for f in subfolders(folder) if f not in inside and names.is_for_lists(f.name)]
    return []


def _passed_over(parent: Path, others: Sequence[Path], why: str) -> Part:
    return Part(parent, notes=left_out("folder", [folder.name for folder in others], why))


def _loose_images(folder: Path, split: str) -> list[Part]:
    paths = list(filter(is_image, files_below(folder)))
    problem = (
        f"the images in {folder} have no labels; put each class in a folder of its own, or give a"
        " list of path and label"
    )
    blanks, splits = [""] * len(paths), [split] * len(paths)
    return [Part(folder, paths, blanks, splits, problem=problem)] if paths else []


def _has_labels_in(part: Part, folder: Path) -> bool:
    prefix = os.path.join(folder, "")
    rows = zip(part.paths, part.labels, strict=True)
    return any(label and path.startswith(prefix) for path, label in rows)


def _split_by_folders(part: Part, splits: dict[Path, str]) -> Part:
    """Put rows that nothing else gives a split in that of their folder."""
    if any(part.splits):
        return part
    prefixes = {os.path.join(folder, ""): split for folder, split in splits.items()}

    def split_of(path: str) -> str:
        return next((split for prefix, split in prefixes.items() if path.startswith(prefix)), "")

    return replace(part, splits=list(map(split_of, part.paths)))


def _described(part: Part, tables: Sequence[Part]) -> Part:
    """Give images in class folders what tables say of them: their split, or a patient."""
    columns: dict[str, Array] = {}
    for table in (table for table in tables if table.paths):
        row_of = {path: row for row, path in enumerate(table.paths)}
        rows = np.array([row_of.get(path, -1) for path in part.paths], int)
        if (described := rows >= 0).any():
            for name, values in table.columns.items():
                column = columns.setdefault(name, blank_column(len(rows)))
                column[described] = values[rows[described]]
            if len({*table.splits} - {""}) > 1 and not any(part.splits):
                splits = [table.splits[row] if row >= 0 else "" for row in rows.tolist()]
                reading = f"{part.reading}; splits: {table.origin.name}"
                part = replace(part, splits=splits, reading=reading)
    return replace(part, columns=columns)
