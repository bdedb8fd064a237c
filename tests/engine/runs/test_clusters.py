"""Slurm's commands as scripts that note how they were called, and limits of other machines."""

import errno
import fcntl
import os
import resource
import time
from dataclasses import replace
from pathlib import Path

import pytest

from engine.runs import control, liveness, slurm, squeue
from engine.runs.records import SlurmJob


@pytest.fixture(autouse=True)
def _commands(tmp_path, monkeypatch):
    scripts = {
        # Job 7_0 is in a hidden partition.
        "squeue": 'echo "$*" >> calls; case "$*$SQUEUE_STATES" in *R) ;; *--all*) echo 7_0;; esac',
        "sbatch": "env > environment; echo Submitted batch job 7",
        "srun": "",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(squeue, "_by_user", {})


def on_a_node(name, status, job):
    with control.create(name, "trained", {}) as writer:
        job = SlurmJob(job, time.time() - 1, os.getuid())
        writer.write(replace(writer.manifest, status=status, host="node", job=job))
    return writer.run


def test_one_narrow_question_finds_jobs_in_hidden_partitions(monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "R")
    waiting, gone = on_a_node("a", "queued", "7_0"), on_a_node("b", "queued", "7_1")
    assert (waiting.state().status, gone.state().status) == ("queued", "interrupted")
    later = time.time() + 20
    monkeypatch.setattr(time, "time", lambda: later)
    assert waiting.state().status == "queued"
    (call,) = Path("calls").read_text().splitlines()
    assert {f"--user={os.getuid()}", "--name=ltui"} <= set(call.split())


def test_slurm_is_not_asked_about_a_job_whose_heart_beats():
    assert on_a_node("a", "running", "7_0").state().status == "running"
    assert not Path("calls").exists()


def test_a_job_submitted_from_a_job_inherits_only_the_users_settings(monkeypatch):
    outer = {"SLURM_JOB_ID": "1", "SLURM_CPU_BIND": "mask_cpu:0x3", "SLURM_MEM_PER_CPU": "9"}
    kept = {"SLURM_CONF": "slurm.conf", "SBATCH_ACCOUNT": "lab"}
    for name, value in (outer | kept).items():
        monkeypatch.setenv(name, value)
    writer = control.create("a", "trained", {})
    slurm.submit([writer], slurm.Resources(gpus=1))
    passed = {line.partition("=")[0] for line in Path("environment").read_text().splitlines()}
    assert passed & {*outer, *kept} == set(kept)
    assert outer.items() <= os.environ.items()
    assert writer.run.manifest().job.user == os.getuid()
    script = next(writer.run.path.parent.glob(".slurm/*.sh"))
    assert "export LTUI_GPUS=1" in script.read_text()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_a_run_lives_by_its_heartbeat(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with control.create("a", "trained", {}) as writer:
        assert writer.run.state().status == "running"
    later = time.time() + liveness.HEARTBEAT_EXPIRY + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert writer.run.state().status == "interrupted"
    with control.reopen(writer.run):
        assert writer.run.state().status == "running"


def test_a_sweep_may_have_more_members_than_the_soft_limit_on_open_files():
    limits, before = resource.getrlimit(resource.RLIMIT_NOFILE), len(os.listdir("/dev/fd"))
    resource.setrlimit(resource.RLIMIT_NOFILE, (before + 20, limits[1]))
    try:
        writers = [control.create(str(number), "trained", {}) for number in range(40)]
        assert len(os.listdir("/dev/fd")) <= before + 40
        for writer in writers:
            writer.close()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
