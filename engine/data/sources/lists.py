"""One list of images: a table with a column of paths or ids, and usually one of labels."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pyarrow as pa

from ...config.options import Config
from ...errors import InputError, listing
from ...labels import PATH_COLUMNS, SPLIT_COLUMNS, SPLIT_SPELLINGS, split_in, standard_split
from ...table_files import NUMBER
from ...tables import Table, read_table
from ...text import read_text
from . import columns, names
from .columns import LabelColumns
from .files import IMAGE_SUFFIXES, is_image
from .label_cells import read_labels
from .locate import Locator, sample_of
from .parts import Part

ID_COLUMNS = ("image_id", "img_id", "id_code", "file_id", "photo_id", "isic_id", "id", "name")
NO_LABEL_COLUMN = "none"
"""As --label-column, it leaves the labels to class folders."""
LINE = re.compile(rf"(?i)(.*?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?:\s+(.*))?")


def read(file: Path, split: str, config: Config, locator: Locator, *, is_given: bool) -> Part:
    """Read a list whose rows are in `split`, unless they say otherwise.

    A table that was merely found may be no list, or have no labels; the part then says why.
    """
    try:
        table, path = _table_and_path(file, config, locator)
    except InputError as error:
        if is_given or (_mentions_images(file) and config.label_column != NO_LABEL_COLUMN):
            raise
        return Part(file, problem=str(error))
    if not (is_given or split) and _is_key_to_classes(table, path):
        return Part(file, problem=f"{file} names classes, not images")
    split_column = _split_column(table)
    free = [n for n in range(len(table.names)) if n not in (path, split_column)]
    label, problem = None, ""
    try:
        label = _label(table, free, path, config)
    except InputError as error:
        problem = str(error)
    labels = read_labels(table, label.columns) if label else [""] * table.rows
    splits = [split] * table.rows if split_column is None else _splits(table, split_column, labels)
    texts = cache(lambda: [table.text(n, allow_blank=True) for n in free if table.holds_text(n)])
    try:
        cells = table.text(path, allow_blank=True)
        paths = locator.locate(file, cells, splits, lambda row: (text[row] for text in texts()))
    except InputError as error:
        if label:
            raise InputError(f"{file}: {error}") from None
        return Part(file, problem=problem)

    part = Part(file, paths, labels, splits, problem=problem or f"{file} has no labelled row")
    if label is None or (label.is_guess and not is_given):
        part = _weighed_against_folders(part, table, free, label)
    if label is None or not part.is_labelled:
        return replace(part, columns=columns.other_columns(table, free))
    found = {"images": table.names[path], "label": label.name}
    if split_column is not None:
        found["split"] = table.names[split_column]
    word = "" if table.has_header else "column "
    return replace(
        part,
        reading="; ".join(f"{role}: {word}{name}" for role, name in found.items()),
        columns=columns.other_columns(table, [n for n in free if n not in label.columns]),
        label_column=label.name,
    )


def _table_and_path(file: Path, config: Config, locator: Locator) -> tuple[Table, int]:
    """Read the table, and find the column that names its images."""
    given = [n for n in (config.path_column, config.label_column) if n and not n.isdigit()]
    try:
        table = read_table(file, [*given, *PATH_COLUMNS, *ID_COLUMNS, *columns.LABEL_NAMES])
        if not table.has_header:
            table = _headed(table, locator)
        return table, path_column(table, config.path_column, locator)
    except InputError:
        if file.suffix.lower() != ".txt" or (lines := _lines(file)) is None:
            raise
        return lines, path_column(lines, config.path_column, locator)


def _lines(file: Path) -> Table | None:
    """Read `path label` lines in which either has spaces, and which are therefore no table."""
    lines = [line for line in map(str.strip, read_text(file).splitlines()) if line]
    if lines and lines[0].split()[0].lower() in PATH_COLUMNS and not LINE.fullmatch(lines[0]):
        del lines[0]
    paths, labels = [], []
    for line in lines:
        if not (match := LINE.fullmatch(line)):
            return None
        paths.append(match[1])
        labels.append(match[2] or "")
    cells = [pa.chunked_array([texts], pa.string()) for texts in (paths, labels)]
    return Table(file, ["1", "2"], cells, has_header=False) if any(labels) else None


def _headed(table: Table, locator: Locator) -> Table:
    """Take the first row for a header if it is like no other row; or else number the columns."""
    first = [str(column[0]).strip() for column in table.columns]
    rest = [column[1:] for column in table.columns]
    recurs = any(column[0].as_py() in column[1:10_000].to_pylist() for column in table.columns)
    is_data = any(is_image(cell) or NUMBER.fullmatch(cell) for cell in first)
    if table.rows > 1 and not (is_data or recurs or locator.share_found(table.path, first)):
        return Table(table.path, first, rest)
    return replace(table, names=[str(number) for number in range(1, len(first) + 1)])


def path_column(table: Table, given: str | None, locator: Locator) -> int:
    """Choose the column that names the images: by the files that it finds, then by its name."""
    if given:
        ranked = [[table.require("path", [], given)]]
    else:
        scalar = [n for n in range(len(table.names)) if table.holds_text(n)]
        named = [n for name in (*PATH_COLUMNS, *ID_COLUMNS) if (n := table.find([name])) in scalar]
        files = [n for n in scalar if any(map(is_image, _sample(table, n)))]
        photographs = [n for n in files if not names.is_for_masks(table.names[n])]
        ranked = [[n] for n in named if n in files] + [photographs] + [[n] for n in named]
        if not (named or files):
            unique = [n for n in scalar if table.names[n] and _is_unique(table, n)]
            ranked = [unique] if table.has_header else [[n] for n in unique]
    for rank in ranked:
        found = [n for n in rank if locator.share_found(table.path, _sample(table, n))]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(f"--path-column '{table.names[n]}'" for n in found)
            raise InputError(f"{table.path} names images in several columns; choose {choices}")
    if tried := [n for rank in ranked for n in rank]:
        example = next(filter(None, _sample(table, tried[0])), "")[:200]
        raise InputError(
            f"{table.path} lists images that are not there, such as '{example}' in column"
            f" '{table.names[tried[0]]}'; give their folder with --images, or another --path-column"
        )
    raise InputError(
        f"{table.path} has no column of images among: {listing(table.names)}; name it with"
        " --path-column"
    )


def _sample(table: Table, column: int) -> list[str]:
    cells = table.columns[column]
    some = Table(table.path, [table.names[column]], [cells.take(list(sample_of(len(cells))))])
    return some.text(0, allow_blank=True)


def _is_unique(table: Table, column: int) -> bool:
    return len(table.columns[column].unique()) > 0.9 * len(table.columns[column])


def _is_key_to_classes(table: Table, path: int) -> bool:
    """Recognise rows such as '0 cat', whose numbers happen to be the names of images."""
    scalar = (n for n in range(len(table.names)) if table.holds_text(n))
    unique = all(_is_unique(table, n) for n in scalar)
    return unique and len(table.names) == 2 and not any(map(is_image, _sample(table, path)))


def _mentions_images(file: Path) -> bool:
    """Tell a list, whose faults matter, from the notes and tables that also lie beside images."""
    if file.suffix.lower() == ".json":
        return False
    with file.open("rb") as stream:
        lines = os.fsdecode(stream.read(4096).replace(b"\0", b"")).splitlines()
    rows = [re.findall(r'[^\s,;|"]+', line) for line in lines]
    listed = [row for row in rows if len(row) > 1 and any(map(is_image, row))]
    return len(listed) > 1 and 2 * len(listed) >= sum(map(bool, rows))


def _label(table: Table, free: Sequence[int], path: int, config: Config) -> LabelColumns:
    if config.label_column == NO_LABEL_COLUMN:
        raise InputError(f"--label-column none takes no labels from {table.path}")
    if table.has_header or config.label_column:
        return columns.choose_label(table, free, config.label_column)
    return columns.choose_unnamed_label(table, free, path)


def _split_column(table: Table) -> int | None:
    """Find the column that is named as the split, or else that holds several splits and no more."""
    if (named := table.find(SPLIT_COLUMNS)) is not None:
        return named
    for column in (n for n in range(len(table.names)) if table.holds_text(n)):
        if all(map(standard_split, _sample(table, column))):
            splits = {*map(standard_split, table.strings(column).unique().to_pylist())}
            if len(splits) > 1 and None not in splits:
                return column
    return None


def _splits(table: Table, column: int, labels: Sequence[str]) -> list[str]:
    cells = table.text(column, allow_blank=True)
    splits = {cell: standard_split(cell) or "" for cell in set(cells)}
    for row, cell in enumerate(cells):
        if labels[row] and not splits[cell]:
            raise table.error(column, row, f"is '{cell}', not one of {listing(SPLIT_SPELLINGS)}")
    return [splits[cell] for cell in cells]


def _weighed_against_folders(
    part: Part, table: Table, free: Sequence[int], guess: LabelColumns | None
) -> Part:
    """Where the images lie in what may be class folders, doubt columns that say something else."""
    parents = [os.path.basename(os.path.dirname(path)) for path in part.paths]
    folders = [name for name in set(parents) if not (names.is_packaging(name) or split_in(name))]
    if len(folders) < 2 or names.are_shards(folders):
        return part
    if guess:
        candidates = [part.labels]
    else:
        candidates = [
            table.text(n, allow_blank=True) for n in columns.plausible_labels(table, free)
        ]
    agrees = any(columns.correspond(parents, values) for values in candidates)
    if guess and not agrees:
        name = ",".join(table.names[n] for n in guess.columns)
        problem = (
            f"{table.path} may have labels in '{name}'; take them with --label-column '{name}'"
        )
        part = replace(part, problem=problem)
    return replace(part.unlabelled(), rivals_folders=bool(candidates) and not agrees)
