"""What the cells of a label column mean: a class, no label, or several."""

import re
from collections.abc import Sequence

from ...errors import InputError, listing
from ...labels import canonical
from ...table_files import NUMBER
from ...tables import Table

ALWAYS_BLANK = {"", "#N/A", "<NA>", "NaN", "[]"}
BLANK_AMONG_NUMBERS = {"na", "n/a", "nan", "null", "none", "?", "-"}


def read_labels(table: Table, columns: Sequence[int]) -> list[str]:
    """Read each row's class, or '' for none, from one column or several that are one-hot."""
    column, *further = columns
    if further:
        one_hot = table.one_hot(columns)
        if one_hot is None or one_hot.columns != list(columns):
            names = listing(table.names[n] for n in columns)
            raise InputError(f"{table.path}: one-hot labels must be 0 or 1 in all of: {names}")
        cells = one_hot.labels
    else:
        cells = cell_texts(table, column)
    spellings = {cell: _unbracketed(cell) for cell in set(cells)}
    if not further and (several := _several_labels({*spellings.values()})):
        row = next(row for row, cell in enumerate(cells) if spellings[cell] == several)
        raise table.error(
            column,
            row,
            f"has several labels ({several[:60]}); ltui needs one class per image. If this is one"
            " class, join its words with '_'",
        )
    blank = _blanks({*spellings.values()})
    classes = {cell: "" if name in blank else canonical(name) for cell, name in spellings.items()}
    return [classes[cell] for cell in cells]


def cell_texts(table: Table, column: int) -> list[str]:
    """Read a column as text, and cells that are lists as Python writes them."""
    if table.is_nested(column):
        return [str(cell or "") for cell in table.columns[column].to_pylist()]
    return table.text(column, allow_blank=True)


def _unbracketed(cell: str) -> str:
    """Give the item of a list of one, or the place of the 1 in a one-hot list."""
    if not (inside := re.fullmatch(r"\[(.+)\]", cell)):
        return cell
    if quoted := re.fullmatch(r"""'([^']*)'|"([^"]*)"|(\d+)""", inside[1]):
        return quoted[1] or quoted[2] or quoted[3] or ""
    items = [canonical(item.removesuffix(".")) for item in re.findall(r"[^,\s]+", inside[1])]
    is_one_hot = len(items) > 2 and {*items} == {"0", "1"} and items.count("1") == 1
    return str(items.index("1")) if is_one_hot else cell


def _several_labels(values: set[str]) -> str | None:
    """Find a value that is several labels, as 'cat|dog' is and 'sea lion' is not."""
    lists = [value for value in values if re.fullmatch(r"""\[[\d'"].*[,\s].*\]""", value)]
    return min(lists or _barred(values) or _tags(values, ",") or _tags(values, None), default=None)


def _barred(values: set[str]) -> list[str]:
    """Find the values joined by | or ;, unless all are paths in one tree, as 'cat|tabby' is."""
    items = {value: re.split(r"\s*[|;]\s*", value) for value in values if value}
    places = {(n, item) for found in items.values() for n, item in enumerate(found) if item}
    is_tree = len({*map(len, items.values())}) == 1 and len(places) == len({i for _, i in places})
    return [] if is_tree else [value for value, found in items.items() if len(found) > 1]


def _tags(values: set[str], separator: str | None) -> list[str]:
    """Find the values that are made of other labels."""
    items = {value: [item.strip() for item in value.split(separator)] for value in values if value}
    joined = [value for value, found in items.items() if len(found) > 1]
    vocabulary = {item for found in items.values() for item in found}
    # A few words in any number, of which some may never stand alone.
    if len(joined) > 2 * len(vocabulary) and {1, 2, 3} <= {*map(len, items.values())}:
        return joined
    composed = [value for value in joined if values.issuperset(items[value])]
    # Among many classes, 'orange juice' may stand beside 'orange' and 'juice' by chance.
    return composed if separator or 20 * len(composed) > len(values) else []


def _blanks(values: set[str]) -> set[str]:
    """Find the spellings of 'no label'. Among names, 'NA' and 'None' are names too."""
    marks = {value for value in values if value.lower() in BLANK_AMONG_NUMBERS} | ALWAYS_BLANK
    rest = values - marks
    if {*map(canonical, rest)} == {"-1"}:
        return values
    return marks if all(map(NUMBER.fullmatch, rest)) else ALWAYS_BLANK
