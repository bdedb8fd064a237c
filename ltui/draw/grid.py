"""A rectangle of cells, each with a character and a role that a theme turns into a colour."""

from functools import lru_cache
from itertools import groupby, pairwise
from textwrap import wrap

from rich.cells import cell_len, set_cell_size

from engine.text import printable

Span = tuple[str, str]
"""Text and its role. A role is a name, '#rrggbb', or 'ROLE on ROLE'."""


def clip(text: str, width: int) -> str:
    """Make text safe to show, and no wider than `width` cells."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1) + "…" if width > 0 else ""


def pad(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), max(width, 0))


class Grid:
    """Cells to draw on. Drawing outside it is ignored, so that any size is safe."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 0), max(height, 0)
        self.characters = [[" "] * self.width for _ in range(self.height)]
        self.roles = [["text"] * self.width for _ in range(self.height)]

    def put(self, x: int, y: int, text: str, role: str = "text") -> int:
        """Write text, and return the column after it."""
        cells = _cells(text)
        start, end = max(x, 0), min(x + len(cells), self.width)
        if 0 <= y < self.height and start < end:
            row = self.characters[y]
            # A wide character that loses one of its two cells becomes a space.
            if start and not row[start]:
                row[start - 1] = " "
            if end < self.width and not row[end]:
                row[end] = " "
            row[start:end] = cells[start - x : end - x]
            if end - x < len(cells) and not cells[end - x]:
                row[end - 1] = " "
            row[start] = row[start] or " "
            self.roles[y][start:end] = [role] * (end - start)
        return x + len(cells)

    def write(self, x: int, y: int, *spans: Span) -> int:
        for text, role in spans:
            x = self.put(x, y, text, role)
        return x

    def put_right(self, end: int, y: int, text: str, role: str = "text") -> None:
        self.put(end - cell_len(text), y, text, role)

    def paste(self, x: int, y: int, other: "Grid") -> None:
        width = max(min(other.width, self.width - x), 0)
        for row in range(max(-y, 0), min(other.height, self.height - y)):
            self.characters[y + row][x : x + width] = other.characters[row][:width]
            self.roles[y + row][x : x + width] = other.roles[row][:width]

    def message(self, text: str, role: str = "muted", widest: int = 70) -> "Grid":
        """Write wrapped paragraphs in the middle."""
        width = max(min(self.width - 2, widest), 1)
        lines = [line for part in text.split("\n") for line in ["", *wrap(printable(part), width)]][
            1:
        ]
        top = max((self.height - len(lines)) // 2, 0)
        for offset, line in enumerate(lines):
            self.put(max((self.width - cell_len(line)) // 2, 0), top + offset, line, role)
        return self

    def framed(self, title: str, footer: list[Span] | None = None) -> "Grid":
        """The grid in a titled frame, one cell larger on each side."""
        outer = Grid(self.width + 2, self.height + 2)
        outer.put(0, 0, f"╭{'─' * self.width}╮", "frame")
        outer.put(0, self.height + 1, f"╰{'─' * self.width}╯", "frame")
        for y in range(self.height):
            outer.characters[y + 1] = ["│", *self.characters[y], "│"]
            outer.roles[y + 1] = ["frame", *self.roles[y], "frame"]
        if self.width > 3:
            outer.put(1, 0, f" {clip(title, self.width - 2)} ", "title")
        spans = list(footer or [])
        # Colour alone sets legends apart; neighbours of one colour need a dot.
        spans[1:] = [
            (f"· {text}" if role == before else text, role)
            for (_, before), (text, role) in pairwise(spans)
        ]
        while (
            spans
            and (needed := sum(cell_len(printable(text)) + 1 for text, _ in spans) + 1) > self.width
        ):
            spans.pop()
        if spans:
            outer.write(
                self.width + 1 - needed,
                self.height + 1,
                (" ", "frame"),
                *((f"{text} ", role) for text, role in spans),
            )
        return outer

    def lines(self) -> list[list[Span]]:
        """Each row as runs of one role."""
        result = []
        for characters, roles in zip(self.characters, self.roles, strict=True):
            line, x = [], 0
            for role, run in groupby(roles):
                end = x + len(list(run))
                if text := "".join(characters[x:end]):
                    line.append((text, role))
                x = end
            result.append(line)
        return result

    def __str__(self) -> str:
        return "\n".join("".join(row) for row in self.characters)


@lru_cache(1024)  # A plot puts the same few glyphs hundreds of times a frame.
def _cells(text: str) -> list[str]:
    """A wide character is followed by an empty cell; a combining one joins the one before."""
    text = printable(text)
    if cell_len(text) == len(text):
        return list(text)
    cells: list[str] = []
    for character in text:
        if width := cell_len(character):
            cells += [character, *[""] * (width - 1)]
        elif cells and cells[-1] and character != "\N{VARIATION SELECTOR-16}":
            cells[-1] += character
    return cells


def stacked(grids: list[Grid], gap: int = 1) -> Grid:
    whole = Grid(max(grid.width for grid in grids), sum(grid.height + gap for grid in grids) - gap)
    y = 0
    for grid in grids:
        whole.paste(0, y, grid)
        y += grid.height + gap
    return whole
