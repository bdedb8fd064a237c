"""Every key, on every tab, of every kind of run, in a seeded order and at changing sizes."""

import random

import pytest

from engine.config.request import resolve
from engine.runs import control
from ltui.screen.screens.run import TABS
from tests.helpers import long_tailed, saved_run, wait_until
from tests.screen.driving import opened, settle, tap, text

LEAVING = ("quit", "leave", "tab(", "next_tab", "command_palette")


def failed_run():
    with control.create("failed", "trained", {}) as writer:
        writer.set_status("failed", "Boom [/x]")
    return writer.run


KINDS = {
    "failed": failed_run,
    "confidences": lambda: saved_run(
        {"labels": [0, 1, 1], "predictions": [0, 1, 0], "confidences": [0.9, 0.8, 0.6]}
    ),
    "answers": lambda: saved_run({"labels": [0, 1, 1], "predictions": [0, 1, 0]}),
    "one sample": lambda: saved_run(
        {"logits": [[1.0, 0.0]], "labels": [0], "train_counts": [5, 0]}
    ),
    "2 classes": lambda: saved_run(long_tailed(2, features=True)),
    "no weight": lambda: saved_run(
        {k: v for k, v in long_tailed(features=True).items() if k != "weight"}
    ),
    "1000 classes": lambda: saved_run(long_tailed(1000, 1000)),
}


@pytest.fixture
def live():
    writer = control.create("live", "trained", resolve("digits-lt", None, {"epochs": 100_000}))
    with control.launch(writer) as worker:
        wait_until(lambda: writer.run.outputs().splits)
        yield writer.run
        assert worker.poll() is None
        worker.kill()


@pytest.mark.parametrize("kind", [*KINDS, "trained", "live"])
async def test_no_key_or_size_breaks_the_screen(kind, request, monkeypatch):
    monkeypatch.setattr("ltui.screen.tabs.map.UMAP_MINIMUM", 10**9)
    run = KINDS[kind]() if kind in KINDS else request.getfixturevalue(kind)
    rng, ascii_only = random.Random(kind), len(kind) % 2 == 1
    async with opened(run, ascii_only=ascii_only) as pilot:
        app = pilot.app
        for number in rng.sample(range(len(TABS)), len(TABS)):
            await tap(pilot, str(number + 1))
            assert isinstance(app.screen.tab, TABS[number])
            # One key for each action that the tab, its slider, the screen and the app define.
            bindings = (bound.binding for bound in app.screen.active_bindings.values())
            keys = {b.action: b.key for b in bindings if not b.action.startswith(LEAVING)}
            for action in rng.sample(sorted(keys), len(keys)):
                await tap(pilot, keys[action])
                if rng.random() < 0.1:
                    odd = rng.randint(1, 70), rng.randint(1, 20)
                    await pilot.resize_terminal(*rng.choice([(80, 24), (200, 60), odd]))
                assert text(pilot).isascii() or not ascii_only
                if action == "export" and kind != "live":
                    await settle(pilot)
                if len(app.screen_stack) > 2 and action not in ("export", "stop"):
                    await tap(pilot, rng.choice(["enter", "down"]))
                while len(app.screen_stack) > 2:
                    await tap(pilot, "escape")
        assert app.screen.session.workers.problem is None
