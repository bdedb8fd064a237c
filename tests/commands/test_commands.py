import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

from engine.analysis.method import Method
from engine.analysis.shipping import Choice
from tests.helpers import long_tailed, ltui, plain_scores, report, row, saved_run

ODD_NAMES = [
    "resnet[seed0]",
    "run[/old]",
    "猫",
    "=1+1",
    "\x1b[31mred",
    "<script>",
    "a|b",
    "$x$",
    "[bold",
    "plain",
]


def test_the_first_ltui_trains_the_embedded_data_and_tau_helps_the_tail():
    Path("engine.py").write_text("raise SystemExit('the user has an engine.py of their own')")
    assert "tau-norm" in ltui().stdout
    results = report("digits-lt")
    assert row(results, "tau-norm")["few"] > row(results)["few"] + 0.03
    assert row(results, "tau-norm")["balanced_accuracy"] > 0.9
    assert (
        row(report("digits-lt", "--tau", 0), "tau-norm")["per_class"] == row(results)["per_class"]
    )
    assert re.search(r"digits-lt +finished", ltui().stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--preset mnist", "choose from: .*mnist-lt"),
        ("--data nowhere", "cifar10"),
        ("--model resnet", "choose from: fastnet"),
        ("--imbalance 500", "class '0' has 100 training images"),
        ("--epochs many", "epochs cannot be 'many'"),
        ("--epoch 3", "--epochs"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_run(runs, flags, message):
    lines = ltui("run", "--headless", *flags.split(), status=2).stderr.splitlines()
    assert len(lines) == 1
    assert re.search(message, lines[0])
    assert not list(runs.glob("*"))


def test_an_unwritable_folder_is_named():
    Path("file").touch()
    assert "cannot write to" in ltui("run", status=2, env={"LTUI_RUNS": "file/runs"}).stderr


def test_a_name_in_use_is_never_overwritten(trained):
    before = trained.manifest()
    assert "digits-2" in ltui("run", "--name", "digits", status=2).stderr
    assert trained.manifest() == before


def test_a_diverged_run_fails_and_says_why():
    done = ltui(
        "run", "--name", "a", "--optimizer", "sgd", "--model", "plain-cnn", "--lr", "1e12", status=1
    )
    assert "diverged" in done.stderr
    assert re.search("a +failed", ltui("ls").stdout)


@pytest.mark.parametrize("shuffled", [False, True])
def test_accuracy_near_chance_is_flagged_as_a_likely_mismatch(shuffled):
    arrays = long_tailed()
    arrays["test_labels"] = (arrays["test_labels"] + shuffled) % 10
    assert ("likely mismatch" in ltui("report", saved_run(arrays).path).stdout) == shuffled


def test_the_json_report_has_the_fixed_shape(trained):
    results = report(trained.path, "--bins", 10)
    assert {"run": "digits", "split": "test", "classes": list("012345")}.items() <= results.items()
    assert len(results["rows"]) == 3 * 7 * 6
    chosen = row(results, "tau-norm", "temperature", "ensemble")
    assert chosen["params"].keys() == {"tau", "temperature"}
    assert len(chosen["reliability"]["count"]) == 10
    assert list(chosen["shifts"]) == ["unknown", "rotate90", "noise0.2"]
    assert chosen["shifts"]["rotate90"]["accuracy"] < chosen["accuracy"] - 0.3
    assert chosen["shifts"]["unknown"]["auroc"] > 0.5
    assert len(chosen["shifts"]["unknown"]["scores"]) == 5
    assert sum(r["picked"] for r in results["rows"]) == 1


def test_the_report_uses_the_saved_choice_unless_told_otherwise():
    arrays = long_tailed()
    saved_run(arrays).save_choice(
        Choice(Method(classifier="tau-norm", tau=0.35), "macro-f1", split="test")
    )
    results = report("imported")
    expected = (
        plain_scores(arrays, "test", "tau-norm", 0.35).argmax(1) == arrays["test_labels"]
    ).mean()
    assert row(results, "tau-norm")["accuracy"] == expected
    assert "made on the data that it is scored on" in results["notes"][-1]
    assert row(report("imported", "--tau", 1.234), "tau-norm")["params"] == {"tau": 1.234}


def test_names_stay_text_everywhere():
    name = "=run[/old]\x1b[2J"
    saved_run(long_tailed() | {"classes": np.array(ODD_NAMES)}, name)
    text = (
        ltui("report", name, "--all", "--plots").stdout
        + ltui("ls").stdout
        + ltui("compare", name, name).stdout
    )
    assert "\x1b" not in text
    assert all(odd in text for odd in ODD_NAMES if odd.isprintable())
    assert {cell_len(line) for line in text.splitlines() if line.startswith("│")} == {80}
    assert list(csv.reader(io.StringIO(ltui("report", name, "--format", "csv").stdout)))[1][
        0
    ].startswith("'=run")
    assert r"a\|b" in ltui("report", name, "--format", "md").stdout
    ltui("report", name, "-o", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|https?://", page)
    assert page.count("data:image/svg+xml") == 2


def test_ascii_output_is_ascii(trained):
    assert ltui("report", "digits", "--ascii", "--all").stdout.isascii()


def test_compare_tests_the_gain_only_on_the_same_samples():
    arrays = long_tailed()
    saved_run({key: value for key, value in arrays.items() if "_l" in key}, "plain")
    saved_run(arrays, "corrected")
    saved_run(long_tailed(samples=300), "other")
    gains = [
        r["gain_over_first"]
        for r in json.loads(ltui("compare", "plain", "corrected", "other", "--json").stdout)["runs"]
    ]
    assert (gains[0], gains[1]["within_noise"], gains[2]) == (None, False, None)


def test_the_list_shows_the_same_pick_as_the_report():
    saved_run(long_tailed())
    (listed,) = json.loads(ltui("ls", "--json").stdout)
    pick = next(row for row in report("imported")["rows"] if row["picked"])
    assert pick["classifier"] != "joint"
    assert all(listed["headline"][key] == pick[key] for key in ("classifier", "ece"))


def test_stop_goes_past_a_run_that_has_ended():
    saved_run(long_tailed())
    ltui("run", "--name", "live", "--epochs", 9999, "--detach")
    assert "live: stopped" in ltui("stop", "imported", "live").stderr
    assert "not running" in ltui("stop", "imported", status=2).stderr


def test_a_mistyped_tilde_is_a_path_that_is_not_there():
    assert "no data at '~photos'" in ltui("run", "--data", "~photos", status=2).stderr


def test_runs_are_found_from_another_directory_and_after_copying(tmp_path, monkeypatch):
    monkeypatch.delenv("LTUI_RUNS")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    run = saved_run(long_tailed(), "far")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert report("far")["n"] == 600
    shutil.copytree(run.path, "copy")
    Path("link").symlink_to(run.path)
    ltui("rm", "link")
    Path("saved_runs").mkdir()
    assert str(run.path) in ltui("rm", "far", status=2).stderr, "this is another project now"
    Path("saved_runs").rmdir()
    assert run.path.exists()
    ltui("rm", "far")
    assert not run.path.exists()
    assert report("copy")["n"] == 600


@pytest.mark.parametrize(
    "arguments", [["--help"], ["run", "--help"], ["ls"], ["report", "imported"]]
)
def test_light_commands_never_import_torch(arguments):
    saved_run(long_tailed())
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ltui", *arguments],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    )
    assert " engine" in done.stderr
    assert not re.search(r"\| +(torch|sklearn)\b", done.stderr)


def test_choose_keeps_a_choice_says_what_it_costs_and_refuses_what_cannot_be_promised():
    run = saved_run(long_tailed())
    said = ltui("choose", "imported", "--classifier", "logit-adjust", "--tau", 5).stdout
    assert all(
        words in said for words in ("Ships logit-adjust, τ = 5.00", "clearly worse", "It costs")
    )
    assert "clearly worse" in ltui("ls").stdout
    error = ltui("choose", "imported", "--target-recall", "9=0.99", status=2).stderr
    assert re.search(r"validation has 60 9; a recall of 0.99 needs about 2\d\d", error)
    assert "CLASS=X" in ltui("choose", "imported", "--target-recall", "0.9", status=2).stderr
    assert run.choice().targets == ()
    ltui("choose", "imported", "--forget")
    assert run.choice() is None


def write_sites():
    """A table of predictions whose night rows are mostly wrong."""
    rng = np.random.default_rng(0)
    site, labels = rng.choice(["day", "dusk", "night"], 900), rng.integers(3, size=900)
    answers = np.where(
        rng.random(900) < np.where(site == "night", 0.5, 0.9), labels, (labels + 1) % 3
    )
    rows = (f"{a},{b},{c}" for a, b, c in zip(labels, answers, site, strict=True))
    Path("sites.csv").write_text("\n".join(["label,prediction,site", *rows]))
    return np.mean((answers == labels)[site == "night"])


def test_a_report_by_a_column_points_out_the_worse_slice():
    at_night = write_sites()
    ltui("import", "sites.csv")
    found = report("sites", "--by", "site")["slices"]
    assert [(each["value"], each["accuracy"]) for each in found if each["worse"]] == [
        ("night", at_night)
    ]
    assert (
        "really lower than elsewhere where site is night"
        in ltui("report", "sites", "--by", "site").stdout
    )
    assert "did you mean 'site'" in ltui("report", "sites", "--by", "sites", status=2).stderr
