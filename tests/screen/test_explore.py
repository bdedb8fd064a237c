import asyncio
import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len
from safetensors import safe_open
from scipy.special import softmax
from sklearn.metrics import average_precision_score, precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier

from engine.analysis.method import Method, Scoring
from engine.analysis.shipping import Choice
from engine.analysis.tally import GOALS
from engine.analysis.targets import Target
from engine.api import Analysis
from engine.runs import catalog
from engine.runs.maps import saved_umap
from tests.commands.test_commands import ODD_NAMES, write_sites
from tests.helpers import (
    evaluator_of,
    long_tailed,
    ltui,
    plain_ece,
    plain_scores,
    run_report,
    saved_run,
)
from tests.screen.driving import opened, press, settle, text


@pytest.mark.parametrize(("classes", "samples"), [(10, 600), (1000, 3000)])
async def test_the_slider_shows_the_exact_figures(classes, samples):
    arrays = long_tailed(classes, samples, bias=True)
    async with opened(saved_run(arrays)) as pilot:
        assert all(words in text(pilot) for words in ("τ = 0.00", "as trained"))
        await press(pilot, "c", "C")
        for keys, tau in (
            (["left"], 0),
            (["right"] * 3, 0.15),
            (["comma"], 0.14),
            (["ctrl+right"], 0.39),
            (["=", *"1,7", "enter"], 1.7),
        ):
            await press(pilot, *keys)
            scores = plain_scores(arrays, "val", "tau-norm", tau)
            labels = arrays["val_labels"]
            assert (pilot.app.screen.session.figures.answers == scores.argmax(1)).all()
            for shown in (
                f"τ = {tau:.2f}",
                f"balanced {100 * (scores.argmax(1) == labels).mean():.1f}",
                f"ECE {plain_ece(scores, labels):.2%}",
            ):
                assert shown in text(pilot)


async def test_only_the_keep_key_chooses_and_the_choice_can_be_forgotten():
    arrays = long_tailed()
    run = saved_run(arrays)
    best = evaluator_of(arrays).fitter.best_tau(Method(classifier="tau-norm")).tau
    async with opened(run) as pilot:
        await press(pilot, "right", "left", "m", "4", "b", "0", "1", "M", "g", "g", "g", "b")
        await press(pilot, "right")
        assert run.choice() is None
        assert pilot.app.screen.session.unkept().method.tau > best
        await press(pilot, "b", "K", "t")
        assert all(words in text(pilot) for words in (" TEST ", "(your choice)", "✓ on screen"))
        assert pilot.app.screen.session.unkept() is None
    assert run.choice() == Choice(
        Method("softmax", "tau-norm", "prior", best), "macro-f1", split="val"
    )
    async with opened(run) as pilot:
        assert f" τ = {best:.2f}  " in text(pilot)
        await press(pilot, "t", "right", "K")
        assert run.choice().split == "test"
        await press(pilot, "u")
        assert all(words in text(pilot) for words in ("τ = 0.00", "(the pick)"))
    assert run.choice() is None


async def test_export_asks_which_model_and_writes_that_one():
    run = saved_run(long_tailed())
    pick = run_report(run, "val")["shipped"]
    async with opened(run) as pilot:
        await press(pilot, "ctrl+right", "e")
        figures = pilot.app.screen_stack[1].session.figures
        for score in (pick["macro_f1"], figures.tally.score("macro-f1")):
            assert f"on val: macro-F1 {100 * score:.1f}" in text(pilot)
        await press(pilot, "down", "enter", "enter")
        await asyncio.wait_for(pilot.app.workers.wait_for_complete(), 120)
        await press(pilot, "e")
        assert "Export tau-norm, τ = 0.25, prior. To:" in text(pilot)
    with safe_open("imported.safetensors", "np") as layer:
        assert (layer.metadata()["tau"], run.choice().method.tau) == ("0.25", 0.25)


async def test_the_goal_key_retunes_tau():
    arrays = long_tailed()
    kept = np.arange(600) < 600 - 64 * arrays["val_labels"]
    arrays |= {key: arrays[key][kept] for key in ("val_logits", "val_labels")}
    taus = []
    async with opened(saved_run(arrays)) as pilot:
        await press(pilot, "m", "b")
        for goal in GOALS:
            fitter = evaluator_of(arrays, Scoring(goal)).fitter
            taus.append(fitter.best_tau(Method(classifier="logit-adjust")).tau)
            assert pilot.app.screen.session.view.method.tau == taus[-1]
            await press(pilot, "g")
    assert len(set(taus)) > 1


async def test_the_bars_show_each_figure():
    arrays = long_tailed()
    z, labels = arrays["val_logits"], arrays["val_labels"]
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, z.argmax(1), zero_division=np.nan
    )
    areas = average_precision_score(np.eye(10)[labels], softmax(z.astype(float), 1), average=None)
    async with opened(saved_run(arrays)) as pilot:
        for expected in (recall, precision, f1, areas):
            assert pilot.app.screen.tab.class_figures().value == pytest.approx(
                expected, nan_ok=True
            )
            assert f" {100 * expected[3]:.1f} " in text(pilot)
            await press(pilot, "v")


async def test_the_temperature_is_refitted_for_each_tau_and_slides_where_there_is_no_tau():
    arrays = long_tailed()
    async with opened(saved_run(arrays)) as pilot:
        session = pilot.app.screen.session
        await press(pilot, "c", "ctrl+right")
        expected = (
            evaluator_of(arrays)
            .fitter.fit(Method("softmax", "tau-norm", "temperature", 0.25))
            .calibration.temperature
        )
        assert session.confidence.temperature == expected
        await press(pilot, "M", "=", "2", "enter")
        assert "T = 2.00" in text(pilot)
        assert session.confidence.reliability.ece == pytest.approx(
            plain_ece(arrays["val_logits"].astype(float) / 2, arrays["val_labels"])
        )


async def test_the_mouse_moves_the_slider_and_a_bad_value_is_explained():
    async with opened(saved_run(long_tailed())) as pilot:
        slider = pilot.app.screen.tab.slider
        await pilot.click(slider, offset=(slider._ends[1], 0))
        await settle(pilot)
        assert "τ = 2.00" in text(pilot)
        await press(pilot, "=", "9", "enter")
        assert "between 0 and 8" in text(pilot)


async def test_classes_sort_filter_and_keep_their_names_as_text():
    async with opened(
        saved_run(long_tailed() | {"classes": np.array(ODD_NAMES)}, "run[/old]")
    ) as pilot:
        shown, tab = text(pilot), pilot.app.screen.tab
        assert all(name in shown for name in [*ODD_NAMES[:4], r"\x1b[31mred"])
        assert {cell_len(line) for line in shown.splitlines()} == {120}
        await press(pilot, "s")
        assert (np.diff(tab.session.figures.tally.recall[tab.shown_classes()]) >= 0).all()
        await press(pilot, "/", "[", "enter")
        assert sorted(tab.shown_classes()) == [0, 1, 4, 8]


async def test_a_row_of_methods_opens_in_explore(trained):
    async with opened(trained) as pilot:
        await press(pilot, "3", "right", "right", "right", "right")
        rows = pilot.app.screen.tab.sorted_rows()
        assert len(rows) == 3 * 7 * 6
        assert rows[0].balanced_accuracy == max(row.balanced_accuracy for row in rows)
        await press(pilot, "enter")
        assert (
            pilot.app.screen.session.figures.tally.score("balanced-accuracy")
            == rows[0].balanced_accuracy
        )
        assert "Weight norms" in text(pilot)


async def test_from_a_confused_pair_to_its_samples_as_csv():
    arrays = long_tailed()
    predicted = arrays["val_logits"].argmax(1)
    labels = arrays["val_labels"]
    pairs = np.bincount((10 * labels + predicted)[labels != predicted])
    async with opened(
        saved_run(arrays | {"val_paths": [f"=img{n}.png" for n in range(600)]})
    ) as pilot:
        await press(pilot, "6", "enter", "s", "enter")
    records = list(csv.DictReader(Path("imported-samples.csv").read_text("utf-8-sig").splitlines()))
    assert {(r["label"], r["prediction"]) for r in records} == {tuple(f"{pairs.argmax():02}")}
    assert len(records) == pairs.max()
    assert records[0]["path"] == f"'=img{records[0]['row']}.png"
    confidences = [float(record["confidence"]) for record in records]
    assert confidences == sorted(confidences, reverse=True)


async def test_the_uncertainty_tab_shows_every_input_and_sets_a_target(trained):
    async with opened(trained) as pilot:
        await press(pilot, "4", "down", "b")
        assert all(
            word in text(pilot)
            for word in ("rotate90", "unknown", "ensemble", "mc-dropout", "nearest-neighbour")
        )
        assert "needs about" in text(pilot), "180 samples cannot promise 99%"
        await press(pilot, "K")
        assert trained.choice() is None
        await press(pilot, "=", *"85", "enter", "left", "K")
    assert trained.choice().targets == (Target("accuracy", 0.84),)


async def test_each_target_shows_what_the_report_gives_once_it_is_kept():
    run = saved_run(long_tailed(samples=3000))
    async with opened(run) as pilot:
        await press(pilot, "7", "down", "b", "down", "b", "right", "/", "8", "enter", "b", "K")
        shown = pilot.app.screen.session.promised.current.promises
        assert "false alarms per thousand" in text(pilot)
    assert run.choice().targets == (
        Target("review", 0.1),
        Target("coverage", 0.91),
        Target("recall", 0.9, "8"),
    )
    assert Analysis.of_run(run).results("val").shipped.promises == shown


async def test_a_refused_target_is_dropped_when_the_cursor_leaves_it():
    async with opened(saved_run(long_tailed(samples=300))) as pilot:
        await press(pilot, "7", "=", *"99.9", "enter")
        assert "Refused" in text(pilot)
        await press(pilot, "down", "down", "b")
        assert pilot.app.screen.session.view.targets == (Target("coverage", 0.9),)


async def test_the_map_shows_pca_until_umap_is_computed_and_kept(trained):
    async with opened(trained) as pilot:
        await pilot.press("5")
        async with asyncio.timeout(60):
            while not pilot.app.screen.tab.plane.latest:
                await pilot.pause(0.01)
        assert "PCA, while UMAP" in text(pilot)
        await press(pilot, "v", "v")
        plane = pilot.app.screen.tab.plane.latest
        assert plane.name == "UMAP"
        assert "wrong" in text(pilot)
    assert (saved_umap(trained, "train") == plane.points).all()
    assert (
        KNeighborsClassifier(3).fit(plane.points, plane.labels).score(plane.points, plane.labels)
        > 0.9
    )


async def test_the_map_says_where_it_has_no_scores(monkeypatch):
    monkeypatch.setattr("ltui.screen.tabs.map.UMAP_MINIMUM", 10**9)
    arrays = {key: value for key, value in long_tailed(features=True).items() if key != "weight"}
    async with opened(saved_run(arrays)) as pilot:
        await press(pilot, "5", "v", "v")
        assert "no scores here" in text(pilot)
        await press(pilot, "f")
        assert f"{(arrays['test_logits'].argmax(1) != arrays['test_labels']).sum()} wrong" in text(
            pilot
        )


async def test_views_without_data_say_what_is_missing():
    run = saved_run({"labels": [0, 1, 1], "predictions": [0, 1, 0], "confidences": [0.9, 0.8, 0.6]})
    async with opened(run) as pilot:
        for key, words in (
            ("1", "Only answers"),
            ("2", "ltui run"),
            ("4", "--known"),
            ("5", "needs features"),
        ):
            await press(pilot, key)
            assert words in text(pilot)


async def test_wide_names_label_the_confusion_matrix():
    async with opened(saved_run(long_tailed(3) | {"classes": list("猫犬鳥")})) as pilot:
        await press(pilot, "6")
        assert any(all(name in line for name in "猫犬鳥") for line in text(pilot).splitlines())
        assert "│…" not in text(pilot).replace(" ", "")


async def test_the_best_temperature_keeps_a_calibrator_that_builds_on_it():
    arrays = long_tailed()
    async with opened(saved_run({k: arrays[k] for k in ("val_logits", "val_labels")})) as pilot:
        await press(pilot, "c", "c", "b")
        assert pilot.app.screen.session.view.method == Method(calibrator="vector")


async def test_a_run_that_is_deleted_under_the_screen_leaves_it_alive():
    run = saved_run(long_tailed())
    async with opened(run) as pilot:
        shutil.rmtree(run.path)
        pilot.app.screen.session.watcher.poll()
        await press(pilot, "right")
        assert pilot.app.screen.session.watcher.state.status == "foreign"


async def test_slices_by_a_column_lead_to_their_samples():
    at_night = write_sites()
    ltui("import", "sites.csv")
    async with opened(catalog.find("sites")) as pilot:
        await press(pilot, "6", "v", "v", "v")
        assert re.search(rf"! night .* {100 * at_night:.1f}", text(pilot))
        await press(pilot, "enter")
        assert "site is night" in text(pilot)
