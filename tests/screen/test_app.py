import asyncio

import numpy as np
import pytest

from engine.reporting.records import Diagram
from engine.runs import catalog
from ltui.draw.chart import Series, line_chart
from ltui.draw.reliability import reliability_diagram
from tests.helpers import long_tailed, saved_run
from tests.screen.driving import opened, press, settle, text


async def test_the_run_list_compares_opens_and_deletes():
    for name in ("old", "new"):
        saved_run(long_tailed(), name)
    async with opened(None) as pilot:
        await press(pilot, "space", "space", "c")
        assert "within noise" in text(pilot)
        await press(pilot, "escape", "enter")
        assert pilot.app.screen.session.run.name == "old"
        await press(pilot, "r", "D", "y")
        assert [entry.run.name for entry in catalog.entries()] == ["new"]


async def test_the_form_shows_its_command_and_a_refusal():
    async with opened(None) as pilot:
        await press(pilot, "n", "tab", *"no where", "tab", *"50")
        assert "ltui run --data 'no where' --imbalance 50" in text(pilot)
        await press(pilot, "enter")
        await asyncio.wait_for(pilot.app.workers.wait_for_complete(), 120)
        await settle(pilot)
        assert "no data at 'no where'" in text(pilot)


async def test_help_explains_and_the_palette_runs_commands():
    async with opened(saved_run(long_tailed()), size=(200, 60)) as pilot:
        await press(pilot, "?")
        assert all(
            words in text(pilot)
            for words in ("Expected calibration error", "Slider up", "logit-adjust")
        )
        await press(pilot, "escape")
        next(
            c for c in pilot.app.get_system_commands(pilot.app.screen) if c.title == "Slider up"
        ).callback()
        await pilot.pause()
        await settle(pilot)
        assert "τ = 0.05" in text(pilot)


@pytest.mark.parametrize("log", [False, True])
def test_a_chart_survives_nan_and_spikes(log):
    y = np.r_[np.linspace(2, 1, 50), np.nan, 1e6, np.inf, 0, -1]
    chart = str(line_chart([Series(np.arange(55.0), y, "many")], 40, 8, x_limit=55, log=log))
    assert any("⠁" <= character <= "⣿" for character in chart)


def test_an_empty_bin_has_no_bar_and_a_wrong_one_has():
    diagram = Diagram([0, 0.5, 1], [0, 50], [None, 0.0], [None, 0.9], [None, (0, 0.1)])
    bottom = str(reliability_diagram(diagram, 24, 10)).splitlines()[7]
    assert not set(bottom[4:14]) & set("▁░█")
    assert "▁" in bottom[14:]
