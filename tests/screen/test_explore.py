import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len
from sklearn.neighbors import KNeighborsClassifier

from engine.analysis.evaluation import Method
from engine.reporting.saved import run_report
from engine.runs.folder import Choice
from engine.runs.maps import saved_umap
from tests.commands.test_commands import ODD_NAMES
from tests.helpers import evaluator_of, long_tailed, plain_ece, plain_scores, saved_run
from tests.screen.driving import opened, press, settle, text


@pytest.mark.parametrize(("classes", "samples"), [(10, 600), (1000, 3000)])
async def test_the_slider_shows_the_exact_figures(classes, samples):
    arrays = long_tailed(classes, samples, bias=True)
    async with opened(saved_run(arrays)) as pilot:
        assert "τ = 0.00" in text(pilot)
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
            assert (pilot.app.screen.session.figures.predicted == scores.argmax(1)).all()
            for shown in (
                f"τ = {tau:.2f}",
                f"balanced {100 * (scores.argmax(1) == labels).mean():.1f}",
                f"ECE {plain_ece(scores, labels):.2%}",
            ):
                assert shown in text(pilot)


async def test_the_choice_is_saved_with_its_split_and_can_be_forgotten():
    arrays = long_tailed()
    run = saved_run(arrays)
    best = evaluator_of(arrays).best_tau(Method(classifier="tau-norm"))[0]
    async with opened(run) as pilot:
        await press(pilot, "b", "c", "t")
        assert " TEST " in text(pilot)
    assert run.choice() == Choice(Method("softmax", "tau-norm", "temperature", best), "val"), (
        "a look at test is no choice"
    )
    async with opened(run) as pilot:
        assert f"τ = {best:.2f}" in text(pilot)
        await press(pilot, "t", "right")
    assert run.choice().split == "test"
    async with opened(run) as pilot:
        await press(pilot, "u", "w", "w", "4", "0")
    assert run.choice() is None


async def test_the_temperature_is_refitted_for_each_tau_and_slides_where_there_is_no_tau():
    arrays = long_tailed()
    async with opened(saved_run(arrays)) as pilot:
        session = pilot.app.screen.session
        await press(pilot, "c", "ctrl+right")
        expected = (
            evaluator_of(arrays)
            .fit(Method("softmax", "tau-norm", "temperature", 0.25))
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
        await pilot.click(slider, offset=(slider._span[1], 0))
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
        assert (np.diff(tab.session.figures.accuracy.per_class[tab.shown_classes()]) >= 0).all()
        await press(pilot, "/", "[", "enter")
        assert sorted(tab.shown_classes()) == [0, 1, 4, 8]


async def test_a_row_of_methods_opens_in_explore(trained):
    async with opened(trained) as pilot:
        await press(pilot, "3", "right", "right")
        rows = pilot.app.screen.tab.sorted_rows()
        assert len(rows) == 3 * 6 * 5
        assert rows[0]["balanced_accuracy"] == max(row["balanced_accuracy"] for row in rows)
        await press(pilot, "enter")
        assert pilot.app.screen.session.figures.accuracy.balanced == rows[0]["balanced_accuracy"]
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


async def test_the_threshold_moves_and_is_saved(trained):
    async with opened(trained) as pilot:
        await press(pilot, "4", "down", "b")
        assert all(
            word in text(pilot)
            for word in ("rotate90", "unknown", "ensemble", "mc-dropout", "nearest-neighbour")
        )
        slider = pilot.app.screen.tab.slider
        kept = slider.selection()
        assert kept.accuracy >= 0.99
        await press(pilot, "left")
        assert slider.selection().coverage < kept.coverage
    assert trained.choice().threshold > kept.threshold
    assert run_report(trained, "val")["choice"]["coverage"] == pytest.approx(
        slider.selection().coverage
    )


async def test_the_map_shows_pca_until_umap_is_computed_and_kept(trained):
    async with opened(trained) as pilot:
        await pilot.press("5")
        while not pilot.app.screen.tab.plane:
            await pilot.pause(0.01)
        assert "PCA, while UMAP" in text(pilot)
        await press(pilot, "v", "v")
        plane = pilot.app.screen.tab.plane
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
            ("1", "Only confidences"),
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
        pilot.app.screen.session.poll()
        await press(pilot, "right")
        assert pilot.app.screen.session.state["status"] == "foreign"
