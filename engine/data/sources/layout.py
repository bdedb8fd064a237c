"""A data set of image files: lists and folders, split or not, however they are wrapped."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, filterfalse
from pathlib import Path

from ...config.options import Config
from ...errors import InputError, listing
from ...labels import canonical, check_spellings, split_in
from ...tables import TABLE_SUFFIXES
from . import lists
from .files import is_clutter, is_image
from .locate import Locator
from .parts import SPLITS, Part, left_out, to_source
from .source import Source
from .survey import Survey


def read(path: Path, config: Config) -> Source | None:
    """Read one list, or a folder."""
    locator = Locator.of(config)
    if path.is_dir():
        root, parts = path, Survey(config, locator).parts(path, "", [])
    elif path.suffix.lower() in TABLE_SUFFIXES:
        # Its name helps to find its images, but a list on its own is one pool.
        named = split_in(path.stem) or ""
        part = lists.read(path, named, config, locator, is_given=True)
        if {*part.splits} == {named}:
            part = replace(part, splits=[""] * len(part.paths))
        root, parts = path.parent, [part]
    else:
        return None
    parts = _reconciled(parts)
    labelled = [part for part in parts if part.is_labelled]
    _check_labels(parts, labelled, config)
    if not labelled:
        return None
    notes = [_reading(labelled, root), *(note for part in parts for note in part.notes)]
    return to_source(labelled, [*notes, *_unlabelled_notes(parts, root)])


def _reconciled(parts: Sequence[Part]) -> list[Part]:
    """Make the parts speak of the same classes, as the one that trains does."""
    labelled = [part for part in parts if part.is_labelled]
    if len(labelled) < 2:
        return list(parts)
    main = next((part for part in labelled if "train" in part.splits), labelled[0])
    # A list's 7 is the folder 00007.
    spelling = {canonical(name): name for part in parts for name in part.folders or ()}
    result = []
    for part in parts:
        if part.is_labelled and part.label_column in main.columns:
            part = part.unlabelled()
        elif part.folders is None and spelling:
            part = replace(part, labels=[spelling.get(label, label) for label in part.labels])
        result.append(part)
    listed = {label for part in result if part.folders is None for label in part.labels if label}
    if listed and spelling and listed.isdisjoint(spelling.values()):
        files = listing(part.origin.name for part in result if part.is_list)
        if main.folders is not None:
            raise InputError(
                f"{files} has the labels {listing(sorted(listed), 3)}, but the class folders are"
                f" {listing(main.folders, 3)}; name them alike, or give --data {main.origin}"
            )
        note = f"Left out folders that {files} has nothing of: "
        return [
            part if part.folders is None else Part(part.origin, notes=[note + part.origin.name])
            for part in result
        ]
    return result


def _check_labels(parts: Sequence[Part], labelled: Sequence[Part], config: Config) -> None:
    """Refuse data that has no labels to train on, or that leaves a flag unused."""
    listed = [part for part in labelled if part.is_list]
    check_spellings({n for p in listed for n in {*p.labels}}, "spell them alike, or rename one")
    wants_list = (
        config.path_column
        or config.images
        or config.label_column not in (None, lists.NO_LABEL_COLUMN)
    )
    unlabelled = [part for part in parts if part.problem and not part.is_labelled]
    if labelled and (listed or not wants_list):
        if any({*part.splits} & {"train", ""} for part in labelled):
            return
        unlabelled = [p for p in unlabelled if "train" in (*p.splits[:1], split_in(p.origin.stem))]
    # The most telling first: a table whose images were found, then any table, then a folder.
    unlabelled.sort(key=lambda p: (p.origin.is_dir(), not p.paths, "train" not in p.splits[:1]))
    if unlabelled:
        raise InputError("; and ".join(dict.fromkeys(_main_problems(unlabelled))))
    if labelled and wants_list and not listed:
        raise InputError(
            "--path-column, --label-column and --images are for a list of images, and there is none"
            f" in {labelled[0].origin}; give the list as --data"
        )


def _main_problems(unlabelled: Sequence[Part]) -> list[str]:
    """Give the first problem; a table that may be no list at all does not hide the folder's."""
    first = unlabelled[0]
    bare = [] if first.paths else [part.problem for part in unlabelled if part.origin.is_dir()]
    return [*bare[:1], first.problem]


def _reading(parts: Sequence[Part], root: Path) -> str:
    """Say in one line what was read as what."""
    origins: dict[str, list[str]] = {}
    for part in parts:
        name = os.path.relpath(part.origin, root) if part.origin != root else root.name
        splits = [split for split in SPLITS if split in part.splits]
        is_plain = len(parts) == 1 or len(splits) != 1 or splits == [name]
        origins.setdefault(part.reading, []).append(name if is_plain else f"{name} as {splits[0]}")
    return "Read " + " and ".join(f"{listing(n)} ({reading})" for reading, n in origins.items())


def _unlabelled_notes(parts: Sequence[Part], root: Path) -> list[str]:
    """Count the images that have no label, and those beside listed ones that no list has."""
    labelled = {path for part in parts for path in compress(part.paths, part.labels)}
    blank = {path for part in parts if not all(part.labels) for path in part.paths} - labelled
    listings = [part for part in parts if part.is_list]
    folders = {path[: path.rfind(os.sep) + 1] for part in listings for path in part.paths}
    unlisted = [
        path
        for folder in folders
        if os.path.isdir(folder) and os.access(folder, os.R_OK)
        for path in filterfalse(labelled.__contains__, map(folder.__add__, os.listdir(folder)))
        if path not in blank and is_image(path) and not is_clutter(os.path.basename(path))
    ]
    which = listing((part.origin.name for part in listings), 3)
    return [
        *left_out("unlabelled image", sorted(blank)),
        *left_out("image", sorted(unlisted), f"not listed in {which}"),
        *(
            f"Not used for labels: {part.problem}".replace(os.path.join(root, ""), "")
            for part in parts
            if part.rivals_folders or _is_unread_split(part)
        ),
    ]


def _is_unread_split(part: Part) -> bool:
    return bool(part.problem and not part.paths and split_in(part.origin.stem))
