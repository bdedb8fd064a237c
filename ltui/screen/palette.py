"""Themes, and the style that each role of a drawing has in them."""

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from ltui.draw.glyphs import to_ascii

DARK = Theme(
    "ltui-dark", primary="#5fafff", secondary="#5fd7af", accent="#d787ff", warning="#ffaf5f",
    error="#ff5f87", success="#afd75f", foreground="#dadada", background="#121212",
    surface="#1c1c1c", panel="#303030",
)  # fmt: skip
LIGHT = Theme(
    "ltui-light", primary="#005fd7", secondary="#008787", accent="#8700d7", warning="#d75f00",
    error="#d7005f", success="#5f8700", foreground="#262626", background="#ffffff",
    surface="#eeeeee", panel="#dadada", dark=False,
)  # fmt: skip
"""Every colour is one of xterm's 256, so both look the same without true colour."""

ANSI = {
    "many": "bright_blue", "medium": "cyan", "few": "yellow", "good": "green", "bad": "red",
    "accent": "magenta", "muted": "default", "faint": "bright_black", "frame": "bright_black",
    "text": "default",
}  # fmt: skip
SERIES = ("many", "few", "medium", "accent", "good", "bad")
CLASS_COLOURS = (*SERIES, "#00afd7", "#af8700", "#8787af", "#d7875f")


class Palette(dict[str, Style]):
    """Maps a role to its style."""

    def __init__(self, theme: Theme, *, colour: bool) -> None:
        super().__init__()
        self.colour = colour
        self._colours = ANSI | dict.fromkeys(
            ["back", *(f"{role} tint" for role in SERIES)], "default"
        )
        if not theme.ansi:
            made = theme.to_color_system().generate()
            named = {
                "many": "primary",
                "medium": "secondary",
                "few": "warning",
                "good": "success",
                "bad": "error",
                "accent": "accent",
                "text": "foreground",
                "back": "background",
            }
            colours = {role: Color.parse(made[name]) for role, name in named.items()}
            for role, share in (("muted", 0.62), ("faint", 0.38), ("frame", 0.3)):
                colours[role] = colours["back"].blend(colours["text"], share)
            # As dark as the shade ░ of that colour, for the backgrounds of cells beside it.
            colours |= {
                f"{role} tint": colours["back"].blend(colours[role], 0.25) for role in SERIES
            }
            self._colours = {role: colour.hex6 for role, colour in colours.items()}

    def __missing__(self, role: str) -> Style:
        front, _, back = role.partition(" on ")
        tone = {"title": "text", "cursor": "accent", "alert": "few", "key": "accent"}.get(
            front, front
        )
        colours = [
            self._colours.get(name, name) if self.colour else "default"
            for name in (tone, back or "back")
        ]
        style = Style(
            color=colours[0],
            bgcolor=colours[1],
            bold=tone != front or None,
            reverse=front in ("cursor", "alert") or None,
        )
        # Images bring thousands of roles, each used about once.
        if not back.startswith("#"):
            self[role] = style
        return style


class AsciiFilter(LineFilter):
    """Applied to every widget's lines, Textual's own included."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]
