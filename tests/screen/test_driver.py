import re

import pyte

from benchmarks.terminal import Terminal
from ltui.screen.app import Explorer
from ltui.screen.damage import Damage
from ltui.screen.driver import CellDriver, SparingDriver
from tests.helpers import long_tailed, saved_run
from tests.screen.driving import opened, press

SIZE = (100, 30)


def test_the_mouse_works_where_the_terminal_has_no_size_in_pixels():
    with Terminal("open", saved_run(long_tailed()).path, size=SIZE) as terminal:
        terminal.wait_for("q quit")
        terminal.press("\x1b[?2048;2$y", "\x1b[48;30;100;0;0t", "\x1b[<35;20;10M", "?")
        terminal.wait_for("esc back")
        assert terminal.process.poll() is None
        assert b"\x1b[?1016h" not in terminal.output, "pixels were asked for"


async def test_a_crash_outside_the_apps_own_code_is_a_failure():
    app = Explorer()
    async with app.run_test():
        app.panic("as Textual does when its input thread fails")
    assert app.return_code == 1


def test_the_filter_can_be_turned_off(monkeypatch):
    monkeypatch.delenv("LTUI_FULL_REDRAW", raising=False)
    assert Explorer().driver_class is SparingDriver
    monkeypatch.setenv("LTUI_FULL_REDRAW", "1")
    assert Explorer().driver_class is CellDriver


def looks(screen):
    """Each cell, without the text colour of a plain space."""
    cells = (screen.buffer[y][x] for y in range(screen.lines) for x in range(screen.columns))
    return [c.bg if c.data == " " and not (c.reverse or c.underscore) else c for c in cells]


async def test_the_filter_draws_the_real_apps_frames_as_they_are(monkeypatch):
    frames = []
    monkeypatch.setenv("COLORTERM", "truecolor")
    # Textual draws nothing for an app that it knows to be headless.
    monkeypatch.setattr(Explorer, "is_headless", False)
    monkeypatch.setattr(
        "textual.drivers.headless_driver.HeadlessDriver.write", lambda _, data: frames.append(data)
    )
    async with opened(saved_run(long_tailed(), "猫 [a]"), SIZE) as pilot:
        await press(pilot, "right", "right", "down", "2", "3", "question_mark", "escape", "d")
    assert sum(bool(re.match(r"\x1b\[\d+;\d+H", frame)) for frame in frames) > 8

    whole, spared = pyte.Screen(*SIZE), pyte.Screen(*SIZE)
    whole_stream, spared_stream, damage, sent = pyte.Stream(whole), pyte.Stream(spared), Damage(), 0
    for frame in frames:
        whole_stream.feed(frame)
        spared_stream.feed(changes := damage.filter(frame))
        sent += len(changes)
        assert looks(spared) == looks(whole)
    assert sent < sum(map(len, frames))
