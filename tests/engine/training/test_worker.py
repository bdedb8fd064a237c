import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from benchmarks.terminal import LTUI
from engine.api import Analysis
from engine.config.request import resolve
from engine.runs import catalog, control
from tests.helpers import ltui, run_report, wait_until

BUSY = {
    "epochs": 12,
    "ensemble": 2,
    "dropout": 0.1,
    "mc_passes": 2,
    "mixup": 0.2,
    "cutmix": 0.3,
    "sampler": "progressive",
    "translate": 1,
    "patience": 20,
}


def start(name, **options):
    writer = control.create(name, "trained", resolve("digits-lt", None, options))
    return writer.run, control.launch(writer)


def steps_logged(run):
    return sum(len(curves.loss) for curves in run.history().members.values())


def task(run):
    return getattr(run.history().activity, "task", None)


def test_stops_and_kills_anywhere_end_in_the_undisturbed_results():
    calm, calm_worker = start("calm", **BUSY)
    run, worker = start("rough", **BUSY)
    rng, statuses = random.Random(0), []
    points = [
        (signal.SIGTERM, lambda: steps_logged(run) > 10),
        (signal.SIGKILL, lambda: steps_logged(run) > 60),
        (signal.SIGKILL, lambda: task(run) == "Fitting crt"),
        (signal.SIGKILL, lambda: "pass0/test/joint" in run.manifest().arrays),
        (signal.SIGTERM, lambda: steps_logged(run) > 130),
        (signal.SIGKILL, lambda: task(run) == "Scoring methods"),
    ]
    for number, reached in points:
        wait_until(reached)
        time.sleep(rng.uniform(0, 0.02))
        worker.send_signal(number)
        worker.wait(120)
        statuses.append(run.state().status)
        assert Analysis.of_run(run).outputs.labels("val").size, "what was complete still opens"
        with run.events_path.open("a") as log:
            log.write('{"event":"steps","mem')
        worker = control.launch(control.reopen(run))
    assert (worker.wait(120), calm_worker.wait(120)) == (0, 0)
    assert statuses == [
        "stopped" if number == signal.SIGTERM else "interrupted" for number, _ in points
    ]
    assert run_report(run)["rows"] == run_report(calm)["rows"]
    assert [c.loss for c in run.history().members.values()] == [
        c.loss for c in calm.history().members.values()
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")
def test_a_full_disk_interrupts_and_changed_data_is_refused():
    import resource

    rng = np.random.default_rng(0)
    arrays = {
        "x_train": rng.integers(256, size=(90, 8, 8), dtype=np.uint8),
        "y_train": np.arange(90) % 3,
    }
    np.savez("data.npz", **arrays)
    run, worker = start("a", data="data.npz", imbalance=2, epochs=2)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    worker.wait(120)
    assert run.state().status == "interrupted"
    np.savez("data.npz", **arrays | {"y_train": arrays["y_train"][::-1]})
    assert "has changed" in ltui("resume", "a", status=2).stderr
    np.savez("data.npz", **arrays)
    assert "joint" in ltui("resume", "a", "--headless").stdout


@pytest.mark.parametrize("how", ["interrupt", "stop"])
def test_a_headless_run_stops_cleanly(how):
    bystander = subprocess.Popen(["sleep", "60"])
    command = [LTUI, "run", "--headless", "--name", "a", "--epochs", "5000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: catalog.entries() and steps_logged(catalog.find("a")) > 20)
        run = catalog.find("a")
        process.send_signal(signal.SIGINT) if how == "interrupt" else ltui("stop", "a")
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert (process.returncode, run.state().status, bystander.poll()) == (130, "stopped", None)
    bystander.kill()
    bystander.wait(120)
    with pytest.raises(ProcessLookupError):
        os.kill(run.manifest().pid, 0)
    assert "results so far" in ltui("report", "a").stdout


@pytest.mark.parametrize("goal", ["balanced-accuracy", "macro-f1"])
def test_early_stopping_keeps_the_best_epoch_for_the_goal(goal):
    run, worker = start("a", goal=goal, epochs=300, patience=3, schedule="constant")
    worker.wait(120)
    scores = [point.goal for point in run.history().members[0].validation]
    assert len(scores) == np.argmax(scores) + 4
    assert run_report(run, "val")["as_trained"][goal.replace("-", "_")] == pytest.approx(
        max(scores), abs=1e-4
    )
