"""Parquet in Hugging Face's layout, read one row group at a time."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...config.options import Config
from ...errors import InputError, first_line, listing, unknown
from ...labels import PATH_COLUMNS, SPLIT_COLUMNS, encode_labels, is_index, standard_split
from ...limits import MAX_CLASSES, MAX_SAMPLES, check_size
from ...tables import Table, key
from ...types import Array, Ints
from . import columns, lists
from .columns import LabelColumns
from .label_cells import read_labels
from .locate import Locator
from .parts import joined_columns
from .shards import split_shards
from .source import Encoded, Source, digest, stamp

WITHHELD = "-1"
"""Hugging Face's mark for a label that is not given."""


@dataclass(frozen=True)
class Shard:
    """One file, but for its images."""

    file: Path
    image_column: str
    paths: list[str] | None
    """Where the image column names files rather than holding them."""
    labels: list[str]
    label_column: str | None
    declared: list[str] | None
    """The names of the classes, where the labels are their numbers."""
    splits: list[str]
    columns: dict[str, Array]
    problem: str
    """Why it has no labels."""


def read(path: Path, files: Sequence[Path], config: Config) -> Source:
    """Read the files of one data set, found at `path`."""
    splits, notes = split_shards(path, files)
    locator = Locator.of(config)
    try:
        rows = sum(pq.read_metadata(file).num_rows for file in splits)
        check_size(str(path), rows, "rows", MAX_SAMPLES)
        shards = [_shard(file, split, config, locator) for file, split in splits.items()]
        return _joined(shards, notes)
    except pa.ArrowException as error:
        raise InputError(f"cannot read {path} as Parquet: {first_line(error)}") from None


def holds_images(file: Path) -> bool:
    """Tell a data set's file from a table that merely lies beside images. A damaged one counts."""
    with suppress(pa.ArrowException):
        schema = pq.read_schema(file)
        named = {*map(key, schema.names)} & {*map(key, PATH_COLUMNS)}
        return bool(_embedded(schema) or (named and file.stem != "metadata"))
    return True


def _embedded(schema: pa.Schema) -> list[str]:
    """Name the columns that hold files' bytes."""

    def holds_bytes(kind: pa.DataType) -> bool:
        if pa.types.is_struct(kind):
            return any(field.name in ("bytes", "path") for field in kind)
        return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    return [field.name for field in schema if holds_bytes(field.type)]


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Read the names that Hugging Face keeps for each ClassLabel column."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: [str(name) for name in feature["names"]]
            for column, feature in features.items()
            if "names" in feature
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


def _shard(file: Path, split: str, config: Config, locator: Locator) -> Shard:
    parquet = pq.ParquetFile(file)
    schema = parquet.schema_arrow
    embedded, declared = _embedded(schema), _class_names(schema)
    # Lists are captions, boxes or embeddings, and large, unless they are named as labels.
    wanted = {*map(key, columns.LABEL_NAMES), key(config.label_column or "")}
    light = [f.name for f in schema if not pa.types.is_nested(f.type) or key(f.name) in wanted]
    light = [name for name in light if name not in embedded]
    table = Table(file, light, parquet.read(light).columns)
    count = parquet.metadata.num_rows

    split_column, splits = table.find(SPLIT_COLUMNS), [split or "train"] * count
    if split_column is not None and not split:
        splits = table.text(split_column, allow_blank=True)
    elif split_column is not None:
        splits = [standard_split(s) or split for s in table.text(split_column, allow_blank=True)]
    image, paths = _embedded_images(table, embedded, config), None
    if image is None:
        column = lists.path_column(table, config.path_column, locator)
        image, cells = table.names[column], table.text(column, allow_blank=True)
        paths = locator.locate(file, cells, splits, lambda row: ())

    free = [n for n, name in enumerate(light) if name != image and n != split_column]
    try:
        label = _label(table, free, list(declared), config.label_column)
    except InputError as error:
        return Shard(file, image, paths, [""] * count, None, None, splits, {}, str(error))
    labels = read_labels(table, label.columns)
    if label.name in declared or {*labels} != {WITHHELD, "1"}:
        labels = ["" if name == WITHHELD else name for name in labels]
    others = columns.other_columns(table, [n for n in free if n not in label.columns])
    for name in others.keys() & declared.keys():
        named = {str(number): text for number, text in enumerate(declared[name])}
        others[name][:] = [named.get(cell, "") for cell in others[name].tolist()]
    problem = f"{file} has no labelled row"
    return Shard(
        file, image, paths, labels, label.name, declared.get(label.name), splits, others, problem
    )


def _embedded_images(table: Table, embedded: list[str], config: Config) -> str | None:
    """Choose the column that holds the images, unless they are files."""
    if given := config.path_column:
        if key(given) in map(key, table.names):
            return None
        if given not in embedded:
            raise unknown("column", given, [*embedded, *table.names])
        embedded = [given]
    if embedded and config.images:
        raise InputError(f"{table.path} holds its images itself; leave out --images")
    named = [name for name in embedded if key(name) in map(key, PATH_COLUMNS)]
    if len(found := named or embedded) > 1:
        choices = " or ".join(f"--path-column '{name}'" for name in found)
        raise InputError(f"{table.path} has several columns of images; choose {choices}")
    return next(iter(found), None)


def _label(table: Table, free: list[int], declared: list[str], given: str | None) -> LabelColumns:
    """Choose the label as in a list, but prefer Hugging Face's ClassLabel to a weaker name."""
    typed = [n for n in free if table.names[n] in declared]
    if given or not typed or table.find(columns.LABEL_TIERS[0]) is not None:
        return columns.choose_label(table, free, given)
    if len(typed) == 1:
        return LabelColumns(typed, table.names[typed[0]])
    named = [n for n in typed if key(table.names[n]) in map(key, columns.LABEL_NAMES)]
    if not named:
        choices = " or ".join(f"--label-column '{table.names[n]}'" for n in typed)
        raise InputError(f"{table.path} has several columns of classes; choose {choices}")
    return columns.choose_label(table, named, None)


def _joined(shards: Sequence[Shard], notes: list[str]) -> Source:
    main = next((shard for shard in shards if "train" in shard.splits), shards[0])
    if main.label_column is None or not any(any(shard.labels) for shard in shards):
        raise InputError(main.problem)
    # A test shard without its labels may still have another column that looks like them.
    shards = [
        replace(s, labels=[""] * len(s.labels)) if s.label_column in main.columns else s
        for s in shards
    ]
    classes, labels = _numbered(shards)
    given = [split for shard in shards for split in shard.splits]
    standard = {name: standard_split(name) or "" for name in set(given)}
    if not any(standard.values()):
        standard = dict.fromkeys(standard, "train")
    splits = np.array([standard[name] for name in given])
    if unlabelled := np.count_nonzero(labels < 0):
        notes.append(f"Left out {unlabelled:,} unlabelled images")
    if strangers := sorted(name or "(blank)" for name, split in standard.items() if not split):
        notes.append(f"Left out splits that are not train, val or test: {listing(strangers)}")
    rows = np.flatnonzero((labels >= 0) & (splits != ""))
    if not len(rows):
        raise InputError(f"{main.file} has no labelled row in train, val or test")

    reader = RowReader(shards)
    others = joined_columns([s.columns for s in shards], [len(s.labels) for s in shards])
    listed = [path for shard in shards for path in shard.paths or ()]
    files = [str(shard.file) for shard in shards]
    named = ", named by its metadata" if main.declared else ""
    what = main.file.name if len(files) == 1 else f"{len(files):,} Parquet files"
    return Source(
        classes,
        labels[rows],
        splits[rows],
        lambda row: reader.fetch(int(rows[row])),
        digest(map(stamp, files)),
        [listed[row] for row in rows] if len(listed) == len(labels) else None,
        notes=[
            f"Read {what} (images: {main.image_column}; label: {main.label_column}{named})",
            *notes,
        ],
        columns={name: values[rows] for name, values in others.items()},
        files=[*files, *listed],
    )


def _numbered(shards: Sequence[Shard]) -> tuple[list[str], Ints]:
    """Number the classes of all shards alike, with -1 for no label.

    Each shard's labels follow its own names. Those of train keep their places, repeated ones too:
    ImageNet has two classes called 'crane'.
    """
    declaring = [shard for shard in shards if shard.declared and any(shard.labels)]
    if not declaring:
        cells = [label for shard in shards for label in shard.labels]
        classes, found = encode_labels([label for label in cells if label])
        labels = np.full(len(cells), -1)
        labels[[row for row, label in enumerate(cells) if label]] = found
        return classes, labels
    declaring.sort(key=lambda shard: "train" not in shard.splits)
    number: dict[tuple[str, int], int] = {}
    for shard in declaring:
        for name in _told_apart(shard.declared or []):
            number.setdefault(name, len(number))
    check_size("the data", len(number), "classes", MAX_CLASSES)
    numbered = []
    for shard in shards:
        names = _told_apart(shard.declared or declaring[0].declared or [])
        meaning = {"": -1} | {str(n): number[name] for n, name in enumerate(names)}
        if not all(map(is_index, {*shard.labels} - {""})):
            meaning |= {text: n for (text, repeat), n in number.items() if not repeat}
        if stray := sorted({*shard.labels} - meaning.keys()):
            raise InputError(
                f"{shard.file} names {len(names)} classes, but has the labels {listing(stray)}"
            )
        numbered += [meaning[label] for label in shard.labels]
    return [text for text, _ in number], np.array(numbered, np.int64)


def _told_apart(names: Sequence[str]) -> list[tuple[str, int]]:
    """Pair each name with the number of times that it came before."""
    seen: Counter[str] = Counter()
    pairs = []
    for name in names:
        pairs.append((name, seen[name]))
        seen[name] += 1
    return pairs


class RowReader:
    """Fetches images by their row in all the shards, keeping the last two row groups."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._groups: list[tuple[Shard, int, int]] = []
        self._starts = [0]
        for shard in shards:
            metadata, shard_start = pq.read_metadata(shard.file), self._starts[-1]
            for group in range(metadata.num_row_groups):
                self._groups.append((shard, group, shard_start))
                self._starts.append(self._starts[-1] + metadata.row_group(group).num_rows)
        self._cells = lru_cache(2)(self._read_group)

    def _read_group(self, position: int) -> pa.ChunkedArray:
        shard, group, _ = self._groups[position]
        return pq.ParquetFile(shard.file).read_row_group(group, [shard.image_column]).column(0)

    def fetch(self, row: int) -> Encoded:
        position = bisect_right(self._starts, row) - 1
        shard, _, shard_start = self._groups[position]
        if shard.paths:
            return Path(shard.paths[row - shard_start])
        cell = self._cells(position)[row - self._starts[position]].as_py()
        content = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
        if isinstance(content, str):
            return shard.file.parent / content
        return content if isinstance(content, bytes) else b""
