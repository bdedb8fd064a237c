"""Parquet in Hugging Face's layout, read one row group at a time."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, first_line, listing
from ...labels import (
    LABEL_COLUMNS,
    PATH_COLUMNS,
    SPLIT_COLUMNS,
    canonical,
    encode_labels,
    split_in,
    standard_split,
)
from .source import Encoded, Source, digest, is_clutter, joined_columns, other_columns, stamp


def read(path: Path) -> Source | None:
    files = _files(path)
    if not files:
        return None
    import pyarrow as pa

    try:
        return _read(files)
    except pa.ArrowException as error:
        raise InputError(f"cannot read {path} as Parquet: {first_line(error)}") from None


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    for pattern in ("*.parquet", "*/*.parquet", "*/*/*.parquet"):
        found = [
            f for f in path.glob(pattern) if not any(map(is_clutter, f.relative_to(path).parts))
        ]
        if found:
            return sorted(found)
    return []


def _read(files: list[Path]) -> Source | None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from ...tables import Table

    schema = pq.read_schema(files[0])
    header = Table(files[0], schema.names, [])
    image = schema.names[header.require("image", ("image", "img", *PATH_COLUMNS))]
    label = schema.names[header.require("label", LABEL_COLUMNS)]
    split_column = [schema.names[n] for n in [header.find(SPLIT_COLUMNS)] if n is not None]
    names: list[str] = []
    splits: list[str] = []
    groups: list[tuple[Path, int]] = []
    starts = [0]
    others, counts = [], []
    for file in files:
        parquet = pq.ParquetFile(file)
        table = Table(file, [label, *split_column], parquet.read([label, *split_column]).columns)
        labels = [canonical(name) for name in table.text(0)]
        split = split_in(file.stem) or standard_split(file.parent.name) or "train"
        names += labels
        scalar = [
            field.name
            for field in parquet.schema_arrow
            if field.name not in (image, label, *split_column)
            and not (pa.types.is_nested(field.type) or "binary" in str(field.type))
        ]
        others.append(other_columns(scalar, parquet.read(scalar).columns))
        counts.append(len(labels))
        splits += (
            [standard_split(s) or split for s in table.text(1)]
            if split_column
            else [split] * len(labels)
        )
        for group in range(parquet.num_row_groups):
            groups.append((file, group))
            starts.append(starts[-1] + parquet.metadata.row_group(group).num_rows)

    @lru_cache(2)
    def cells(group: int) -> Any:
        file, index = groups[group]
        return pq.ParquetFile(file).read_row_group(index, [image]).column(0)

    # Hugging Face marks a withheld label as -1.
    rows = np.flatnonzero(np.array(names) != "-1")
    if not len(rows):
        return None
    group_of = np.searchsorted(starts, rows, side="right") - 1

    def fetch(row: int) -> Encoded:
        group = int(group_of[row])
        cell = cells(group)[int(rows[row]) - starts[group]].as_py()
        content = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
        if isinstance(content, str):
            return groups[group][0].parent / content
        return content if isinstance(content, bytes) else b""

    classes, numbers = encode_labels([names[row] for row in rows])
    if declared := _declared_classes(schema, label):
        if stray := [name for name in classes if not name.isdigit() or int(name) >= len(declared)]:
            raise InputError(
                f"{files[0]} names {len(declared)} classes, but has the labels {listing(stray)}"
            )
        classes, numbers = declared, np.array(classes, np.int64)[numbers]
    unlabelled = len(names) - len(rows)
    notes = [f"Left out {unlabelled:,} images without a label"] if unlabelled else []
    return Source(
        classes,
        numbers,
        np.array(splits)[rows],
        fetch,
        digest(map(stamp, files)),
        notes=notes,
        columns={name: values[rows] for name, values in joined_columns(others, counts).items()},
    )


def _declared_classes(schema: Any, label: str) -> list[str] | None:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return [str(name) for name in features[label]["names"]]
    except (KeyError, TypeError, ValueError):
        return None
