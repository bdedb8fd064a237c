"""Tables as people save them. DuckDB finds the dialect; this finds the header and the numbers."""

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError, first_line, listing, unknown
from engine.limits import MAX_SAMPLES, MAX_VALUES, check_size
from engine.types import Floats

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TEXT_BYTES = 8_000_000_000
HEADER_SEARCH = 20
"""Rows that may stand above the header."""


def key(name: str) -> str:
    """A column name, without the differences that do not matter."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    columns: list[pa.ChunkedArray]

    def find(self, usual: Iterable[str], given: str | None = None) -> int | None:
        """The column that the user named, or else the first with a usual name."""
        keys = [key(name) for name in self.names]
        for name in [given] if given else usual:
            if keys.count(key(name)) > 1:
                raise InputError(f"{self.path} has two columns named '{name}'")
            if key(name) in keys:
                return keys.index(key(name))
        if given:
            raise unknown("column", given, self.names)
        return None

    def require(
        self, what: str, usual: Sequence[str], given: str | None = None, hint: str = ""
    ) -> int:
        found = self.find(usual, given)
        if found is None:
            raise InputError(
                f"{self.path} has no {what} column among: {listing(self.names)}; "
                f"name one '{usual[0]}'{hint}"
            )
        return found

    def is_nested(self, index: int) -> bool:
        return bool(pa.types.is_nested(self.columns[index].type))

    def text(self, index: int) -> list[str]:
        try:
            column = self.columns[index].cast(pa.string())
        except pa.ArrowException:
            raise self.error(index, 0, "is neither a number nor a name") from None
        values: list[str] = pc.utf8_trim_whitespace(column).fill_null("").to_pylist()
        if "" in values:
            raise self.error(index, values.index(""), "is empty")
        return values

    def numbers(self, index: int) -> Floats:
        """A column as numbers, or as a matrix if its cells are lists."""
        column = self.columns[index]
        if column.null_count:
            raise self.error(index, pc.index(column.is_null(), True).as_py(), "is empty")
        if self.is_nested(index):
            lengths = pc.list_value_length(column).to_numpy()
            if len(odd := np.flatnonzero(lengths != lengths[0])):
                raise self.error(
                    index, int(odd[0]), f"has {lengths[odd[0]]} values, not {lengths[0]}"
                )
            return np.array(pc.list_flatten(column).to_numpy()).reshape(len(column), -1)
        if pa.types.is_floating(column.type):
            return np.array(column.to_numpy())
        try:
            return np.array(column.cast(pa.float64()).to_numpy())
        except pa.ArrowException:
            return np.array([self._number(index, *cell) for cell in enumerate(self.text(index))])

    def _number(self, index: int, row: int, text: str) -> float:
        # Scores and confidences never reach a thousand, so a comma is a decimal comma.
        plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        try:
            return float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)
        except ValueError:
            raise self.error(index, row, f"is '{text[:40]}', not a number") from None

    def error(self, index: int, row: int, problem: str) -> InputError:
        return InputError(
            f"{self.path}: column '{self.names[index]}', data row {row + 1} {problem}"
        )


def read_table(path: Path, known_names: Iterable[str]) -> Table:
    """Parquet, or delimited text whose header is its first row with one of `known_names`.

    Text with no such row keeps all its rows, and its first row also serves as the names.
    """
    if path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    cells = _read_cells(path)
    known = {key(name) for name in known_names}
    top = [
        [value or "" for value in row.values()] for row in cells.slice(0, HEADER_SEARCH).to_pylist()
    ]
    headers = (
        n for n, row in enumerate(top) if known & {*map(key, row)} and sum(map(bool, row)) > 1
    )
    header = next(headers, -1)
    body = cells.slice(header + 1)
    if not len(body):
        raise InputError(f"{path} has no rows of data")
    names = [name.strip() for name in top[max(header, 0)]]
    kept = [n for n, name in enumerate(names) if name or body.column(n).null_count < len(body)]
    return Table(path, [names[n] for n in kept], [body.column(n) for n in kept])


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        check_size(str(path), file.metadata.num_rows, "rows", MAX_SAMPLES)
        check_size(
            str(path), file.metadata.num_rows * file.metadata.num_columns, "values", MAX_VALUES
        )
        table = file.read()
    except pa.ArrowException as error:
        raise InputError(f"cannot read {path} as Parquet: {first_line(error)}") from None
    if not len(table):
        raise InputError(f"{path} has no rows of data")
    return Table(path, table.column_names, table.columns)


def _read_cells(path: Path) -> pa.Table:
    """Every cell as text, without the blank rows."""
    import duckdb

    check_size(str(path), path.stat().st_size, "bytes", MAX_TEXT_BYTES)
    query = """FROM read_csv(?, header=false, all_varchar=true, null_padding=true, skip=0,
               comment='', quote='"', escape='"', hive_partitioning=false, parallel=false)"""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            cells: pa.Table = database.execute(
                query, [glob.escape(str(path.absolute()))]
            ).to_arrow_table()
    except duckdb.Error as error:
        if re.search("unicode|utf-8", str(error), re.IGNORECASE):
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        raise InputError(f"cannot read {path} as a table: {first_line(error)}") from None
    filled = (pc.not_equal(pc.utf8_trim_whitespace(c), "").fill_null(False) for c in cells.columns)
    rows = reduce(pc.or_, filled)
    return cells if pc.all(rows).as_py() else cells.filter(rows)
