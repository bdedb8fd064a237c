import csv
import io
import json
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.decision import Decision
from engine.analysis.method import Method
from engine.analysis.shipping import Choice
from engine.analysis.targets import Target
from engine.api import Analysis, analyse
from engine.data.augment import to_float
from engine.errors import InputError
from engine.export.graph import Graph
from tests.helpers import evaluator_of, long_tailed, ltui, report, row, write_classes

METHODS = [
    *(Method(classifier=name, calibrator="prior") for name in CLASSIFIERS),
    Method("softmax", "lws", "temperature"),
    Method("softmax", "crt", "vector"),
    Method("softmax", "tau-norm", "isotonic"),
    Method("ensemble", "tau-norm", "prior"),
    Method("ensemble", "logit-adjust", "platt"),
    Method("ensemble", "lda", "temperature"),  # Its members are certain, and often disagree.
    Method("mc-dropout", "ncm", "temperature"),
]


def assert_reproduces(answers, probabilities, predictions, labels):
    p, each = np.asarray(probabilities, np.float64), np.arange(len(labels))
    assert (np.asarray(answers) == predictions.answers).all()
    assert p[each, predictions.answers] == pytest.approx(
        predictions.confidence, abs=2e-3 if predictions.nll is None else 2e-5
    )
    assert predictions.nll is None or p[each, labels] == pytest.approx(
        np.exp(-predictions.nll), abs=2e-5
    )


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.label)
def test_the_exported_model_reproduces_the_report(trained, method):
    analysis = Analysis.of_run(trained).choosing(Choice(method, "balanced-accuracy"))
    outputs = analysis.outputs
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        written = analysis.export("m.pt2")
    model = torch.export.load("m.pt2").module().requires_grad_(False)
    images = to_float(torch.tensor(outputs.arrays["test/images"]))
    expected, labels = analysis.evaluator.predictions(method, "test"), outputs.labels("test")
    found = model(images.contiguous())
    assert list(found) == ["answer", "confidence", "probabilities"]
    assert_reproduces(found["answer"], found["probabilities"], expected, labels)
    assert found["confidence"].numpy() == pytest.approx(expected.confidence, abs=2e-3)
    assert model(images[:1])["probabilities"].shape == (1, 6)
    linear = (
        method.inference == "softmax" and "ncm" not in method.label and expected.nll is not None
    )
    assert len(written) == 1 + linear
    if linear:
        layer = torch.nn.Linear(outputs.features("test").shape[1], 6).requires_grad_(False)
        layer.load_state_dict(load_file("m.safetensors"))
        with safe_open("m.safetensors", "pt") as file:
            scale, shift = (
                torch.tensor(json.loads(file.metadata()[f"probability_{name}"]))
                for name in ("scale", "shift")
            )
        logits = layer(torch.tensor(outputs.features("test")))
        assert_reproduces(logits.argmax(1), (logits * scale + shift).softmax(1), expected, labels)


@pytest.mark.parametrize(
    "calibrator", ["none", "temperature", "vector", "isotonic", "platt", "prior"]
)
@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_the_graph_is_the_predictor(calibrator):
    arrays = long_tailed(samples=3000, bias=True)
    predictor = analyse(arrays).predictor(
        classifier="tau-norm",
        calibrator=calibrator,
        target_recall={"9": 0.95, "8": 0.9},
        target_precision={"0": 0.9},
        review=0.2,
        coverage=0.95,
    )
    z = arrays["test_logits"]
    found, decided = Graph(predictor)(torch.tensor(z)), predictor.decide(z)
    assert found["probabilities"].numpy() == pytest.approx(predictor.probabilities(z), abs=1e-3)
    assert (decided.answer != replace(predictor, decision=Decision()).decide(z).answer).sum() > 20
    assert (found["answer"].numpy() == decided.answer).all()
    assert (found["accepted"].numpy() == decided.accepted).all()
    assert (found["set"].numpy() == decided.sets).all()
    assert {buffer.dtype for buffer in Graph(predictor).buffers()}.isdisjoint([torch.float64])


@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_thresholds_that_float32_cannot_hold():
    arrays = long_tailed(samples=3000)
    arrays |= {key: 30 * arrays[key] for key in ("val_logits", "test_logits")}
    targets = {"target_recall": {"9": 0.95}, "review": 0.2, "coverage": 0.97}
    predictor = analyse(arrays).predictor(classifier="joint", calibrator="none", **targets)
    assert predictor.decision.claims[0].probability < 1e-46
    z = arrays["test_logits"]
    found, decided = Graph(predictor)(torch.tensor(z)), predictor.decide(z)
    assert (found["answer"].numpy() == decided.answer).all()
    assert (found["accepted"].numpy() == decided.accepted).all()
    assert (found["set"].numpy() == decided.sets).all()


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_an_imported_model_takes_what_was_imported(features, classifier):
    arrays = long_tailed(bias=True, features=features)
    predictor = analyse(arrays).predictor(classifier=classifier, calibrator="temperature")
    inputs = arrays["test_features" if features else "test_logits"]
    expected = evaluator_of(arrays).predictions(
        Method("softmax", classifier, "temperature"), "test"
    )
    assert_reproduces(
        predictor.decide(inputs).answer,
        predictor.probabilities(inputs),
        expected,
        arrays["test_labels"],
    )


def test_export_takes_the_saved_choice_and_loads_without_ltui(trained):
    method, targets = Method("softmax", "tau-norm", "temperature", 1.25), (Target("review", 0.2),)
    trained.save_choice(Choice(method, "macro-f1", targets=targets, split="test"))
    ltui("export", "digits", "-o", "out")
    script = """
import sys, torch
sys.modules["engine"] = sys.modules["ltui"] = None
extra = {"ltui.json": ""}
model = torch.export.load("out/model.pt2", extra_files=extra).module()
assert model(torch.rand(7, 1, 8, 8))["probabilities"].sum(1).allclose(torch.ones(7))
print(extra["ltui.json"])
"""
    about = json.loads(subprocess.check_output([sys.executable, "-c", script], timeout=120))
    shipped = report("digits")["shipped"]
    assert (about["classes"], about["tau"]) == (list("012345"), 1.25)
    assert about["threshold"] == shipped["promises"][0]["threshold"]
    assert about["temperature"] == shipped["params"]["temperature"]
    assert about["outputs"] == ["answer", "confidence", "probabilities", "accepted"]
    assert "made on test" in about["chosen_by"]
    with safe_open("out/head.safetensors", "pt") as layer:
        assert json.loads(layer.metadata()["classes"]) == about["classes"]


@pytest.mark.filterwarnings("ignore:This is clearly worse")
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
        "--review",
        0.5,
    ).stdout
    records = list(csv.DictReader(io.StringIO(table)))
    assert [record["class"] for record in records] == ["猫"] * 12 + ["", "'=1+1"]
    assert list(records[0]) == ["path", "class", "confidence", "accepted"]


@pytest.mark.parametrize("calibrator", ["isotonic", "platt"])
@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_a_curve_keeps_the_order_of_all_classes(calibrator):
    arrays = long_tailed()
    z = arrays["test_logits"] / 3
    found = analyse(arrays).predict(z, classifier="joint", calibrator=calibrator)
    ranked = np.take_along_axis(found, np.argsort(z), axis=1)
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert (np.diff(ranked) >= 0).all()
    assert (np.diff(ranked) > 0).mean() > 0.8
    assert (found.argmax(axis=1) == z.argmax(axis=1)).all()
