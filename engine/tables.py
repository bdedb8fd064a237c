"""Tables as people save them. Arrow reads the cells; this finds the header and the numbers."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from .errors import InputError, first_line, listing, unknown
from .limits import MAX_SAMPLES, MAX_VALUES, check_size
from .types import Floats

DELIMITERS = "\t;,|"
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
        with suppress(pa.ArrowException):
            return np.array(column.cast(pa.float64()).to_numpy())
        # Scores and confidences never reach a thousand, so a comma is a decimal comma.
        with suppress(pa.ArrowException):
            return np.array(pc.replace_substring(column, ",", ".").cast(pa.float64()).to_numpy())
        return np.array([self._number(index, *cell) for cell in enumerate(self.text(index))])

    def _number(self, index: int, row: int, text: str) -> float:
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
        table = _read_parquet(path)
    else:
        check_size(str(path), path.stat().st_size, "bytes", MAX_TEXT_BYTES)
        try:
            table = _read_delimited(path, {key(name) for name in known_names})
        except (UnicodeDecodeError, csv.Error, pa.ArrowException) as error:
            if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
                raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
            raise InputError(f"cannot read {path} as a table: {first_line(error)[:200]}") from None
    if not (table.columns and len(table.columns[0])):
        raise InputError(f"{path} has no rows of data")
    return table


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
    return Table(path, table.column_names, table.columns)


def _header(path: Path, known: set[str]) -> tuple[int, str, list[str]]:
    """The lines before the data, the delimiter, and the column names."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_SEARCH))
    readings = [
        (
            number,
            delimiter,
            [name.strip() for name in next(csv.reader([line], delimiter=delimiter))],
        )
        for number, line in enumerate(lines, 1)
        for delimiter in DELIMITERS
    ]
    rows = [reading for reading in readings if sum(map(bool, reading[2])) > 1]
    headers = [row for row in rows if known & {*map(key, row[2])}]
    if not rows:
        raise InputError(f"{path} has no columns separated by commas, semicolons or tabs")
    return headers[0] if headers else (rows[0][0] - 1, *rows[0][1:])


def _read_delimited(path: Path, known: set[str]) -> Table:
    """Every cell as text, without the blank rows and columns."""
    skip, delimiter, names = _header(path, known)
    numbers = [str(number) for number in range(len(names))]
    cells = pa_csv.read_csv(
        path,
        pa_csv.ReadOptions(skip_rows=skip, column_names=numbers, block_size=1 << 24),
        pa_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {delimiter}") else "skip",
        ),
        pa_csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
    )
    filled = [pc.not_equal(pc.utf8_trim_whitespace(column), "") for column in cells.columns]
    if not pc.all(rows := reduce(pc.or_, filled)).as_py():
        cells = cells.filter(rows)
    kept = [n for n, name in enumerate(names) if name or pc.any(filled[n]).as_py()]
    return Table(path, [names[n] for n in kept], [cells.column(n) for n in kept])
