"""`ltui eval --model run:NAME`, held to what `ltui predict NAME` says of the same files."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from engine.analysis import keys
from engine.analysis.promises import Promises
from engine.api import Analysis
from engine.config.evaluations import plan
from engine.config.request import resolve
from engine.errors import InputError
from engine.export.backbones import Backbones
from engine.export.predict import predict_files
from engine.models.names import TRUSTED
from engine.runs import control
from engine.runs.folder import Run
from engine.training.features import Extraction
from engine.training.new_data import score_new_data
from engine.training.pipeline import run_model
from engine.training.reporter import Reporter, StoppedError
from ltui.commands.evaluate import _located
from tests.helpers import ltui

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"
TINY = {"widths": "4", "epochs": 2, "shifts": "none"}


def write_list(name, count, seed, classes="abc", scale=1):
    """Noisy images whose class shows faintly, four to a patient."""
    rng = np.random.default_rng(seed)
    Path(name).mkdir()
    with open(f"{name}.csv", "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "patient", "light"])
        for row in range(count):
            label = rng.choice(len(classes), p=np.diff(np.linspace(0, 1, len(classes) + 1) ** 0.7))
            pixels = rng.integers(0, 200, (8, 8)) + 45 * (np.arange(8) % 4 == label)
            image = (pixels * scale).astype(np.uint8 if scale == 1 else np.uint16)
            Image.fromarray(image).save(f"{name}/{row}.png")
            rows.writerow([f"{name}/{row}.png", classes[label], f"{name}{row // 4}", row % 2])
    return f"{name}.csv"


def train(name, kind="trained", **options):
    with control.create(name, kind, resolve(None, None, options)) as writer:
        run_model(Reporter(writer))
        writer.finish()
    return Analysis.of_run(writer.run)


def evaluate(earlier, data, name="new", **flags):
    (evaluation,) = plan(None, [f"run:{earlier.run.path}"], [data], flags)
    with control.create(name, "evaluated", evaluation.request) as writer:
        score_new_data(Reporter(writer))
        writer.finish()
    return Analysis.of_run(writer.run)


def assert_as_predicted(earlier, new):
    method, targets = new.shipment.method, new.shipment.targets
    files = [Path(path) for path in new.outputs.samples("test", "paths")]
    backbones = Backbones(earlier.run, earlier.shipment.method.inference)
    predicted = list(predict_files(backbones, earlier.fitted, files))
    promises = Promises(new.evaluator, method)
    decided = promises.decided(targets, "test", promises.decision(targets))
    assert [new.classes[answer] for answer in new.answers()] == [p.class_name for p in predicted]
    assert decided.confidence == pytest.approx([p.confidence for p in predicted], abs=1e-4)
    assert decided.accepted.tolist() == [p.accepted is not False for p in predicted]
    assert new.fitted.to_json() == earlier.fitted.to_json()


def test_it_answers_as_predict_does_whatever_the_new_labels():
    options = TINY | {"ensemble": 2, "dropout": 0.2, "mc_passes": 2, "shift_average": True}
    earlier = train("old", data=write_list("old", 240, 0), **options)
    earlier = earlier.choose(inference="ensemble", classifier="logit-adjust", review=0.4)
    new = evaluate(earlier, write_list("new", 40, 1))
    assert_as_predicted(earlier, new)
    assert len(new.outputs.labels("test")) == 40

    text = Path("new.csv").read_text()
    Path("swapped.csv").write_text(text.replace(",a,", ",B,").replace(",b,", ",a,"))
    earlier = earlier.choose(inference="mc-dropout", classifier="crt", review=0.4)
    swapped = evaluate(earlier, "swapped.csv", "swapped")
    assert (swapped.outputs.labels("test") == np.array([1, 0, 2])[new.outputs.labels("test")]).all()
    assert_as_predicted(earlier, swapped)


@pytest.mark.parametrize("kind", ["trained", "evaluated"])
def test_a_run_with_one_split_keeps_its_cross_fitted_promises(kind):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), "w.pt")
    options = {"model": "timm:test_resnet", "checkpoint": "w.pt", "image_size": 32, "epochs": 2}
    earlier = train("old", kind, data=write_list("old", 160, 0), shifts="none", **options)
    earlier = earlier.choose(classifier="tau-norm", review=0.4)
    Path("w.pt").unlink()
    new = evaluate(earlier, write_list("new", 30, 1))
    assert_as_predicted(earlier, new)
    assert not new.outputs.cross_validated
    chosen_on = earlier.results(earlier.outputs.fit_split).shipped
    assert new.results("val").shipped.ece == chosen_on.ece


def test_copies_are_left_out_strangers_are_unknown_and_columns_stay():
    earlier = train("old", data=write_list("old", 120, 0), **TINY)
    write_list("new", 60, 1, classes="bcz")
    trained, chosen, scored = (
        earlier.outputs.paths(split, [0])[0] for split in ("train", "val", "test")
    )
    patient = earlier.outputs.arrays[keys.column("train", 0)][0]
    with open("new.csv", "a") as file:
        for name, path in {"trained": trained, "chosen": chosen, "scored": scored}.items():
            file.write(f"{shutil.copy(path, f'new/{name}.png')},b,{patient},0\n")
    new = evaluate(earlier, "new.csv")
    with open("new.csv") as file:
        listed = {Path(row["path"]).name: row for row in csv.DictReader(file)}
    test, unknown = (
        [Path(path).name for path in new.outputs.samples(split, "paths")]
        for split in ("test", "unknown")
    )
    assert listed.keys() - {*test, *unknown} == {"trained.png", "chosen.png"}
    assert {listed[name]["label"] for name in unknown} == {"z"}
    labels = [new.classes[label] for label in new.outputs.labels("test")]
    assert labels == [listed[name]["label"] for name in test]
    assert (new.card.columns, new.card.group_by) == (["patient", "light"], "patient")
    patients = new.outputs.arrays[keys.column("test", 0)].tolist()
    assert patients == [listed[name]["patient"] for name in test]
    assert len(set(new.outputs.samples("test", "groups"))) == len(set(patients))
    assert any(f"1 of {len(test)} test images share a patient" in n for n in new.card.notes)


def test_deep_images_keep_the_scale_that_the_model_was_trained_on():
    earlier = train("old", data=write_list("old", 80, 0, scale=16), **TINY)
    new = evaluate(earlier, write_list("new", 20, 1, scale=8))
    assert new.card.preprocessing.geometry.value_range[1] > 3500
    assert_as_predicted(earlier, new)

    pixels = [np.asarray(Image.open(path)) for path in new.outputs.samples("test", "paths")]
    np.savez("new.npz", x_test=pixels, y_test=np.array(new.classes)[new.outputs.labels("test")])
    from_arrays = evaluate(earlier, "new.npz", "arrays")
    assert from_arrays.outputs.features("test") == pytest.approx(new.outputs.features("test"))


def test_the_command_scores_a_run_of_format_1_and_then_stands_alone(runs):
    earlier = Analysis.of_run(Run(shutil.copytree(FORMAT_1, runs / "old")))
    ltui("eval", "--model", "run:old", "--data", write_list("new", 30, 1, classes="012"))
    new = Analysis.of_run(Run(runs / "old-on-new"))
    assert_as_predicted(earlier, new)
    assert any("any copies of them are scored" in note for note in new.card.notes)
    shutil.rmtree(runs / "old")
    first, *_ = json.loads(ltui("predict", "old-on-new", "new/0.png", "--json").stdout)
    assert first["class"] == new.classes[new.answers()[0]]


def test_what_cannot_be_scored_as_shipped_is_refused(runs):
    earlier = Analysis.of_run(Run(shutil.copytree(FORMAT_1, runs / "old")))
    data = write_list("new", 8, 1)
    with pytest.raises(InputError, match="knows none of the classes"):
        evaluate(earlier, data)
    with pytest.raises(InputError, match="--image-size cannot be set"):
        evaluate(earlier, data, "sized", image_size="16")
    earlier.run.save_choice(replace(earlier.choice, outdated="it is old"))
    with pytest.raises(InputError, match="must be kept again"):
        evaluate(earlier, data, "outdated")


def test_another_users_code_runs_only_once_named_and_a_stopped_run_goes_on(runs, monkeypatch):
    Path("own_net.py").write_text(
        "from torch import nn\n"
        "def make(): return nn.Sequential(nn.Flatten(), nn.Linear(64, 5), nn.Linear(5, 3))"
    )
    monkeypatch.setenv(TRUSTED, f"own_net:make in {Path.cwd()}")
    data = write_list("old", 80, 0)
    earlier = train("old", data=data, model="own_net:make", image_size=8, epochs=1, shifts="none")
    monkeypatch.setenv(TRUSTED, "")
    with pytest.raises(InputError, match="pass --model own_net:make"):
        evaluate(earlier, write_list("new", 12, 1))
    assert list(_located(["run:old", "own_net:make"], has_checkpoint=False)) == [f"run:{runs}/old"]

    (evaluation,) = plan(None, [f"run:{runs}/old"], ["new.csv"], {})
    with control.create("stopped", "evaluated", evaluation.request) as writer:
        with monkeypatch.context() as patch:
            patch.setattr(Extraction, "of_splits", Mock(side_effect=StoppedError))
            with pytest.raises(StoppedError):
                score_new_data(Reporter(writer))
        score_new_data(Reporter(writer))
    assert_as_predicted(earlier, Analysis.of_run(writer.run))
