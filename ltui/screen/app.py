"""The app: its themes, its keys that work everywhere, and the way between screens."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

# Textual reads this on import. At its 60, a frame can wait 16 ms for its turn.
os.environ.setdefault("TEXTUAL_FPS", "240")

from rich.console import RenderableType
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from engine.runs.folder import Run
from ltui.screen.base import ThemedApp
from ltui.screen.driver import driver_class
from ltui.screen.palette import DARK, LIGHT
from ltui.screen.screens.run import RunScreen
from ltui.screen.screens.runs import RunsScreen
from ltui.screen.session import Session

if TYPE_CHECKING:
    from engine.sweeps.table import Standings


class Explorer(ThemedApp):
    CSS_PATH = "styles.tcss"
    TITLE = "ltui"
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help"),
        Binding("d", "switch_theme", "Dark or light"),
        Binding("q", "quit", "Quit; training goes on"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, first: "Run | Standings | None" = None, *, ascii_only: bool = False) -> None:
        """Opens a run or a sweep, or else the list of runs."""
        # Without native colours, Textual turns NO_COLOR into greys, and our defaults into black.
        native = "NO_COLOR" in os.environ or None
        super().__init__(ascii_only=ascii_only, driver_class=driver_class(), ansi_color=native)
        self._first = first
        self.sessions: dict[Run, Session] = {}
        """The latest of each run that was opened."""
        self.animation_level = "none"
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        # With 16 colours or none, the terminal's own are the only ones sure to be legible.
        plain = self.no_color or self.console.color_system == "standard"
        usual = "ansi-dark" if plain else DARK.name
        wanted = os.environ.get("LTUI_THEME", usual)
        self.theme = wanted if wanted in self.available_themes else usual

    def on_mount(self) -> None:
        self.push_screen(
            self._screen_of(self._first) if isinstance(self._first, Run) else RunsScreen()
        )
        if self._first and not isinstance(self._first, Run):
            from ltui.screen.screens.sweep import SweepScreen

            self.push_screen(SweepScreen(self._first))

    def panic(self, *renderables: RenderableType) -> None:
        """End after a crash. Where that was in reading input, Textual would report success."""
        self._return_code = 1
        super().panic(*renderables)

    def on_runs_screen_opened(self, message: RunsScreen.Opened) -> None:
        self.switch_screen(self._screen_of(message.run))

    def _screen_of(self, run: Run) -> RunScreen:
        screen = RunScreen(run)
        self.sessions[run] = screen.session
        return screen

    def on_run_screen_left(self, message: RunScreen.Left) -> None:
        self.switch_screen(RunsScreen(message.run))

    def action_switch_theme(self) -> None:
        dark, light = (
            ("ansi-dark", "ansi-light") if self.current_theme.ansi else (DARK.name, LIGHT.name)
        )
        self.theme = light if self.current_theme.dark else dark

    def action_help(self) -> None:
        from ltui.screen.screens.help import HelpScreen

        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.screen))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """The palette offers every key of the screen, by its description."""
        from ltui.screen.screens.help import described_keys

        for keys, active in described_keys(screen):
            yield SystemCommand(
                active.binding.description,
                keys,
                lambda a=active: self.call_later(self.run_action, a.binding.action, a.node),
            )
        yield SystemCommand("Theme", "Choose among all themes", self.action_change_theme)
