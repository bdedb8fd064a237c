"""Whole runs on data that would flatter a careless split."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from engine.analysis import keys
from engine.config.request import resolve
from engine.models.network import Extractor
from engine.runs import control
from engine.training.pipeline import run_model
from engine.training.prepare import prepare
from engine.training.reporter import Reporter
from tests.engine.data.pictures import bursts, scenes

FROZEN = {"model": "timm:test_resnet", "checkpoint": "w.pt", "image_size": 32, "epochs": 1}


def work(stage, name, kind="trained", **options):
    with control.create(name, kind, resolve(None, None, options)) as writer:
        return stage(Reporter(writer)), writer.run


def save(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def test_no_burst_is_divided_and_the_run_keeps_its_groups():
    rng = np.random.default_rng(0)
    images, scene = bursts(100, 3, rng)
    np.savez("data.npz", x_train=images, y_train=rng.integers(4, size=100)[scene])
    job, run = work(prepare, "a", data="data.npz")
    assert sum(len(set(scene[rows])) for rows in job.splits.rows.values()) == 100
    groups = run.outputs().samples("test", "groups")
    assert (np.unique(groups, return_counts=True)[1] == 3).all()


def test_a_copy_in_another_format_is_left_out_and_a_moved_one_is_marked():
    images = scenes(90, np.random.default_rng(0))
    for row, image in enumerate(images):
        save(f"data/{('train', 'val', 'test')[row // 30]}/{row % 2}/{row}.png", image)
    save("data/test/0/same.bmp", images[0])
    save("data/test/0/moved.png", np.roll(images[2], 1, axis=0))
    _, run = work(prepare, "a", data="data")
    outputs = run.outputs()
    names = np.array([Path(path).name for path in outputs.samples("test", "paths")])
    assert len(names) == 31
    assert names[outputs.samples("test", "near_copies")].tolist() == ["moved.png"]
    assert any("exact copies" in note and "same.bmp" in note for note in run.data().notes)


def write_list(rows):
    with open("list.csv", "w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "light", "patient"), *rows])


def test_a_changed_list_keeps_its_columns_and_extracts_only_new_images(monkeypatch):
    torch.save(timm.create_model("test_resnet").state_dict(), "w.pt")
    rows = [(f"{n}.png", "ab"[n % 2], "day", f"p{n // 4}") for n in range(65)]
    for (path, *_), image in zip(rows, scenes(65, np.random.default_rng(0)), strict=True):
        save(path, image)
    seen, forward = [], Extractor.forward
    monkeypatch.setattr(Extractor, "forward", lambda *a: seen.append(len(a[1])) or forward(*a))
    options = FROZEN | {"data": "list.csv", "shifts": "none"}
    write_list(rows[:60])
    _, first = work(run_model, "a", **options)
    assert sum(seen) == 60

    shutil.move("0.png", "renamed.png")
    write_list([("renamed.png", "b", "night", "p0"), *rows[1:]])
    _, run = work(run_model, "b", **options)
    assert sum(seen) == 65
    card, arrays = run.data(), run.outputs().arrays
    assert (card.columns, card.group_by) == (["light", "patient"], "patient")
    for path, patient in zip(arrays["test/paths"], arrays[keys.column("test", 1)], strict=True):
        assert (Path(path).stem, patient) == (
            "renamed",
            "p0",
        ) or patient == f"p{int(Path(path).stem) // 4}"
    old = np.isin(arrays["test/identities"], first.outputs().samples("test", "identities"))
    assert (run.outputs().features("test")[old] == first.outputs().features("test")).all()

    work(run_model, "c", **options | {"interpolation": "nearest"})
    assert sum(seen) == 130


@pytest.mark.parametrize(("kind", "whole"), [("trained", True), ("evaluated", False)])
def test_training_sees_the_edges_and_eval_says_what_its_crop_removes(kind, whole):
    torch.save(timm.create_model("test_resnet", num_classes=2).state_dict(), "w.pt")
    for row, image in enumerate(scenes(30, np.random.default_rng(0), side=128)[:, :64] // 2):
        image[:, :12] = 255
        save(f"data/{row % 2}/{row}.png", image)
    options = FROZEN if whole else FROZEN | {"crop": 1.0}
    job, run = work(prepare, "a", kind, data="data", **options)
    assert (job.read(job.splits.rows["test"]).max() == 255) == whole
    assert any("crop removes 50%" in note for note in run.data().notes) != whole


def test_shifts_of_one_pool_are_scored_on_a_sample(monkeypatch):
    monkeypatch.setattr("engine.training.job.SHIFTED_SAMPLE", 5)
    np.savez("data.npz", x_train=scenes(90, np.random.default_rng(0), 8), y_train=np.arange(90) % 2)
    outputs = work(run_model, "a", data="data.npz", epochs=1, widths="4")[1].outputs()
    assert len(outputs.features("rotate90")) == len(outputs.labels("rotate90")) == 5
    assert set(outputs.samples("rotate90", "paths")) < set(outputs.samples("test", "paths"))
