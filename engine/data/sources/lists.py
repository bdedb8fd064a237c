"""Lists of path and label: CSV, TSV, ImageNet-LT's `path label` lines, and Kaggle's ImageNet."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...errors import InputError, listing
from ...labels import (
    LABEL_COLUMNS,
    PATH_COLUMNS,
    SPLIT_COLUMNS,
    SPLIT_SPELLINGS,
    canonical,
    check_spellings,
    split_in,
    standard_split,
)
from ...text import read_text
from ...types import Array
from .source import Source, from_files, is_clutter, is_image, joined_columns, other_columns

SUFFIXES = (".csv", ".tsv", ".txt")
IMAGENET_SOLUTION = "LOC_val_solution.csv"

Item = tuple[str, str, str]


def read(path: Path) -> Source | None:
    """One list, or a folder with a list per split."""
    split_folders = _split_folders(path)
    if path.is_file():
        files = [path] if path.suffix.lower() in SUFFIXES else []
    else:
        solutions = [
            p for p in (path / IMAGENET_SOLUTION, path.parent / IMAGENET_SOLUTION) if p.exists()
        ]
        if solutions and _imagenet_folder(solutions[0], path):
            return from_files(_imagenet(solutions[0], path))
        found = [
            f
            for f in sorted(path.iterdir())
            if f.suffix.lower() in SUFFIXES and not is_clutter(f.name)
        ]
        named = [file for file in found if split_in(file.stem)] or found
        files = [file for file in named if _mentions_images(file)]
        if split_folders:
            files = [file for file in files if not _lacks_labels(file)]
    if not files:
        return None
    if files[0].name == IMAGENET_SOLUTION:
        return from_files(_imagenet(files[0], files[0].parent))
    splits = [(split_in(file.stem) if len(files) > 1 else None) or "train" for file in files]
    if len(set(splits)) < len(splits):
        raise InputError(
            f"{path} has several lists for one split: {listing(f.name for f in files)}; give one"
        )
    notes: list[str] = []
    lists = [_items(file, split, notes) for file, split in zip(files, splits, strict=True)]
    items = [item for listed, _ in lists for item in listed]
    columns = joined_columns([c for _, c in lists], [len(listed) for listed, _ in lists])
    check_spellings((label for _, label, _ in items), "spell them alike, or rename one")
    unlisted = [
        folder.name
        for folder in split_folders
        if not any(item[0].startswith(os.path.normpath(folder) + os.sep) for item in items)
    ]
    note = f"Left out folders that {listing(f.name for f in files)} has nothing of:"
    if unlisted:
        notes.append(f"{note} {listing(unlisted)}")
    return from_files(items, notes, columns)


def _split_folders(path: Path) -> list[Path]:
    """Those that hold folders, and so may be labelled without a list."""
    return [f for f in sorted(path.glob("*/")) if standard_split(f.name) and any(f.glob("*/"))]


def _lacks_labels(file: Path) -> bool:
    """Imagenette, for one, comes with a table of other things about its images."""
    from ...tables import read_table

    if file.suffix.lower() == ".txt":
        return False
    table = read_table(file, (*PATH_COLUMNS, *LABEL_COLUMNS))
    return table.find(LABEL_COLUMNS) is None and not is_image(table.names[0])


def _mentions_images(file: Path) -> bool:
    """Tells a list from the notes and tables that also lie beside images."""
    with file.open("rb") as stream:
        words = stream.read(4096).translate(bytes.maketrans(b',;"', b"   ")).split()
    if words and os.fsdecode(words[0]) in PATH_COLUMNS and (file.parent / "images").is_dir():
        return True
    return sum(is_image(os.fsdecode(word)) for word in words) > 1


def _items(file: Path, split: str, notes: list[str]) -> tuple[list[Item], dict[str, Array]]:
    is_text = file.suffix.lower() == ".txt"
    rows, columns = (list(_lines(file, split)), {}) if is_text else _rows(file, split)
    if not rows:
        raise InputError(f"{file} lists no images")
    if not is_image(rows[0][0]) and (folder := file.parent / "images").is_dir():
        files = {f.stem: str(f) for f in folder.iterdir() if is_image(f.name)}
        found = [row for row, (name, _, _) in enumerate(rows) if name in files]
        if found:
            if missing := [name for name, _, _ in rows if name not in files]:
                notes.append(f"Left out {len(missing):,} rows with no file: {listing(missing, 3)}")
            if unlisted := files.keys() - {name for name, _, _ in rows}:
                notes.append(f"Left out {len(unlisted):,} images that {file.name} does not list")
            items = [(files[name], canonical(label), s) for name, label, s in rows if name in files]
            return items, {name: values[found] for name, values in columns.items()}
    sample = [path.replace("\\", "/") for path, _, _ in rows[:: max(1, len(rows) // 20)]]
    bases = [file.parent, file.parent / "images", file.parent / file.stem, file.parent.parent]
    base = next((b for b in bases if any((b / path).is_file() for path in sample)), None)
    if base is None:
        raise InputError(
            f"{file} lists images that are not there, such as {file.parent / sample[0]}"
        )
    return [
        (os.path.normpath(base / path.replace("\\", "/")), canonical(label), s)
        for path, label, s in rows
    ], columns


def _lines(file: Path, split: str) -> Iterator[Item]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        parts = line.strip().rsplit("\t" if "\t" in line.strip() else None, 1)
        if not line.strip() or (number == 1 and parts[0].lower() in PATH_COLUMNS):
            continue
        if len(parts) < 2 or not is_image(parts[0].strip()):
            raise InputError(f"{file}, line {number}: expected an image's path and its label")
        yield parts[0].strip(), parts[1], split


def _rows(file: Path, split: str) -> tuple[list[Item], dict[str, Array]]:
    from ...tables import read_table

    table = read_table(file, (*PATH_COLUMNS, *LABEL_COLUMNS))
    if len(table.names) == 2 and is_image(table.names[0]):
        path, label = 0, 1
    else:
        path = table.require("path", PATH_COLUMNS)
        label = table.require("label", LABEL_COLUMNS)
    paths = table.text(path)
    splits = [split] * len(paths)
    if (column := table.find(SPLIT_COLUMNS)) is not None:
        for row, name in enumerate(table.text(column)):
            if not (known := standard_split(name)):
                raise table.error(
                    column, row, f"is '{name}', not one of {listing(SPLIT_SPELLINGS)}"
                )
            splits[row] = known
    rest = [n for n in range(len(table.names)) if n not in (path, label, column)]
    others = other_columns([table.names[n] for n in rest], [table.columns[n] for n in rest])
    return list(zip(paths, table.text(label), splits, strict=True)), others


def _imagenet_folder(solution: Path, given: Path) -> Path | None:
    folders = (given, solution.parent / "val", solution.parent / "ILSVRC/Data/CLS-LOC/val")
    inside = (folder for folder in folders if folder.is_relative_to(given))
    return next((folder for folder in inside if any(folder.glob("*.JPEG"))), None)


def _imagenet(solution: Path, given: Path) -> list[Item]:
    """A flat folder, labelled by rows of an image's id and its boxes, each led by a WordNet id."""
    from ...tables import read_table

    folder = _imagenet_folder(solution, given) or given
    table = read_table(solution, ["ImageId"])
    ids, boxes = (
        table.text(table.require(name, [name])) for name in ("ImageId", "PredictionString")
    )
    items = [
        (str(folder / f"{i}.JPEG"), box.split()[0], "val")
        for i, box in zip(ids, boxes, strict=True)
    ]
    if present := [item for item in items if os.path.exists(item[0])]:
        return present
    raise InputError(f"none of the images in {solution} is in {folder}")
