"""A run's model stays the one that it began with, and its paths stay at home."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import timm
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import save_file

from engine.api import Analysis
from engine.config.request import resolve
from engine.errors import InputError
from engine.export.backbones import Backbones
from engine.runs import control
from engine.training import worker
from engine.training.reporter import StoppedError
from tests.engine.models.test_libraries import TINY_VIT, write_clip_repository
from tests.engine.training.in_process import started, worked
from tests.helpers import write_classes

IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def publish(library, folder, seed):
    """Write a model with random weights, as its library does."""
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(seed)
    if library == "clip":
        write_clip_repository(Path(folder))
    elif library == "hf":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY_VIT))
        model.save_pretrained(folder)
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    else:
        model = timm.create_model("test_resnet")
        Path(folder).mkdir(parents=True)
        save_file(model.state_dict(), f"{folder}/model.safetensors")
        settings = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
        Path(folder, "config.json").write_text(json.dumps(settings))


def run_on(model, **options):
    write_classes(Path("data"), {"a": 12, "b": 12})
    quick = {"epochs": 1, "folds": 2, "shifts": "none", "image_size": 32, "precision": "fp32"}
    return started(data="data", model=model, **quick | options)


def features(run):
    assert run.state().error is None
    with torch.no_grad():
        return Backbones(run, "softmax")(IMAGES)


@pytest.mark.parametrize("name", ["timm:local-dir:", "hf:", "clip:local-dir:"])
def test_a_model_from_a_folder_outlives_that_folder(name, monkeypatch, caplog):
    library = name.split(":")[0]
    publish(library, "mine", seed=0)
    run = run_on(f"{name}mine")
    before = features(run)
    shutil.move(run.weights_path("model0"), "kept")
    assert torch.allclose(features(run), before, atol=1e-6), "as the folder itself gives them"

    publish(library, "mine", seed=1)
    monkeypatch.chdir("data")
    with pytest.raises(InputError, match="has changed since this run began"):
        features(run)
    shutil.move("../kept", run.weights_path("model0"))
    shutil.rmtree("../mine")
    caplog.clear()
    assert torch.equal(features(run), before)
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("hf:lab/net", "lab--net"),
        ("timm:hf-hub:lab/net", "lab--net"),
        ("timm:test_resnet.r160_in1k", "timm--test_resnet.r160_in1k"),
    ],
)
def test_a_hubs_model_is_fetched_at_its_revision(name, repository, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached = tmp_path / f"hub/models--{repository}"

    def commit(number):
        publish(name.split(":")[0], cached / "snapshots" / (str(number) * 40), seed=number)
        (cached / "refs").mkdir(exist_ok=True)
        (cached / "refs/main").write_text(str(number) * 40)

    commit(1)
    run = run_on(name)
    before = features(run)
    assert not run.weights_path("model0").exists()
    commit(2)
    assert torch.equal(features(run), before)
    shutil.rmtree(cached / "snapshots" / ("1" * 40))
    with pytest.raises(InputError, match="has changed since this run began"):
        features(run)


def test_a_run_is_not_resumed_on_other_weights(monkeypatch):
    def stop(_):
        raise StoppedError

    publish("timm", "mine", seed=0)
    with monkeypatch.context() as patch:
        patch.setattr(worker, "conclude", stop)
        run = run_on("timm:local-dir:mine")
    publish("timm", "mine", seed=1)
    assert "mine has changed" in worked(control.reopen(run)).state().error
    publish("timm", "mine", seed=0)
    assert worked(control.reopen(run)).state().status == "finished"


def test_a_folder_in_a_file_of_options_is_found_beside_that_file(tmp_path):
    Path("project/net").mkdir(parents=True)
    Path("project/run.toml").write_text('model = "hf:net"')
    assert resolve(None, Path("project/run.toml"), {})["model"] == f"hf:{tmp_path}/project/net"
    assert resolve(None, None, {"model": "hf:lab/net"})["model"] == "hf:lab/net"


@pytest.mark.filterwarnings("ignore:This is clearly worse")
def test_notes_and_exports_hold_no_path_of_this_machine(tmp_path):
    publish("timm", "mine", seed=0)
    write_classes(Path("data"), {"a": 1, "b": 1})
    Path("data/a/broken.jpg").write_text("no picture")
    shutil.copy("data/a/0.png", "data/b/copy.png")
    analysis = Analysis.of_run(run_on("timm:local-dir:mine"))
    notes = " ".join(analysis.report()["notes"])
    assert "a/broken.jpg" in notes
    assert "b/copy.png" in notes
    assert str(tmp_path) not in notes

    analysis.export("m.pt2", classifier="joint")
    with zipfile.ZipFile("m.pt2") as program, safe_open("m.safetensors", "pt") as layer:
        assert json.loads(layer.metadata()["config"])["model"] == "timm:local-dir:mine"
        everything = b"".join(map(program.read, program.namelist()))
    for path in (tmp_path, Path(timm.__file__).parent):
        assert str(path).encode() not in everything


def test_weights_that_are_cut_short_or_gone_are_named():
    publish("timm", "mine", seed=0)
    run = run_on("timm:local-dir:mine", finetune=True, folds=None)
    features(run)
    weights = run.weights_path("model0")
    weights.write_bytes(weights.read_bytes()[:-99])
    with pytest.raises(InputError, match=r"cannot read .*model0\.safetensors"):
        features(run)
    weights.unlink()
    with pytest.raises(InputError, match="No such file"):
        features(run)
