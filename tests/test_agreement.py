"""After any keys and commands, every way of asking gives the same shipped model and figures."""

import json
import random

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from typer.testing import CliRunner

from engine.analysis.reliability import reliability
from engine.analysis.shipping import describe
from engine.data.augment import to_float
from engine.errors import InputError
from engine.runs import catalog
from ltui.cli import app
from tests.helpers import ltui
from tests.screen.driving import opened, press, settle, text

LOOKING = ["right", "left", "ctrl+right", "b", "0", "m", "M", "c", "i", "p", "g", "t"]
LOOKING += ["1", "1", "1", "4", "6", "7", "down"]
COMMANDS = [
    "--forget",
    "--goal macro-f1",
    "--goal accuracy --review 0.3",
    "--classifier logit-adjust --tau 0.4",
    "--classifier ncm",
    "--tau 1.5 --calibrator platt",
    "--target-recall 5=0.85 --coverage 0.8",
    "--target-accuracy 0.999",
]


def command(*arguments):
    """In this process, which has torch loaded already."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return done.stdout


def goal_value(goal, labels, answers):
    if goal == "macro-f1":
        return f1_score(labels, answers, average="macro")
    return (accuracy_score if goal == "accuracy" else balanced_accuracy_score)(labels, answers)


def assert_all_agree(header, outputs, folder):
    report = json.loads(command("report", "digits", "--json"))
    shipped, goal = report["shipped"], report["goal"]
    score = shipped[goal.replace("-", "_")]
    assert f"ships {shipped['description']}" in header
    assert f" {100 * score:.1f}, ECE {100 * shipped['ece']:.2f}" in header

    (listed,) = json.loads(command("ls", "--json"))
    figures = ("description", "accuracy", "macro_f1", "ece")
    assert [listed["headline"][key] for key in figures] == [shipped[key] for key in figures]
    assert f"→{100 * score:.1f}" in command("ls")
    for compared in json.loads(command("compare", "digits", "digits", "--json"))["runs"]:
        assert compared["shipped"] == shipped

    command("export", "digits", "-o", folder)
    extra = {"ltui.json": ""}
    model = torch.export.load(f"{folder}/model.pt2", extra_files=extra).module()
    assert json.loads(extra["ltui.json"])["figures"] == listed["headline"]
    exported = model(to_float(torch.tensor(outputs.samples("test", "images"))))
    predicted = json.loads(command("predict", "digits", "images", "--json"))
    labels = outputs.labels("test")
    for answers, confidence in (
        (exported["answer"].numpy(), exported["confidence"].detach().numpy()),
        tuple(np.array([float(p[key]) for p in predicted]) for key in ("class", "confidence")),
    ):
        assert goal_value(goal, labels, answers) == pytest.approx(score)
        assert reliability(confidence, answers == labels).ece == pytest.approx(
            shipped["ece"], abs=2e-3
        )
    assert ("accepted" in exported, "set" in exported) == (
        "accepted" in predicted[0],
        "set" in predicted[0],
    )


@pytest.mark.parametrize("seed", range(2))
async def test_header_ls_compare_report_predict_and_export_agree(tmp_path, seed):
    ltui("run", "--name", "digits", "--epochs", "6", "--no-shift-average")
    trained = catalog.find("digits")
    rng, outputs = random.Random(seed), trained.outputs()
    (tmp_path / "images").mkdir()
    for index, pixels in enumerate(outputs.samples("test", "images")):
        Image.fromarray(pixels[..., 0]).save(f"images/{index:04}.png")
    descriptions = set()
    async with opened(trained, size=(240, 30)) as pilot:
        session = pilot.app.screen.session
        for step in range(4):
            before = trained.choice()
            await press(pilot, *rng.choices(LOOKING, k=8))
            assert trained.choice() == before, "looking is not choosing"
            if step % 2 == seed % 2:
                await press(pilot, "K")
                if trained.choice() != before:
                    view = session.view
                    assert session.shipped.current.description == describe(
                        view.method, view.targets
                    )
            else:
                try:
                    command("choose", "digits", *rng.choice(COMMANDS).split())
                except InputError:
                    assert trained.choice() == before, "a refusal changes nothing"
                session.watcher.poll()
                await settle(pilot)
            descriptions.add(session.shipped.current.description)
            assert_all_agree(text(pilot).splitlines()[1], outputs, f"export{step}")
    assert len(descriptions) > 1
