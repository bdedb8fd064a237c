import json
from pathlib import Path
from statistics import mean, stdev

import pytest

from engine.errors import InputError
from engine.runs import catalog
from engine.sweeps import local, plan
from engine.sweeps.table import Standings
from tests.helpers import ltui, row, run_report
from tests.screen.driving import opened, text

SWEEP = """
epochs = 2
[grid]
cut = [{ imbalance = 10 }, { imbalance = 9999 }]
seed = [0, 1]
[table]
methods = ["crt + temperature"]
"""


async def test_a_sweep_goes_past_failures_and_skips_what_is_finished():
    Path("s.toml").write_text(SWEEP)
    results = json.loads(ltui("sweep", "s.toml", "--json", status=1).stdout)
    runs = [catalog.find(f"s,imbalance=10,seed={seed}") for seed in (0, 1)]
    values = [row(run_report(run), "crt", "temperature")["ece"] for run in runs]
    assert results["rows"][0]["ece"] == pytest.approx({"mean": mean(values), "std": stdev(values)})
    assert stdev(values) > 0
    assert (results["rows"][1]["n"], len(results["problems"])) == (0, 2)

    sweep = plan.read(Path("s.toml"), {})
    async with opened(Standings(sweep)) as pilot:
        assert f"{100 * mean(values):.2f} ± " in text(pilot)
    writers = plan.unfinished(sweep)
    assert [writer.run.name for writer in writers] == [
        "s,imbalance=9999,seed=0",
        "s,imbalance=9999,seed=1",
    ]
    for writer in writers:
        writer.close()
    assert "exists with other options" in ltui("sweep", "s.toml", "--epochs", 3, status=2).stderr

    (runs[1].path / "arrays/test/labels.npy").write_bytes(b"")
    async with opened(Standings(sweep)) as pilot:
        assert "damaged" in text(pilot)
        assert f"{100 * values[0]:.2f}" in text(pilot), "the other members still count"


@pytest.mark.parametrize(
    ("name", "members"),
    [("mnist-samplers", 36), ("mnist-classifiers", 6), ("uncertainty-study", 4), ("model-size", 6)],
)
def test_the_shipped_sweeps_are_valid(name, members):
    assert len(plan.read(plan.locate(name), {}).members) == members


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("epochs = 2", r"needs a \[grid\]"),
        ("[grid]\nsed = [1]", "did you mean 'seed'"),
        ("[grid]\nseed = [1, 1]", "twice"),
        ('[grid]\nseed = [1]\n[table]\nmethods = ["tau_norm"]', "did you mean 'tau-norm'"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(content, message):
    Path("s.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        plan.read(Path("s.toml"), {})


@pytest.mark.parametrize(
    ("gpus", "jobs", "expected"),
    [
        ("", None, [("4", None)] * 2),
        ("", 99, [("1", None)] * 8),
        ("3,5", 99, [("4", "3"), ("4", "5")]),
    ],
)
def test_cores_and_gpus_are_never_oversubscribed(monkeypatch, gpus, jobs, expected):
    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    slots = local.slots(jobs, use_gpus=True)
    assert [
        (slot["OMP_NUM_THREADS"], slot.get("CUDA_VISIBLE_DEVICES")) for slot in slots
    ] == expected


def test_a_flag_never_leaves_a_member_under_a_false_name():
    file = plan.locate("mnist-classifiers")
    assert {m.setting for m in plan.read(file, {"model": "fastnet"}).members} == {"model=fastnet"}
    with pytest.raises(InputError, match="contradict every value of 'network'"):
        plan.read(file, {"model": "resnet32"})
