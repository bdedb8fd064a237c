import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.errors import InputError
from engine.runs import catalog, control, liveness
from engine.runs.cache import RunCache
from engine.runs.events import Began, EventLog, History, Stepped
from engine.runs.writer import RunWriter
from tests.helpers import long_tailed, run_report, saved_run


def test_two_writers_never_hold_one_run():
    with control.create("a", "trained", {}) as writer:
        assert writer.run.state().status == "running"
        with pytest.raises(InputError, match="another worker"):
            RunWriter(writer.run)
        with pytest.raises(InputError, match="stop it first"):
            catalog.remove(writer.run)


def test_a_reused_process_id_does_not_keep_a_run_alive():
    with control.create("a", "trained", {}) as writer:
        assert writer.manifest.pid == os.getpid()
        liveness.beat(writer.run.path)
    assert writer.run.state().status == "interrupted"


def test_a_worker_on_another_host_lives_by_its_heartbeat(monkeypatch):
    with control.create("a", "trained", {}) as writer:
        writer.write(replace(writer.manifest, host="elsewhere"))
        liveness.beat(writer.run.path)
    assert writer.run.state().status == "running"
    with pytest.raises(InputError, match="is running"):
        control.reopen(writer.run)
    later = time.time() + liveness.HEARTBEAT_EXPIRY + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert writer.run.state().status == "interrupted"


def test_strange_folders_are_listed_and_break_nothing(runs):
    good = saved_run(long_tailed(), "good")
    (shutil.copytree(good.path, runs / "torn") / "manifest.json").write_text('{"ltui_form')
    (shutil.copytree(good.path, runs / "future") / "manifest.json").write_text(
        '{"ltui_format": 99}'
    )
    (runs / "holiday").mkdir()
    statuses = {entry.run.name: entry.state.status for entry in catalog.entries()}
    assert statuses == {
        "good": "finished",
        "torn": "damaged",
        "future": "newer",
        "holiday": "foreign",
    }
    with pytest.raises(InputError, match="format version 99"):
        catalog.find("future").outputs()
    with pytest.raises(InputError, match="will not delete"):
        catalog.remove(catalog.find("holiday"))


def test_someone_elses_folder_of_the_same_name_is_not_the_run():
    run = saved_run(long_tailed(), "photos")
    Path("photos").mkdir()
    for name in ("manifest.json", "events.jsonl"):
        Path("photos", name).write_text("{}")
    assert catalog.find("photos") == run


def test_a_run_cannot_make_ltui_unpickle():
    run = saved_run(long_tailed())
    np.save(run.path / "arrays/val/labels.npy", np.array([{}]))
    with pytest.raises(InputError, match="damaged: array val/labels"):
        run.outputs().labels("val")


@pytest.mark.parametrize("name", ["..", "../up", "a/b", ".hidden", "100%25", "猫"])
def test_any_name_stays_inside_the_runs_folder(runs, name):
    saved_run(long_tailed(), name)
    assert [(e.run.name, e.run.path.parent) for e in catalog.entries()] == [(name, runs)]
    assert catalog.find(name).name == name


def test_the_log_survives_a_half_written_line_and_a_rewind(tmp_path):
    path = tmp_path / "events.jsonl"
    log = EventLog(path)
    log.write(Began(member=0, step=0, steps_per_epoch=2, epochs=2))
    log.write(Stepped(member=0, step=3, loss=[3, 2, 9]))
    log.close()
    with path.open("a") as file:
        file.write(json.dumps({"event": "steps", "member": 0, "step": 4, "loss": [9]})[:-9])
    history = History(path).update()
    assert history.members[0].loss == [3, 2, 9]
    log = EventLog(path)
    log.write(Began(member=0, step=2, steps_per_epoch=2, epochs=2))
    log.write(Stepped(member=0, step=4, loss=[1, None]))
    assert history.update().members[0].loss == [3, 2, 1, None]


def test_a_read_only_run_reports(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    run = saved_run(long_tailed())
    monkeypatch.setattr("engine.runs.cache.replacing", refuse)
    assert run_report(run)["n"] == 600


def test_a_cache_that_was_edited_or_is_another_users_is_not_believed(monkeypatch):
    run = saved_run(long_tailed())
    true = run_report(run)["as_trained"]["accuracy"]
    (file,) = run.path.glob("cache/rows-*")
    file.write_bytes(file.read_bytes().replace(str(true).encode(), b"0.999"))
    assert run_report(run)["as_trained"]["accuracy"] == true

    cache = RunCache(run, run.manifest())
    cache.write("note", b"mine")
    assert cache.read("note") == b"mine"
    monkeypatch.setattr("engine.runs.cache.secret", lambda: b"someone else")
    assert cache.read("note") is None


def test_a_cache_does_not_outlive_its_arrays():
    run = saved_run(long_tailed())
    run_report(run)
    np.save(run.path / "arrays/test/labels.npy", long_tailed()["test_logits"].argmax(1))
    assert run_report(run)["as_trained"]["accuracy"] == 1
