import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator, Method
from engine.api import analyse
from engine.data.augment import to_float
from engine.errors import InputError
from engine.export import corrected, files
from engine.reporting.selection import select
from engine.runs.folder import Choice
from tests.helpers import evaluator_of, long_tailed, ltui, report, row, write_classes

METHODS = [
    *(Method(classifier=name, calibrator="temperature") for name in CLASSIFIERS),
    Method("softmax", "crt", "vector"),
    Method("softmax", "tau-norm", "isotonic"),
    Method("ensemble", "tau-norm", "vector"),
    Method("ensemble", "logit-adjust", "platt"),
    Method("mc-dropout", "ncm", "temperature"),
]


def assert_reproduces(probabilities, predictions, labels):
    p = np.asarray(probabilities, np.float64)
    assert (p.argmax(axis=1) == predictions.predicted).all()
    assert p.max(axis=1) == pytest.approx(
        predictions.confidence, abs=2e-3 if predictions.nll is None else 2e-5
    )
    assert predictions.nll is None or p[np.arange(len(p)), labels] == pytest.approx(
        np.exp(-predictions.nll), abs=2e-5
    )


@pytest.mark.parametrize(
    "method", METHODS, ids=lambda m: f"{m.inference}-{m.classifier}-{m.calibrator}"
)
def test_the_exported_model_reproduces_the_report(trained, method):
    outputs = trained.outputs()
    evaluator = Evaluator(outputs)
    selected = select(evaluator, Choice(method, "val"), {})
    written = files.write(
        corrected.for_run(trained, outputs, selected), outputs, selected, Path("m.pt2"), {}
    )
    model = torch.export.load("m.pt2").module().requires_grad_(False)
    images = to_float(torch.tensor(outputs.arrays["test/images"]))
    expected = evaluator.predictions(method, "test")
    labels = outputs.labels("test")
    assert_reproduces(model(images.contiguous()), expected, labels)
    assert model(images[:1]).shape == (1, 6)
    linear = (
        method.inference == "softmax"
        and method.classifier != "ncm"
        and method.calibrator != "isotonic"
    )
    assert len(written) == 1 + linear
    if linear:
        layer = torch.nn.Linear(outputs.features("test").shape[1], 6).requires_grad_(False)
        layer.load_state_dict(load_file("m.safetensors"))
        assert_reproduces(
            layer(torch.tensor(outputs.features("test"))).softmax(1), expected, labels
        )


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
def test_an_imported_model_takes_what_was_imported(features, classifier):
    arrays = long_tailed(bias=True, features=features)
    found = analyse(arrays).predict(
        arrays["test_features" if features else "test_logits"], classifier=classifier
    )
    expected = evaluator_of(arrays).predictions(
        Method("softmax", classifier, "temperature"), "test"
    )
    assert_reproduces(found, expected, arrays["test_labels"])


def test_export_takes_the_saved_choice_and_loads_without_ltui(trained):
    trained.save_choice(
        Choice(Method("softmax", "tau-norm", "temperature", 1.25), "test", threshold=0.8)
    )
    ltui("export", "digits", "-o", "out")
    script = """
import sys, torch
sys.modules["engine"] = sys.modules["ltui"] = None
extra = {"ltui.json": ""}
model = torch.export.load("out/model.pt2", extra_files=extra).module()
assert model(torch.rand(7, 1, 8, 8)).sum(1).allclose(torch.ones(7))
print(extra["ltui.json"])
"""
    about = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert (about["classes"], about["tau"], about["threshold"]) == (list("012345"), 1.25, 0.8)
    assert (
        about["temperature"]
        == row(report("digits"), "tau-norm", "temperature")["params"]["temperature"]
    )
    assert "made on test" in about["chosen_by"]
    with safe_open("out/head.safetensors", "pt") as layer:
        assert json.loads(layer.metadata()["classes"]) == about["classes"]


def test_a_choice_of_tau_alone_leaves_calibrated():
    evaluator = evaluator_of(long_tailed())
    slid = Method("softmax", "tau-norm", tau=1.2)

    def calibrator(choice, **changes):
        selected = select(evaluator, choice, changes)
        assert selected.fitted.tau == 1.2
        return selected.method.calibrator

    assert calibrator(Choice(slid, "val")) == "temperature"
    assert calibrator(Choice(slid, "val"), calibrator="none") == "none"
    assert calibrator(Choice(slid, "val", threshold=0.5)) == "none"


def test_export_overwrites_nothing_and_refuses_what_is_not_linear():
    analysis = analyse(long_tailed(features=True))
    Path("m.safetensors").write_text("precious")
    with pytest.raises(InputError, match="exists"):
        analysis.export("m.pt2", classifier="crt")
    with pytest.raises(InputError, match="not one linear layer"):
        analysis.export("n.safetensors", classifier="ncm")
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_from_a_folder_of_images_to_predictions(tmp_path):
    root = write_classes(
        tmp_path / "data", {"=1+1": 30, "猫": 12, "[red": 8, "alone": 1}, size=(70, 90)
    )
    (root / "猫/broken.jpg").write_bytes(b"not a picture")
    done = ltui("run", "--data", root, "--epochs", 6)
    assert "4 classes" in done.stderr
    assert "broken.jpg (not an image)" in done.stderr
    assert "Training fastnet from scratch" in done.stderr, "no weights can be had offline"
    results = report("data", "--split", "val")
    assert row(results)["per_class"][results["classes"].index("alone")] is None
    table = ltui(
        "predict",
        "data",
        root / "猫",
        root / "=1+1/0.png",
        "--format",
        "csv",
        "--target-accuracy",
        0.9,
    ).stdout
    records = list(csv.DictReader(io.StringIO(table)))
    assert [record["class"] for record in records] == ["猫"] * 12 + ["", "'=1+1"]
    assert list(records[0]) == ["path", "class", "confidence", "accepted"]


@pytest.mark.parametrize("calibrator", ["isotonic", "platt"])
def test_a_curve_keeps_the_order_of_all_classes(calibrator):
    arrays = long_tailed()
    z = arrays["test_logits"] / 3
    found = analyse(arrays).predict(z, classifier="joint", calibrator=calibrator)
    ranked = np.take_along_axis(found, np.argsort(z), axis=1)
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert (np.diff(ranked) >= 0).all()
    assert (np.diff(ranked) > 0).mean() > 0.8
    assert (found.argmax(axis=1) == z.argmax(axis=1)).all()
