"""`--folds` and `--final`, held to plain runs that are given the same images."""

import csv
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file

from engine.analysis import keys
from engine.analysis.keys import MODEL
from engine.api import Analysis
from engine.config.request import resolve
from engine.errors import InputError
from engine.runs import control
from engine.runs.folder import Run
from engine.training import loop
from engine.training.finish import conclude
from engine.training.pipeline import Stages, run_model
from engine.training.reporter import Reporter, StoppedError
from tests.engine.training.test_new_data import (
    TINY,
    assert_as_predicted,
    evaluate,
    train,
    write_list,
)
from tests.helpers import write_classes

PLAIN = TINY | {"flip": False, "batch_size": 16}


@pytest.fixture
def pool():
    return write_list("pool", 120, 0)


def given(name, **splits):
    """The options of a run that takes these files as these splits."""
    with open("pool.csv") as file:
        label = {Path(row["path"]).name: row["label"] for row in csv.DictReader(file)}
    arrays = {}
    for split, paths in splits.items():
        arrays[f"x_{split}"] = [np.asarray(Image.open(path)) for path in paths]
        arrays[f"y_{split}"] = [label[Path(path).name] for path in paths]
    np.savez(f"{name}.npz", **arrays)
    return {"data": f"{name}.npz", "benchmark": True}


def weights(analysis):
    return load_file(analysis.run.weights_path(MODEL))


def assert_same_arrays(first, second):
    assert first.keys() == second.keys()
    for key in first:
        assert np.array_equal(first[key], second[key]), key


def trained_on_all(paths, **options):
    """A plain run, whose other splits repeat some training images only so as to exist."""
    return train("all", **given("all", train=paths, val=paths[:9], test=paths[9:18]), **options)


def test_each_fold_is_scored_by_a_network_that_never_saw_its_groups(pool):
    options = PLAIN | {"dropout": 0.1, "mc_passes": 2}
    run = train("folds", data=pool, folds=3, **options)
    outputs = run.outputs
    paths, folds = outputs.samples("test", "paths"), outputs.folds("test")
    assert (outputs.cross_validated, run.card.folds, len(paths)) == (True, 3, 120)
    assert len(set(zip(outputs.arrays[keys.column("test", 0)], folds, strict=True))) == 30

    held_out = paths[folds == 1]
    plain = train(
        "1", **given("1", train=paths[folds != 1], val=held_out, test=held_out), **options
    )
    for member, head in [(MODEL, "joint"), (MODEL, "lda"), (keys.dropout_pass(1), "ncm")]:
        expected = plain.outputs.scores(member, head, "test")
        assert outputs.scores(member, head, "test")[folds == 1] == pytest.approx(expected, abs=1e-4)
    assert outputs.by_fold[1].weight_norms() == pytest.approx(plain.outputs.weight_norms())
    assert_same_arrays(weights(run), weights(trained_on_all(paths, **options)))

    run = run.choose(classifier="tau-norm", review=0.4)
    assert_as_predicted(run, evaluate(run, write_list("new", 20, 1)))


def test_folds_from_other_jobs_give_the_same_run_and_a_missing_one_is_made_up(pool, monkeypatch):
    options = PLAIN | {"data": pool, "folds": 2, "ensemble": 2, "shifts": "noise0.1"}
    alone, trainings, trained = train("alone", **options), [], Stages.trained
    with control.create("shared", "trained", resolve(None, None, options)) as writer:
        *parts, lost = control.open_parts(writer)
        for part in parts:
            with part:
                run_model(Reporter(part))
                conclude(Reporter(part))
        with lost:
            lost.set_status("failed")
        monkeypatch.setattr(Stages, "trained", lambda *a: trainings.append(a[1:]) or trained(*a))
        run_model(Reporter(writer))
    assert trainings == [(0, None), (1, None), (1, 1)]
    assert_same_arrays(writer.run.outputs().arrays, alone.outputs.arrays)


def test_a_final_run_has_the_held_out_figures_and_ships_a_model_of_every_image(pool):
    earlier = train("earlier", data=pool, **PLAIN)
    final = train("final", data=pool, final=True, **PLAIN)
    before, after = (
        run.amended(classifier="tau-norm", calibrator="temperature", review=0.6)
        for run in (earlier, final)
    )
    for figure in ("params", "macro_f1", "ece"):
        expected = getattr(before.results().shipped, figure)
        assert getattr(after.results().shipped, figure) == pytest.approx(expected)
    assert after.fitted.decision.threshold == pytest.approx(before.fitted.decision.threshold)
    assert "figures are the earlier, held-out run's" in final.render("md")
    assert not final.outputs.cross_validated
    assert final.results().folds is None

    paths = final.outputs.samples("train", "paths")
    assert len(paths) == sum(final.card.train_counts) == 120
    everything = trained_on_all(paths, **PLAIN)
    assert_same_arrays(weights(final), weights(everything))
    assert np.array_equal(
        after.fitted.members[0].head.weight, everything.outputs.head(MODEL, "joint").weight
    )


def test_a_final_model_stops_where_the_held_out_one_did_best_even_if_resumed(pool, monkeypatch):
    kept, run = [], loop.Training.run

    def interrupted_once(training):
        if len(kept) == 1:
            kept.append(None)
            raise StoppedError
        kept.append(run(training))
        return kept[-1]

    monkeypatch.setattr(loop.Training, "run", interrupted_once)
    request = resolve(
        None, None, PLAIN | {"data": pool, "final": True, "epochs": 30, "patience": 1}
    )
    with control.create("final", "trained", request) as writer:
        with pytest.raises(StoppedError):
            run_model(Reporter(writer))
        live = Analysis.of_run(Run(writer.run.path))
        assert {"tau-norm", "logit-adjust"} < {row.classifier for row in live.results().rows}
        run_model(Reporter(writer))
    goals = [epoch.goal for epoch in writer.run.history().members[0].validation]
    best = np.argmax(goals) + 1
    assert best < len(goals) < 30
    assert kept == [best, None, best, best]


@pytest.mark.parametrize("failures", [1, 3])
def test_a_network_whose_training_went_wrong_is_never_shipped(monkeypatch, failures):
    trained = Stages.trained

    def spoilt(stages, index, fold):
        network = trained(stages, index, fold)
        if fold is None and index < failures:
            network.head.weight.data.neg_()
        return network

    monkeypatch.setattr(Stages, "trained", spoilt)
    write_classes(Path("colours"), {"red": 30, "green": 30}, (8, 8))
    options = PLAIN | {"data": "colours", "folds": 2, "epochs": 6}
    if failures == 3:
        with pytest.raises(loop.DivergedError, match="did worse"):
            train("folds", **options)
    else:
        as_trained = train("folds", **options).results().as_trained
        assert as_trained.train_accuracy > 0.9


def test_a_frozen_backbones_final_heads_have_seen_every_image(pool):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), "w.pt")
    options = {"model": "timm:test_resnet", "checkpoint": "w.pt", "image_size": 32, "epochs": 2}
    options |= {"data": pool, "shifts": "none"}
    earlier = train("earlier", folds=0, **options).outputs
    final = train("final", folds=0, final=True, **options).outputs
    pooled = train("pooled", folds=2, **options).outputs
    for head in ("joint", "lda"):
        assert final.scores(MODEL, head, "test") == pytest.approx(
            earlier.scores(MODEL, head, "test")
        )
    # Each is put on the scale of its own folds.
    ours, theirs = (outputs.head(MODEL, "crt").weight for outputs in (final, pooled))
    assert ours / np.abs(ours).max() == pytest.approx(theirs / np.abs(theirs).max(), abs=1e-5)


def test_a_final_model_is_refused_where_the_choices_would_not_hold():
    with pytest.raises(InputError, match="cannot be cut"):
        train("cut", data="digits", imbalance=10, final=True)
    images = np.random.default_rng(0).integers(0, 255, (200, 8, 8), np.uint8)
    labels = np.arange(100) % 10
    np.savez(
        "d.npz", x_train=images[:100], y_train=labels > 0, x_test=images[100:], y_test=labels % 2
    )
    with pytest.raises(InputError, match="different class shares"):
        train("shifted", data="d.npz", final=True)
