"""A run's samples as pictures."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.analysis.outputs import Outputs
from engine.types import Ints, Pixels
from ltui.draw.grid import Grid, clip

LARGEST = 64


def sample_image(outputs: Outputs, split: str, row: int) -> Pixels | None:
    """A sample's thumbnail or, for an imported run, its file if that is on this machine."""
    if (images := outputs.samples(split, "images")) is not None:
        return np.asarray(images[row])
    from engine.data.decode import UNREADABLE, decode
    from engine.geometry import Geometry

    with suppress(*UNREADABLE):
        if (
            outputs.samples(split, "paths") is not None
            and (path := Path(outputs.paths(split, np.array([row]))[0])).is_file()
        ):
            return decode(path, Geometry(LARGEST, LARGEST, 3, LARGEST, draft=True))
    return None


def gallery(
    outputs: Outputs,
    split: str,
    rows: Ints,
    captions: list[str],
    width: int,
    height: int,
    *,
    colour: bool,
) -> Grid:
    """As many of `rows` as fit, each over its caption."""
    from ltui.draw.pictures import picture

    grid = Grid(width, height)
    side = min(2 * (height - 1), width, 32) // 2 * 2
    across = (width + 2) // (side + 2)
    down = max((height + 1) // (side // 2 + 2), 1)
    left = (width + 2 - across * (side + 2)) // 2
    for place, (row, caption) in enumerate(
        zip(rows[: across * down].tolist(), captions, strict=False)
    ):
        if (pixels := sample_image(outputs, split, row)) is None:
            if place:
                continue
            return grid.message(
                f"No pictures. To see them, import {split}_paths with the images on this machine."
            )
        x = left + place % across * (side + 2)
        y = place // across * (side // 2 + 2)
        grid.paste(x, y, picture(pixels, side, colour=colour))
        grid.put(x, y + side // 2, clip(caption, side), "muted" if place else "text")
    return grid
