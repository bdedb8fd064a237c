"""The cells of a table file. Libraries parse them; this finds the header and the separator."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from .errors import InputError, first_line, listing
from .limits import MAX_SAMPLES, MAX_VALUES, check_size
from .text import read_text

SEPARATORS = "\t;|,"
"""Commas come last, since they also stand inside numbers and names."""
SPACES = " "
NO_SEPARATOR = "\x1f"
MAX_TEXT_BYTES = 8_000_000_000
BLOCK_BYTES = 1 << 24
SAMPLE_ROWS = 40
"""The header and the separator are judged from this many rows."""
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?", re.IGNORECASE)
NEVER_A_NAME = re.compile(r"-?\d+\.\d\d+|.+\.(jpe?g|png|bmp|gif|tiff?|webp|heic)", re.IGNORECASE)

CellRow = list[str]
IsKnown = Callable[[str], bool]
"""Says whether a cell is a column name that the caller expects."""


@dataclass(frozen=True)
class Cells:
    names: list[str]
    columns: list[pa.ChunkedArray]
    has_header: bool = True


@dataclass(frozen=True)
class Start:
    """The row at which a table starts, below any titles: its header, or else its first data."""

    row: int
    is_header: bool

    @property
    def first_data_row(self) -> int:
        return self.row + 1 if self.is_header else self.row


def read_cells(path: Path, is_known: IsKnown) -> Cells:
    """Read a file by its suffix, and as separated text if that is not a known one."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            return _read_parquet(path)
        check_size(str(path), path.stat().st_size, "bytes", MAX_TEXT_BYTES)
        if suffix == ".json":
            return _read_json(path)
        if suffix in (".jsonl", ".ndjson"):
            return _read_json_lines(path)
        if suffix in (".xlsx", ".xls", ".ods"):
            return _read_workbook(path, is_known)
        return _read_separated(path, is_known)
    except (UnicodeDecodeError, json.JSONDecodeError, csv.Error, pa.ArrowException) as error:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        kind = "Parquet" if suffix == ".parquet" else "a table"
        raise InputError(f"cannot read {path} as {kind}: {first_line(error)[:200]}") from None


def _read_parquet(path: Path) -> Cells:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_size(str(path), file.metadata.num_rows, "rows", MAX_SAMPLES)
    check_size(str(path), file.metadata.num_rows * file.metadata.num_columns, "values", MAX_VALUES)
    table = file.read()
    return Cells(table.column_names, table.columns)


def _read_json_lines(path: Path) -> Cells:
    import pyarrow.json as pa_json

    return _flattened(pa_json.read_json(path, pa_json.ReadOptions(block_size=BLOCK_BYTES)))


def _read_json(path: Path) -> Cells:
    """Read a list of records or values, an object of columns or ids, or a record on each line."""
    text = read_text(path).strip()
    content, end = json.JSONDecoder().raw_decode(text)
    if end < len(text):
        return _read_json_lines(path)
    if isinstance(content, dict) and all(isinstance(cells, list) for cells in content.values()):
        return _flattened(pa.table(content))
    if isinstance(content, dict):
        columns = [pa.chunked_array([list(cells)]) for cells in (content, content.values())]
        return Cells(["key", "value"], columns, has_header=False)
    if not isinstance(content, list):
        raise InputError(f"{path} must hold a list or an object")
    values = pa.array(content)
    if pa.types.is_struct(values.type):
        return _flattened(pa.Table.from_struct_array(values))
    return Cells([path.stem], [pa.chunked_array([values])], has_header=False)


def _flattened(table: pa.Table) -> Cells:
    """Give each field of an object its own column: {"p": {"cat": 1}} has p.cat."""
    flat = table.flatten()
    return Cells(flat.column_names, flat.columns)


def _read_workbook(path: Path, is_known: IsKnown) -> Cells:
    """Read the one sheet that holds the table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: [
                    list(map(_cell_text, row))
                    for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                ]
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {first_line(error)}") from None
    filled = [name for name, rows in sheets.items() if rows]
    headed = [n for n in filled if _named_header(sheets[n][:SAMPLE_ROWS], is_known) is not None]
    candidates = headed or filled
    if not candidates:
        return Cells([], [])
    if len(candidates) > 1:
        raise InputError(
            f"{path} has a table on several sheets: {listing(candidates)}; save one alone, or join"
            " them with a 'split' column"
        )
    rows = sheets[candidates[0]]
    start = _start(rows[:SAMPLE_ROWS], is_known)
    columns = zip(*rows[start.first_data_row :], strict=True)
    return _without_blanks(
        Cells(rows[start.row], [pa.chunked_array([cells]) for cells in columns], start.is_header)
    )


def _cell_text(cell: object) -> str:
    """Spell a cell as the sheet shows it. A workbook keeps whole numbers as floats."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _read_separated(path: Path, is_known: IsKnown) -> Cells:
    with path.open(encoding="utf-8-sig") as file:
        lines = [line.rstrip("\n") for line in islice(file, SAMPLE_ROWS)]
    if not any(line.strip() for line in lines):
        return Cells([], [])
    separator = _separator(lines, is_known)
    rows = _split(lines, separator)
    start = _start(rows, is_known)
    names = rows[start.row]
    source = path
    if separator == SPACES:
        # Arrow takes each space for a separator, so the padding of aligned columns has to go.
        padding = rb"(?m)^[ \t]+|[ \t]+(?= |\r?$)"
        source = pa.BufferReader(re.sub(padding, b"", path.read_bytes()))
    positions = [str(position) for position in range(len(names))]
    table = pa_csv.read_csv(
        source,
        pa_csv.ReadOptions(
            skip_rows=start.first_data_row, column_names=positions, block_size=BLOCK_BYTES
        ),
        pa_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {separator}") else "skip",
        ),
        pa_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    return _without_blanks(Cells(names, table.columns, start.is_header))


def _split(lines: list[str], separator: str) -> list[CellRow]:
    """Split each line into cells. numpy.savetxt puts '# ' before its header."""
    bare = [line.removeprefix("# ") for line in lines]
    if separator == SPACES:
        bare = [line.strip() for line in bare]
    return [
        [cell.strip() for cell in row]
        for line in bare
        for row in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]


def _separator(lines: list[str], is_known: IsKnown) -> str:
    """Choose the separator that shows a header, or else one that splits most lines alike."""
    splits = {separator: _split(lines, separator) for separator in SEPARATORS + SPACES}
    wide = {separator: rows for separator, rows in splits.items() if _usual_width(rows) > 1}
    for separator, rows in wide.items():
        header = _named_header(rows, is_known)
        # Any title is words between spaces, so such a header must be as wide as the data.
        if header is not None and (separator != SPACES or len(rows[header]) == _usual_width(rows)):
            return separator
    # Names such as 'red fox' are one column; paths and scores have digits or dots.
    if is_known(lines[0]) or not all(
        re.search(r"[\d.]", line) for line in lines[1:] if line.strip()
    ):
        wide.pop(SPACES, None)
    return next(iter(wide), NO_SEPARATOR)


def _usual_width(rows: Sequence[CellRow]) -> int:
    """Count the cells of most rows. A tie goes to the later rows, as titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return max(widths, key=widths.__getitem__, default=0)


def _filled(row: CellRow) -> int:
    return sum(map(bool, row))


def _table_rows(rows: Sequence[CellRow]) -> list[int]:
    """Number the rows that are neither blank nor a title, which fills one cell of several."""
    fewest = 2 if sum(_filled(row) > 1 for row in rows) > 1 and _usual_width(rows) > 1 else 1
    return [number for number, row in enumerate(rows) if _filled(row) >= fewest]


def _named_header(rows: Sequence[CellRow], is_known: IsKnown) -> int | None:
    """Find the first row with a known name. 'True' or 'Y' may be a label, but then it recurs."""
    numbers = _table_rows(rows)
    for number in numbers:
        row = rows[number]
        if not any(map(is_known, row)):
            continue
        # Joined files repeat their whole header.
        unlike = (rows[n] for n in numbers if n != number and (rows[n] != row or len(row) == 1))
        others = {cell for other in unlike for cell in enumerate(other)}
        named = any(is_known(name) and (n, name) not in others for n, name in enumerate(row))
        if named and not any(map(NEVER_A_NAME.fullmatch, row)):
            return number
    return None


def _start(rows: Sequence[CellRow], is_known: IsKnown) -> Start:
    if (header := _named_header(rows, is_known)) is not None:
        return Start(header, is_header=True)
    first, *later = _table_rows(rows) or [0]
    if _numbers_the_columns(rows[first]) and any("." in "".join(rows[n]) for n in later):
        return Start(first, is_header=True)
    columns = zip(rows[first], *(rows[number] for number in later), strict=False)
    words_above_numbers = any(
        top and below and not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, below))
        for top, *below in columns
    )
    return Start(first, words_above_numbers and not any(map(NEVER_A_NAME.fullmatch, rows[first])))


def _numbers_the_columns(row: CellRow) -> bool:
    """Tell the header 0,1,2 that pandas gives to columns without names."""
    names = [name for name in row if name]
    return len(names) > 1 and names == [str(number) for number in range(len(names))]


def _without_blanks(cells: Cells) -> Cells:
    """Drop blank rows, repeats of the header, and blank columns that have no name."""
    if not cells.columns:
        return cells
    filled = [pc.not_equal(pc.utf8_trim_whitespace(column), "") for column in cells.columns]
    kept = [n for n, name in enumerate(cells.names) if name or pc.any(filled[n]).as_py()]
    columns = [cells.columns[n] for n in kept]
    rows = reduce(pc.or_, filled)
    if cells.has_header and len(cells.names) > 1:
        differs = map(pc.not_equal, map(pc.utf8_trim_whitespace, cells.columns), cells.names)
        rows = pc.and_(rows, reduce(pc.or_, differs))
    if not pc.all(rows).as_py():
        columns = [column.filter(rows) for column in columns]
    return Cells([cells.names[n] for n in kept], columns, cells.has_header)
