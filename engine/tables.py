"""Tables as people save them: columns by name, as text, as numbers or as one-hot labels."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .errors import InputError, first_line, listing, unknown
from .limits import MAX_SAMPLES, check_size
from .table_files import NUMBER, read_cells
from .types import Bools, Floats

TABLE_SUFFIXES = (
    ".csv", ".tsv", ".txt", ".parquet", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods",
)  # fmt: skip
LIST_START = re.compile(r"(tensor|array)?[\[(]|-?\d*\.\d[-+e\d]*[ ,;|]+-?\d*\.\d")
"""How a list of numbers starts, as Python, NumPy or torch prints it, or without brackets."""
LIST_PUNCTUATION = r"(dtype|device|grad_fn)=[^,)]*|tensor|array|np\.\w+|[\]\[(),;|]"
MARKED = r"(?i)^(1([.,]0*)?(e\+0+)?|true)$"
UNMARKED = r"(?i)^(0([.,]0*)?(e[-+]\d+)?|false|)$"


def key(name: str) -> str:
    """Spell a column name without the differences that do not matter."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


def _is_printed_list(cell: str) -> bool:
    if not LIST_START.match(cell):
        return False
    items = re.sub(LIST_PUNCTUATION, " ", cell).split()
    return bool(items) and all(NUMBER.fullmatch(item) or item == "..." for item in items)


@dataclass(frozen=True)
class OneHot:
    """Labels given as a column of 0 and 1 for each class."""

    columns: list[int]
    labels: list[str]
    """For each row, the name of the column that has its 1, or '' if none has."""


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    columns: list[pa.ChunkedArray]
    has_header: bool = True
    """Without one, `names` are the cells of the first row, which is still among the data."""

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def find(self, usual: Iterable[str], given: str | None = None) -> int | None:
        """Find the column that the user named, or else the first with a usual name."""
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

    def holds_text(self, index: int) -> bool:
        """Tell whether a column has one name or number in each cell, and not bytes or lists."""
        kind = self.columns[index].type
        return not (
            self.is_nested(index) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
        )

    def holds_lists(self, index: int) -> bool:
        """Tell whether the cells are lists of numbers, real or printed."""
        kind = self.columns[index].type
        return hasattr(kind, "value_field") or any(map(_is_printed_list, self._first_cells(index)))

    def holds_numbers(self, index: int) -> bool:
        """Tell whether half of the first cells are numbers, so that a slip is named as one."""
        cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in self._first_cells(index)]
        return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)

    def _first_cells(self, index: int) -> list[str]:
        cells = self.columns[index].slice(0, 9).to_pylist() if self.holds_text(index) else []
        return [text for cell in cells if cell is not None and (text := str(cell).strip())]

    def strings(self, index: int) -> pa.ChunkedArray:
        """Read a column as trimmed Arrow strings, with '' for a blank cell."""
        try:
            column = self.columns[index].cast(pa.string())
        except pa.ArrowException:
            raise self.error(index, 0, "is neither a number nor a name") from None
        return pc.utf8_trim_whitespace(column).fill_null("")

    def text(self, index: int, *, allow_blank: bool = False) -> list[str]:
        """Read a column as trimmed text. Do not put it in a NumPy array of fixed width."""
        values: list[str] = self.strings(index).to_pylist()
        if not allow_blank and "" in values:
            raise self.error(index, values.index(""), "is empty")
        return values

    def one_hot(self, candidates: Iterable[int]) -> OneHot | None:
        """Read labels from those candidates that hold only 0 and 1, if there are two or more."""
        marks = {n: marked for n in candidates if (marked := self._marks(n)) is not None}
        if len(marks) < 2:
            return None
        names = [self.names[index] for index in marks]
        matrix = np.stack(list(marks.values()), axis=1)
        counts = matrix.sum(axis=1)
        if len(several := np.flatnonzero(counts > 1)):
            row = several[0]
            raise InputError(
                f"{self.path}: data row {row + 1} has several labels"
                f" ({listing(names[n] for n in np.flatnonzero(matrix[row]))}), and"
                f" {len(several):,} of {len(counts):,} rows do; ltui needs one class per sample"
            )
        if not counts.any():
            return None
        positions = np.where(counts, matrix.argmax(axis=1), len(names))
        return OneHot(list(marks), np.array([*names, ""], object)[positions].tolist())

    def _marks(self, index: int) -> Bools | None:
        """Say where a column of 0 and 1 is 1. Any other column gives None."""
        if not self.holds_text(index):
            return None
        cells = self.strings(index)
        values = pc.unique(cells)
        marked = pc.match_substring_regex(values, MARKED)
        is_binary = pc.all(pc.or_(marked, pc.match_substring_regex(values, UNMARKED))).as_py()
        if not is_binary or values.to_pylist() == [""]:
            return None
        return np.array(pc.is_in(cells, values.filter(marked)), bool)

    def numbers(self, index: int) -> Floats:
        """Read a column as numbers, or as a matrix if its cells are lists."""
        column = self.columns[index]
        if column.null_count:
            raise self.error(index, pc.index(column.is_null(), True).as_py(), "is empty")
        if self.holds_lists(index):
            return self._matrix(index)
        if pa.types.is_floating(column.type):
            return np.array(column.to_numpy())
        with suppress(pa.ArrowException):
            return np.array(column.cast(pa.float64()).to_numpy())
        # Scores and confidences never reach a thousand, so a comma is a decimal comma.
        with suppress(pa.ArrowException):
            return np.array(pc.replace_substring(column, ",", ".").cast(pa.float64()).to_numpy())
        return np.array([self._number(index, *cell) for cell in enumerate(self.text(index))])

    def _matrix(self, index: int) -> Floats:
        lists = self.columns[index]
        if not self.is_nested(index):
            bare = pc.replace_substring_regex(lists, LIST_PUNCTUATION, " ")
            lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(bare))
        lengths = pc.list_value_length(lists).to_numpy()
        if len(odd := np.flatnonzero(lengths != lengths[0])):
            raise self.error(index, int(odd[0]), f"has {lengths[odd[0]]} values, not {lengths[0]}")
        values = pc.list_flatten(lists)
        try:
            numbers = values if pa.types.is_floating(values.type) else values.cast(pa.float64())
        except pa.ArrowException as error:
            raise InputError(
                f"{self.path}: the lists in column '{self.names[index]}' must hold numbers alone,"
                f" printed in full: {first_line(error)[:100]}"
            ) from None
        return np.array(numbers.to_numpy()).reshape(self.rows, lengths[0])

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


def read_table(path: Path, known_names: Iterable[str] | Callable[[str], bool]) -> Table:
    """Read Parquet, JSON records, a workbook, or text separated by , ; | tabs or spaces.

    In text and workbooks, the header is the first row with one of `known_names`, or else a first
    row with words above numbers. Rows above it are titles.
    """
    if callable(known_names):
        cells = read_cells(path, known_names)
    else:
        known = {key(name) for name in known_names}
        cells = read_cells(path, lambda name: key(name) in known)
    if not (cells.columns and len(cells.columns[0])):
        raise InputError(f"{path} has no rows of data")
    check_size(str(path), len(cells.columns[0]), "rows", MAX_SAMPLES)
    return Table(path, cells.names, cells.columns, cells.has_header)
