"""Images in cells."""

import numpy as np
from PIL import Image

from engine.types import Pixels
from ltui.draw.grid import Grid

RAMP = " .:-=+*#%@"


def picture(pixels: Pixels, side: int, *, colour: bool) -> Grid:
    """`side` columns by half as many rows: two pixels a cell, or a character by brightness."""
    grid = Grid(side, side // 2)
    if not grid.height:
        return grid
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    method = Image.Resampling.NEAREST if side >= image.width else Image.Resampling.BOX
    if not colour:
        levels = np.asarray(
            image.convert("L").resize((side, grid.height), Image.Resampling.BOX), float
        )
        levels = (levels - levels.min()) / (np.ptp(levels) or 1) * (len(RAMP) - 1)
        grid.characters = [
            [RAMP[level] for level in row] for row in levels.round().astype(int).tolist()
        ]
        return grid
    # Fewer levels make longer runs of one colour, and so fewer bytes.
    rows = (
        np.asarray(image.convert("RGB").resize((side, 2 * grid.height), method)) & 0xF8
    ).tolist()
    for y in range(grid.height):
        grid.characters[y] = ["▀"] * side
        grid.roles[y] = [
            f"#{bytes(upper).hex()} on #{bytes(lower).hex()}"
            for upper, lower in zip(rows[2 * y], rows[2 * y + 1], strict=True)
        ]
    return grid
