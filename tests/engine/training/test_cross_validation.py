"""Whole runs on a frozen backbone."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from engine.analysis import keys
from engine.analysis.keys import MODEL
from engine.api import Analysis
from engine.config.request import resolve
from engine.runs import control
from engine.runs.writer import RunWriter
from engine.training.finish import conclude
from engine.training.pipeline import run_model
from engine.training.reporter import Reporter, StoppedError
from tests.engine.data.pictures import bursts, scenes
from tests.helpers import row
from tests.screen.driving import opened, settle


@pytest.fixture(autouse=True)
def _backbone(runs):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), "w.pt")


def tinted(labels, seed=0):
    """Scenes whose brightest channel tells their class."""
    images = scenes(len(labels), np.random.default_rng(seed)) // 2
    images[np.arange(len(labels)), ..., labels % 3] += 100
    return images


def create(name, **options):
    request = {"data": str(Path("data.npz").resolve()), "checkpoint": str(Path("w.pt").resolve())}
    request |= {"model": "timm:test_resnet", "image_size": 32, "epochs": 3, "precision": "fp32"}
    return control.create(name, "trained", request | options)


def finished(name="run", **options):
    with create(name, **options) as writer:
        run_model(Reporter(writer))
        conclude(Reporter(writer))
    return Analysis.of_run(writer.run)


def test_every_inference_and_split_is_scored_by_the_head_that_left_its_fold_out():
    labels = np.repeat(np.arange(4), [40, 20, 1, 9])
    np.savez("data.npz", x=tinted(labels), y=labels)
    options = {"ensemble": 2, "dropout": 0.2, "mc_passes": 2, "known": 3, "folds": 3}
    analysis = finished(sampler="class", loss="balanced-softmax", label_smoothing=0.1, **options)
    outputs, report = analysis.outputs, analysis.report()
    assert (analysis.card.folds, report["train_counts"]) == (3, [40, 20, 1])
    assert report["support"] == [40, 20, 0]
    for member in (MODEL, keys.model(1)):
        weights = np.stack([fold.part(member, "joint", "weight") for fold in outputs.by_fold])
        for split in ("test", "rotate90", "unknown"):
            own = weights[outputs.folds(split)]
            expected = np.einsum("id,icd->ic", outputs.features(split, member), own)
            assert outputs.scores(member, "joint", split) == pytest.approx(expected, abs=1e-4)
    for inference in ("softmax", "mc-dropout", "ensemble"):
        assert row(report, "lda", inference=inference)["accuracy"] > 0.8
    detection = row(report, "joint")["shifts"]["unknown"]["scores"]["nearest-neighbour"]
    assert detection["auroc"] < 0.95, "no image finds itself in train"
    assert len(analysis.run.history().members[0].validation) > 0


def test_bursts_with_random_labels_score_at_chance():
    rng = np.random.default_rng(0)
    images, scene = bursts(100, 3, rng)
    np.savez("data.npz", x=images, y=rng.permutation(100)[scene] % 4)
    report = finished(shifts=("none",)).report()
    assert report["n"] == 300
    # Three standard errors of 100 scenes.
    assert all(abs(each["accuracy"] - 0.25) < 0.13 for each in report["rows"])


def test_a_run_that_stops_among_its_folds_ends_as_a_calm_one(monkeypatch):
    labels = np.arange(60) % 3
    np.savez("data.npz", x=tinted(labels), y=labels)
    calm, progress = finished("calm").outputs, Reporter.progress

    def stopping(self, task, done, total):
        if "fold" in task and done == 2:
            raise StoppedError
        progress(self, task, done, total)

    with create("rough") as writer:
        with monkeypatch.context() as patched:
            patched.setattr(Reporter, "progress", stopping)
            with pytest.raises(StoppedError):
                run_model(Reporter(writer))
        so_far = Analysis.of_run(writer.run)
        assert so_far.report()["n"] == np.sum(calm.folds("test") == 0)
        assert not so_far.outputs.cross_validated
        run_model(Reporter(writer))
    rough = writer.run.outputs()
    assert (rough.scores(MODEL, "joint", "test") == calm.scores(MODEL, "joint", "test")).all()


def test_a_small_validation_set_is_scored_whole():
    labels = np.arange(60) % 3
    held_out = {"x_val": tinted(labels[:30], 1), "y_val": labels[:30]}
    np.savez("data.npz", x_train=tinted(labels), y_train=labels, **held_out)
    report = finished().report()
    assert (report["split"], report["n"]) == ("test", 30)
    assert row(report, "tau-norm")["cross_fitted"]


async def test_a_screen_that_watched_the_training_shows_the_folds(monkeypatch):
    labels, snapshot = np.repeat(np.arange(3), [40, 20, 9]), RunWriter.snapshot
    np.savez("data.npz", x=tinted(labels), y=labels)

    def stopping(self, arrays):
        snapshot(self, arrays)
        raise StoppedError

    with create("watched") as writer:
        with monkeypatch.context() as patched:
            patched.setattr(RunWriter, "snapshot", stopping)
            with pytest.raises(StoppedError):
                run_model(Reporter(writer))
        async with opened(writer.run) as pilot:
            session = pilot.app.screen.session
            assert session.view.split == "val"
            run_model(Reporter(writer))
            conclude(Reporter(writer))
            session.watcher.poll()
            await settle(pilot)
            assert session.view.cross_validated


def test_a_preset_does_not_split_your_own_pool_as_a_paper_would():
    labels = np.repeat(np.arange(3), [40, 20, 9])
    np.savez("data.npz", x=tinted(labels), y=labels)
    preset = resolve("cifar10-lt", None, {"data": "data.npz"})
    assert finished(benchmark=preset["benchmark"]).card.folds == 5
    assert resolve("cifar10-lt", None, {"data": "data.npz", "benchmark": True})["benchmark"]
