import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from engine.api import Analysis, InputError
from engine.api.listing import headline_of
from engine.data.augment import to_float
from engine.runs import catalog
from engine.runs.folder import Run
from engine.runs.records import FORMAT
from tests.helpers import ltui

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASED_CLASSIFIERS = ["joint", "crt", "ncm", "tau-norm", "lws", "logit-adjust"]


def copy_of(version, runs):
    return Run(shutil.copytree(FIXTURES / f"format-{version}", runs / "old"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_a_run_of_every_format_opens_whole(runs, version):
    """Each fixture was written by the release of its format, and `expected.json` by its report."""
    run = copy_of(version, runs)
    assert json.loads((run.path / "manifest.json").read_text())["ltui_format"] == version
    analysis = Analysis.of_run(run)
    results = analysis.results()
    found = {r.classifier: r.balanced_accuracy for r in results.rows if r.calibrator == "none"}
    expected = json.loads((run.path / "expected.json").read_text())
    assert [found[name] for name in RELEASED_CLASSIFIERS] == pytest.approx(expected)
    assert results.shipped.description == "tau-norm, τ = 0.50, temperature"
    assert headline_of(catalog.entry(run)).ece == results.shipped.ece
    assert len(run.history().members[0].loss) == 8
    assert analysis.outputs.paths("test", np.array([0]))[0].startswith("test[")

    analysis.export("m.pt2")
    images = to_float(torch.tensor(analysis.outputs.arrays["test/images"]))
    confidence = torch.export.load("m.pt2").module()(images)["confidence"].detach().numpy()
    predictions = analysis.evaluator.predictions(analysis.shipment.method, "test")
    assert confidence == pytest.approx(predictions.confidence, abs=1e-4)


def test_a_format_1_choice_without_a_calibrator_still_ships_with_a_temperature(runs):
    run = copy_of(1, runs)
    edit(run.path / "choice.json", method={"classifier": "crt", "calibrator": "none"})
    assert Analysis.of_run(run).shipment.method.label == "crt + temperature"


@pytest.mark.parametrize("change", ["bias", "threshold"])
@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_a_format_1_choice_whose_meaning_changed_must_be_kept_again(runs, change):
    run = copy_of(1, runs)
    if change == "threshold":
        edit(run.path / "choice.json", threshold=0.8)
    else:
        np.save(run.path / "arrays/model0/heads/joint/bias.npy", np.ones(3, np.float32))
        edit(run.path / "manifest.json", arrays=[*run.manifest().arrays, "model0/heads/joint/bias"])
    assert Analysis.of_run(run).results().shipped.classifier == "tau-norm"
    with pytest.raises(InputError, match=change):
        Analysis.of_run(run).predictor()
    assert "ltui choose old" in ltui("export", "old", "-o", "m.pt2", status=2).stderr
    assert "Ships tau-norm, τ = 0.50" in ltui("choose", "old").stdout
    assert Analysis.of_run(run).predictor()
