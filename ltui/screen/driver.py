"""Textual's link to the terminal, made to suit multiplexers and slow connections."""

import os

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

from ltui.screen.damage import Damage


class _CellParser(XTermParser):
    """Reads the mouse's position as a cell.

    Once a terminal reports its size in band, Textual takes positions for pixels, and divides by
    the size in pixels. Multiplexers give that as 0.
    """

    def parse_mouse_code(self, code: str) -> Message | None:
        self.mouse_pixels = False
        return super().parse_mouse_code(code)


class CellDriver(linux_driver.LinuxDriver):
    """Never asks for the mouse's position in pixels."""

    def run_input_thread(self) -> None:
        # The driver has no other way to be given a parser.
        linux_driver.XTermParser = _CellParser  # type: ignore[attr-defined]
        super().run_input_thread()

    def _enable_mouse_pixels(self) -> None:
        pass


class SparingDriver(CellDriver):
    """Also sends only the cells that change."""

    damage: Damage

    def start_application_mode(self) -> None:
        self.damage = Damage()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        if changed := self.damage.filter(data):
            super().write(changed)

    def process_message(self, message: Message) -> None:
        if isinstance(message, events.Resize):
            self.damage.forget()
        super().process_message(message)


def driver_class() -> type[CellDriver]:
    """The sparing driver, unless $LTUI_FULL_REDRAW asks for Textual's output as it is."""
    return SparingDriver if os.environ.get("LTUI_FULL_REDRAW", "0") in ("", "0") else CellDriver
