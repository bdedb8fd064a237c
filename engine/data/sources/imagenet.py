"""ImageNet's validation set as Kaggle has it: a flat folder, and a table of boxes."""

import os
from pathlib import Path

from ...errors import InputError
from .parts import Part, to_source
from .source import Source

SOLUTION = "LOC_val_solution.csv"


def read(path: Path) -> Source | None:
    if path.name == SOLUTION:
        return _read(path, _flat_folder(path, path.parent) or path.parent)
    for solution in (path / SOLUTION, path.parent / SOLUTION):
        if solution.is_file() and (folder := _flat_folder(solution, path)):
            return _read(solution, folder)
    return None


def _flat_folder(solution: Path, given: Path) -> Path | None:
    folders = (given, solution.parent / "val", solution.parent / "ILSVRC/Data/CLS-LOC/val")
    inside = (folder for folder in folders if folder.is_relative_to(given))
    return next((folder for folder in inside if any(folder.glob("*.JPEG"))), None)


def _read(solution: Path, folder: Path) -> Source:
    """Read rows of an image's id and its boxes, each of which starts with a WordNet id."""
    from ...tables import read_table

    table = read_table(solution, ["ImageId"])
    ids, boxes = (
        table.text(table.require(name, [name])) for name in ("ImageId", "PredictionString")
    )
    paths = [str(folder / f"{name}.JPEG") for name in ids]
    if not any(map(os.path.exists, paths)):
        raise InputError(f"none of the images in {solution} is in {folder}")
    part = Part(solution, paths, [box.split()[0] for box in boxes], ["val"] * len(paths))
    return to_source([part], [f"Read {SOLUTION} (images: ImageId; label: the first box's class)"])
