import json
import tracemalloc

import openpyxl
import pytest

from engine.errors import InputError
from engine.tables import read_table

KNOWN = ("path", "label", "true", "y")
ROWS = [["a.jpg", "cat", "0.25"], ["b.jpg", "7", "1"]]
RECORDS = [
    {"path": "a.jpg", "label": "cat", "p": 0.25},
    {"path": "b.jpg", "label": "7", "p": 1},
]


def written(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    return read_table(tmp_path / name, KNOWN)


def rows_of(table):
    columns = [table.text(n, allow_blank=True) for n in range(len(table.names))]
    return [list(row) for row in zip(*columns, strict=True)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "path,label,p\na.jpg,cat,0.25\nb.jpg,7,1\n"),
        ("t.csv", "\ufeffThe true label list\r\n\r\npath;label;p\r\na.jpg;cat;0.25\r\nb.jpg;7;1"),
        ("t.txt", "path label p\na.jpg cat 0.25\nb.jpg 7 1\n"),
        ("t.txt", "# path label p\r\n  a.jpg   cat  0.25 \r\n\r\n  b.jpg     7     1\r\n"),
        ("t.jsonl", "\ufeff" + "\n".join(map(json.dumps, RECORDS))),
        ("t.json", json.dumps(RECORDS, indent=2)),
    ],
)
def test_every_format_gives_the_same_table(tmp_path, name, text):
    table = written(tmp_path, text, name)
    assert (table.has_header, table.names, rows_of(table)) == (True, ["path", "label", "p"], ROWS)


def test_a_workbook_is_read_from_the_sheet_with_the_header(tmp_path):
    rows = [["Results"], [], ["path", "label", "p"], ["a.jpg", "cat", 0.25], [], ["b.jpg", 7, 1]]
    table = read_table(workbook(tmp_path / "t.xlsx", notes=[["by", "me"]], data=rows), KNOWN)
    assert (table.names, rows_of(table)) == (["path", "label", "p"], ROWS)
    with pytest.raises(InputError, match="several sheets: val, test"):
        read_table(workbook(tmp_path / "t.xlsx", val=rows, test=rows), KNOWN)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize(
    "rows",
    [ROWS, [["a.jpg", "N"], ["b.jpg", "Y"]], [["a1", "False"], ["b2", "True"], ["c3", "True"]]],
)
def test_a_table_without_a_header_keeps_every_row(tmp_path, separator, rows):
    table = written(tmp_path, "\n".join(map(separator.join, rows)))
    assert (table.has_header, rows_of(table)) == (False, rows)


def test_words_above_numbers_are_a_header(tmp_path):
    table = written(tmp_path, "photo,cat,dog\na,0,1\nb,1,0\n")
    assert (table.has_header, table.text(0)) == (True, ["a", "b"])


def test_one_column_keeps_its_spaces(tmp_path):
    assert rows_of(written(tmp_path, "label\nred fox\nsea lion\n")) == [["red fox"], ["sea lion"]]


def test_a_repeated_header_is_no_row(tmp_path):
    table = written(tmp_path, "path,label\na,cat\npath,label\nb,dog\n")
    assert table.text(1) == ["cat", "dog"]


def test_a_name_in_brackets_is_no_list(tmp_path):
    table = written(tmp_path, 'label,p\n(1) cat,"[0.25, 0.75]"\n')
    assert not table.holds_lists(0)
    assert table.numbers(1).tolist() == [[0.25, 0.75]]


def test_blank_cells_are_refused_unless_allowed(tmp_path):
    table = written(tmp_path, "path,label\na.jpg,cat\nb.jpg,\n")
    assert table.text(1, allow_blank=True) == ["cat", ""]
    with pytest.raises(InputError, match="'label', data row 2 is empty"):
        table.text(1)


def test_one_hot_columns_are_found_among_others(tmp_path):
    table = written(tmp_path, "path,age,MEL,NV,UNK\na,31,1.0,0.0,0\nb,1,0.0,1.0,0\nc,0,0,,0\n")
    found = table.one_hot(range(5))
    assert (found.columns, found.labels) == ([2, 3, 4], ["MEL", "NV", ""])
    assert table.one_hot([0, 1, 2]) is None


def test_several_labels_on_a_row_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2 has several labels \(cat, dog\)"):
        written(tmp_path, "path,cat,dog\na,1,0\nb,1,1\n").one_hot([1, 2])


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize("content", [b"", b"[\xff\x00"])
def test_an_unreadable_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name, KNOWN)


def test_one_long_cell_does_not_multiply_memory(tmp_path):
    table = written(tmp_path, f"path,label\n{'x' * 2000},a\n" + "b.jpg,a\n" * 20_000)
    tracemalloc.start()
    table.text(0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000
