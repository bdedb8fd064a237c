"""Whole runs of trained models: evaluated, frozen and fine-tuned."""

import json
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file

from engine.config.evaluations import plan
from engine.errors import InputError
from engine.models.network import Extractor
from engine.runs import catalog, control
from engine.training.pipeline import run_model
from engine.training.prepare import prepare
from engine.training.reporter import Reporter, StoppedError
from tests.helpers import ltui, report, row, write_classes

OWN_MODEL = """
from torch import nn

class Flatten(nn.Module):
    def forward(self, x):
        return x.view(x.size(0), -1)

def make(num_classes=2):
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2), Flatten()]
    return nn.Sequential(*layers, nn.Linear(32, num_classes))
"""


def test_the_papers_preset_has_its_four_models_and_crop():
    evaluations = plan("beyond-accuracy", [], ["a", "b"], {})
    assert len({evaluation.stem for evaluation in evaluations}) == 8
    assert evaluations[0].request["crop"] == 224 / 256
    assert evaluations[3].published["ImageNet-R"] == {"accuracy": 0.778, "ece": 0.073}


def test_the_users_own_model_is_tuned_in_one_command_and_never_run_unasked(tmp_path):
    Path("mine.py").write_text(OWN_MODEL)
    scope = {}
    exec(OWN_MODEL, scope)
    model = scope["make"](3).eval()
    torch.save({"model": model.state_dict()}, "w.pt")
    write_classes(tmp_path / "data/train", {"a": 20, "b": 6, "c": 2})
    write_classes(tmp_path / "data/val", {"a": 5, "b": 5, "c": 5})
    ltui("eval", "--model", "mine:make", "--checkpoint", "w.pt", "--data", "data", "--name", "a")
    outputs, results = catalog.find("a").outputs(), report("a")
    images = torch.stack(
        [torchvision.transforms.ToTensor()(Image.open(p)) for p in outputs.samples("test", "paths")]
    )
    assert outputs.arrays["model0/test/joint"] == pytest.approx(
        model(images).detach().numpy(), abs=1e-2
    )
    assert results["train_counts"] == [20, 6, 2]
    assert row(results, "ncm")["accuracy"] == 1
    assert ltui("predict", "a", "data/val/b/0.png", "--classifier", "ncm").stdout.split()[-2] == "b"
    stranger = {"XDG_STATE_HOME": str(tmp_path / "someone-else")}
    assert "--model mine:make" in ltui("export", "a", "-o", "m.pt2", status=2, env=stranger).stderr


def test_a_frozen_backbone_trains_only_its_head(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), "w.pt")
    write_classes(tmp_path / "data", {"a": 40, "b": 20})
    flags = [
        "--model",
        "timm:test_resnet",
        "--checkpoint",
        "w.pt",
        "--image-size",
        32,
        "--dropout",
        0.2,
        "--epochs",
        2,
    ]
    said = ltui("run", "--data", "data", *flags, "--cutmix", 0.5).stderr
    assert "frozen" in said
    assert "do nothing for this model and optimiser: cutmix" in said
    saved, start = load_file(catalog.find("data").weights_path("model0")), torch.load("w.pt")
    kept = [name for name in start if not name.startswith("fc.")]
    assert any("running_var" in name for name in kept)
    assert all(torch.equal(saved[f"1.module.{name}"], start[name]) for name in kept)
    assert row(report("data"), "ncm", inference="mc-dropout")["accuracy"] == 1
    answer = json.loads(
        ltui("predict", "data", "data/b/0.png", "--json", "--classifier", "ncm").stdout
    )
    assert answer[0]["class"] == "b"


def test_fine_tuning_changes_the_backbone_and_exports_it(tmp_path):
    start = timm.create_model("test_resnet").state_dict()
    torch.save(start, "w.pt")
    write_classes(tmp_path / "data", {"a": 40, "b": 20})
    flags = "--model timm:test_resnet --checkpoint w.pt --image-size 32 --finetune --shifts none"
    ltui("run", "--data", "data", *flags.split())
    run = catalog.find("data")
    moved = (
        load_file(run.weights_path("model0"))["1.module.conv1.0.weight"] - start["conv1.0.weight"]
    )
    assert 0 < moved.abs().max() < 0.01
    assert run.outputs().shifts == []
    first = run.outputs().paths("test", [0])[0]
    answer = ltui(
        "predict", "data", first, "--json", "--classifier", "joint", "--calibrator", "none"
    )
    logits = torch.tensor(run.outputs().arrays["model0/test/joint"][0])
    assert json.loads(answer.stdout)[0]["confidence"] == pytest.approx(
        logits.softmax(0).max().item(), abs=1e-4
    )


def test_an_interrupted_eval_goes_on_from_its_pieces(tmp_path, monkeypatch):
    torch.save(timm.create_model("test_resnet", num_classes=2).state_dict(), "w.pt")
    write_classes(tmp_path / "data", {"a": 30, "b": 30})
    (evaluation,) = plan(None, ["timm:test_resnet"], ["data"], {"checkpoint": "w.pt"})
    monkeypatch.setattr("engine.training.feature_cache.PIECE_PERIOD", 0)
    scored, forward = [], Extractor.forward

    def counted(self, images):
        scored.append(len(images))
        if len(scored) == 4:
            raise StoppedError
        return forward(self, images)

    monkeypatch.setattr(Extractor, "forward", counted)
    with control.create("rough", "evaluated", evaluation.request) as writer:
        with pytest.raises(StoppedError):
            run_model(Reporter(writer))
        run_model(Reporter(writer))
    assert sum(scored) == 60 + scored[3], "only the batch in hand is done twice"
    with control.create("calm", "evaluated", evaluation.request) as writer:
        run_model(Reporter(writer))
    rough, calm = (catalog.find(name).outputs().features("test") for name in ("rough", "calm"))
    assert (rough == calm).all()
    with control.create("mixed", "evaluated", evaluation.request) as writer:
        prepare(Reporter(writer))
        torch.save(timm.create_model("test_resnet", num_classes=2).state_dict(), "w.pt")
        with pytest.raises(InputError, match=r"w\.pt has changed"):
            run_model(Reporter(writer))
