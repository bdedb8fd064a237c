"""What every widget may ask of the app."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

from textual.app import App
from textual.dom import DOMNode
from textual.filter import LineFilter

from engine.text import printable
from ltui.screen.palette import AsciiFilter, Palette


class ThemedApp(App[None]):
    def __init__(self, *, ascii_only: bool, **options: Any) -> None:
        self.ascii_only = ascii_only
        self._ascii = [AsciiFilter()] if ascii_only else []
        super().__init__(**options)
        self._palettes = lru_cache(
            lambda name: Palette(self.current_theme, colour=not self.no_color)
        )

    @property
    def palette(self) -> Palette:
        return self._palettes(self.theme)

    @property
    def tau(self) -> str:
        return "tau" if self.ascii_only else "τ"

    @property
    def shows_pictures(self) -> bool:
        """Whether the terminal has the characters and colours for real images."""
        return (
            self.palette.colour and not self.ascii_only and self.console.color_system != "standard"
        )

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def tell(self, text: str, *, problem: bool = False) -> None:
        """Show a notification whose text is never read as markup."""
        self.notify(
            printable(text),
            severity="error" if problem else "information",
            markup=False,
            timeout=8 if problem else 4,
        )


def app_of(node: DOMNode) -> ThemedApp:
    return cast(ThemedApp, node.app)
