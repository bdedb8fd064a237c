"""A run's folder is data: it leads nowhere else, survives a new name, and leaves nothing behind."""

import errno
import os
import resource
import shutil
import socket
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.config.request import resolve
from engine.errors import InputError
from engine.runs import catalog, control
from engine.runs.events import Noted
from engine.runs.folder import write_json
from engine.runs.records import DataCard, Manifest
from tests.helpers import long_tailed, run_report, saved_run, wait_until


def interrupted(name="a"):
    with control.create(name, "trained", {}) as writer:
        return writer.run


def link(run, name, target):
    path = run.path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(Path(target).absolute())


def moved_out(run, name):
    shutil.move(run.path / name, "outside")
    link(run, name, "outside")


@pytest.mark.parametrize(
    "name", ["worker.log", "heartbeat", "worker.lock", "events.jsonl", "scratch/a/b", "models"]
)
def test_resuming_writes_through_no_link(name):
    run = interrupted()
    Path("mine").write_text("precious")
    link(run, name, "mine")
    assert "precious" not in run.state().error
    with pytest.raises(InputError, match=f"{name} is a link"):
        control.reopen(run)
    assert Path("mine").read_text() == "precious"


def test_stopping_writes_through_no_link():
    with control.create("a", "trained", {}) as writer:
        link(writer.run, "stop", "new")
        with pytest.raises(InputError, match="is a link"):
            control.request_stop(writer.run)
    assert not Path("new").exists()


@pytest.mark.parametrize("name", ["arrays", "arrays/test/labels.npy", "data.json", "manifest.json"])
def test_a_report_reads_through_no_link(name):
    run = saved_run(long_tailed())
    moved_out(run, name)
    with pytest.raises(InputError, match=f"{name} is a link"):
        run.outputs().labels("test")


def test_logs_weights_and_parts_are_not_read_through_links():
    with control.create("other", "trained", {}) as other:
        other.events.write(Noted("private"))
    run = interrupted()
    for name in ("events.jsonl", "models/model0.safetensors"):
        link(run, name, other.run.events_path)
    link(run, "parts/1", other.run.path)
    assert run.history().size == 0
    for read in (run.parts, lambda: run.part(1), lambda: run.weights_path("model0")):
        with pytest.raises(InputError, match="is a link"):
            read()


def test_a_pipe_in_a_run_is_not_waited_for():
    run = interrupted()
    os.mkfifo(run.path / "worker.log")
    assert run.state().status == "interrupted"


def test_a_linked_cache_is_passed_over_in_a_runs_folder_that_is_a_link(runs):
    for folder in ("disk", "mine"):
        Path(folder).mkdir()
    runs.symlink_to("disk")
    run = saved_run(long_tailed())
    shutil.rmtree(run.path / "cache", ignore_errors=True)
    link(run, "cache", "mine")
    assert run_report(run)["n"] == 600
    assert not list(Path("mine").iterdir())


def test_earlier_notes_lose_their_paths():
    run = interrupted()
    named = "/home/jo/My Photos (2)/cat/1.jpg (not an image), /home/jo/dog/a b.png (truncated)"
    write_json(run.path / "data.json", DataCard(notes=[f"Left out 2 unreadable images: {named}"]))
    (note,) = run.data().notes
    assert "/home" not in note
    assert note.endswith("cat/1.jpg (not an image), dog/a b.png (truncated)")


def test_a_run_that_is_renamed_goes_on_under_its_new_name(runs):
    writer = control.create("old", "trained", resolve("digits-lt", None, {"epochs": 2}))
    worker = control.launch(writer)
    wait_until(lambda: writer.run.history().activity, 200)
    writer.run.path.rename(runs / "new")
    assert worker.wait(200) == 0
    assert [(e.run.name, e.state.status) for e in catalog.entries()] == [("new", "finished")]
    assert run_report(catalog.find("new"))["run"] == "new"


def test_a_killed_import_is_cleared_away_and_a_live_one_is_not(runs):
    manifest = Manifest("imported", "running", 0, {}, host=socket.gethostname())
    for name, host in (("dead", manifest.host), ("far", "elsewhere"), ("far-old", "elsewhere")):
        write_json(runs / f".partial-{name}/manifest.json", replace(manifest, host=host))
    os.utime(runs / ".partial-far-old", (0, time.time() - 2 * catalog.ABANDONED_AFTER))
    with catalog.creating("live", manifest) as live:
        interrupted("next")
    live.close()
    assert sorted(path.name for path in runs.iterdir()) == [".partial-far", "live", "next"]


def test_an_array_that_does_not_fit_gives_the_systems_reason():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with control.create("a", "trained", {}) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, limits[1]))
        try:
            with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
                writer.publish({"val/labels": np.zeros(2 * 10**6)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_missing_data_card_is_named():
    run = saved_run(long_tailed())
    (run.path / "data.json").unlink()
    with pytest.raises(InputError, match=r"data\.json: No such file"):
        run_report(run)
