"""Sends the terminal only the cells that change.

Textual repaints whole lines with every colour spelled out: 20 KB for one step of the slider.
Over SSH that is the delay that the user feels, so its output passes through this filter.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

TOKENS = re.compile(
    r"\x1b\[(\d+);(\d+)H|\x1b\[([\d;]*)m|([^\x1b\n]+)|\n|(\x1b\][^\x1b]*\x1b\\|.)", re.DOTALL
)
FRAME = re.compile(r"\x1b\[\d+;\d+H")
SYNCHRONISED = ("\x1b[?2026h", "\x1b[?2026l")
WHOLE = 12
"""Text up to this long is sent whole: a word costs less than the move into its middle."""

Cell = tuple[str, str]


class Damage:
    """What the terminal shows, as far as it is known."""

    def __init__(self) -> None:
        self._rows: dict[int, list[Cell | None]] = {}

    def forget(self) -> None:
        self._rows = {}

    def filter(self, data: str) -> str:
        if not FRAME.match(data):
            if data not in SYNCHRONISED:
                self.forget()
            return data
        out: list[str] = []
        x = y = 0
        style, pen, cursor = "", "", (-1, -1)
        for row, column, sgr, text, other in TOKENS.findall(data):
            if row:
                x, y = int(column) - 1, int(row) - 1
            elif text:
                size = cell_len(text)
                start, changed = self._changed(x, y, text, size, style)
                if changed:
                    if cursor != (x + start, y):
                        out.append(_move(x + start, y))
                    out += [_restyle(pen, style), changed]
                    pen, cursor = style, (x + start + cell_len(changed), y)
                x += size
            elif other:
                out.append(other)
            elif sgr:
                style = "" if sgr == "0" else sgr
            else:
                x, y = 0, y + 1
        # The last move places the cursor, which input methods follow.
        return "".join([*out, _restyle(pen, ""), _move(x, y)]) if out else ""

    def _changed(self, x: int, y: int, text: str, size: int, style: str) -> tuple[int, str]:
        """The part of `text` that differs from what is there, and its offset."""
        row = self._rows.setdefault(y, [])
        row += [None] * (x + size - len(row))
        if size != len(text) or not (text.isascii() or _all_narrow(text)):
            # Terminals disagree on wide and combining characters, so these are always sent.
            row[x : x + size] = [None] * size
            return 0, text
        # A plain space looks the same in any text colour.
        blank = (" ", _background(style))
        new: list[Cell | None] = [blank if c == " " else (c, style) for c in text]
        old, row[x : x + size] = row[x : x + size], new
        if old == new:
            return 0, ""
        if size <= WHOLE:
            return 0, text
        differing = [index for index in range(size) if old[index] != new[index]]
        return differing[0], text[differing[0] : differing[-1] + 1]


@lru_cache(4096)
def _all_narrow(text: str) -> bool:
    return all(cell_len(character) == 1 for character in set(text))


def _move(x: int, y: int) -> str:
    return f"\x1b[{y + 1};{x + 1}H"


class _Style(NamedTuple):
    attributes: str
    foreground: str
    background: str


@lru_cache(4096)
def _parts(style: str) -> _Style:
    """An SGR string's attributes, foreground and background, in the order that Textual writes."""
    colour = r"(?:{0}8;2;\d+;\d+;\d+|{0}8;5;\d+|{0}[0-79]|{1}[0-7])(?:;|$)"
    pattern = rf"((?:[1-9](?:;|$))*)({colour.format(3, 9)})?({colour.format(4, 10)})?"
    match = re.fullmatch(pattern, style)
    if not match:
        return _Style(style, "", "")
    return _Style(*(part.rstrip(";") for part in match.groups("")))


def _background(style: str) -> str:
    attributes, _, background = _parts(style)
    return background if attributes in ("", "1", "2") else style


@lru_cache(4096)
def _restyle(old: str, new: str) -> str:
    if old == new:
        return ""
    was, now = _parts(old), _parts(new)
    if was.attributes != now.attributes or not (now.foreground and now.background):
        return f"\x1b[0;{new}m" if new else "\x1b[0m"
    changed = (part for part, before in zip(now, was, strict=True) if part != before)
    return f"\x1b[{';'.join(changed)}m"
