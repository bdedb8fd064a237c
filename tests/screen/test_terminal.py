import random
import re

import pyte
import pytest

from benchmarks.terminal import Terminal
from engine.runs import catalog
from ltui.screen.damage import Damage
from tests.helpers import long_tailed, ltui, saved_run, wait_until

STYLES = [
    "",
    "31",
    "1;38;5;75;48;5;233",
    "38;2;1;2;3;48;2;4;5;6",
    "38;2;9;9;9;48;2;4;5;6",
    "7;39;49",
    "94;49",
]


@pytest.mark.parametrize("seed", range(5))
def test_sending_only_changes_draws_the_same_screen(seed):
    rng = random.Random(seed)
    damage = Damage()
    screens = [pyte.Screen(60, 4) for _ in range(2)]
    whole, spared = map(pyte.Stream, screens)

    def segment():
        style = rng.choice(STYLES)
        text = "".join(rng.choices(" a█", [5, 1, 5], k=rng.randint(1, 16)))
        return f"\x1b[{style}m{text}\x1b[0m" if style else text

    def looks(cell):
        return (" ", cell.bg) if cell.data == " " and not cell.reverse else cell

    for _ in range(200):
        frame = (
            "\n".join(
                f"\x1b[{y};{rng.randint(1, 9)}H{segment()}{segment()}{segment()}" for y in (1, 2, 4)
            )
            + "\x1b[1;1H"
        )
        whole.feed(frame)
        spared.feed(damage.filter(frame))
        assert damage.filter(frame) == ""
        a, b = (
            [[looks(screen.buffer[y][x]) for x in range(60)] for y in range(4)]
            for screen in screens
        )
        assert a == b


def test_training_survives_a_hang_up_and_the_screen_picks_it_up():
    with Terminal("run", "--name", "a", "--epochs", 5000, size=(80, 24)) as terminal:
        terminal.wait_for("best on validation")
        terminal.press("right", "right")
        terminal.wait_for("τ = 0.10")
        terminal.press("K")
        run = catalog.find("a")
        wait_until(run.choice)
        terminal.hang_up()
        terminal.process.wait(20)
    logged = run.history().size
    wait_until(lambda: run.history().size > logged + 1000)
    with Terminal("open", "a") as terminal:
        terminal.wait_for("τ = 0.10")
        terminal.wait_for("● epoch")
        terminal.resize(90, 30)
        terminal.wait_for(lambda text: "q quit" in text.splitlines()[29])
        terminal.press("ctrl+c")
        terminal.wait_for("goes on in the background")
        assert terminal.process.wait(20) == 0
    assert "stopped" in ltui("stop", "a").stderr


def test_a_held_key_ends_at_the_latest_tau_and_an_idle_screen_is_silent():
    with Terminal(
        "open", saved_run(long_tailed(100, 3000)).path, env={"NO_COLOR": "1"}
    ) as terminal:
        terminal.wait_for(lambda text: re.search(r"best on validation \d", text))
        terminal.press(*["right"] * 60, "left")
        terminal.wait_for("τ = 1.95")
        terminal.settle(1)
        assert terminal.receive(1) is None
        assert not re.search(rb"\x1b\[[\d;]*\b(38|48|3[0-7]|9[0-7])(;[\d;]*)?m", terminal.output)
