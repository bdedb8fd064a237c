"""The real screen as a picture: python -m benchmarks.screenshot RUN FILE.png 120x41 [KEY ...]"""

import sys
from pathlib import Path

import matplotlib
from PIL import Image, ImageColor, ImageDraw, ImageFont

from benchmarks.terminal import Terminal
from ltui.draw.glyphs import BRAILLE, EIGHTHS_HIGH, EIGHTHS_WIDE, SHADES
from ltui.draw.marks import DOT_BITS

WIDTH, HEIGHT = 12, 24
FONTS = Path(matplotlib.get_data_path(), "fonts/ttf")
NAMED = {
    "brown": "#cdcd00",
    "brightbrown": "yellow",
    "brightblue": "#5c8cff",
    "brightblack": "#7f7f7f",
    "green": "#00cd00",
}


def colour(name, default):
    name = NAMED.get(name, name).removeprefix("bright")
    return ImageColor.getrgb(
        default
        if name == "default"
        else name
        if name in ImageColor.colormap or name[0] == "#"
        else f"#{name}"
    )


def picture(screen):
    """Blocks and braille are drawn as shapes, as good terminals do."""
    fonts = [
        ImageFont.truetype(FONTS / f"DejaVuSansMono{weight}.ttf", 20) for weight in ("", "-Bold")
    ]
    image = Image.new("RGB", (screen.columns * WIDTH, screen.lines * HEIGHT))
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            x = column * WIDTH
            y = row * HEIGHT
            front, back = (colour(cell.fg, "#dadada"), colour(cell.bg, "#121212"))[
                :: -1 if cell.reverse else 1
            ]
            right = x + WIDTH - 1
            bottom = y + HEIGHT - 1
            glyph = cell.data[:1] or " "
            draw.rectangle((x, y, right, bottom), back)
            if glyph in SHADES:
                share = SHADES.index(glyph) / 4
                draw.rectangle(
                    (x, y, right, bottom),
                    tuple(round(b + (f - b) * share) for f, b in zip(front, back, strict=True)),
                )
            elif glyph in EIGHTHS_WIDE:
                draw.rectangle(
                    (x, y, x + WIDTH * EIGHTHS_WIDE.index(glyph) // 8 - 1, bottom), front
                )
            elif glyph in EIGHTHS_HIGH:
                draw.rectangle(
                    (x, bottom + 1 - HEIGHT * EIGHTHS_HIGH.index(glyph) // 8, right, bottom), front
                )
            elif glyph == "▀":
                draw.rectangle((x, y, right, y + HEIGHT // 2 - 1), front)
            elif 0 <= ord(glyph) - BRAILLE < 256:
                for down, across in zip(
                    *((ord(glyph) - BRAILLE) & DOT_BITS).nonzero(), strict=True
                ):
                    draw.circle((x + 3 + 6 * across, y + 3 + 6 * down), 1.8, front)
            else:
                draw.text((x, y), glyph, front, fonts[cell.bold])
    return image


if __name__ == "__main__":
    run, target, size, *keys = sys.argv[1:]
    with Terminal("open", run, size=tuple(map(int, size.split("x")))) as terminal:
        terminal.wait_for("balanced")
        for key in keys:
            terminal.settle(1)
            terminal.press(key)
        terminal.settle(1)
        picture(terminal.screen).save(target, optimize=True)
