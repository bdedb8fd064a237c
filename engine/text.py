"""Users' text on its way in and out."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from .errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_list(given: str) -> list[str]:
    """Read items typed as a,b,c, or a file's: a JSON list, or one per line."""
    if len(given) > 4000 or ("," in given and "/" not in given) or not Path(given).is_file():
        if "," not in given:
            raise InputError(f"'{given}' is neither a file nor a list with commas")
        return [item.strip() for item in given.split(",")]
    text = read_text(Path(given)).strip()
    if not text.startswith(("[", "{")):
        lines = text.splitlines() if "\n" in text else text.split(",")
        return [line.strip() for line in lines if line.strip()]
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{given} is not valid JSON: {error}") from None
    if not isinstance(items, list):
        raise InputError(f"{given} must hold a JSON list, in class order")
    return [str(item) for item in items]


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names, with numbers by value: 1, 2, 10."""

    def key(name: str) -> tuple[list[int | str], str]:
        parts = re.split(r"([0-9]+)", name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

    return sorted(names, key=key)


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    unsafe = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in unsafe else c for c in text)


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Write CSV in which a spreadsheet takes no text for a formula."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([cell(v) for v in row] for row in rows)
    return buffer.getvalue()
