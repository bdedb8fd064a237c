"""The confusion matrix, at any number of classes."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len, set_cell_size

from engine.analysis.confusion import Confusion
from engine.text import printable
from engine.types import Ints
from ltui.draw.glyphs import SHADES
from ltui.draw.grid import Grid, clip, pad

LEVELS = np.array([0, 0.02, 0.08, 0.3])


def confusion_matrix(
    confusion: Confusion,
    names: Sequence[str],
    order: Ints,
    marked: tuple[int | None, int | None],
    width: int,
    height: int,
) -> tuple[Grid, float]:
    """Draw the matrix, with figures where they fit. Also return how many classes share a cell."""
    grid, count = Grid(width, height), len(order)
    gutter = (
        min(max(cell_len(clip(name, 10)) for name in names), max(width - 3 * count - 1, 3)) + 1
        if count < height
        else 5
    )
    size = max(min(count, height - 1, width - gutter), 1)
    wide = max(min((width - gutter) // size, 9), 1)
    tall = min(max((height - 1) // size, 1), 3)
    shares = confusion.shares(order, size)
    band = np.argsort(order) * size // count
    marked_row, marked_column = (None if index is None else int(band[index]) for index in marked)
    for row in range(size):
        y = 1 + row * tall
        if size == count:
            name = names[order[row]]
            grid.put(
                0,
                y + (tall - 1) // 2,
                pad(name, gutter - 1),
                "key" if row == marked_row else "muted",
            )
            grid.put_right(
                gutter + (row + 1) * wide,
                0,
                _heading(name, wide),
                "key" if row == marked_column else "muted",
            )
        for column, share in enumerate(shares[row].tolist()):
            level = int(np.searchsorted(LEVELS, share))
            role = "many" if row == column else ("faint", "muted", "few", "bad", "bad")[level]
            lines = [SHADES[level] * wide] * tall
            if size == count and wide >= 3:
                figure = f"{max(round(100 * share), 1) if share else '·'}"
                lines = [" " * wide] * tall
                lines[(tall - 1) // 2] = figure.center(wide) if wide > 4 else figure.rjust(wide)
                role = f"{role} on {role} tint" if level > 1 else role
            for down, text in enumerate(lines):
                grid.put(
                    gutter + column * wide,
                    y + down,
                    text,
                    "cursor" if (row, column) == (marked_row, marked_column) else role,
                )
    if size < count:
        for x, y, text in (
            (0, 1, "head"),
            (0, size, "tail"),
            (gutter, 0, "head"),
            (gutter + size * wide - 4, 0, "tail"),
        ):
            grid.put(x, y, text, "muted")
    return grid, count / size


def _heading(name: str, wide: int) -> str:
    if wide <= 4:
        return set_cell_size(printable(name), wide - 1).rstrip()
    text = clip(name, wide - 1)
    return text.center(wide - cell_len(text) + len(text))
